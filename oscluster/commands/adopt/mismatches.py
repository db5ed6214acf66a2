"""Compare an existing stack file with the one that describes the cloud."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from ipaddress import ip_network

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.nodes import has_config_drive
from oscluster.commands.adopt.discovery.rules import format_permission
from oscluster.errors import Diagnostic, SourceLocation
from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan, make_plan
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.permissions import Permission, is_allowed
from oscluster.plan.resources.port_options import get_port_options
from oscluster.spec import NodeSpec, Spec
from oscluster.spec.models.pools import Pool, RootVolume, Volume
from oscluster.spec.parsing.placeholders import fill_placeholders
from oscluster.spec.parsing.tree import KeyPath

type _Difference = tuple[KeyPath, object, object]
"""A key, its value in the file, and its value in the cloud. The values may be equal."""

_HINT = "Write the cloud's value, and change it after the adoption. `--dry-run` prints the cloud's file."
_NETWORK_KEYS = ("dhcp", "dns")
_ENDPOINT_KEYS = ("via", "protocol", "proxy_protocol")


def list_mismatches(context: DiscoveryContext, file: Spec, actual: Spec) -> list[Diagnostic]:
    """Return an error for each observable setting in which `file` differs from `actual`, which uses its names."""
    nodes_by_error: dict[tuple[SourceLocation, str], list[str]] = defaultdict(list)

    def add_differences(differences: Iterator[_Difference], prefix: KeyPath = (), node_name: str = "") -> None:
        for path, expected, found in differences:
            if expected != found:
                key = ".".join(map(str, path))
                message = (
                    f"`{key}` is {_format_setting(expected)} in the file, but {_format_setting(found)} in the cloud"
                )
                nodes_by_error[file.get_location(*prefix, *path), message] += filter(None, [node_name])

    add_differences(_compare_networks(context, file, actual))
    add_differences(_compare_endpoints(file, actual))
    add_differences(_compare_key(context, file, actual))
    for name, pool in file.pools.items():
        add_differences(_compare_pool(name, pool, actual))
    file_plan, actual_plan = make_plan(file), make_plan(actual)
    messages_by_groups: dict[object, list[str]] = {}
    for member in context.members:
        node = file.nodes[member.name]
        add_differences(_compare_node(context, member, node, actual.nodes[member.name]), node.path, node.name)
        for network in set(node.networks) & set(actual.nodes[node.name].networks):
            groups = tuple(plan.nodes[node.name].ports[network].groups for plan in (file_plan, actual_plan))
            if groups not in messages_by_groups:
                messages_by_groups[groups] = list(_compare_rules(file_plan, actual_plan, *groups))
            for message in messages_by_groups[groups]:
                nodes_by_error[file.get_location(*node.path, "ingress"), message].append(node.name)
    return [
        Diagnostic(f"{message} ({format_node_ranges(dict.fromkeys(nodes))})" if nodes else message, _HINT, location)
        for (location, message), nodes in nodes_by_error.items()
    ]


def _format_setting(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_setting, value))}]"
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _compare_reference(
    context: DiscoveryContext, kind: ResourceKind, path: KeyPath, expected: str | None, found: str | None
) -> Iterator[_Difference]:
    """Compare two names or IDs by what they refer to."""
    if not set(context.live.find_ids(kind, expected or "")) & set(context.live.find_ids(kind, found or "")):
        yield path, expected, found


def _compare_networks(context: DiscoveryContext, file: Spec, actual: Spec) -> Iterator[_Difference]:
    for name in file.networks.keys() & actual.networks.keys():
        path, expected, found = ("networks", name), file.networks[name], actual.networks[name]
        if expected.existing or found.existing:
            yield from _compare_reference(
                context, ResourceKind.NETWORK, (*path, "existing"), expected.existing, found.existing
            )
            continue
        yield from (((*path, key), getattr(expected, key), getattr(found, key)) for key in _NETWORK_KEYS)
        yield (*path, "routed"), file.is_routed(name), actual.is_routed(name)
        yield (*path, "gateway"), file.get_gateway(name), actual.get_gateway(name)
        yield (*path, "port_security"), expected.port_security is not False, found.port_security is not False
    if any(map(actual.is_routed, actual.networks)):
        routers = file.file.router.existing, actual.file.router.existing
        yield from _compare_reference(context, ResourceKind.ROUTER, ("router", "existing"), *routers)
    if file.file.external_network and actual.file.external_network:
        networks = file.file.external_network, actual.file.external_network
        yield from _compare_reference(context, ResourceKind.NETWORK, ("external_network",), *networks)


def _compare_endpoints(file: Spec, actual: Spec) -> Iterator[_Difference]:
    for name in file.endpoints.keys() | actual.endpoints.keys():
        path, expected, found = ("endpoints", name), file.endpoints.get(name), actual.endpoints.get(name)
        if not expected or not found:
            yield path, "present" if expected else "absent", "present" if found else "absent"
            continue
        yield from (((*path, key), getattr(expected, key), getattr(found, key)) for key in _ENDPOINT_KEYS)
        yield (*path, "pool"), sorted(expected.pools), sorted(found.pools)
        yield (*path, "floating_ip"), file.get_endpoint_floating_ip(expected), actual.get_endpoint_floating_ip(found)
        if found.via == "load_balancer":
            ports = ([f"{each.port}:{each.member_port}" for each in sorted(one.ports)] for one in (expected, found))
            yield (*path, "ports"), next(ports), next(ports)
            if found.protocol == "tcp" and found.provider != "ovn":
                yield (*path, "idle_timeout"), expected.idle_timeout, found.idle_timeout
            yield (*path, "allow_from"), sorted(map(str, expected.allow_from)), sorted(map(str, found.allow_from))


def _compare_pool(name: str, pool: Pool, actual: Spec) -> Iterator[_Difference]:
    if found := actual.pools.get(name):
        yield ("pools", name, "isolated"), pool.isolated, False
        policies = ["unrestricted" if each.egress is None else "restricted" for each in (pool, found)]
        yield ("pools", name, "egress"), policies[0], policies[1]


def _compare_key(context: DiscoveryContext, file: Spec, actual: Spec) -> Iterator[_Difference]:
    """Compare the keys, if the cloud shows the servers' key to this user."""
    expected, found = file.file.ssh, actual.file.ssh
    key_pair = context.live[ResourceKind.KEY_PAIR].get(expected.existing_keypair or "", {})
    if found.public_key and (key := expected.public_key or key_pair.get("public_key")):
        if key.split()[:2] != found.public_key.split():
            yield ("ssh", "public_key" if expected.public_key else "existing_keypair"), "another key", found.public_key
    elif found.public_key and not expected.existing_keypair:
        yield ("ssh", "public_key"), None, found.public_key


