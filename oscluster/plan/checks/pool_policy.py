"""Reject an `egress` or `isolated` that blocks traffic that the nodes require, or that another setting overrides."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_network
from itertools import product

from oscluster.plan.context import PlanContext
from oscluster.plan.drift.default_egress import is_default_egress
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.address_pairs import list_pair_sources
from oscluster.plan.resources.egress import ALL_TRAFFIC, list_egress_permissions, list_reachable_networks
from oscluster.plan.resources.member_groups import list_policy_pools
from oscluster.plan.resources.permissions import (
    ALL_SERVICES,
    SSH_SERVICE,
    VRRP_SERVICE,
    Permission,
    Service,
    expand_rule,
    includes_service,
    is_allowed,
    list_services,
    make_service,
)
from oscluster.plan.resources.plans import EndpointPlan, NetworkPlan
from oscluster.spec import NodeSpec
from oscluster.spec.models.values import Cidr
from oscluster.state.adoption import is_adopted_entry
from oscluster.state.firewall_rules import get_member_group

_DNS_SERVICE = make_service("udp", 53)
_METADATA_SERVICE, _METADATA_CIDR = make_service("tcp", 80), ip_network("169.254.169.254")

type _Requirement = tuple[str, Service, Cidr, str]
"""The description, service and destination of required traffic, and a hint's alternative to allowing it."""


def check_pool_policies(
    context: PlanContext, networks: Mapping[str, NetworkPlan], endpoints: Mapping[str, EndpointPlan]
) -> None:
    spec = context.spec
    bastions = list(dict.fromkeys(node.pool for node in spec.distinct_nodes if node.role == "bastion"))
    _warn_if_nothing_isolated(context)
    for name in list_policy_pools(spec):
        pool, nodes = spec.pools[name], [node for node in spec.distinct_nodes if node.pool == name]
        _check_address_pairs(context, name)
        for node in nodes if pool.isolated else ():
            _check_bastion_access(context, node, networks, bastions)
            _check_health_checks(context, node, networks, endpoints)
            _warn_if_vrrp_blocked(context, node, networks, endpoints)
        if pool.egress is None:
            continue
        permissions = list_egress_permissions(spec, name, networks, endpoints)
        requirements = list(_iterate_endpoint_requirements(list_reachable_networks(spec, name, networks), endpoints))
        # An adopted pool that already runs without some traffic does not require it.
        deployed = _list_deployed_egress(context, name) if _has_only_adopted_servers(context, name) else ALL_TRAFFIC
        for node in nodes:
            _check_existing_groups(context, node)
            requirements += _iterate_dns_requirements(context, [networks[network] for network in node.networks])
        requirements += _iterate_metadata_requirements(context, nodes, networks)
        for description, service, cidr, alternative in dict.fromkeys(requirements):
            if not is_allowed(permissions, service, cidr):
                hint = f"Add `{_format_rule(service, f'allow_to: ["{cidr}"]')}` to `egress`{alternative}."
                add_diagnostic = context.add_error if is_allowed(deployed, service, cidr) else context.add_warning
                add_diagnostic(("pools", name, "egress"), f"`egress` of {name} blocks {description}", hint)


def _list_deployed_egress(context: PlanContext, pool: str) -> Sequence[Permission]:
    """Return the egress of `pool` in the record. While it is being adopted, only the source's groups restrict it."""
    rules = [
        rule for rule in context.record.rules if (rule.group, rule.direction) == (get_member_group(pool), "egress")
    ]
    if context.record.rules and not rules and not _has_restricted_port(context, pool):
        return ALL_TRAFFIC
    return [((rule.protocol, rule.ports), ip_network(rule.source)) for rule in rules if rule.source]


def _has_restricted_port(context: PlanContext, pool: str) -> bool:
    """Return whether the cloud shows a port of `pool` whose security groups do not allow all egress."""
    ports = context.get_resources_by_id(ResourceKind.PORT) or {}
    open_ids = {
        group.id
        for group in context.list_resources(ResourceKind.SECURITY_GROUP) or ()
        if any(map(is_default_egress, group.attributes.get("security_group_rules", ())))
    }
    port_ids = (port.id for node in context.record.nodes.values() if node.pool == pool for port in node.ports.values())
    group_lists = (ports[id_].attributes.get("security_groups") for id_ in port_ids if id_ in ports)
    return any(group_ids and open_ids.isdisjoint(group_ids) for group_ids in group_lists)


def _has_only_adopted_servers(context: PlanContext, pool: str) -> bool:
    record = context.record
    adopted_ids = {each.id for each in record.resources if each.kind == "Instance" and is_adopted_entry(each.entry)}
    previous_nodes = (record.nodes.get(node.name) for node in context.spec.nodes.values() if node.pool == pool)
    return bool(adopted_ids) and all(each and each.server and each.server.id in adopted_ids for each in previous_nodes)


