"""Reject a router interface or floating IP that Neutron would reject. What the user cannot see is assumed valid."""

from collections.abc import Iterator, Mapping
from ipaddress import ip_network

from oscluster.plan.api_objects import Port, Router, Subnet
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.ownership import has_ownership_tag
from oscluster.plan.resources.network_ids import find_network_id, get_foreign_owner, list_network_subnets
from oscluster.plan.resources.plans import NetworkPlan
from oscluster.spec.parsing.tree import KeyPath


def check_router_overlap(context: PlanContext, networks: Mapping[str, NetworkPlan]) -> None:
    """Reject each subnet that is to be attached to the router, and overlaps a subnet that the router has."""
    for network in networks.values():
        for path, cidr in _list_cidrs_to_attach(context, network):
            network_id = find_network_id(context, network)
            for subnet in _list_router_subnets(context):
                other_cidr = subnet.attributes["cidr"]
                if subnet.attributes["network_id"] != network_id and ip_network(cidr).overlaps(ip_network(other_cidr)):
                    message = f"{cidr} overlaps {other_cidr} of the subnet {subnet.name or subnet.id} on the router"
                    context.add_error(
                        path, message, f"Set `{'.'.join(map(str, path))}` to a CIDR outside {other_cidr}."
                    )


def check_floating_ip_route(
    context: PlanContext, path: KeyPath, network: NetworkPlan, external_network_id: str
) -> None:
    """Reject a new floating IP unless a router may connect `network` to the network `external_network_id`."""
    is_routed = any(subnet.routed for subnet in network.subnets)
    planned_router = _find_existing_router(context) if is_routed else None
    if is_routed and not context.spec.file.router.existing and external_network_id == _get_external_id(context):
        return
    routers = context.get_resources_by_id(ResourceKind.ROUTER)
    router_ids = _list_attached_router_ids(context, network)
    if routers is None or router_ids is None or get_foreign_owner(context, network):
        return
    if is_routed and context.spec.file.router.existing:
        router_ids.add(planned_router.id if planned_router else "")
    if any(id_ not in routers or external_network_id in _list_gateway_ids(routers[id_]) for id_ in router_ids):
        return
    external_network = (context.get_resources_by_id(ResourceKind.EXTERNAL_NETWORK) or {}).get(external_network_id)
    if not external_network:
        return  # The failed lookup is already reported.
    name = network.existing_name or network.name
    message = f"a floating IP requires a router between {name} and {external_network.name}, but there is none"
    hint = f"Remove `floating_ip`, or attach the subnet of {name} to a router with a gateway on that network."
    if is_routed:
        hint = "Remove `floating_ip`, or use a router and a floating IP with the same external network."
    context.add_error(path, message, hint)


def _list_cidrs_to_attach(context: PlanContext, network: NetworkPlan) -> Iterator[tuple[KeyPath, str]]:
    previous = context.record.networks.get(network.name)
    for subnet in network.subnets:
        is_ipv4 = subnet.ip_version == 4
        is_attached = previous and previous.routed and (is_ipv4 or "ipv6" in previous.immutable_settings)
        if subnet.routed and subnet.cidr and not is_attached:
            yield ("networks", network.name, *(() if is_ipv4 else ("ipv6",)), "cidr"), subnet.cidr


def _list_router_subnets(context: PlanContext) -> list[CloudResource[Subnet]]:
    """Return the subnets of the router's interfaces and external networks."""
    router, subnet_ids = _find_existing_router(context), set[str]()
    if context.spec.file.router.existing:
        gateway_ids = _list_gateway_ids(router) if router else []
    else:
        gateway_ids = [_get_external_id(context)]
        router = _find_managed_router(context)
    if context.spec.file.router.existing or context.record.router:
        ports = [port for port in _list_router_ports(context) or () if router and port["device_id"] == router.id]
        subnet_ids = {ip["subnet_id"] for port in ports for ip in port["fixed_ips"]}
    return [
        subnet
        for subnet in context.list_resources(ResourceKind.SUBNET) or ()
        if subnet.id in subnet_ids or subnet.attributes["network_id"] in gateway_ids
    ]


def _list_attached_router_ids(context: PlanContext, network: NetworkPlan) -> set[str] | None:
    """Return the routers on the IPv4 subnets that a port on `network` may get, or None if they are unknown."""
    ports = _list_router_ports(context)
    subnets = list_network_subnets(context, find_network_id(context, network))
    subnet_ids = {subnet.id for subnet in subnets if subnet.attributes["ip_version"] == 4}
    if network.existing_id:
        subnet_ids &= {subnet.existing_id for subnet in network.subnets}
    if ports is None or (network.existing_id and not subnets):
        return None
    return {port["device_id"] for port in ports if any(ip["subnet_id"] in subnet_ids for ip in port["fixed_ips"])}


def _list_router_ports(context: PlanContext) -> list[Port] | None:
    ports = context.list_resources(ResourceKind.ROUTER_PORT)
    return None if ports is None else [port.attributes for port in ports]


def _find_existing_router(context: PlanContext) -> CloudResource[Router] | None:
    if not (name := context.spec.file.router.existing):
        return None
    routers = context.get_resources_by_id(ResourceKind.ROUTER) or {}
    return routers.get(context.resolved_ids[f"{ResourceKind.ROUTER}:{name}"])


def _find_managed_router(context: PlanContext) -> CloudResource[Router] | None:
    routers = (context.list_resources(ResourceKind.ROUTER) or ()) if context.record.router else ()
    # An adopted router has no ownership tag.
    adopted_ids = {each.id for each in context.record.resources if each.kind == "Router"}
    return next(
        (each for each in routers if each.id in adopted_ids or has_ownership_tag(each.attributes, context.record.id)),
        None,
    )


def _get_external_id(context: PlanContext) -> str:
    name = context.spec.file.external_network or ""
    return context.resolved_ids.get(f"{ResourceKind.EXTERNAL_NETWORK}:{name}", "")


def _list_gateway_ids(router: CloudResource[Router]) -> list[str]:
    gateways = [router.attributes.get("external_gateway_info"), *router.attributes.get("external_gateways", ())]
    return [gateway["network_id"] for gateway in gateways if gateway]
