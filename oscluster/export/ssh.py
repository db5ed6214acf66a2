"""An OpenSSH client config, and a `known_hosts` file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from oscluster.export.hosts import Host


def render_ssh_config(hosts: Sequence[Host]) -> str:
    return "\n".join(map(render_host_entry, hosts))


def render_host_entry(host: Host, aliases: Iterable[str] = (), more_options: Mapping[str, str] = frozendict()) -> str:
    options = {
        "HostName": host.ssh_address,
        "User": host.ssh_user,
        # Use the bastion's name, so that SSH applies the bastion's entry, including its ProxyJump.
        "ProxyJump": host.bastion.name if host.bastion else host.jump_host,
        # A host key belongs to one server, while an address is reused by replacement servers and other clusters.
        "HostKeyAlias": host.node["id"],
        **more_options,
    }
    patterns = " ".join(dict.fromkeys([host.name, *aliases]))
    return f"Host {patterns}\n" + "".join(f"  {key} {value}\n" for key, value in options.items() if value)


def render_known_hosts(keys_by_server_id: Mapping[str, Sequence[str]]) -> str:
    """Return a line for each key, under the server ID, which is the `HostKeyAlias` of every export."""
    return "".join(f"{server_id} {key}\n" for server_id, keys in keys_by_server_id.items() for key in keys)


def quote_path(path: Path) -> str:
    """Return `path` as one argument of an SSH option that expands `%` tokens."""
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
