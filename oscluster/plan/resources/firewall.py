"""Security groups: one for the cluster, and one for each pool or node that has further ingress rules.

Rules that `networks` limits are in a separate group per network. `member_groups` has the rules between the nodes.
"""

from collections.abc import Iterable, Iterator, Mapping
from ipaddress import ip_network
from itertools import product

from oscluster.plan.checks.pool_policy import check_pool_policies
from oscluster.plan.context import PlanContext
from oscluster.plan.resources.address_pairs import OWNER_PREFIX, list_pair_sources
from oscluster.plan.resources.member_groups import build_member_rules, get_ip_versions
from oscluster.plan.resources.permissions import (
    ALL_SERVICES,
    SSH_SERVICE,
    Permission,
    build_minimal_rules,
    expand_rule,
    includes_service,
    list_services,
    make_service,
)
from oscluster.plan.resources.plans import EndpointPlan, FirewallPlan, NetworkPlan
from oscluster.spec import NodeSpec, Spec
from oscluster.spec.models.firewall import Ingress
from oscluster.state.firewall_rules import (
    CLUSTER_GROUP,
    NETWORK_SEPARATOR,
    SecurityGroupRule,
    get_member_group,
    get_member_pool,
)


def get_node_security_group(spec: Spec, node: NodeSpec, network: str = "") -> str:
    """Return the name of the pool's group or, if `node` overrides `ingress`, of the node's own.

    With `network`, return the group for the rules that are limited to that network.
    """
    group = f"pool-{node.pool}" if node.settings.ingress == spec.pools[node.pool].ingress else f"node-{node.name}"
    return group + NETWORK_SEPARATOR + network if network else group


def list_port_groups(spec: Spec, firewall: FirewallPlan, node: NodeSpec, network: str) -> tuple[str, ...]:
    """Return the groups of `firewall` that the port of `node` on `network` has."""
    groups = [] if spec.pools[node.pool].has_network_policy else [CLUSTER_GROUP]
    groups += [get_member_group(node.pool), *(get_node_security_group(spec, node, name) for name in ("", network))]
    return tuple(group for group in groups if group in firewall.groups)


def plan_firewall(
    context: PlanContext, networks: Mapping[str, NetworkPlan], endpoints: Mapping[str, EndpointPlan]
) -> FirewallPlan:
    spec = context.spec
    if not spec.pools:
        return FirewallPlan()
    check_pool_policies(context, networks, endpoints)
    builder = _NodeRuleBuilder(spec, networks, endpoints)
    rules: list[SecurityGroupRule] = []
    pools_by_group: dict[str, str] = {}
    for node in spec.distinct_nodes:
        for network in ("", *_list_rule_networks(context, node)):
            if (group := get_node_security_group(spec, node, network)) not in pools_by_group:
                pools_by_group[group] = node.pool
                rules += builder.build_rules(group, node, network)
    _warn_if_unreachable(context, rules)
    if not spec.owner:
        ssh_permissions = [] if builder.has_bastion else builder.ssh_permissions
        rules = [*build_member_rules(spec, networks, endpoints, ssh_permissions), *rules]
    groups = tuple(dict.fromkeys(group for rule in rules for group in (rule.group, rule.remote_group) if group))
    restricted_groups = {group for group, pool in pools_by_group.items() if spec.pools[pool].egress is not None}
    return FirewallPlan(
        groups=groups,
        rules=tuple(rules),
        groups_without_defaults=frozenset(
            group for group in groups if group in restricted_groups or get_member_pool(group)
        ),
    )


def _list_rule_networks(context: PlanContext, node: NodeSpec) -> list[str]:
    """Return the networks that need a group of their own. One is kept, because a stale server may still use it."""
    port_networks = context.spec.get_port_networks(node.settings)
    return [
        network
        for network in dict.fromkeys(network for rule in node.settings.ingress for network in rule.networks)
        if network in port_networks
        or get_node_security_group(context.spec, node, network) in context.record.security_groups
    ]


