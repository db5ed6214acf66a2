"""Build the review of a plan."""

from collections.abc import Mapping

from oscluster.plan import Plan
from oscluster.plan.checks.blocked_edits import list_blocked_edits
from oscluster.review.renames import review_renames
from oscluster.review.render.diagram import render_diagram
from oscluster.review.review import Finding, Level, Review, format_count, format_rejection
from oscluster.review.sections.cloud_state import review_drift, review_inactive_nodes
from oscluster.review.sections.connectivity import review_connectivity
from oscluster.review.sections.dns import review_dns_changes, review_dns_names
from oscluster.review.sections.exposure import review_exposure
from oscluster.review.sections.hooks import review_hooks
from oscluster.review.sections.magnum import review_magnum_changes, review_magnum_faults
from oscluster.review.sections.nodes import review_deletions, review_node_changes, review_quorum
from oscluster.review.sections.usage import review_usage
from oscluster.review.topology import Topology, build_topology
from oscluster.spec import Spec


def review_plan(
    stack: str, plan: Plan, before: Topology, extra_sections: Mapping[str, list[Finding]], old_spec: Spec | None = None
) -> Review:
    """Review `plan`. `extra_sections` has the in-place changes, which only `old_spec` or the engine can show."""
    after = build_topology(plan)
    # A new kind of resource adds its section here; a finding with a `risk` makes the verdict "careful".
    sections = {
        "Nodes": review_renames(plan) + review_node_changes(plan),
        "Hooks": review_hooks(plan),
        "Not running": review_inactive_nodes(plan),
        "Drift": review_drift(plan),
        "Lost": review_deletions(plan),
        "Majority": review_quorum(plan),
        # A rejected plan can reference networks that it does not have.
        "Ways in": [] if plan.diagnostics else review_exposure(plan, before, after),
        "Connectivity": [] if plan.diagnostics else review_connectivity(plan, before, after),
        "Cluster": _review_cluster_changes(plan),
        "DNS": review_dns_names(plan) + review_dns_changes(plan, before, after),
        "Magnum": review_magnum_changes(plan) + review_magnum_faults(plan),
        **extra_sections,
        "Totals": review_usage(plan, old_spec),
    }
    sections = {title: findings for title, findings in sections.items() if findings}
    level, verdict = _compute_verdict(plan, sections)
    return Review(
        stack=stack,
        level=level,
        verdict=verdict,
        sections=sections,
        added=tuple(plan.added_nodes),
        removed_nodes=plan.removed_nodes,
        replaced=tuple(plan.replaced_nodes),
        stale=tuple(plan.stale_nodes),
        diagnostics=plan.diagnostics,
        warnings=(*plan.faults.values(), *list_blocked_edits(plan).values(), *plan.magnum.faults, *plan.warnings),
        diagram=render_diagram(plan) if level > Level.UNCHANGED else "",
    )


def _review_cluster_changes(plan: Plan) -> list[Finding]:
    before, after = plan.previous_record, plan.next_record
    findings = [Finding("+", f"network {name}") for name in after.networks if name not in before.networks]
    findings += [
        Finding("-", f"existing network {name} is no longer used")
        for name, network in before.networks.items()
        if network.is_existing and name not in after.networks
    ]
    findings += [
        Finding("+", f"endpoint {name}, for the pool{'s' * (len(endpoint.pools) > 1)} {', '.join(endpoint.pools)}")
        for name, endpoint in plan.endpoints.items()
        if name not in before.endpoints
    ]
    if before.protect and not after.protect:
        findings.append(Finding("!", "protect is off: `pulumi destroy` will delete everything", "protection disabled"))
    elif after.protect and not before.protect:
        findings.append(Finding("+", "protect is on: `pulumi destroy` will fail"))
    return findings


def _compute_verdict(plan: Plan, sections: Mapping[str, list[Finding]]) -> tuple[Level, str]:
    if plan.diagnostics:
        return Level.REJECTED, format_rejection(plan.diagnostics)
    if not sections:
        return Level.UNCHANGED, "No change"
    risks = list(dict.fromkeys(finding.risk for findings in sections.values() for finding in findings if finding.risk))
    safe_changes = [] if plan.previous_record.name else ["a new stack"]
    safe_changes += [
        format_count(len(nodes), noun)
        for nodes, noun in ((plan.added_nodes, "new node"), (plan.stale_nodes, "stale node"))
        if nodes
    ]
    if "In place" in sections:
        safe_changes.append("changes in place")
    warnings = f" ({format_count(len(plan.warnings), 'warning')})" if plan.warnings else ""
    if risks:
        return Level.CAREFUL, f"CAREFUL: {', '.join([*risks, *safe_changes])}{warnings}"
    return Level.SAFE, f"Safe, nothing is lost: {', '.join(safe_changes) or 'no server changes'}{warnings}"
