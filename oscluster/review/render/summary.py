"""Render the summary of a plan that `pulumi preview` and `pulumi up` print."""

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.review.review import group_names
from oscluster.review.sections.magnum import review_magnum_changes


def render_summary(plan: Plan) -> str:
    changes = (("To create", plan.added_nodes), ("To remove", plan.removed_nodes), ("To replace", plan.replaced_nodes))
    lines = [f"{title}: {format_node_ranges(nodes)}" for title, nodes in changes if nodes]
    stale = group_names(plan.stale_nodes, plan.stale_nodes.__getitem__)
    lines += [
        f"Stale, unchanged until a roll: {format_node_ranges(nodes)} ({', '.join(reasons)})"
        for reasons, nodes in stale.items()
    ]
    lines += [f"Magnum: {finding.symbol} {finding.text}" for finding in review_magnum_changes(plan)]
    return "\n".join(lines)