def _format_rule(service: Service, peers: str) -> str:
    protocol, ports = service
    keys = [f"ports: {ports}" if ports else "", "" if protocol == "tcp" else f"protocol: {protocol}", peers]
    return "{" + ", ".join(filter(None, keys)) + "}"


def _iterate_dns_requirements(context: PlanContext, networks: list[NetworkPlan]) -> Iterator[_Requirement]:
    servers = [server for network in networks for subnet in network.subnets for server in subnet.dns]
    if existing_ids := [subnet.existing_id for network in networks for subnet in network.subnets if subnet.existing_id]:
        live_subnets = context.get_resources_by_id(ResourceKind.SUBNET) or {}
        subnets = [live_subnets[subnet_id] for subnet_id in existing_ids if subnet_id in live_subnets]
        servers += [server for subnet in subnets for server in subnet.attributes.get("dns_nameservers", ())]
    for server in servers:
        yield f"the DNS server {server}", _DNS_SERVICE, ip_network(server), ""
    # Offline, the subnets of an existing network have no CIDR, and their DNS servers are unknown.
    is_known = all(network.ipv4_cidrs for network in networks)
    if not servers and is_known and any(network.gateway and network.subnets[0].dhcp for network in networks):
        alternative = ", or set the network's `dns` and allow only those servers"
        description = "DNS: the cloud's default servers can have any address"
        yield description, _DNS_SERVICE, ip_network("0.0.0.0/0"), alternative


def _iterate_metadata_requirements(
    context: PlanContext, nodes: Sequence[NodeSpec], networks: Mapping[str, NetworkPlan]
) -> Iterator[_Requirement]:
    description = "the metadata service, which cloud-init reads at each boot"
    if any(
        not node.settings.config_drive
        and all(subnet.dhcp for name in node.networks for subnet in networks[name].subnets)
        for node in nodes
    ):
        yield description, _METADATA_SERVICE, _METADATA_CIDR, ", or write `config_drive: true`"
    elif any(
        previous.server and "drive" not in previous.server.digests
        for name, previous in context.record.nodes.items()
        if name in context.spec.nodes and previous.pool == nodes[0].pool
    ):
        yield description, _METADATA_SERVICE, _METADATA_CIDR, " until each server has been replaced with a config drive"


def _iterate_endpoint_requirements(
    networks: Sequence[NetworkPlan], endpoints: Mapping[str, EndpointPlan]
) -> Iterator[_Requirement]:
    for network, (name, endpoint) in product(networks, endpoints.items()):
        if endpoint.network != network.name:
            continue
        address = endpoint.port.address
        cidrs = [ip_network(address)] if address else network.ipv4_cidrs
        services = [make_service(endpoint.protocol, mapping.port) for mapping in endpoint.ports] or [ALL_SERVICES]
        for service, cidr in product(services, cidrs):
            yield f"the endpoint {name}", service, cidr, "" if address else ", or set its `address` and allow only that"


def _is_ingress_allowed(node: NodeSpec, network: NetworkPlan, service: Service, pool: str = "") -> bool:
    """Return whether the `ingress` of `node` allows `service` on `network` from `pool`, or from the whole network."""
    rules = [rule for rule in node.settings.ingress if not rule.networks or network.name in rule.networks]
    pool_services = (each for rule in rules if pool in rule.from_pools for each in list_services(rule))
    if any(includes_service(each, service) for each in pool_services):
        return True
    permissions = [permission for rule in rules for permission in expand_rule(rule, rule.allow_from)]
    if not network.ipv4_cidrs:
        # Offline, the CIDRs of an existing network are unknown.
        return not pool or any(includes_service(each, service) for each, _ in permissions)
    return all(is_allowed(permissions, service, cidr) for cidr in network.ipv4_cidrs)


def _check_bastion_access(
    context: PlanContext, node: NodeSpec, networks: Mapping[str, NetworkPlan], bastions: Sequence[str]
) -> None:
    for bastion in bastions if node.role != "bastion" else ():
        # SSH uses the node's first network that the bastion is on, and otherwise the router.
        bastion_networks = context.spec.get_network_names(context.spec.pools[bastion])
        network = next((name for name in node.networks if name in bastion_networks), node.networks[0])
        if not _is_ingress_allowed(node, networks[network], SSH_SERVICE, bastion):
            rule = _format_rule(SSH_SERVICE, f"from_pools: [{bastion}]")
            _add_ingress_error(context, node, f"SSH from the bastion pool {bastion}", f"Add `{rule}` to `ingress`.")


