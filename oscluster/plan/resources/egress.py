"""The destinations that a pool with `egress` may reach by CIDR: those in the file, and those inside the cluster."""

from collections.abc import Iterator, Mapping
from ipaddress import ip_network

from oscluster.plan.resources.address_pairs import list_pair_sources
from oscluster.plan.resources.permissions import ALL_SERVICES, VRRP_SERVICE, Permission, expand_rule, make_service
from oscluster.plan.resources.plans import EndpointPlan, NetworkPlan
from oscluster.spec import Spec

ALL_TRAFFIC: tuple[Permission, ...] = ((ALL_SERVICES, ip_network("0.0.0.0/0")), (ALL_SERVICES, ip_network("::/0")))
_DHCP_SERVICE = make_service("udp", 67)
_DHCP_BROADCAST = (_DHCP_SERVICE, ip_network("255.255.255.255"))
_DHCPV6_MULTICAST = (make_service("udp", 547), ip_network("ff02::1:2"))
_VRRP_MULTICAST = (VRRP_SERVICE, ip_network("224.0.0.18"))


def list_egress_permissions(
    spec: Spec, pool: str, networks: Mapping[str, NetworkPlan], endpoints: Mapping[str, EndpointPlan]
) -> list[Permission]:
    if (rules := spec.pools[pool].egress) is None:
        return list(ALL_TRAFFIC)
    permissions = [permission for rule in rules for permission in expand_rule(rule, rule.allow_to)]
    permissions += [(ALL_SERVICES, cidr) for cidrs in list_pair_sources(spec).values() for cidr in cidrs]
    # These subnets also have the addresses of endpoints, of DHCP servers and of ports without security groups.
    permissions += [
        (ALL_SERVICES, ip_network(subnet.cidr))
        for network in list_reachable_networks(spec, pool, networks)
        if not (network.existing_id or network.segment)
        for subnet in network.subnets
        if subnet.cidr
    ]
    for name in _list_port_networks(spec, pool):
        permissions += _iterate_dhcp_permissions(networks[name])
    if any(not endpoint.balancer and pool in endpoint.pools for endpoint in endpoints.values()):
        permissions.append(_VRRP_MULTICAST)
    return permissions


def list_reachable_networks(spec: Spec, pool: str, networks: Mapping[str, NetworkPlan]) -> list[NetworkPlan]:
    """Omit the unrouted networks that `pool` is not on: the router forwards traffic for their CIDRs to the outside."""
    port_networks = _list_port_networks(spec, pool)
    return [
        network
        for name, network in networks.items()
        if name in port_networks or network.existing_id or network.segment or network.subnets[0].routed
    ]


def _list_port_networks(spec: Spec, pool: str) -> list[str]:
    settings = (node.settings for node in spec.distinct_nodes if node.pool == pool)
    return list(dict.fromkeys(name for each in settings for name in spec.get_port_networks(each)))


def _iterate_dhcp_permissions(network: NetworkPlan) -> Iterator[Permission]:
    """Yield what a DHCP client sends. Open vSwitch always allows it, but OVN applies the security groups."""
    for subnet in network.subnets:
        if subnet.dhcp and subnet.ip_version == 4:
            yield _DHCP_BROADCAST
            if subnet.cidr:
                # A renewal is unicast to the server, which is in the subnet.
                yield _DHCP_SERVICE, ip_network(subnet.cidr)
        elif subnet.dhcp and network.existing_id:
            # A managed IPv6 subnet uses SLAAC.
            yield _DHCPV6_MULTICAST
