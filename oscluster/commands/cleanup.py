"""Delete what workloads left on a stack's own networks and router, for `oscluster cleanup`."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from oscluster.cloud.client import NotFoundError, OpenStackClient
from oscluster.cloud.destroy_blockers import Blocker, find_blockers
from oscluster.cloud.load_balancers import wait_for_load_balancer
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import escape_control_characters
from oscluster.operations.drift import send_request
from oscluster.operations.exclusive_access import lock_stack
from oscluster.stack.connected_stack import ConnectedStack


class Cleanup:
    def __init__(self, stack: ConnectedStack) -> None:
        self._stack = stack
        self._is_protected = stack.record.protect
        self.blockers = find_blockers(stack.cloud, stack.state, stack.cloud_name)
        self.planned_blockers = [blocker for blocker in self.blockers if blocker.removal]

    def format_plan(self) -> str:
        title = f"Resources to delete from {self._stack.cli.stack}. Volumes and floating IPs stay."
        return "\n".join([title, *(f"  {escape_control_characters(str(each))}" for each in self.planned_blockers)])

    def check_unprotected(self) -> None:
        if self._is_protected and self.planned_blockers:
            message = "this stack is protected, and `cleanup` would delete resources that its workloads may be using"
            raise OsclusterError(Diagnostic(message, "Set `protect: false` in its file and run `pulumi up` first."))

    def apply(self, print_message: Callable[[str], None], *, unlock: bool) -> None:
        """Delete the planned blockers that are still unchanged, and update `blockers`. Raise if a deletion fails."""
        stack, failures = self._stack, []
        with lock_stack(stack.cli, stack.state, stack.cloud, unlock=unlock):
            # A port may have been attached to another server during the confirmation prompt.
            for blocker in find_blockers(stack.cloud, stack.state, stack.cloud_name):
                if blocker in self.planned_blockers:
                    try:
                        _delete_blocker(stack.cloud, blocker)
                        print_message(
                            escape_control_characters(f"  deleted {blocker.kind} {blocker.name or blocker.id}")
                        )
                    except OsclusterError as error:
                        failures.append(Diagnostic(f"cannot delete the {blocker}", str(error)))
        if failures:
            raise OsclusterError(*failures)
        self.blockers = find_blockers(stack.cloud, stack.state, stack.cloud_name)


def format_remaining_blockers(blockers: Sequence[Blocker]) -> str:
    lines = [line for blocker in blockers for line in (f"  {blocker}", *(f"      {each}" for each in blocker.commands))]
    return "\n".join(["`cleanup` leaves these, which block `pulumi destroy`:", *map(escape_control_characters, lines)])


def _delete_blocker(cloud: OpenStackClient, blocker: Blocker) -> None:
    request = blocker.removal
    assert request
    is_balancer = blocker.kind == "load balancer"
    # The router of a route exists, so there a 404 means that the cloud lacks the API.
    with suppress(*([] if blocker.kind == "route" else [NotFoundError])):
        # Octavia rejects a deletion while an earlier change is pending, and then deletes asynchronously.
        if is_balancer and wait_for_load_balancer(cloud, blocker.id) == "DELETED":
            return
        send_request(cloud, request)
        if is_balancer and (status := wait_for_load_balancer(cloud, blocker.id)) != "DELETED":
            raise OsclusterError(Diagnostic(f"Its provisioning status is {status}."))