def _check_health_checks(
    context: PlanContext, node: NodeSpec, networks: Mapping[str, NetworkPlan], endpoints: Mapping[str, EndpointPlan]
) -> None:
    """Require a rule for the load balancer's subnet: its address is unknown, and the rule also admits other pools."""
    for name, endpoint in endpoints.items():
        network = networks[endpoint.network]
        for _, member_port in endpoint.ports if endpoint.balancer and node.pool in endpoint.pools else ():
            if not _is_ingress_allowed(node, network, service := make_service(endpoint.protocol, member_port)):
                rule = _format_rule(service, f"allow_from: [{', '.join(map(str, network.ipv4_cidrs))}]")
                hint = f"Add `{rule}` to `ingress`. That opens the port to every node on {network.name}."
                _add_ingress_error(context, node, f"the health checks of the load balancer {name}", hint)


def _warn_if_vrrp_blocked(
    context: PlanContext, node: NodeSpec, networks: Mapping[str, NetworkPlan], endpoints: Mapping[str, EndpointPlan]
) -> None:
    """Warn if `node` shares a virtual IP with a pool whose advertisements it drops. Only keepalived needs them."""
    for name, endpoint in endpoints.items():
        for pool in endpoint.pools if not endpoint.balancer and node.pool in endpoint.pools else ():
            if pool != node.pool and not _is_ingress_allowed(node, networks[endpoint.network], VRRP_SERVICE, pool):
                message = f"`isolated` of {node.pool} blocks VRRP from {pool}, so both can hold the virtual IP {name}"
                hint = f"For keepalived, add `{{protocol: vrrp, from_pools: [{pool}]}}` to `ingress`."
                context.add_warning(("pools", node.pool, "isolated"), message, hint)


def _warn_if_nothing_isolated(context: PlanContext) -> None:
    """Warn of a rule with `from_pools` that no isolated pool has. One in `defaults` also applies to other pools."""
    spec = context.spec
    isolated_nodes = (node for node in spec.distinct_nodes if spec.pools[node.pool].isolated)
    handled_rules = {rule for node in isolated_nodes for rule in node.settings.ingress}
    for node in spec.distinct_nodes:
        for index, rule in enumerate(node.settings.ingress):
            if rule.from_pools and rule not in handled_rules:
                handled_rules.add(rule)
                message = f"`from_pools` restricts nothing: every node of the cluster reaches every port of {node.pool}"
                hint = f"Add `isolated: true` under pools.{node.pool}, or remove `from_pools`."
                context.add_warning((*node.path, "ingress", index, "from_pools"), message, hint)


def _add_ingress_error(context: PlanContext, node: NodeSpec, traffic: str, hint: str) -> None:
    if node.settings.ingress == context.spec.pools[node.pool].ingress:
        context.add_error(("pools", node.pool, "isolated"), f"`isolated` of {node.pool} blocks {traffic}", hint)
    else:
        context.add_error((*node.path, "ingress"), f"`isolated` of {node.pool} blocks {traffic} on {node.name}", hint)


def _check_existing_groups(context: PlanContext, node: NodeSpec) -> None:
    path = (*node.path, "security_groups")
    for name in node.settings.security_groups:
        group = context.resolve_existing(ResourceKind.SECURITY_GROUP, name, path)
        if rule_ids := [
            rule["id"] for rule in group.attributes.get("security_group_rules", ()) if is_default_egress(rule)
        ]:
            message = f"the security group {group.name} allows all egress, which overrides `egress` of {node.pool}"
            command = f"openstack security group rule delete {' '.join(rule_ids)}"
            context.add_error(path, message, f"Use another group, or delete these rules: {command}")


def _check_address_pairs(context: PlanContext, pool: str) -> None:
    """Check the ranges that count as a pool's members: traffic from a shared range cannot be attributed to a pool."""
    spec, sources = context.spec, list_pair_sources(context.spec)
    for other, cidr in ((other, cidr) for other, cidrs in sources.items() for cidr in cidrs if not cidr.prefixlen):
        message = f"{cidr} in `allowed_addresses` makes every address a member of {other}, which overrides the policy"
        context.add_error(("pools", other, "allowed_addresses"), message, "List only the ranges that the nodes use.")
    if not spec.pools[pool].isolated:
        return
    admitted = {pool, *(name for rule in spec.pools[pool].ingress for name in rule.from_pools)}
    for name, other in product(sorted(admitted & sources.keys()), sorted(sources.keys() - admitted)):
        if shared := [cidr for cidr in sources[name] if any(map(cidr.overlaps, sources[other]))]:
            message = f"{other} can reach the isolated pool {pool} from {shared[0]}, which it shares with {name}"
            hint = "Give the pools separate `allowed_addresses`, or filter that range in the guests."
            context.add_warning(("pools", pool, "isolated"), message, hint)
            return
