"""Review node changes, deleted disks and addresses, and quorum."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.checks.destructive_changes import DestructiveChange, find_destructive_changes
from oscluster.plan.checks.quorum import compute_quorum_impacts
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.plans import NodePlan
from oscluster.review.review import Finding, format_count, format_list, group_names

DATA_VOLUME_RISK = "DATA VOLUMES DELETED"


def get_cloud_name(plan: Plan, kind: ResourceKind, resource_id: str) -> str:
    """Return the name of the resource `resource_id`. Offline, the ID is already the name."""
    return next(
        (resource.name for resource in plan.inventory.listings.get(kind, ()) if resource.id == resource_id), resource_id
    )


def review_node_changes(plan: Plan) -> list[Finding]:
    nodes, spec, before = plan.nodes, plan.spec, plan.previous_record.nodes
    removed, replaced, faults = plan.removed_nodes, plan.replaced_nodes, plan.faults
    findings = []
    for (_, reason), names in group_names(
        removed, lambda name: (before[name].pool, _get_removal_reason(plan, name))
    ).items():
        findings.append(
            Finding(
                "-", f"removed: {format_node_ranges(names)} ({reason})", f"{format_count(len(removed), 'node')} removed"
            )
        )
    if replaced:
        text = f"replaced: {format_node_ranges(replaced)} (`replace`; addresses and data volumes stay)"
        findings.append(Finding("!", text, f"{format_count(len(replaced), 'server')} replaced"))
    changed_roles = (name for name, node in nodes.items() if name in before and before[name].role != node.role)
    for roles, names in group_names(changed_roles, lambda name: f"{before[name].role} -> {nodes[name].role}").items():
        findings.append(Finding("!", f"role {roles}: {format_node_ranges(names)}", "roles changed"))
    if faults:
        findings.append(
            Finding("!", f"unhealthy: {format_node_ranges(faults)}", f"{format_count(len(faults), 'node')} unhealthy")
        )
    for (_, change), names in group_names(
        plan.added_nodes, lambda name: (nodes[name].pool, nodes[name].change)
    ).items():
        settings = [spec.nodes[name].settings for name in names]
        zones = format_list(sorted({zone for name in names if (zone := nodes[name].server.zone)}))
        boot_settings = (
            f"{format_list(entry.flavor for entry in settings)}, {format_list(entry.image for entry in settings)}"
        )
        title = "new" if change == "add" else "recreated"
        findings.append(
            Finding("+", f"{title}: {format_node_ranges(names)} ({boot_settings}{f', in {zones}' if zones else ''})")
        )
    for names in group_names(plan.stale_nodes, lambda name: _get_stale_group_key(nodes[name])).values():
        node = nodes[names[0]]
        reasons = ", ".join(_format_stale_setting(plan, node, setting) for setting in node.stale_settings)
        findings.append(Finding("~", f"stale, unchanged until a roll: {format_node_ranges(names)} ({reasons})"))
    return findings


def _get_removal_reason(plan: Plan, name: str) -> str:
    node = plan.previous_record.nodes[name]
    if plan.spec.is_absent(node.pool, node.index):
        return "`state: absent`"
    pool = plan.spec.pools.get(node.pool)
    return f"`count` is {pool.count}" if pool else "the pool is not in the file"


def _get_stale_group_key(node: NodePlan) -> Hashable:
    assert node.existing_server
    return (
        node.pool,
        node.stale_settings,
        node.existing_server.image,
        node.existing_server.flavor,
        node.server.image_id,
        node.server.flavor_id,
    )


def _format_stale_setting(plan: Plan, node: NodePlan, setting: str) -> str:
    assert node.existing_server
    ids = {
        "image": (node.existing_server.image, node.server.image_id),
        "flavor": (node.existing_server.flavor, node.server.flavor_id),
    }
    if setting not in ids:
        return setting
    old, new = (get_cloud_name(plan, ResourceKind(setting), resource_id) for resource_id in ids[setting])
    if old == new or not new:
        return setting
    # The inventory has only the images that the file names, and an ID alone is not informative.
    is_bare_id = old == ids[setting][0] and ResourceKind(setting) in plan.inventory.listings
    return f"{setting} -> {new}" if is_bare_id or not old else f"{setting} {old} -> {new}"


def review_deletions(plan: Plan) -> list[Finding]:
    owners: dict[tuple[str, str], list[str]] = defaultdict(list)
    findings = []
    for change in find_destructive_changes(plan.previous_record, plan.next_record):
        if change.kind in ("network", "endpoint"):
            findings.append(Finding("-", f"the {change.kind} {change.owner}", f"{change.kind}s deleted"))
        elif (change.kind, change.child_name) == ("floating IP", "endpoint"):
            findings.append(Finding("-", f"the floating IP of the endpoint {change.owner}", "floating IPs removed"))
        else:
            owners[_describe_node_deletion(plan, change)].append(change.owner)
    return [
        Finding("-", f"{description}: {format_node_ranges(names)}", risk, loses_data=risk == DATA_VOLUME_RISK)
        for (description, risk), names in owners.items()
    ] + findings


def _describe_node_deletion(plan: Plan, change: DestructiveChange) -> tuple[str, str]:
    """Return the text and the risk of the finding for `change`."""
    node = plan.previous_record.nodes[change.owner]
    if change.kind == "volume":
        volume = node.volumes[change.child_name]
        if volume.is_existing or volume.retained:
            return f"existing volume {change.child_name}, detached but kept", "volumes detached"
        return f"data volume {change.child_name} ({volume.size_gb} GB each), with its data", DATA_VOLUME_RISK
    if change.kind == "floating IP":
        is_reserved = node.floating_ip and (node.floating_ip.is_existing or node.floating_ip.retained)
        return "reserved floating IP, unbound but kept" if is_reserved else "floating IP", "floating IPs removed"
    if change.kind == "port":
        return f"address on {change.child_name}", "" if change.owner not in plan.nodes else "addresses released"
    return "root disk", ""


def review_quorum(plan: Plan) -> list[Finding]:
    # The planner exempts `state: absent` pools from the quorum rule. Here their nodes count as members.
    file = plan.spec.file.model_copy(update={"pools": plan.spec.pools})
    context = PlanContext(replace(plan.spec, file=file), plan.previous_record, plan.inventory)
    findings = []
    for impact in compute_quorum_impacts(context, {*plan.removed_nodes, *plan.replaced_nodes}):
        members = format_count(len(impact.members), f"{impact.role} node")
        text = f"{impact.remaining_count} of {members} running during the change"
        if impact.has_quorum:
            findings.append(Finding(" ", f"{text}: quorum is kept"))
        else:
            findings.append(Finding("!", f"{text}: no quorum", f"{impact.role} nodes lose quorum", loses_data=True))
    return findings
