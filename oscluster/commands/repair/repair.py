"""Reconcile the state with the cloud after an interrupted run, without changing the cloud."""

import json
import time
from collections.abc import Callable

from oscluster.cloud.orphans import OrphanFinder
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value
from oscluster.operations.importer.backup import write_state_backup
from oscluster.operations.importer.state_repair import StateRepair, describe_resource
from oscluster.operations.nodes.live_cluster import check_same_cloud
from oscluster.stack import lock
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.reader import read_record
from oscluster.state.resources import StateResource

type PrintMessage = Callable[[str], None]

_TIMEOUT_SECONDS = 3600
_POLL_INTERVAL_SECONDS = 2
# More URNs could exceed the command line limit, and a full refresh then costs little more.
_MAX_REFRESH_TARGETS = 2000


class Repair:
    """The changes that would repair a stack. The constructor only reads; `apply` writes."""

    def __init__(self, stack: DeployedStack) -> None:
        self.stack = stack
        # Check the lock first: the state of a running update is outdated as soon as it is read.
        self.lock_owners = lock.list_lock_owners(stack.cli)
        lock.check_lock_owners(self.lock_owners)
        self.state, self.cloud = stack.cli.export_state(), stack.connect()
        record = read_record(self.state)
        check_same_cloud(record, self.cloud)
        if record.name and record.name != stack.spec.name:  # resources are matched by names that start with it
            message = f"the stack's cluster is {format_value(record.name)}, not {format_value(stack.spec.name)}"
            raise OsclusterError(Diagnostic(message, f"Write `name: {record.name}`.", stack.spec.get_location("name")))
        self.state_repair = StateRepair(self.state, OrphanFinder(self.cloud, record.id, record.ids), stack.spec)
        self.changes_state = bool(
            self.state_repair.change_descriptions or self.state["deployment"].get("pending_operations")
        )

    @property
    def remote_lock_owners(self) -> list[lock.LockOwner]:
        """The lock owners on other hosts, whose processes cannot be checked."""
        return [owner for owner in self.lock_owners if not owner.is_local]

    @property
    def change_descriptions(self) -> list[str]:
        lines = [*(f"Clear the lock of {owner}" for owner in self.lock_owners), *self.state_repair.change_descriptions]
        if not self.state_repair.change_descriptions and self.changes_state:
            lines.append("Drop the pending operations")
        elif not self.state_repair.change_descriptions and self.state_repair.unread_resources:
            lines.append(
                f"Refresh the resources that a previous repair imported ({len(self.state_repair.unread_resources)})"
            )
        return lines

    def check_state_unchanged(self) -> None:
        """Raise an error if another run used the stack, for example during a confirmation prompt."""
        if lock.list_lock_owners(self.stack.cli) != self.lock_owners or self.stack.cli.export_state() != self.state:
            raise OsclusterError(
                Diagnostic(
                    "another run changed the stack's state or lock",
                    "Nothing was changed. Run `oscluster repair` again.",
                )
            )

    def apply(self, print_message: PrintMessage) -> None:
        cli, unread = self.stack.cli, self.state_repair.unread_resources
        if self.changes_state:
            print_message(f"Saved a backup of the state to {write_state_backup(cli, self.state)}")
        if self.lock_owners:
            cli.run("cancel", "--yes")
        if self.changes_state:
            cli.run("stack", "import", stdin=json.dumps(self.state_repair.state))
        self._wait_until_idle([*unread, *self.state_repair.deleting_servers], print_message)
        if unread:
            targets = [f"--target={resource.entry['urn']}" for resource in unread]
            cli.run("refresh", "--yes", "--skip-preview", *(targets if len(targets) <= _MAX_REFRESH_TARGETS else ()))

    def _wait_until_idle(self, resources: list[StateResource], print_message: PrintMessage) -> None:
        deadline, last_description = time.monotonic() + _TIMEOUT_SECONDS, ""
        while True:
            finder = OrphanFinder(self.cloud, "")
            if not (resources := [each for each in resources if finder.is_busy(each.kind, each.id, each.inputs)]):
                return
            description = describe_resource(resources[0]) + (
                f" and {len(resources) - 1} more" if len(resources) > 1 else ""
            )
            if time.monotonic() > deadline:
                hint = "The state is saved. Run `oscluster repair` again when the operation has completed."
                raise OsclusterError(
                    Diagnostic(f"timed out after {_TIMEOUT_SECONDS} seconds waiting for {description}", hint)
                )
            if description != last_description:
                print_message(f"Waiting for {description}")
                last_description = description
            time.sleep(_POLL_INTERVAL_SECONDS)
