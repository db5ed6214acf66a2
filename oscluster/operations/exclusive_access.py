"""Exclude other runs while a command changes a stack through the OpenStack APIs."""

from collections.abc import Iterator
from contextlib import contextmanager

from oscluster.cloud.client import OpenStackClient
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes.roll_lock import RollLock
from oscluster.stack.lock import check_lock_owners, list_lock_owners
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.state.exported_state import ExportedState
from oscluster.state.reader import read_record

_REPAIR_HINT = "If that run has exited, run `oscluster repair` first."


def check_stack_idle(cli: PulumiCli, state: ExportedState) -> None:
    """Raise if another run is using the stack, or has changed its state since `state` was exported."""
    owners = list_lock_owners(cli)
    check_lock_owners(owners)
    if owners:
        raise OsclusterError(Diagnostic(f"the stack is locked by {owners[0]}", _REPAIR_HINT))
    if cli.export_state() != state:
        raise OsclusterError(Diagnostic("another run changed the stack's state", "Run this command again."))
    if state["deployment"].get("pending_operations"):
        raise OsclusterError(Diagnostic("an earlier run did not finish", _REPAIR_HINT))


@contextmanager
def lock_stack(cli: PulumiCli, state: ExportedState, cloud: OpenStackClient, *, unlock: bool) -> Iterator[None]:
    """Hold the roll lock of an idle stack during the block. `unlock` removes a lock from another machine."""
    check_stack_idle(cli, state)
    lock = RollLock(cloud, read_record(state))
    with lock.acquire(lock.find_stale_tags(unlock=unlock)):
        # Again, after the tag is written: an update holds only Pulumi's lock, and checks for the tag when it starts.
        check_stack_idle(cli, state)
        yield
