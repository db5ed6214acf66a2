"""Correct a stack's drift through the OpenStack APIs, with no engine run and so with no pending edit."""

import json
from collections.abc import Callable, Sequence

from oscluster.cloud.client import OpenStackClient
from oscluster.commands.drift.detection import StackDrift
from oscluster.commands.drift.report import serialize_drift
from oscluster.errors import Diagnostic
from oscluster.formatting import escape_control_characters
from oscluster.operations.drift import apply_corrections
from oscluster.operations.exclusive_access import check_stack_idle, lock_stack
from oscluster.operations.importer.backup import write_state_backup
from oscluster.operations.importer.recreation import Recreation
from oscluster.plan.drift.model import EXISTENCE, CorrectionKind, Drift
from oscluster.state.exported_state import ExportedState
from oscluster.state.refresh_baseline import read_baseline, undo_refresh, write_baseline


def render_fix_plan(stack: StackDrift) -> str:
    lines = [
        f"  {drift.correction.kind}: {escape_control_characters(serialize_drift(stack.cli.stack, drift)['message'])}"
        for drift in stack.drifts
        if drift.correction
    ]
    return "\n".join([f"Corrections for {stack.cli.stack}:", *lines])


def fix_drift(
    stack: StackDrift, print_message: Callable[[str], None], *, unlock: bool
) -> tuple[tuple[Drift, ...], list[Diagnostic]]:
    """Apply the corrections of `stack.drifts`, and return the remaining drift and the errors."""
    with lock_stack(stack.cli, stack.state, stack.cloud, unlock=unlock):
        # An unmanaged rule may duplicate a missing one, which Neutron would then reject.
        failures = _apply_corrections(stack.cloud, stack.drifts, CorrectionKind.DELETE)
        state, creation_failures = _recreate_resources(stack, print_message)
        # Detect again, because an update may have to refer to a recreated resource.
        update_failures = _apply_corrections(stack.cloud, stack.fetch_drift(state), CorrectionKind.UPDATE)
    return stack.fetch_drift(state), failures + creation_failures + update_failures


def _apply_corrections(cloud: OpenStackClient, drifts: Sequence[Drift], kind: CorrectionKind) -> list[Diagnostic]:
    return list(apply_corrections(cloud, (drift for drift in drifts if drift.has_correction(kind))).values())


def _recreate_resources(
    stack: StackDrift, print_message: Callable[[str], None]
) -> tuple[ExportedState, list[Diagnostic]]:
    state = _restore_deployed_inputs(stack)
    drifts = [drift for drift in stack.drifts if drift.has_correction(CorrectionKind.RECREATE)]
    if not drifts and state is stack.state:
        return state, []
    print_message(f"Saved a backup of the state to {write_state_backup(stack.cli, stack.state)}")
    recreation = Recreation(state, stack.cloud)
    try:
        recreation.create_resources(drifts)
    finally:
        # Also after an interrupt. Without the import, the next run finds the new objects and records them.
        if recreation.state != stack.state:
            check_stack_idle(stack.cli, stack.state)
            stack.cli.run("stack", "import", stdin=json.dumps(recreation.state))
    return recreation.state, recreation.failures


def _restore_deployed_inputs(stack: StackDrift) -> ExportedState:
    """Return the state without the effect of a refresh, except on the lost resources."""
    if not (baseline := read_baseline(stack.state)):
        return stack.state
    # The refresh of a lost resource is the user's first step to its replacement.
    lost_urns = {drift.urn for drift in stack.drifts if drift.attribute == EXISTENCE and not drift.correction}
    state = undo_refresh(stack.state, [entry for entry in baseline if entry["urn"] not in lost_urns])
    return write_baseline(state, [entry for entry in baseline if entry["urn"] in lost_urns])
