"""Managed and existing networks, and their subnets."""

from ipaddress import IPv4Address, IPv4Network

from oscluster.plan.api_objects import Subnet
from oscluster.plan.checks.name_conflicts import check_name_conflicts
from oscluster.plan.checks.routing import check_router_overlap
from oscluster.plan.checks.unattached_subnets import is_subnet_replaceable
from oscluster.plan.context import PlanContext, stringify_settings
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resources.network_changes import check_network_changes
from oscluster.plan.resources.plans import NetworkPlan, SubnetPlan
from oscluster.spec import Spec
from oscluster.spec.models.networks import Network
from oscluster.spec.validation.addresses import list_fixed_addresses

_MAX_DHCP_PORTS = 4


def plan_networks(context: PlanContext) -> dict[str, NetworkPlan]:
    networks = {
        name: (_plan_existing_network if network.existing else _plan_managed_network)(context, name, network)
        for name, network in context.spec.networks.items()
    }
    check_network_changes(context, networks)
    check_router_overlap(context, networks)
    check_name_conflicts(context, networks)
    return networks


def _plan_managed_network(context: PlanContext, name: str, network: Network) -> NetworkPlan:
    subnets = _plan_managed_subnets(context, name, network)
    provider = network.provider
    segment = (provider.type, provider.physical_network, provider.segmentation_id) if provider else None
    previous = context.record.networks.get(name)
    if not previous:
        for zone in network.zone_hints:
            context.find_resource(ResourceKind.NETWORK_ZONE, zone, ("networks", name, "zone_hints"))
    # Some clouds forbid the attribute, so it is sent only if the file sets it, or to revert an earlier `false`.
    was_disabled = previous is not None and not previous.port_security
    return NetworkPlan(
        name=name,
        subnets=subnets,
        mtu=network.mtu,
        port_security=True if network.port_security is None and was_disabled else network.port_security,
        zone_hints=network.zone_hints,
        segment=segment,
        immutable_settings=stringify_settings(
            cidr=subnets[0].cidr,
            gateway=subnets[0].gateway,
            ipv6=network.ipv6 and (subnets[1].cidr or subnets[1].subnet_pool_id),
            provider=segment and " ".join(str(value) for value in segment if value),
            zone_hints=",".join(network.zone_hints),
        ),
    )


def _plan_managed_subnets(context: PlanContext, name: str, network: Network) -> tuple[SubnetPlan, ...]:
    """Return the IPv4 subnet of `network`, followed by its IPv6 subnet if it has one."""
    assert network.cidr
    gateway, is_routed = context.spec.get_gateway(name), context.spec.is_routed(name)
    allocation_pools = tuple((str(pool.start), str(pool.end)) for pool in network.allocation_pools)
    allocation_pools = allocation_pools or _compute_allocation_pools(context.spec, name, network.cidr)
    previous = context.record.networks.get(name)
    if not allocation_pools and previous and previous.has_allocation_pools:
        # The provider keeps the old pools if the input is removed.
        allocation_pools = _compute_neutron_pools(network.cidr, gateway)
    ipv4_subnet = SubnetPlan(
        cidr=str(network.cidr),
        gateway=str(gateway) if gateway else None,
        routed=is_routed,
        dhcp=network.dhcp,
        dns=tuple(map(str, network.dns)),
        allocation_pools=allocation_pools,
        is_replaceable=is_subnet_replaceable(context, name),
    )
    if not (ipv6 := network.ipv6):
        return (ipv4_subnet,)
    subnet_pool_id = None
    if ipv6.subnet_pool:
        path = ("networks", name, "ipv6", "subnet_pool")
        subnet_pool_id = context.resolve_existing(ResourceKind.SUBNET_POOL, ipv6.subnet_pool, path).id
    ipv6_subnet = SubnetPlan(
        cidr=str(ipv6.cidr) if ipv6.cidr else None,
        ip_version=6,
        routed=is_routed,
        # SLAAC needs router advertisements. Without them, the address comes from the config drive.
        dhcp=is_routed and network.dhcp,
        dns=tuple(map(str, ipv6.dns)),
        subnet_pool_id=subnet_pool_id,
    )
    return ipv4_subnet, ipv6_subnet


def _compute_allocation_pools(spec: Spec, name: str, cidr: IPv4Network) -> tuple[tuple[str, str], ...]:
    """Return the default allocation pools of the network `name`, or `()` to use Neutron's default."""
    gateway, last_dhcp_address = spec.get_gateway(name), cidr[min(1 + _MAX_DHCP_PORTS, cidr.num_addresses - 3)]
    # Neutron's DHCP ports get the pool's lowest addresses before the stack creates any port.
    conflicting_addresses = [
        address
        for _, network, address in list_fixed_addresses(spec)
        if network == name and address <= last_dhcp_address and spec.networks[name].dhcp
    ]
    if gateway and (gateway != cidr[1] or not conflicting_addresses):
        return ()
    # The first address is excluded even without a gateway, so that the network can be routed later.
    return ((str(max([cidr[1], *conflicting_addresses]) + 1), str(cidr[-2])),)


def _compute_neutron_pools(cidr: IPv4Network, gateway: IPv4Address | None) -> tuple[tuple[str, str], ...]:
    """Return Neutron's default allocation pools: every host address of `cidr` except `gateway`."""
    ranges = [(cidr[1], gateway - 1), (gateway + 1, cidr[-2])] if gateway else [(cidr[1], cidr[-2])]
    return tuple((str(start), str(end)) for start, end in ranges if start <= end)


def _plan_existing_network(context: PlanContext, name: str, network: Network) -> NetworkPlan:
    assert network.existing
    path = ("networks", name) if name in context.spec.file.networks else ("join",)
    live = context.resolve_existing(ResourceKind.NETWORK, network.existing, (*path, "existing"))

    def is_on_network(subnet: CloudResource[Subnet]) -> bool:
        return subnet.attributes["network_id"] == live.id

    subnets = sorted(
        filter(is_on_network, context.list_resources(ResourceKind.SUBNET) or ()),
        key=lambda subnet: (subnet.attributes["ip_version"], subnet.id),
    )
    selected_subnet = None
    if network.subnet and (live.attributes or context.list_resources(ResourceKind.NETWORK) is None):
        selected_subnet = context.resolve_existing(
            ResourceKind.SUBNET, network.subnet, (*path, "subnet"), is_on_network
        )
        subnets = [selected_subnet]
    elif live.attributes and not live.attributes.get("subnets"):
        message = f"the network {live.name} has no subnet"
        context.add_error((*path, "existing"), message, "Choose a network with a subnet.")
    return NetworkPlan(
        name=name,
        subnets=tuple(map(_plan_existing_subnet, subnets)),
        existing_id=live.id,
        existing_name=live.name,
        uses_any_subnet=not selected_subnet,
        mtu=live.attributes.get("mtu"),
        port_security=False if live.attributes.get("port_security_enabled") is False else None,
        immutable_settings=stringify_settings(existing=live.id, subnet=selected_subnet and selected_subnet.id),
    )


def _plan_existing_subnet(subnet: CloudResource[Subnet]) -> SubnetPlan:
    attributes = subnet.attributes
    return SubnetPlan(
        cidr=attributes.get("cidr"),
        ip_version=attributes.get("ip_version", 4),
        gateway=attributes.get("gateway_ip"),
        dhcp=attributes.get("enable_dhcp", True),
        existing_id=subnet.id,
    )
