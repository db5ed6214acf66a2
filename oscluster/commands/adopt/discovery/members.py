"""Assign each server of the source a node name, and select the ports that a stack file can express."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.trunks import list_subports
from oscluster.commands.adopt.sources.model import SourceServer
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value
from oscluster.naming import STACK_ID_KEY
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.spec import Spec
from oscluster.spec.validation.nodes import HOSTNAME_PATTERN

_LAST_NUMBER_PATTERN = re.compile(r"(.*?)([0-9]{1,6})([^0-9]*)")
# Each unused index below the highest one needs a `state: absent` entry.
_MAX_EXTRA_GAP_COUNT = 10

type _Positions = dict[str, tuple[str, int]]
"""The pool and index by server ID."""


def list_members(context: DiscoveryContext) -> list[Member]:
    """Return the source's servers as nodes, in pool and index order."""
    servers = {each.id: context.live[ResourceKind.SERVER][each.id] for each in context.source.servers}
    _check_servers(servers)
    positions = _match_file(context.file, servers) if context.file else _assign_indexes(context.source.servers, servers)
    user_data = {each.id: each.user_data for each in context.source.servers}
    members = []
    for server_id, (pool, index) in positions.items():
        server, name = servers[server_id], f"{pool}-{index}"
        interfaces = _select_ports(context, server, name)
        subports = list_subports(context, interfaces, name)
        ports, text = interfaces + subports, user_data[server_id]
        members.append(Member(pool=pool, index=index, server=server, ports=ports, subports=subports, user_data=text))
    return members


def _check_servers(servers: Mapping[str, ApiFields]) -> None:
    errors = []
    ids_by_name: dict[str, str] = {}
    for server_id, server in servers.items():
        name = format_value(server["name"])
        hint = f"A new name does not affect the guest: openstack server set --name NAME {server_id}"
        if stack_id := server["metadata"].get(STACK_ID_KEY):
            message = f"the server {name} belongs to another oscluster stack ({STACK_ID_KEY} is {stack_id})"
            errors.append(Diagnostic(message, "Select only servers that no stack manages."))
        elif not HOSTNAME_PATTERN.fullmatch(server["name"]):
            errors.append(Diagnostic(f"the server's name {name} is not a host name", hint))
        elif (other_id := ids_by_name.setdefault(server["name"].lower(), server_id)) != server_id:
            errors.append(Diagnostic(f"the servers {other_id} and {server_id} are both named {name}", hint))
    if errors:
        raise OsclusterError(*errors)


def _match_file(file: Spec, servers: Mapping[str, ApiFields]) -> _Positions:
    """Return the position of each server in `file`, by host name."""
    ids_by_name = {server["name"]: server_id for server_id, server in servers.items()}
    hostnames = {node.hostname for node in file.nodes.values()}
    errors = [
        Diagnostic(
            f"the source has no server named {format_value(node.hostname)}, for {node.name}",
            "Correct `hostname` or `count`. Add new nodes after the adoption.",
            file.get_location(*node.path, "hostname"),
        )
        for node in file.nodes.values()
        if node.hostname not in ids_by_name
    ]
    hint = "Add a node with that `hostname`."
    errors += [
        Diagnostic(f"no node has the host name of the server {format_value(name)}", hint, file.get_location("pools"))
        for name in ids_by_name.keys() - hostnames
    ]
    if errors:
        raise OsclusterError(*errors)
    return {ids_by_name[node.hostname]: (node.pool, node.index) for node in file.nodes.values()}


def _assign_indexes(source_servers: Sequence[SourceServer], servers: Mapping[str, ApiFields]) -> _Positions:
    pools = defaultdict(list)
    for server in sorted(source_servers, key=lambda each: _get_natural_order(servers[each.id]["name"])):
        pools[server.pool].append(server)
    positions: _Positions = {}
    for pool in dict.fromkeys(server.pool for server in source_servers):
        indexes = _choose_indexes(
            [servers[each.id]["name"] for each in pools[pool]], [each.index for each in pools[pool]]
        )
        for index, server_id in sorted(zip(indexes, (each.id for each in pools[pool]), strict=True)):
            positions[server_id] = (pool, index)
    return positions


def _get_natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"([0-9]+)", name)]


def _choose_indexes(hostnames: Sequence[str], source_indexes: Sequence[int | None]) -> list[int]:
    """Return the indexes of a pool's servers.

    If one template yields all `hostnames`, their numbers are preferred, so that new nodes continue the series.
    """
    matches = [_LAST_NUMBER_PATTERN.fullmatch(hostname) for hostname in hostnames]
    numbers = [int(match[2]) if match else None for match in matches]
    has_template = len({match and (match[1], match[3]) for match in matches}) == 1
    if len(matches) == 1:
        # A single server's name may end in random digits.
        has_template = bool(matches[0] and not matches[0][3] and numbers[0] in (0, 1, source_indexes[0]))
    for candidates in (numbers if has_template else [], source_indexes):
        indexes = [index for index in candidates if index is not None]
        if len(set(indexes)) == len(hostnames) and max(indexes) < 2 * len(indexes) + _MAX_EXTRA_GAP_COUNT:
            return indexes
    return list(range(len(hostnames)))


def _select_ports(context: DiscoveryContext, server: ApiFields, node_name: str) -> list[ApiFields]:
    """Return one port of `server` per network: first that with a floating IP, and then in the guest's order."""
    live = context.live
    # Nova lists the addresses in the order of the interfaces.
    addresses = [each["addr"] for entries in server["addresses"].values() for each in entries]

    def get_interface_index(port: ApiFields) -> int:
        indexes = [addresses.index(ip["ip_address"]) for ip in port["fixed_ips"] if ip["ip_address"] in addresses]
        return min(indexes, default=len(addresses))

    interfaces = sorted(live.ports_by_device.get(server["id"], ()), key=get_interface_index)
    ports: dict[str, ApiFields] = {}
    for port in sorted(interfaces, key=lambda port: port["id"] not in live.floating_ips_by_port):
        if port["network_id"] not in live[ResourceKind.NETWORK]:
            message = f"the port {port['id']} is on a network that this project cannot use"
            context.add_omission(f"{message}; a replacement does not attach it", node_name)
        elif not port["fixed_ips"] or ports.setdefault(port["network_id"], port) is not port:
            reason = "is its second on one network" if port["fixed_ips"] else "has no address"
            context.add_omission(f"the port {port['id']} {reason}; a replacement does not attach it", node_name)
    if not ports:
        hint = "Attach a port, or select other servers."
        context.errors.append(
            Diagnostic(f"the server {format_value(server['name'])} has no port in this project", hint)
        )
    elif interfaces[0] is not next(iter(ports.values())):
        context.add_warning("a replacement has the port with the floating IP as its first interface", node_name)
    return list(ports.values())
