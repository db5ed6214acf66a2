"""Keep `oscluster heal`, which runs unattended, from deploying edits: its update applies the whole file."""

from collections.abc import Sequence

from oscluster import naming
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.review.sections.steps import Step

_MAX_LISTED_STEPS = 5


def check_no_pending_edits(cluster: LiveCluster, steps: Sequence[Step]) -> None:
    """Raise if one of the preview's `steps` is not explained by a failed, unfinished or surge node."""
    plan, unfinished = cluster.plan, cluster.checkpoints.unfinished
    prefixes = tuple(
        f"{naming.get_component_name(plan.name, name)}."
        for name, node in plan.previous_record.nodes.items()
        if node.is_surge or name in unfinished or cluster.is_failed(name)
    )
    if edits := [str(step) for step in steps if not f"{step.name}.".startswith(prefixes)]:
        omitted_count = len(edits) - _MAX_LISTED_STEPS
        lines = [*edits[:_MAX_LISTED_STEPS], *([f"and {omitted_count} more"] if omitted_count > 0 else [])]
        message = "no server was replaced, because that would also apply changes that are not deployed"
        raise OsclusterError(Diagnostic(message, "\n".join([*lines, "Run `pulumi up` first, or revert the edit."])))
