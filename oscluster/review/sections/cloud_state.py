"""Review what only the cloud shows: drift, servers that are not running, and the edits that they block."""

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.checks.blocked_edits import list_blocked_edits, list_inactive_nodes
from oscluster.plan.drift.model import CorrectionKind
from oscluster.review.review import Finding, format_count, group_names
from oscluster.spec.models.pools import QUORUM_ROLES


def review_drift(plan: Plan) -> list[Finding]:
    # A correction by `up` is also a risk: it reverts a change that someone may depend on.
    risk = f"drift ({format_count(len(plan.drift), 'difference')})"
    return [
        Finding("~", f"{drift.message}. `pulumi up` corrects it.", risk)
        if drift.has_correction(CorrectionKind.UPDATE)
        else Finding("!", f"{drift.message}. {drift.hint}", risk)
        for drift in plan.drift
    ]


def review_inactive_nodes(plan: Plan) -> list[Finding]:
    statuses, findings = list_inactive_nodes(plan), []
    groups = group_names(statuses, lambda name: (statuses[name], plan.nodes[name].role))
    for (status, role), names in groups.items():
        risk = f"{role} nodes not running" if role in QUORUM_ROLES else ""
        findings.append(Finding("!" if risk else " ", f"{status}: {format_node_ranges(names)}", risk))
    if blocked_edits := list_blocked_edits(plan):
        text = f"`pulumi up` cannot apply the edits of {format_node_ranges(blocked_edits)}, and fails"
        findings.append(Finding("!", text, "edits blocked"))
    return findings
