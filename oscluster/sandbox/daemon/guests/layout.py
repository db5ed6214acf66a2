"""The addresses, paths and kernel object names of a sandbox with guests."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ..layout import EXTERNAL_NETWORKS
from .linux import NAMESPACE_DIRECTORY, find_cgroup_root

PHYSICAL_NETWORKS = (*EXTERNAL_NETWORKS, "physnet1", "physnet2")
OPERATOR_ADDRESS = "203.0.113.7"
"""The default source address of the operator namespace. The examples' `allow_from` contains it."""
OTHER_OPERATOR_ADDRESS = "192.0.2.7"
OPERATOR_HOSTNAME = "operator.example.org"
DEFAULT_RESOLVER = "198.18.0.1"
PUBLIC_RESOLVERS = ("1.0.0.1", "1.1.1.1", "8.8.4.4", "8.8.8.8", "9.9.9.9", "149.112.112.112")
"""Addresses that stack files commonly have in `dns`. The sandbox's DNS server has them, in the operator namespace."""
INTERFACE_NAMES = tuple(f"ens{slot}" for slot in range(3, 32))
SHARED_MOUNT_POINT = "/opt/sandbox"


@dataclass(frozen=True)
class GuestLayout:
    """The layout of the sandbox in the resolved directory `root`."""

    root: Path

    @property
    def directory(self) -> Path:
        """The directory of the guests' data."""
        return self.root / "guests"

    @property
    def is_enabled(self) -> bool:
        """Whether the sandbox has guests."""
        return self.directory.is_dir()

    @property
    def name(self) -> str:
        """The name of the sandbox's cgroup, and the prefix of its namespaces."""
        return f"oscluster-{hashlib.sha256(bytes(self.root)).hexdigest()[:10]}"

    @property
    def run_directory(self) -> Path:
        """The directory of OVN's sockets and transient databases. `root` may be too long for a socket's path."""
        return Path("/run", self.name)

    @property
    def cgroup(self) -> Path:
        """The cgroup that contains every process of the sandbox."""
        return find_cgroup_root() / self.name

    @property
    def services_cgroup(self) -> Path:
        """The cgroup of the processes that are not guests."""
        return self.cgroup / "services"

    @property
    def operator_namespace(self) -> Path:
        """The network namespace of the services and their clients. It is the external networks' gateway."""
        return self.get_namespace("operator")

    @property
    def switch_namespace(self) -> Path:
        """The network namespace of OVN and Open vSwitch."""
        return self.get_namespace("switch")

    @property
    def image(self) -> Path:
        """A link to the guests' root file system in the cache."""
        return self.directory / "image"

    @property
    def programs(self) -> Path:
        """A link to the cached directory with the executables of OVN, Open vSwitch, dnsmasq and ethtool."""
        return self.directory / "bin"

    @property
    def shared_directory(self) -> Path:
        """The directory that every guest has, read-only, at `SHARED_MOUNT_POINT`."""
        return self.directory / "shared"

    @property
    def servers_directory(self) -> Path:
        """The directory with one subdirectory per server ID."""
        return self.directory / "servers"

    @property
    def volumes_directory(self) -> Path:
        """The directory with one sparse file per volume ID."""
        return self.directory / "volumes"

    def get_namespace(self, suffix: str) -> Path:
        """Return the path of the sandbox's network namespace that ends with `suffix`."""
        return NAMESPACE_DIRECTORY / f"{self.name}-{suffix}"

    def get_database_address(self, database: str) -> str:
        """Return the OVSDB address of `database`: `ovnnb_db`, `ovnsb_db` or `db`."""
        return f"unix:{self.run_directory}/{database}.sock"

    def build_vsctl_command(self, *arguments: str) -> list[str | Path]:
        """Return the command that runs the sandbox's ovs-vsctl with `arguments`."""
        options = [f"--db={self.get_database_address('db')}", "--retry", "--timeout=120", "--no-syslog"]
        return [self.programs / "ovs-vsctl", *options, *arguments]
