"""The cloud-config that oscluster adds to a node's user data: keys, the default route, and mounts."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import yaml

from oscluster.plan.resources.guest_scripts import DEFAULT_ROUTES_SCRIPT, MOUNT_SCRIPT

# cloud-init sets up SSH only after `bootcmd`, so it waits no longer than this for the volumes.
_MOUNT_TIMEOUT_SECONDS = 120
_EPHEMERAL_MOUNT_POINT = "/mnt"


class SecondaryGateway(NamedTuple):
    """A gateway that must not provide the default route, because an earlier network of the node has one."""

    network: str
    ip_version: int


class Mount(NamedTuple):
    volume: str
    directory: str
    filesystem: str
    is_new: bool = False
    """Whether the volume is created together with the server, and so has no data."""


@dataclass(frozen=True, kw_only=True, slots=True)
class CloudConfig:
    more_keys: tuple[str, ...] = ()
    primary_gateway: str | None = None
    """The IPv4 address of the first gateway."""
    secondary_gateways: tuple[SecondaryGateway, ...] = ()
    mounts: tuple[Mount, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.more_keys or self.secondary_gateways or self.mounts)

    @property
    def placeholders(self) -> list[str]:
        """The placeholders whose values `render` requires."""
        addresses = [f"address:{gateway.network}" for gateway in self.secondary_gateways]
        return addresses + [f"volume:{mount.volume}" for mount in self.mounts]

    def render(self, values: Mapping[str, str]) -> str:
        """Return the cloud-config, or "" if there is nothing to configure."""
        config = {
            "ssh_authorized_keys": list(self.more_keys),
            "bootcmd": [*self._list_route_commands(values), *self._list_mount_commands(values)],
            # cloud-init would mount the flavor's ephemeral disk over the volume.
            "mounts": [["ephemeral0"]] if self._uses_ephemeral_mount_point() else [],
        }
        config = {key: value for key, value in config.items() if value}
        return "#cloud-config\n" + yaml.dump(config, Dumper=_BlockDumper, width=10_000) if config else ""

    def _uses_ephemeral_mount_point(self) -> bool:
        return any(PurePosixPath(mount.directory).is_relative_to(_EPHEMERAL_MOUNT_POINT) for mount in self.mounts)

    def _list_route_commands(self, values: Mapping[str, str]) -> list[str]:
        if not self.secondary_gateways:
            return []
        path = "/run/oscluster-routes.sh"
        targets = shlex.join(
            f"{version}/{values[f'address:{network}']}" for network, version in self.secondary_gateways
        )
        commands = [_format_write_command(path, DEFAULT_ROUTES_SCRIPT), f"sh {path} once {targets}"]
        if self.primary_gateway:
            # dhclient adds a default route only for the interface that gets its lease first.
            commands.append(f"ip route | grep -q ^default || ip route add default via {self.primary_gateway}")
        unit_options = "--unit=oscluster-routes --no-block -p DefaultDependencies=no -p Restart=always"
        return [*commands, f"! command -v systemd-run || systemd-run {unit_options} sh {path} watch {targets}"]

    def _list_mount_commands(self, values: Mapping[str, str]) -> list[str]:
        """Return commands that start a unit, which outlives the timeout and delays `packages` and `runcmd`."""
        if not self.mounts:
            return []
        path = "/run/oscluster-volumes.sh"
        # A parent directory sorts before its subdirectories.
        arguments = [
            argument
            for volume, directory, filesystem, is_new in sorted(self.mounts, key=lambda mount: mount.directory)
            for argument in (values[f"volume:{volume}"], directory, filesystem, "new" if is_new else "old")
        ]
        properties = [
            *("Type=oneshot", "DefaultDependencies=no", "After=local-fs.target"),
            "Before=cloud-config.service cloud-final.service",
        ]
        command = ["systemd-run", "--unit=oscluster-volumes", *(f"--property={each}" for each in properties)]
        return [
            _format_write_command(path, MOUNT_SCRIPT),
            f"timeout {_MOUNT_TIMEOUT_SECONDS} {shlex.join([*command, 'sh', path, *arguments])}",
        ]


def _format_write_command(path: str, script: str) -> str:
    return f"cat > {path} <<'END'\n{script}END\n"


class _BlockDumper(yaml.CSafeDumper):
    def represent_data(self, data: object) -> yaml.Node:
        """Write a script as a literal block, so that it is readable on the node."""
        if isinstance(data, str) and "\n" in data:
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="|")
        return super().represent_data(data)
