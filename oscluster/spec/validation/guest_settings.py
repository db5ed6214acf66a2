"""Validate a node's mount points, and the source addresses that it may use."""

from ipaddress import ip_network
from pathlib import PurePosixPath

from oscluster.spec.models.pools import Settings
from oscluster.spec.models.values import Cidr
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.validation.collector import DiagnosticCollector

# The ranges that the internet does not route: private, shared, link-local, benchmarking and reserved.
_PRIVATE_RANGES = [
    ip_network(cidr)
    for cidr in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "198.18.0.0/15"),
        *("240.0.0.0/4", "fc00::/7", "fe80::/10"),
    )
]
_SYSTEM_DIRECTORIES = [
    PurePosixPath(directory)
    for directory in (
        *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys"),
        *("/usr/bin", "/usr/lib", "/usr/sbin", "/var/lib/cloud"),
    )
]


def check_guest_settings(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    _check_mounts(path, settings, collector)
    _check_public_addresses(path, settings, collector)


def _check_mounts(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    names_by_mount: dict[str, str] = {}
    for name, volume in settings.volumes.items():
        volume_path = (*path, "volumes", name)
        if volume.state != "present":
            continue
        if not volume.mount:
            if "filesystem" in volume.model_fields_set:
                collector.require_key(volume_path, "mount", "Add the mount point, or remove `filesystem`.")
        elif _is_system_directory(volume.mount):
            message = f"a volume at {volume.mount} would hide files of the operating system"
            collector.add_error((*volume_path, "mount"), message, "Choose a data directory, such as /var/lib/etcd.")
        elif (other := names_by_mount.setdefault(volume.mount, name)) != name:
            message = f"the volumes {other} and {name} have the same mount point {volume.mount}"
            collector.add_error((*volume_path, "mount"), message, "Give each volume its own directory.")


def _is_system_directory(mount: str) -> bool:
    is_virtual = mount.startswith(("/dev/", "/proc/", "/sys/"))
    return is_virtual or any(directory.is_relative_to(mount) for directory in _SYSTEM_DIRECTORIES)


def _check_public_addresses(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    if settings.allow_public_addresses or collector.has_invalid_value(path, "allow_public_addresses"):
        return
    for cidr in filter(is_public_range, settings.allowed_addresses):
        message = f"{cidr} has public addresses, and `allowed_addresses` opens every port of every node to them"
        hint = "Write the private range that the node uses, or confirm with `allow_public_addresses: true`."
        collector.add_error((*path, "allowed_addresses"), message, hint)


def is_public_range(cidr: Cidr) -> bool:
    return not any(cidr[0] in private and cidr[-1] in private for private in _PRIVATE_RANGES)
