"""Repair the state that a killed roll has left, before the roll resumes."""

from collections.abc import Callable, Sequence

from oscluster.commands.repair.repair import Repair
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes.roll_lock import LockTag
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.stack.lock import list_lock_owners
from oscluster.state.stack_outputs import read_stored_outputs


def is_state_consistent(snapshot: StackSnapshot) -> bool:
    return not snapshot.cluster.plan.diagnostics and not snapshot.state["deployment"].get("pending_operations")


def has_outdated_outputs(snapshot: StackSnapshot) -> bool:
    """Return whether the stack output `nodes` has the ID of a server that was replaced."""
    nodes = read_stored_outputs(snapshot.state["deployment"].get("resources") or ()).get("nodes")
    return isinstance(nodes, dict) and any(
        isinstance(node, dict) and node.get("id") != snapshot.cluster.get_server_id(name)
        for name, node in nodes.items()
    )


def recover_state(snapshot: StackSnapshot, stale_tags: Sequence[LockTag], print_message: Callable[[str], None]) -> None:
    """Repair the state without confirmation if a roll was killed on this host, or by the owner of one of `stale_tags`.

    Raise if the stack is locked or incomplete for another reason, so that no node is drained before a failing `up`.
    """
    if is_state_consistent(snapshot) and not list_lock_owners(snapshot.stack.cli):
        return
    repair = Repair(snapshot.stack)
    if not repair.change_descriptions:
        return
    has_foreign_owner = any(
        not any(tag.is_owned_by(owner.user, owner.host) for tag in stale_tags) for owner in repair.remote_lock_owners
    )
    if has_foreign_owner or not (stale_tags or snapshot.cluster.checkpoints.unfinished):
        reason = (
            f"is locked by {repair.lock_owners[0]}"
            if repair.lock_owners
            else "state lacks the changes of a previous run"
        )
        hint = f"When that run has exited, run: oscluster repair {snapshot.stack_name}"
        raise OsclusterError(Diagnostic(f"the stack {reason}", hint))
    print_message("\n    ".join(["A previous roll was killed. Repairing the state:", *repair.change_descriptions]))
    repair.apply(lambda line: print_message(f"    {line}"))
    snapshot.reload_stack()
