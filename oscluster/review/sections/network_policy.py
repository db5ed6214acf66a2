"""Review `isolated`, `egress`, ports without a firewall, and trunks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

from oscluster.formatting import format_node_ranges
from oscluster.plan import StackRecord
from oscluster.plan.resources.permissions import list_services
from oscluster.review.reachability import group_by_baseline
from oscluster.review.review import Finding, format_list
from oscluster.review.sections.port_settings import LOST_ACCESS_RISK
from oscluster.review.topology import NodeSettings, Topology
from oscluster.review.traffic import (
    Permission,
    Traffic,
    format_service,
    format_sources,
    group_sources_by_service,
    subtract_traffic,
)
from oscluster.spec.models.firewall import Egress
from oscluster.state.firewall_rules import CLUSTER_GROUP, get_member_pool

NEW_EGRESS_RISK = "new egress"
_ALL_TRAFFIC: Traffic = frozenset(map(Permission, ("0.0.0.0/0", "::/0")))


def _get_policy_group(node: NodeSettings) -> str | None:
    """Return the member group of `node`, if it has that instead of the cluster's group."""
    groups = {group for port in node.ports for group in port.groups}
    return None if CLUSTER_GROUP in groups else next(filter(get_member_pool, groups), None)


def _list_isolated_groups(record: StackRecord) -> set[str]:
    """Return the member groups that admit their own members, but not those of the cluster's group."""
    peers = {(rule.group, rule.peer_group) for rule in record.rules if rule.direction == "ingress"}
    groups = filter(get_member_pool, record.security_groups)
    return {group for group in groups if (group, group) in peers and (group, CLUSTER_GROUP) not in peers}


def list_isolated_nodes(topology: Topology) -> set[str]:
    groups = _list_isolated_groups(topology.record)
    return {name for name, node in topology.nodes.items() if _get_policy_group(node) in groups} if groups else set()


def review_isolation(before: Topology, after: Topology, risk: str) -> list[Finding]:
    """Report the nodes that are no longer isolated. The reachability comparison reports the opposite change."""
    old_groups, new_groups = _list_isolated_groups(before.record), _list_isolated_groups(after.record)
    names = [
        name
        for (old, new, _), names in group_by_baseline(before, after).items()
        if old and _get_policy_group(old) in old_groups and _get_policy_group(new) not in new_groups
        for name in names
    ]
    text = f"opens: everything on {format_node_ranges(names)}, from the cluster's nodes: `isolated` is off"
    return [Finding("!", text, risk)] if names else []


def review_port_firewalls(before: Topology, after: Topology, risk: str) -> list[Finding]:
    """Report the ports that lose their firewall, or are added without one, on a network that has port security."""
    nodes: dict[str, list[str]] = defaultdict(list)
    for (old, new, _), names in group_by_baseline(before, after).items():
        unfiltered_networks = {port.network for port in (old.ports if old else ()) if not port.has_firewall}
        for port in new.ports:
            is_override = not port.has_firewall and after.networks[port.network].has_port_security
            if is_override and port.network not in unfiltered_networks:
                nodes[port.network] += names
    return [
        Finding("!", f"no firewall on the ports of {format_node_ranges(names)} on the network {network}", risk)
        for network, names in nodes.items()
    ]


def review_egress(before: Topology, after: Topology) -> list[Finding]:
    """Report the destinations that nodes gain or lose, other than the subnets of the cluster."""
    get_old, get_new = (cache(partial(_get_egress_traffic, topology.record)) for topology in (before, after))
    nodes: dict[tuple[bool, Traffic], list[str]] = defaultdict(list)
    for (old, new, is_new), names in group_by_baseline(before, after).items():
        if not old:
            continue
        old_traffic, new_traffic = get_old(_get_policy_group(old)), get_new(_get_policy_group(new))
        nodes[True, subtract_traffic(new_traffic, old_traffic | _get_subnet_traffic(after.record))] += names
        if not is_new:
            nodes[False, subtract_traffic(old_traffic, new_traffic | _get_subnet_traffic(before.record))] += names
    findings = []
    for (is_opened, traffic), names in nodes.items():
        for service, cidrs in group_sources_by_service(traffic).items():
            text = f"{format_service(*service)} from {format_node_ranges(names)}, to {format_sources(cidrs)}"
            if is_opened:
                findings.append(Finding("!", f"opens egress: {text}", NEW_EGRESS_RISK))
            else:
                findings.append(Finding("-", f"closes egress: {text}, except what `egress` allows", LOST_ACCESS_RISK))
    return findings


def describe_egress(rules: Sequence[Egress] | None) -> str:
    """Describe a pool's `egress` in one line."""
    if rules is None:
        return "everything"
    return (
        "; ".join(
            f"{format_list(format_service(*each) for each in list_services(rule))} to {format_list(rule.allow_to)}"
            for rule in rules
        )
        or "only within the cluster"
    )


def _get_subnet_traffic(record: StackRecord) -> Traffic:
    settings = (network.immutable_settings for network in record.networks.values())
    cidrs = (each.get(key, "") for each in settings if "provider" not in each for key in ("cidr", "ipv6"))
    # `ipv6` can also be the ID of a subnet pool.
    return frozenset(Permission(cidr) for cidr in cidrs if "/" in cidr)


def _get_egress_traffic(record: StackRecord, group: str | None) -> Traffic:
    """Return the egress traffic of a node with the policy group `group`, with each destination as `source`."""
    if not group:
        return _ALL_TRAFFIC
    rules = (rule for rule in record.rules if (rule.group, rule.direction) == (group, "egress") and rule.source)
    return frozenset(Permission(rule.source, rule.protocol, rule.ports) for rule in rules)


def describe_trunk_changes(before: StackRecord, after: StackRecord) -> Iterator[str]:
    """Describe the trunks with subports that change. The provider removes all subports, then adds the new ones."""
    nodes: dict[str, list[str]] = defaultdict(list)
    for name, node in after.nodes.items():
        old_trunks = before.nodes[name].trunks if name in before.nodes else {}
        for parent, trunk in node.trunks.items():
            if parent in old_trunks and old_trunks[parent].vlan_ids not in ({}, trunk.vlan_ids):
                nodes[parent].append(name)
    for parent, names in nodes.items():
        yield f"{format_node_ranges(names)}: all VLANs on {parent} are interrupted while the subports change"