def _compare_node(context: DiscoveryContext, member: Member, node: NodeSpec, actual: NodeSpec) -> Iterator[_Difference]:
    expected, found, server = node.settings, actual.settings, member.server
    yield from _compare_reference(context, ResourceKind.IMAGE, ("image",), expected.image, found.image)
    yield from _compare_reference(context, ResourceKind.FLAVOR, ("flavor",), expected.flavor, found.flavor)
    if expected.zones and (zone := server["OS-EXT-AZ:availability_zone"]) not in expected.zones:
        yield ("zones",), expected.zones, zone
    yield ("networks",), node.networks, actual.networks
    for network in actual.networks:
        expected_port, found_port = get_port_options(node, network), get_port_options(actual, network)
        yield ("ports", network, "vnic_type"), expected_port.vnic_type or "normal", found_port.vnic_type or "normal"
        if found_port.port_security is not None:
            yield ("ports", network, "port_security"), expected_port.port_security, found_port.port_security
        yield ("ports", network, "trunk"), expected_port.trunk, found_port.trunk
    yield ("affinity",), expected.affinity, found.affinity
    yield ("max_server_per_host",), expected.max_server_per_host or 1, found.max_server_per_host or 1
    yield ("floating_ip",), expected.floating_ip != "absent" and expected.floating_ip, found.floating_ip
    if expected.config_drive or found.config_drive:
        yield ("config_drive",), expected.config_drive, has_config_drive(server)
    for network, port in zip(actual.networks, member.ports, strict=False):
        addresses = [ip["ip_address"] for ip in port["fixed_ips"]]
        if network in node.addresses and str(node.addresses[network]) not in addresses:
            yield ("addresses", network), node.addresses[network], addresses
    for key, template in expected.metadata.items():
        if fill_placeholders(template, node.placeholder_values) != server["metadata"].get(key):
            yield ("metadata", key), "one value", "another" if key in server["metadata"] else None
    if not set(expected.allowed_addresses) <= set(found.allowed_addresses):
        yield ("allowed_addresses",), expected.allowed_addresses, found.allowed_addresses
    group_ids = [
        {*(context.live.find_ids(ResourceKind.SECURITY_GROUP, name) or [name]) for name in each.security_groups}
        for each in (expected, found)
    ]
    if group_ids[0] != group_ids[1]:
        yield ("security_groups",), expected.security_groups, found.security_groups
    yield from _compare_volume(context, ("root_volume",), expected.root_volume, found.root_volume)
    volumes = {key: volume for key, volume in expected.volumes.items() if volume.state == "present"}
    for key in volumes | found.volumes:
        yield from _compare_volume(context, ("volumes", key), volumes.get(key), found.volumes.get(key))


def _compare_volume(
    context: DiscoveryContext, path: KeyPath, expected: RootVolume | Volume | None, found: RootVolume | Volume | None
) -> Iterator[_Difference]:
    if not expected or not found:
        yield path, "present" if expected else "absent", "present" if found else "absent"
    elif isinstance(expected, Volume) and isinstance(found, Volume) and (expected.existing or found.existing):
        yield from _compare_reference(
            context, ResourceKind.VOLUME, (*path, "existing"), expected.existing, found.existing
        )
    else:
        yield (*path, "size_gb"), expected.size_gb, found.size_gb
        default_types = [each["name"] for each in context.live[ResourceKind.DEFAULT_VOLUME_TYPE].values()]
        if found.type or expected.type not in default_types:
            yield (*path, "type"), expected.type, found.type


def _compare_rules(
    file_plan: Plan, actual_plan: Plan, file_groups: tuple[str, ...], actual_groups: tuple[str, ...]
) -> Iterator[str]:
    """Yield a message for each permission that only one of the plans gives to a port with those groups."""
    expected, found = _list_permissions(file_plan, file_groups), _list_permissions(actual_plan, actual_groups)
    for direction in ("ingress", "egress"):
        for permission in sorted(expected[direction], key=str):
            if not is_allowed(found[direction], *permission):
                yield f"the file allows the {direction} {format_permission(permission)}, which the cloud does not"
        for permission in sorted(found[direction], key=str):
            if not is_allowed(expected[direction], *permission):
                yield f"the cloud allows the {direction} {format_permission(permission)}, which the file does not"


def _list_permissions(plan: Plan, groups: tuple[str, ...]) -> Mapping[str, set[Permission]]:
    permissions = defaultdict(set)
    for rule in plan.firewall.rules:
        if rule.group in groups and rule.source:
            permissions[rule.direction].add(((rule.protocol, rule.ports), ip_network(rule.source)))
    return permissions
