"""Record that the servers of stale nodes need no replacement for a setting, for `oscluster accept`."""

from collections.abc import Callable, Sequence

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges, format_value, suggest_names
from oscluster.operations.exclusive_access import lock_stack
from oscluster.operations.nodes.roll_schedule import RollSelection
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.plan.checks.health import format_status_hint, get_status_rule
from oscluster.plan.resources.acceptance import (
    ACCEPTABLE_SETTINGS,
    ACCEPTED_KEY,
    compute_setting_digest,
    read_accepted_digests,
)
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.digests import format_digests

_OBSERVED_SETTINGS = ("image", "flavor", "zone", "affinity", "networks")


def check_settings(settings: Sequence[str]) -> None:
    for setting in settings:
        if setting in _OBSERVED_SETTINGS:
            message = f"`{setting}` cannot be accepted, because it is compared with the server's actual value"
            raise OsclusterError(Diagnostic(message, "To keep that value, write it in the node's entry under `nodes`."))
        if setting not in ACCEPTABLE_SETTINGS:
            message = f"{format_value(setting)} is not a setting that can be accepted"
            raise OsclusterError(Diagnostic(message, suggest_names(setting, ACCEPTABLE_SETTINGS)))


class Acceptance:
    def __init__(self, stack: DeployedStack, settings: Sequence[str], selection: RollSelection) -> None:
        selection.check_names(stack.spec)
        self._snapshot = StackSnapshot(stack)
        plan = self._snapshot.cluster.plan
        if plan.diagnostics:
            raise OsclusterError(*plan.diagnostics)
        if plan.next_record.has_digest_key and not plan.previous_record.has_digest_key:
            message = "the stack has no key yet for the digests of its secrets"
            raise OsclusterError(Diagnostic(message, "Run `pulumi up` first."))
        self.settings_by_node = {
            name: accepted
            for name, stale_settings in plan.stale_nodes.items()
            if selection.includes_node(plan.spec, name)
            and (accepted := [setting for setting in stale_settings if setting in settings])
        }

    def format_plan(self) -> str:
        lines = [f"Settings to accept in {self._snapshot.stack_name}. The servers keep their current values."]
        for setting in ACCEPTABLE_SETTINGS:
            if nodes := [name for name, settings in self.settings_by_node.items() if setting in settings]:
                lines.append(f"  {setting}: {format_node_ranges(nodes)}")
        return "\n".join(lines)

    def apply(self, print_message: Callable[[str], None], *, unlock: bool) -> None:
        """Store the acceptance on each server, and then raise if Nova rejected one."""
        snapshot, failures = self._snapshot, []
        with lock_stack(snapshot.stack.cli, snapshot.stack.cli.export_state(), snapshot.cloud, unlock=unlock):
            for name, settings in self.settings_by_node.items():
                try:
                    self._write_metadata(name, settings)
                    print_message(f"  {name}: accepted")
                except OsclusterError as error:
                    failures += [
                        Diagnostic(f"{name} stays stale: {each.message}", each.hint) for each in error.diagnostics
                    ]
        if failures:
            raise OsclusterError(*failures)

    def _write_metadata(self, name: str, settings: Sequence[str]) -> None:
        cluster = self._snapshot.cluster
        node, server, status = cluster.plan.nodes[name], cluster.get_server(name), cluster.get_status(name)
        if not server or not get_status_rule(status).accepts_updates:
            hint = node.fault.hint if node.fault else format_status_hint(status, cluster.get_server_id(name))
            raise OsclusterError(Diagnostic(f"its server is {status}, so Nova cannot change its metadata", hint))
        digests = read_accepted_digests(server.attributes)
        digests |= {
            setting: compute_setting_digest(node.compared_server or node.server, setting) for setting in settings
        }
        body = {"metadata": {ACCEPTED_KEY: format_digests(digests)}}
        self._snapshot.cloud.request("POST", "compute", f"servers/{server.id}/metadata", body)
