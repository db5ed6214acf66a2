"""Review the existing security groups of ports, whose rules are not in the file, and their allowed address pairs."""

from collections import defaultdict
from collections.abc import Iterable
from ipaddress import ip_network

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.inventory import ResourceKind
from oscluster.review.reachability import group_by_baseline
from oscluster.review.review import Finding, format_list
from oscluster.review.topology import PortSettings, Topology
from oscluster.review.traffic import Permission, subtract_traffic
from oscluster.spec.validation.guest_settings import is_public_range

LOST_ACCESS_RISK = "access removed"
_EMPTY_PORT = PortSettings("", frozenset(), frozenset(), frozenset())


def list_internal_pairs(topology: Topology) -> set[str]:
    """Return the private ranges that are in some node's `allowed_addresses`, and so already reach the nodes."""
    cidrs = {cidr for node in set(topology.nodes.values()) for port in node.ports for cidr in port.allowed_addresses}
    return {cidr for cidr in cidrs if not is_public_range(ip_network(cidr))}


def review_port_settings(plan: Plan, before: Topology, after: Topology, risk: str) -> list[Finding]:
    """Return the findings for each added or removed entry. An added entry has the risk `risk`."""
    nodes: dict[Finding, list[str]] = defaultdict(list)
    # A new pool is compared with what every node has, such as the security group of a joined stack.
    ports = {node.ports[0] for node in before.nodes.values() if node.ports} or {_EMPTY_PORT}
    common_port = _EMPTY_PORT._replace(
        existing_group_ids=frozenset.intersection(*(port.existing_group_ids for port in ports)),
        allowed_addresses=frozenset.intersection(*(port.allowed_addresses for port in ports)),
    )
    internal_pairs = list_internal_pairs(before)
    for (old, new, is_new), names in group_by_baseline(before, after).items():
        old_ports = old.ports if old else (common_port,)
        old_groups, new_groups = (
            {group for port in ports for group in port.existing_group_ids} for ports in (old_ports, new.ports)
        )
        old_pairs, new_pairs = (
            {cidr for port in ports for cidr in port.allowed_addresses} for ports in (old_ports, new.ports)
        )
        if added_groups := new_groups - old_groups:
            text = f"opens: what the security groups {_format_groups(plan, added_groups)} allow"
            nodes[Finding("!" if risk else "+", text, risk)] += names
        if added_pairs := _subtract_cidrs(new_pairs, old_pairs):
            # Neutron counts a port's address pairs as members of its security groups.
            text = f"opens: the cluster's internal traffic to {format_list(added_pairs)}, as `allowed_addresses`"
            pair_risk = risk if _subtract_cidrs(added_pairs, internal_pairs) else ""
            nodes[Finding("!" if pair_risk else "+", text, pair_risk)] += names
        if not is_new and (removed_groups := old_groups - new_groups):
            text = f"closes: what the security groups {_format_groups(plan, removed_groups)} allow"
            nodes[Finding("-", text, LOST_ACCESS_RISK)] += names
        if not is_new and (removed_pairs := _subtract_cidrs(old_pairs, new_pairs)):
            text = f"closes: traffic with the `allowed_addresses` {format_list(removed_pairs)}"
            nodes[Finding("-", text, LOST_ACCESS_RISK)] += names
    return [
        finding._replace(text=f"{finding.text}, on {format_node_ranges(names)}") for finding, names in nodes.items()
    ]


def _format_groups(plan: Plan, group_ids: Iterable[str]) -> str:
    resolved_ids = {**plan.previous_record.resolved_ids, **plan.next_record.resolved_ids}
    prefix = f"{ResourceKind.SECURITY_GROUP}:"
    names = {group_id: key.removeprefix(prefix) for key, group_id in resolved_ids.items() if key.startswith(prefix)}
    return format_list(sorted(names.get(group_id, group_id) for group_id in group_ids))


def _subtract_cidrs(cidrs: Iterable[str], others: Iterable[str]) -> list[str]:
    remaining = subtract_traffic(frozenset(map(Permission, cidrs)), frozenset(map(Permission, others)))
    return sorted(permission.source for permission in remaining)
