"""Decide which networks and router become the stack's, and describe them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, ip_address, ip_network

from oscluster.commands.adopt.discovery.context import DiscoveryContext
from oscluster.convert.document import Document
from oscluster.errors import Diagnostic
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.spec import Spec
from oscluster.spec.models.firewall import UNFILTERED_VNIC_TYPES


@dataclass(kw_only=True)
class DiscoveredNetworks:
    names: dict[str, str] = field(default_factory=dict)
    """The name in the stack file by network ID."""
    managed_ids: dict[str, str] = field(default_factory=dict)
    """The ID by name, for each network that becomes the stack's."""
    router_id: str | None = None
    """Set if the router becomes the stack's."""
    document: Document = field(default_factory=dict)
    """The keys `external_network`, `router` and `networks`."""


def discover_networks(context: DiscoveryContext) -> DiscoveredNetworks:
    live = context.live
    ports = [*member.ports for member in context.members]
    first_ids = [member.ports[0]["network_id"] for member in context.members]
    network_ids = list(dict.fromkeys([*first_ids, *(port["network_id"] for port in ports)]))
    result = DiscoveredNetworks(names=_name_networks(context, network_ids))
    entries: dict[str, Document] = {}
    router_id = None
    for network_id in network_ids:
        name, network = result.names[network_id], live[ResourceKind.NETWORK][network_id]
        network_ports = [port for port in ports if port["network_id"] == network_id]
        interfaces = [port for port in live[ResourceKind.ROUTER_PORT].values() if port["network_id"] == network_id]
        is_managed = context.owns(network) and not (context.file and _is_existing_in_file(context.file, name))
        if is_managed and (
            reason := _find_exclusion_reason(context, network, interfaces, result.managed_ids.values(), router_id)
        ):
            context.add_omission(
                f"{context.format_resource(ResourceKind.NETWORK, network_id)} stays `existing`: {reason}"
            )
            is_managed = False
        if is_managed:
            router_id = interfaces[0]["device_id"] if interfaces else router_id
            result.managed_ids[name] = network_id
            entries[name] = _describe_managed_network(
                context, network, is_routed=bool(interfaces), is_first=not entries
            )
        else:
            entries[name] = _describe_existing_network(context, network, network_ports)
        if any(
            (port.get("port_security_enabled") is False or port.get("binding:vnic_type") in UNFILTERED_VNIC_TYPES)
            and (port["id"] in live.floating_ips_by_port or not is_managed)
            for port in network_ports
        ):
            entries[name]["open"] = True
    result.document = {"networks": entries}
    _describe_router(context, result, router_id)
    return result


def _is_existing_in_file(file: Spec, name: str) -> bool:
    return name in file.networks and bool(file.networks[name].existing)


def _list_subnets(context: DiscoveryContext, network_id: str) -> list[ApiFields]:
    subnets = [each for each in context.live[ResourceKind.SUBNET].values() if each["network_id"] == network_id]
    return sorted(subnets, key=lambda subnet: subnet["ip_version"])


def _name_networks(context: DiscoveryContext, network_ids: Sequence[str]) -> dict[str, str]:
    """Return a name for each of `network_ids`: that of the file's network with its ID or CIDR, or a new one."""
    names: dict[str, str] = {}
    for name, network in context.file.networks.items() if context.file else ():
        matches = context.live.find_ids(ResourceKind.NETWORK, network.existing or "") + [
            subnet["network_id"]
            for subnet in context.live[ResourceKind.SUBNET].values()
            if subnet["cidr"] == str(network.cidr)
        ]
        if network_id := next((id_ for id_ in network_ids if id_ in matches and id_ not in names), None):
            names[network_id] = name
        elif not network.existing and context.file:
            message = f"none of the servers has a network with the CIDR {network.cidr}"
            hint = "Correct `cidr`. Add new networks after the adoption."
            context.errors.append(Diagnostic(message, hint, context.file.get_location("networks", name, "cidr")))
    for network_id in [id_ for id_ in network_ids if id_ not in names]:
        used_names = [*names.values(), *(context.file.networks if context.file else ())]
        fallback = "network" if names else "main"
        names[network_id] = context.derive_name(context.live[ResourceKind.NETWORK][network_id], fallback, used_names)
    return names


