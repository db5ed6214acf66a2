"""Detect a stack's drift from its state and the cloud. The stack file is not read, so a pending edit has no effect."""

from collections.abc import Sequence

from oscluster.commands.multiple_stacks import collect_by_stack
from oscluster.errors import Diagnostic
from oscluster.stack.connected_stack import ConnectedStack
from oscluster.state.exported_state import ExportedState
from oscluster.state.resources import list_resources
lazy from oscluster.plan.drift.model import Drift
lazy from oscluster.stack.drift import fetch_drift


class StackDrift(ConnectedStack):
    def __init__(self, name_or_path: str) -> None:
        super().__init__(name_or_path)
        self.drifts: tuple[Drift, ...] = self.fetch_drift(self.state)

    def fetch_drift(self, state: ExportedState) -> tuple[Drift, ...]:
        """Return the drift of `state`, which is the current one. Its secrets stay encrypted, for the backup."""
        compared_state = self.cli.export_state(show_secrets=True) if _has_secret_metadata(state) else state
        return fetch_drift(self.cloud, compared_state)


def _has_secret_metadata(state: ExportedState) -> bool:
    servers = (resource for resource in list_resources(state) if resource.kind == "Instance")
    return any(isinstance(value, dict) for server in servers for value in server.inputs.get("metadata", {}).values())


def detect_stacks_drift(stacks: Sequence[str]) -> tuple[dict[str, tuple[Drift, ...]], list[Diagnostic]]:
    """Return the drift of each name or path in `stacks`, by stack name, and the errors of the unreadable stacks."""

    def detect_stack_drift(name_or_path: str) -> tuple[str, tuple[Drift, ...]]:
        result = StackDrift(name_or_path)
        return result.cli.stack, result.drifts

    return collect_by_stack(stacks, detect_stack_drift)