class _NodeRuleBuilder:
    """Builds the rules of the groups of pools and nodes."""

    def __init__(self, spec: Spec, networks: Mapping[str, NetworkPlan], endpoints: Mapping[str, EndpointPlan]) -> None:
        self.spec, self.networks, self.endpoints = spec, networks, endpoints
        self.has_bastion = spec.has_bastion
        self.ssh_permissions = [(SSH_SERVICE, source) for source in spec.file.ssh.allow_from]
        self._pair_sources = list_pair_sources(spec)
        self._pools_with_nodes = {node.pool for node in spec.distinct_nodes}

    def build_rules(self, group: str, node: NodeSpec, network: str) -> Iterator[SecurityGroupRule]:
        """Yield the rules of `node` that are limited to `network` or, if that is empty, to none."""
        rules = [rule for rule in node.settings.ingress if network in (rule.networks or [""])]
        permissions = [permission for rule in rules for permission in expand_rule(rule, rule.allow_from)]
        pool_rules: dict[SecurityGroupRule, None] = {}
        for rule in rules:
            for pool in self._list_source_pools(node, rule):
                permissions += expand_rule(rule, self._pair_sources.get(pool, ()))
                for (protocol, ports), version in product(list_services(rule), get_ip_versions(self.spec)):
                    pool_rule = SecurityGroupRule(
                        group, "", protocol, ports, version, "ingress", get_member_group(pool)
                    )
                    pool_rules[pool_rule] = None
        yield from build_minimal_rules(group, permissions if network else [*permissions, *self._iterate_implied(node)])
        yield from pool_rules

    def _list_source_pools(self, node: NodeSpec, rule: Ingress) -> list[str]:
        """Return the pools in `from_pools` that reach `node` only through `rule`."""
        pools = rule.from_pools if self.spec.pools[node.pool].isolated else ()
        return [pool for pool in pools if pool != node.pool and pool in self._pools_with_nodes]

    def _iterate_implied(self, node: NodeSpec) -> Iterator[Permission]:
        """Yield the permissions of `node` that follow from keys other than `ingress`."""
        spec = self.spec
        if node.role == "bastion" or (spec.owner and not self.has_bastion):
            yield from self.ssh_permissions
        # A joining stack cannot add rules to the cluster's group.
        for pool, cidrs in self._pair_sources.items() if spec.owner else ():
            if not pool.startswith(OWNER_PREFIX):
                yield from product([ALL_SERVICES], cidrs)
        for endpoint in self.endpoints.values():
            if node.pool in endpoint.pools:
                # An isolated pool lists the load balancer's subnet in `ingress`.
                network = None if spec.pools[node.pool].isolated else self.networks[endpoint.network]
                yield from _expand_endpoint(endpoint, network)


def _expand_endpoint(endpoint: EndpointPlan, network: NetworkPlan | None) -> Iterator[Permission]:
    """Yield the permissions that the members of `endpoint` need.

    An amphora connects from the members' `network`. OVN and a virtual IP preserve the client's source address.
    """
    sources = [] if endpoint.balancer and not endpoint.balancer.is_ovn else list(map(ip_network, endpoint.allow_from))
    if endpoint.balancer and network:
        sources += network.ipv4_cidrs
    for (_, member_port), source in product(endpoint.ports, sources):
        yield make_service(endpoint.protocol, member_port), source


def _warn_if_unreachable(context: PlanContext, rules: Iterable[SecurityGroupRule]) -> None:
    spec, ssh = context.spec, context.spec.file.ssh
    ssh_nodes = [node for node in spec.distinct_nodes if node.role == "bastion"] or spec.distinct_nodes
    if not ssh_nodes or spec.owner or any(node.settings.security_groups for node in ssh_nodes):
        return
    services = {(rule.protocol, rule.ports) for rule in rules if rule.source}
    has_ssh_rule = any(includes_service(service, SSH_SERVICE) for service in services)
    if not ssh.allow_from and not has_ssh_rule:
        hint = "Add `ssh: {allow_from: [203.0.113.7/32]}`, with your own address."
        context.add_warning(("ssh",), "the nodes are unreachable: no ingress rule allows SSH", hint)
    if not ssh.jump and not spec.file.router.existing and not any(_is_routable(spec, node) for node in ssh_nodes):
        pool = ssh_nodes[0].pool
        hint = f"Add `floating_ip: true` under pools.{pool}, or a jump host as `ssh.jump`."
        context.add_warning(("pools", pool), "the nodes are unreachable: none has an external address", hint)


def _is_routable(spec: Spec, node: NodeSpec) -> bool:
    """Return whether `node` may have an address that is reachable from outside the cluster."""
    networks = (spec.networks[name] for name in node.networks)
    has_floating_ip = node.settings.floating_ip not in (False, "absent")
    return has_floating_ip or any(network.existing or network.provider or network.ipv6 for network in networks)
