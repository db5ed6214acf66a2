"""The limits on how many nodes of a pool are out of service at once."""

from collections.abc import Iterable

from oscluster.plan.checks.health import is_server_running
from oscluster.plan.checks.quorum import get_max_unavailable
from oscluster.plan.context import PlanContext
from oscluster.spec import Spec
from oscluster.spec.models.pools import QUORUM_ROLES


def get_window_size(spec: Spec, pool: str) -> int:
    """Return the `max_unavailable` of `pool` as a count, lowered to keep the quorum of its role."""
    role, settings = spec.get_role(pool), spec.file.pools[pool]
    max_unavailable = settings.roll.max_unavailable.resolve_count(settings.count or 0)
    if role not in QUORUM_ROLES:
        return max_unavailable
    return min(max_unavailable, get_max_unavailable(sum(node.role == role for node in spec.nodes.values())))


def check_replace_lines(context: PlanContext, node_names: Iterable[str]) -> None:
    """Reject the `replace` line of a running node whose pool has `max_unavailable: 0`: only a roll can surge."""
    for name in node_names:
        pool = context.spec.nodes[name].pool
        if not get_window_size(context.spec, pool) and is_server_running(context, context.record.nodes[name].server):
            message = f"`replace` would take {name} out of service, but `max_unavailable` of {pool} is 0"
            hint = f"Delete the line and run `oscluster roll STACK {name}`, which adds a surge node first."
            # Offline, a failed server is indistinguishable from a running one.
            add_diagnostic = context.add_error if context.inventory.listings else context.add_warning
            add_diagnostic(("nodes", name, "replace"), message, hint)
