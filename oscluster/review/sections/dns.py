"""Review the DNS names that a plan adds, deletes and changes."""

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.review.review import Finding, format_list
from oscluster.review.topology import Topology


def review_dns_names(plan: Plan) -> list[Finding]:
    """Report the added and deleted names. A deletion is a risk, unless the name is that of a removed node."""
    before, after = plan.previous_record, plan.next_record
    old_names, new_names = (dict.fromkeys(key.name for key in record.record_sets) for record in (before, after))
    findings = []
    if added := [name for name in new_names if name not in old_names]:
        findings.append(Finding("+", f"DNS records for {format_list(added)}"))
    servers = (before.nodes[name].server for name in plan.removed_nodes)
    hostnames = {server.hostname.lower().replace("_", "-") for server in servers if server}
    deleted = {name: not hostnames.isdisjoint(_list_prefixes(name)) for name in old_names if name not in new_names}
    if names := [name for name, is_removed_node in deleted.items() if is_removed_node]:
        findings.append(Finding("-", f"DNS records of removed nodes: {format_list(names)}"))
    if names := [name for name, is_removed_node in deleted.items() if not is_removed_node]:
        findings.append(
            Finding("-", f"DNS records for {format_list(names)}, which stop resolving", "DNS names deleted")
        )
    return findings


def review_dns_changes(plan: Plan, before: Topology, after: Topology) -> list[Finding]:
    """Report the names that resolve to another address, and those that the next roll deletes."""
    findings = [
        Finding("!", f"{name} resolves to {target}, not to {before.dns_targets[name]}", "DNS names moved")
        for name, target in after.dns_targets.items()
        if before.dns_targets.get(name, target) != target
    ]
    stale_nodes = (name for name, settings in plan.stale_nodes.items() if "hostname" in settings)
    if names := list(filter(plan.dns.get_name, stale_nodes)):
        text = f"{format_node_ranges(names)}: the next roll renames their DNS records with the servers"
        findings.append(Finding("!", text, "DNS names moved"))
    return findings


def _list_prefixes(name: str) -> list[str]:
    labels = name.split(".")
    return [".".join(labels[:count]) for count in range(1, len(labels))]
