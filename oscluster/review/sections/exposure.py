"""Review changes in which sources can reach which node ports."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan, StackRecord
from oscluster.review.reachability import Flow, compare_reachability
from oscluster.review.review import Finding
from oscluster.review.sections.network_policy import list_isolated_nodes, review_isolation, review_port_firewalls
from oscluster.review.sections.port_settings import LOST_ACCESS_RISK, list_internal_pairs, review_port_settings
from oscluster.review.topology import Topology
from oscluster.review.traffic import (
    CLUSTER_NODES,
    Permission,
    Service,
    TrafficIndex,
    format_service,
    format_sources,
    group_sources_by_service,
)
from oscluster.spec.models.values import PortRange
from oscluster.state.firewall_rules import CLUSTER_GROUP, NETWORK_SEPARATOR, SecurityGroupRule, get_member_pool

NEW_INGRESS_RISK = "new ingress"
PUBLIC_INGRESS_RISK = "OPEN TO EVERYONE"


def _list_cluster_cidrs(record: StackRecord) -> list[str]:
    return [cidr for network in record.networks.values() if (cidr := network.immutable_settings.get("cidr"))]


def list_external_ingress(record: StackRecord) -> set[SecurityGroupRule]:
    """Return the rules whose source is outside the cluster's subnets. Each endpoint counts as its own group."""
    internal_traffic = TrafficIndex(map(Permission, _list_cluster_cidrs(record)))
    rules = {rule for rule in record.rules if rule.source and rule.direction == "ingress"}
    for name, endpoint in record.endpoints.items():
        for protocol, _, port in (listener.partition("/") for listener in endpoint.listeners):
            ports = PortRange(int(port), int(port))
            rules |= {SecurityGroupRule(f"endpoint {name}", source, protocol, ports) for source in endpoint.allow_from}
    sources = {rule.source for rule in rules}
    external_sources = {source for source in sources if not internal_traffic.includes_permission(Permission(source))}
    return {rule for rule in rules if rule.source in external_sources}


def describe_rules(rules: Iterable[SecurityGroupRule]) -> Iterator[str]:
    """Yield a description for each group and port range."""
    sources, rules = defaultdict(list), list(rules)
    has_member_groups = any(get_member_pool(rule.group) for rule in rules)
    for rule in sorted(rules, key=lambda rule: (rule.group, rule.protocol, rule.ports or (), rule.source)):
        target = rule.group.partition("-")[2].replace(NETWORK_SEPARATOR, " through the network ")
        if rule.group == CLUSTER_GROUP:
            target = "every other node" if has_member_groups else "every node"
        target = rule.group if rule.group.startswith("endpoint ") else target
        sources[f"{format_service(rule.protocol, rule.ports)} on {target}"].append(rule.source)
    return (f"{description}, from {format_sources(cidrs)}" for description, cidrs in sources.items())


def _describe_changes(
    changes: Mapping[Flow, list[str]], node_count: int
) -> Iterator[tuple[str, tuple[str, ...], Iterable[str]]]:
    """Yield a description for each path, service and list of sources in `changes`, with the sources and nodes."""
    group_sources, describe_sources = cache(group_sources_by_service), cache(format_sources)
    nodes: dict[tuple[str, Service, tuple[str, ...]], list[tuple[str, ...]]] = defaultdict(list)
    for (path, traffic, member_service), names in changes.items():
        name_tuple = tuple(names)
        for service, sources in group_sources(traffic).items():
            nodes[path, member_service or service, sources].append(name_tuple)

    @cache
    def format_target(*name_tuples: tuple[str, ...]) -> str:
        names = dict.fromkeys(chain(*name_tuples))
        return "every node" if len(names) == node_count else format_node_ranges(names)

    for (path, service, sources), name_tuples in nodes.items():
        target = format_target(*name_tuples) + (f" through {path}" if path else "")
        yield f"{format_service(*service)} on {target}, from {describe_sources(sources)}", sources, chain(*name_tuples)


def review_exposure(plan: Plan, before: Topology, after: Topology) -> list[Finding]:
    changes, node_count = compare_reachability(before, after), len(after.nodes)
    # In a new stack every rule is new, so only a rule that is open to all addresses is a risk.
    risk = NEW_INGRESS_RISK if before.record.name else ""
    pair_cidrs = list_internal_pairs(before)
    internal_traffic = TrafficIndex(map(Permission, [CLUSTER_NODES, *_list_cluster_cidrs(after.record), *pair_cidrs]))

    isolated_nodes = list_isolated_nodes(before)

    @cache
    def get_source_risk(sources: tuple[str, ...]) -> str:
        if any(source.endswith("/0") for source in sources):
            return PUBLIC_INGRESS_RISK
        return "" if all(map(internal_traffic.includes_permission, map(Permission, sources))) else risk

    findings = []
    for text, sources, names in _describe_changes(changes.opened, node_count):
        # `review_isolation` reports the end of a pool's isolation.
        if sources != (CLUSTER_NODES,):
            source_risk = get_source_risk(sources) or ("" if isolated_nodes.isdisjoint(names) else risk)
            findings.append(Finding("!" if source_risk else "+", f"opens: {text}", source_risk))
    findings += [
        Finding("!" if risk else "+", f"public address: {owner}", risk) for owner in _find_new_floating_ip_owners(plan)
    ]
    for name, network in after.record.networks.items():
        if not network.port_security and (name not in before.networks or before.networks[name].has_port_security):
            findings.append(Finding("!", f"no firewall on the network {name}: `port_security` is off", risk))
    findings += [
        Finding("-", f"closes: {text}", LOST_ACCESS_RISK)
        for text, _, _ in _describe_changes(changes.closed, node_count)
    ]
    findings += review_isolation(before, after, risk) + review_port_firewalls(before, after, risk)
    findings += review_port_settings(plan, before, after, risk)
    # The Markdown format truncates a section, so the highest risks come first.
    return sorted(findings, key=lambda finding: (finding.risk != PUBLIC_INGRESS_RISK, not finding.risk))


def _find_new_floating_ip_owners(plan: Plan) -> Iterator[str]:
    """Yield the nodes and endpoints that gain a floating IP, except new nodes of a pool that already has one."""
    before, after = plan.previous_record, plan.next_record
    public_pools = {node.pool for node in before.nodes.values() if node.floating_ip}
    if names := [
        name
        for name, node in after.nodes.items()
        if node.floating_ip
        and (not before.nodes[name].floating_ip if name in before.nodes else node.pool not in public_pools)
    ]:
        yield format_node_ranges(names)
    for name, endpoint in after.endpoints.items():
        if endpoint.floating_ip and not (name in before.endpoints and before.endpoints[name].floating_ip):
            yield f"endpoint {name}"