def _find_exclusion_reason(
    context: DiscoveryContext,
    network: ApiFields,
    interfaces: Sequence[ApiFields],
    managed_ids: Collection[str],
    router_id: str | None,
) -> str | None:
    """Return why `network` cannot become the stack's, if it cannot. The last two are the stack's so far."""
    subnets = _list_subnets(context, network["id"])
    ports = context.live[ResourceKind.PORT]
    other_server_ids = context.live[ResourceKind.SERVER].keys() - context.server_ids
    other_ports = [port for port in ports.values() if port["device_id"] in other_server_ids]
    subport_ids = [
        each["port_id"] for port in other_ports for each in (port.get("trunk_details") or {}).get("sub_ports", ())
    ]
    other_ports += [ports[id_] for id_ in subport_ids if id_ in ports]
    gateways = {subnet["gateway_ip"] for subnet in subnets}
    interface_addresses = {ip["ip_address"] for port in interfaces for ip in port["fixed_ips"]}
    router_ids = {port["device_id"] for port in interfaces}
    ipv6_mode = "slaac" if interfaces and subnets and subnets[0]["enable_dhcp"] else None
    managed_cidrs = [ip_network(each["cidr"]) for id_ in managed_ids for each in _list_subnets(context, id_)]
    reasons = {
        "other servers use it": any(port["network_id"] == network["id"] for port in other_ports),
        "it is shared with other projects": network.get("shared")
        or network.get("router:external")
        or network["id"] in context.live.shared_ids,
        "it does not have one IPv4 subnet, and at most one IPv6 subnet": [each["ip_version"] for each in subnets]
        not in ([4], [4, 6]),
        "the source did not create its subnets": not all(map(context.owns, subnets)),
        "its IPv6 subnet is not a /64 with the address mode of a stack file": any(
            not each["cidr"].endswith("/64") or each.get("ipv6_address_mode") != ipv6_mode for each in subnets[1:]
        ),
        "its gateway is outside its CIDR": any(
            each["gateway_ip"] and ip_address(each["gateway_ip"]) not in ip_network(each["cidr"]) for each in subnets
        ),
        "its CIDR overlaps that of another network": any(
            ip_network(each["cidr"]).overlaps(cidr) for each in subnets for cidr in managed_cidrs
        ),
        "its router does not have the gateway address of each subnet": interfaces and interface_addresses != gateways,
        "a stack has only one router": len({*router_ids, router_id} - {None}) > 1,
        "its router belongs to another project": not router_ids <= context.live[ResourceKind.ROUTER].keys(),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _describe_managed_network(
    context: DiscoveryContext, network: ApiFields, *, is_routed: bool, is_first: bool
) -> Document:
    subnet, *ipv6_subnets = _list_subnets(context, network["id"])
    cidr, gateway = ip_network(subnet["cidr"]), subnet["gateway_ip"]
    entry: Document = {"cidr": subnet["cidr"]}
    if is_routed != is_first:
        entry["routed"] = is_routed
    if gateway and not (is_routed and gateway == str(cidr[1])):
        entry["gateway"] = gateway
    if not subnet["enable_dhcp"]:
        entry["dhcp"] = False
    if subnet["dns_nameservers"] or not subnet["enable_dhcp"]:
        entry["dns"] = subnet["dns_nameservers"]
    pools = sorted((IPv4Address(each["start"]), IPv4Address(each["end"])) for each in subnet["allocation_pools"])
    if pools != [(cidr[2], cidr[-2])]:
        entry["allocation_pools"] = [{"start": str(start), "end": str(end)} for start, end in pools]
    for ipv6 in ipv6_subnets:
        entry["ipv6"] = {"cidr": ipv6["cidr"]} | ({"dns": ipv6["dns_nameservers"]} if ipv6["dns_nameservers"] else {})
    if network.get("port_security_enabled") is False:
        entry["port_security"] = False
    if any(each.get("host_routes") for each in (subnet, *ipv6_subnets)):
        context.add_omission(f"the host routes of {context.format_resource(ResourceKind.NETWORK, network['id'])}")
    return entry


def _describe_existing_network(context: DiscoveryContext, network: ApiFields, ports: Sequence[ApiFields]) -> Document:
    entry: Document = {"existing": context.live.get_reference(ResourceKind.NETWORK, network["id"])}
    ipv4_ids = {each["id"] for each in _list_subnets(context, network["id"]) if each["ip_version"] == 4}
    used_ids = {ip["subnet_id"] for port in ports for ip in port["fixed_ips"]}
    if len(ipv4_ids) > 1 and len(used_ids) == 1:
        entry["subnet"] = context.live.get_reference(ResourceKind.SUBNET, *used_ids)
    return entry


def _describe_router(context: DiscoveryContext, result: DiscoveredNetworks, router_id: str | None) -> None:
    """Add `router` and `external_network` to `result`. `router_id` routes the managed networks."""
    live = context.live
    external_ids = [
        floating_ip["floating_network_id"]
        for member in context.members
        for floating_ip in live.floating_ips_by_port.get(member.ports[0]["id"], ())
    ]
    if router_id:
        router = live[ResourceKind.ROUTER][router_id]
        gateway = router.get("external_gateway_info") or {}
        external_ids = [gateway["network_id"]] if gateway else external_ids
        is_shared = any(
            port["device_id"] == router_id and port["network_id"] not in result.managed_ids.values()
            for port in live[ResourceKind.ROUTER_PORT].values()
        )
        is_managed = context.owns(router) and not (context.file and context.file.file.router.existing)
        if is_managed and (is_shared or not gateway or router.get("routes")):
            reason = (
                "it routes other networks" if is_shared else "it has static routes" if gateway else "it has no gateway"
            )
            context.add_omission(
                f"{context.format_resource(ResourceKind.ROUTER, router_id)} stays `existing`: {reason}"
            )
            is_managed = False
        if not is_managed:
            result.document["router"] = {"existing": live.get_reference(ResourceKind.ROUTER, router_id)}
        else:
            result.router_id = router_id
            if gateway.get("enable_snat") is False:
                result.document["router"] = {"snat": False}
    if external_ids:
        result.document["external_network"] = live.get_reference(ResourceKind.NETWORK, external_ids[0])
