"""The settings that determine a stack's connectivity, from a plan or from the inputs stored in the state."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from oscluster import naming
from oscluster.plan import Plan, StackRecord
from oscluster.plan.resources.plans import LoadBalancerPlan, NetworkPlan
from oscluster.review.dns_targets import describe_planned_targets, describe_stored_targets
from oscluster.spec.models.firewall import UNFILTERED_VNIC_TYPES
from oscluster.spec.models.values import PortMapping
from oscluster.state.exported_state import ExportedState
from oscluster.state.record import NodeRecord, PortInputs
from oscluster.state.resources import StateResource, list_resources


class PortSettings(NamedTuple):
    network: str
    groups: frozenset[str]
    existing_group_ids: frozenset[str]
    allowed_addresses: frozenset[str]
    has_firewall: bool = True


class NodeSettings(NamedTuple):
    ports: tuple[PortSettings, ...]
    """The first has the floating IP."""
    has_floating_ip: bool
    endpoints: frozenset[str]
    """The endpoints that forward to the node."""


class NetworkSettings(NamedTuple):
    has_port_security: bool = True
    dns_servers: frozenset[str] = frozenset()
    mtu: int | None = None


class BalancerSettings(NamedTuple):
    ports: tuple[PortMapping, ...]
    idle_timeout: int | None
    proxy_protocol: str | None = None
    health_check: tuple[str, str, str] | None = None
    """The type, path and expected status of an HTTP health check."""


@dataclass(frozen=True)
class Topology:
    """A `record`, with the settings that it does not have."""

    record: StackRecord
    nodes: Mapping[str, NodeSettings] = frozendict()
    networks: Mapping[str, NetworkSettings] = frozendict()
    balancers: Mapping[str, BalancerSettings] = frozendict()
    has_snat: bool = True
    dns_targets: Mapping[str, str] = frozendict()
    """A description of the address in each A record, by name."""


def build_topology(plan: Plan) -> Topology:
    """Return the topology after `plan` is applied."""
    endpoints_by_pool = defaultdict(list)
    for endpoint in plan.endpoints.values():
        for pool in endpoint.pools:
            endpoints_by_pool[pool].append(endpoint)
    nodes = {
        name: NodeSettings(
            tuple(
                PortSettings(
                    network,
                    frozenset(port.groups),
                    frozenset(port.existing_group_ids),
                    frozenset(port.allowed_addresses),
                    port.has_firewall,
                )
                for network, port in node.ports.items()
            ),
            node.floating_ip is not None,
            frozenset(
                endpoint.name
                for endpoint in endpoints_by_pool[node.pool]
                if not endpoint.balancer or endpoint.network in (node.existing_server or node.server).networks
            ),
        )
        for name, node in plan.nodes.items()
    }
    return Topology(
        plan.next_record,
        nodes,
        {name: _build_network_settings(network) for name, network in plan.networks.items()},
        {
            name: _build_balancer_settings(endpoint.ports, endpoint.balancer)
            for name, endpoint in plan.endpoints.items()
            if endpoint.balancer
        },
        has_snat=not plan.router or plan.router.snat is not False,
        dns_targets=describe_planned_targets(plan),
    )


def _build_balancer_settings(ports: tuple[PortMapping, ...], balancer: LoadBalancerPlan) -> BalancerSettings:
    check = balancer.health_check
    http_check = (str(check.type), check.path, check.expected_status) if check and check.is_http else None
    return BalancerSettings(ports, balancer.idle_timeout, balancer.proxy_protocol, http_check)


def _build_network_settings(network: NetworkPlan) -> NetworkSettings:
    dns_servers = frozenset(server for subnet in network.subnets for server in subnet.dns)
    return NetworkSettings(
        network.port_security is not False, dns_servers, None if network.existing_id else network.mtu
    )


def read_topology(state: ExportedState, plan: Plan) -> Topology:
    """Return the topology of `state`, from which `plan` was made."""
    record = plan.previous_record
    if not (cluster := next((each for each in list_resources(state) if each.kind == naming.CLUSTER), None)):
        return Topology(record)
    balancers, endpoints_by_address = {}, defaultdict[tuple[str, str | None], set[str]](set)
    for name, endpoint in cluster.get_components_by_name(naming.ENDPOINT).items():
        if endpoint.get_child("LoadBalancer"):
            balancers[name] = _read_balancer(endpoint)
        for members in endpoint.get_children("Members"):
            for member in members.inputs.get("members") or ():
                endpoints_by_address[record.endpoints[name].immutable_settings["network"], member["address"]].add(name)
    group_names = {group_id: name for name, group_id in record.security_group_ids.items()}
    network_settings = {
        name: _read_network(each, plan.networks.get(name))
        for name, each in cluster.get_components_by_name(naming.NETWORK).items()
    }
    nodes = {}
    for name, node in record.nodes.items():
        endpoints = set()
        for network, port in node.ports.items():
            endpoints |= endpoints_by_address.get((network, port.address), set())
            pairs = port.inputs.ownership.managed_pairs
            endpoints |= {key.removeprefix("endpoint:") for key in pairs if key.startswith("endpoint:")}
        attached_networks = node.server.networks if node.server else ()
        networks = [network for network in dict.fromkeys([*attached_networks, *node.ports]) if network in node.ports]
        ports = tuple(
            _read_port(network, node.ports[network].inputs, group_names, _has_firewall(node, network, network_settings))
            for network in networks
        )
        nodes[name] = NodeSettings(ports, node.floating_ip is not None, frozenset(endpoints & record.endpoints.keys()))
    router = (component := cluster.get_child(naming.ROUTER)) and component.get_child("Router")
    return Topology(
        record,
        nodes,
        network_settings,
        balancers,
        has_snat=router.inputs.get("enableSnat") is not False
        if router
        else not plan.router or plan.router.snat is not False,
        dns_targets=describe_stored_targets(record),
    )


def _has_firewall(node: NodeRecord, network: str, networks: Mapping[str, NetworkSettings]) -> bool:
    parent = next((name for name, trunk in node.trunks.items() if network in trunk.vlan_ids), network)
    if node.ports.get(parent, node.ports[network]).vnic_type in UNFILTERED_VNIC_TYPES:
        return False
    override = node.ports[network].port_security
    return networks[network].has_port_security if override is None else override


def _read_port(network: str, inputs: PortInputs, group_names: Mapping[str, str], has_firewall: bool) -> PortSettings:
    group_ids = inputs.group_ids.difference(inputs.ownership.foreign_group_ids)
    return PortSettings(
        network,
        frozenset(group_names[group_id] for group_id in group_ids if group_id in group_names),
        group_ids.difference(group_names),
        inputs.pair_addresses.intersection(inputs.ownership.managed_pairs),
        has_firewall,
    )


def _read_network(component: StateResource, planned: NetworkPlan | None) -> NetworkSettings:
    if not (network := component.get_child("Network")):
        # The state has no settings of an existing network, and no edit changes them.
        return _build_network_settings(planned) if planned else NetworkSettings()
    subnets = [subnet for child in component.get_children(naming.SUBNET) for subnet in child.get_children("Subnet")]
    dns_servers = frozenset(server for subnet in subnets for server in subnet.inputs.get("dnsNameservers") or ())
    mtu = network.outputs.get("mtu")
    return NetworkSettings(
        network.inputs.get("portSecurityEnabled") is not False, dns_servers, int(mtu) if mtu else None
    )


def _read_balancer(endpoint: StateResource) -> BalancerSettings:
    members_by_name = {members.name: members.inputs.get("members") for members in endpoint.get_children("Members")}
    ports, idle_timeout = [], None
    for listener in endpoint.get_children("Listener"):
        if members := members_by_name.get(listener.name):
            ports.append(PortMapping(int(listener.inputs["protocolPort"]), int(members[0]["protocolPort"])))
        if timeout_ms := listener.inputs.get("timeoutClientData"):
            idle_timeout = int(timeout_ms) // 1000
    pool, monitor = (child.inputs if (child := endpoint.get_child(kind)) else {} for kind in ("Pool", "Monitor"))
    proxy_protocol = {"PROXY": "v1", "PROXYV2": "v2"}.get(pool.get("protocol", ""))
    http_check = None
    if path := monitor.get("urlPath"):
        http_check = (monitor["type"].lower(), path, monitor.get("expectedCodes", ""))
    return BalancerSettings(tuple(ports), idle_timeout, proxy_protocol, http_check)
