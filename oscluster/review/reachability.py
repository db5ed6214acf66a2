"""Compute which sources can reach which node ports, and the difference between two topologies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import NamedTuple

from oscluster.review.review import group_names
from oscluster.review.topology import NodeSettings, PortSettings, Topology
from oscluster.review.traffic import (
    CLUSTER_NODES,
    Permission,
    Service,
    Traffic,
    get_pool_source,
    group_sources_by_service,
    is_cidr,
    subtract_traffic,
)
from oscluster.spec.models.values import PortRange
from oscluster.state.firewall_rules import CLUSTER_GROUP, NETWORK_SEPARATOR, SecurityGroupRule, get_member_pool

_NO_TRAFFIC: Traffic = frozenset()
_ROUTER_ROUTE, _IPV6_ROUTE = "the router", "IPv6"


class _Destination(NamedTuple):
    """An address at which clients reach a node: its port on a network, or a listener of an endpoint."""

    traffic: Traffic
    routes: frozenset[str] = frozenset()
    """How clients outside the network reach the address, such as `a floating IP`."""
    member_service: Service | None = None
    """For a listener, the only service that it forwards to. Listeners with the same sources then share `traffic`."""


class _DestinationKey(NamedTuple):
    network: str = ""
    endpoint: str = ""
    """The description of the endpoint and its listener."""


type _Destinations = Mapping[_DestinationKey, _Destination]


class Flow(NamedTuple):
    path: str
    """Empty for a node's own address, or else the description of the endpoint and the route."""
    traffic: Traffic
    member_service: Service | None
    """If set, it replaces the protocol and ports of each permission in `traffic`."""


@dataclass
class ReachabilityChanges:
    """The names of the nodes that each flow reaches."""

    opened: dict[Flow, list[str]] = field(default_factory=lambda: defaultdict(list))
    closed: dict[Flow, list[str]] = field(default_factory=lambda: defaultdict(list))


class _Reachability:
    def __init__(self, topology: Topology) -> None:
        self.topology, self.record = topology, topology.record
        self._permissions_by_group: dict[str, set[Permission]] = defaultdict(set)
        for rule in self.record.rules:
            if rule.direction == "ingress":
                self._permissions_by_group[rule.group].add(Permission(_get_source(rule), rule.protocol, rule.ports))
        self.get_group_traffic = cache(self._compute_group_traffic)
        self._get_clients = cache(_build_clients)
        self._get_sources = cache(group_sources_by_service)
        self.get_destinations = cache(self._compute_destinations)

    def _compute_group_traffic(self, groups: frozenset[str]) -> Traffic:
        traffic = _NO_TRAFFIC.union(*(self._permissions_by_group[group] for group in groups))
        if Permission(CLUSTER_NODES) not in traffic:
            return traffic
        return frozenset(each for each in traffic if is_cidr(each.source)) | {Permission(CLUSTER_NODES)}

    def _compute_port_destination(self, port: PortSettings) -> _Destination:
        network = self.record.networks[port.network]
        settings = network.immutable_settings
        routes = frozenset(
            route for route, applies in ((_ROUTER_ROUTE, network.routed), (_IPV6_ROUTE, "ipv6" in settings)) if applies
        )
        if port.has_firewall:
            return _Destination(self.get_group_traffic(port.groups), routes)
        is_isolated = "cidr" in settings and not (network.routed or "provider" in settings)
        sources = [settings["cidr"]] if is_isolated else ["0.0.0.0/0", "::/0"]
        return _Destination(frozenset(map(Permission, [CLUSTER_NODES, *sources])), routes)

    def _compute_destinations(self, node: NodeSettings) -> _Destinations:
        destinations: dict[_DestinationKey, _Destination] = {}
        endpoints = {name: self.record.endpoints[name] for name in sorted(node.endpoints)}
        for index, port in enumerate(node.ports):
            traffic, routes, _ = self._compute_port_destination(port)
            if index == 0 and node.has_floating_ip:
                routes |= {"a floating IP"}
            for name, endpoint in endpoints.items():
                if endpoint.immutable_settings["network"] != port.network:
                    continue
                if endpoint.immutable_settings["via"] == "load_balancer":
                    destinations |= self._iterate_listeners(name, traffic)
                    continue
                # A virtual IP is another address of the port, so all of the port's rules apply to it.
                destinations[_DestinationKey(endpoint=f"endpoint {name}")] = _Destination(
                    frozenset([Permission(CLUSTER_NODES)])
                )
                if endpoint.floating_ip:
                    routes |= {f"the floating IP of endpoint {name}"}
            destinations[_DestinationKey(network=port.network)] = _Destination(traffic, routes)
        return destinations

    def _iterate_listeners(self, name: str, port_traffic: Traffic) -> Iterator[tuple[_DestinationKey, _Destination]]:
        endpoint, balancer = self.record.endpoints[name], self.topology.balancers.get(name)
        routes = frozenset(["its floating IP"] if endpoint.floating_ip else [])
        sources_by_service = self._get_sources(port_traffic)
        for port, member_port in balancer.ports if balancer else ():
            protocol = endpoint.listeners[0].partition("/")[0]
            source_lists: tuple[tuple[str, ...], ...] = (endpoint.allow_from,)
            if endpoint.immutable_settings["provider"] == "ovn":
                # OVN has no allowed CIDRs and preserves the source address, so only the node's rules apply.
                source_lists = tuple(
                    sources
                    for (allowed_protocol, ports), sources in sources_by_service.items()
                    if (not ports or ports.first <= member_port <= ports.last) and allowed_protocol in ("any", protocol)
                )
            service = protocol, PortRange(member_port, member_port)
            key = _DestinationKey(endpoint=f"endpoint {name} port {port}")
            yield key, _Destination(self._get_clients(source_lists), routes, service)


def _get_source(rule: SecurityGroupRule) -> str:
    pool = get_member_pool(rule.peer_group or "")
    return get_pool_source(pool) if pool else rule.source


def _build_clients(source_lists: tuple[tuple[str, ...], ...]) -> Traffic:
    """Return the traffic of a listener that allows `source_lists`. An endpoint has only an IPv4 address."""
    return frozenset(Permission(source) for source in chain([CLUSTER_NODES], *source_lists) if ":" not in source)


def _select_routed_traffic(traffic: Traffic, route: str) -> Traffic:
    return frozenset(
        permission
        for permission in traffic
        if is_cidr(permission.source)
        and (route == _ROUTER_ROUTE or (":" in permission.source) == (route == _IPV6_ROUTE))
    )


def group_by_baseline(
    before: Topology, after: Topology
) -> dict[tuple[NodeSettings | None, NodeSettings, bool], list[str]]:
    """Group the nodes of `after` by their old settings, their new settings, and whether they are new.

    A new node's old settings are the most common ones in its pool, so that adding a similar node is not a change.
    """
    settings_by_pool: dict[str, Counter[NodeSettings]] = defaultdict(Counter)
    for name, node in before.nodes.items():
        if node.ports:
            settings_by_pool[before.record.nodes[name].pool][node] += 1
    baselines = {pool: counts.most_common(1)[0][0] for pool, counts in settings_by_pool.items()}

    def get_key(name: str) -> tuple[NodeSettings | None, NodeSettings, bool]:
        is_new = name not in before.nodes or not before.nodes[name].ports
        return baselines.get(after.record.nodes[name].pool) if is_new else before.nodes[name], after.nodes[name], is_new

    return group_names(after.nodes, get_key)


def compare_reachability(before: Topology, after: Topology) -> ReachabilityChanges:
    """Return the traffic that reaches a node in only one of `before` and `after`. Removed nodes are omitted."""
    old, new, changes = _Reachability(before), _Reachability(after), ReachabilityChanges()
    subtract, select_routed = cache(subtract_traffic), cache(_select_routed_traffic)

    def iterate_differences(key: _DestinationKey, destination: _Destination, other: _Destination) -> Iterator[Flow]:
        service = destination.member_service
        other_traffic = other.traffic if other.member_service == service else _NO_TRAFFIC
        if traffic := subtract(destination.traffic, other_traffic):
            yield Flow(key.endpoint, traffic, service)
        # The flow above already has all traffic of a new listener.
        for route in sorted(destination.routes - other.routes) if other_traffic or key.network else ():
            if traffic := select_routed(destination.traffic, route):
                yield Flow(" and ".join(filter(None, (key.endpoint, route))), traffic, service)

    for (old_node, new_node, is_new), names in group_by_baseline(before, after).items():
        old_destinations = old.get_destinations(old_node) if old_node else {}
        new_destinations = new.get_destinations(new_node)
        groups = frozenset([CLUSTER_GROUP]).union(*(port.groups for port in (old_node.ports if old_node else ())))
        groups = frozenset(group for group in groups if NETWORK_SEPARATOR not in group)
        for key, destination in new_destinations.items():
            # A new port is compared with the rules that already applied to the node, or to every node.
            default = _Destination(_NO_TRAFFIC)
            if key.network:
                default = _Destination(old.get_group_traffic(groups), destination.routes & {_ROUTER_ROUTE, _IPV6_ROUTE})
            for difference in iterate_differences(key, destination, old_destinations.get(key, default)):
                changes.opened[difference] += names
        for key, destination in () if is_new else old_destinations.items():
            if key.endpoint or key in new_destinations:
                remaining = new_destinations.get(key, _Destination(_NO_TRAFFIC))
                for difference in iterate_differences(key, destination, remaining):
                    changes.closed[difference] += names
    return changes
