"""Correct drift after the steps of an update, and report the drift that remains.

Only then are the stored inputs those of the file: an edit, a refresh or a failed update may have changed them. And
only then does the state show what `--refresh` and `--replace` did, which the program cannot read.
"""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable

import pulumi

from oscluster.engine.threads import run_in_thread
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import escape_control_characters
from oscluster.plan import Plan
from oscluster.plan.drift.model import EXISTENCE, CorrectionKind, Drift
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.stack.deployed_stack import DeployedStack
lazy from oscluster.operations.drift import apply_corrections


def needs_reconciliation(plan: Plan) -> bool:
    """Return whether the cloud may differ from the file after the steps of `plan`.

    A failed update stores the desired values as outputs, so the provider does not send them again.
    """
    has_failed_update = any(resource.entry.get("initErrors") for resource in plan.previous_record.resources)
    return bool(plan.drift or plan.faults or has_failed_update)


def list_drift_diagnostics(drifts: Iterable[Drift]) -> list[Diagnostic]:
    """Return a diagnostic for each of `drifts` that is not already a fault of a node or a Magnum cluster."""
    faults = {(RESOURCE_TYPES["Instance"].noun, EXISTENCE)} | {
        (RESOURCE_TYPES[kind].noun, attribute.field)
        for kind in ("Cluster", "NodeGroup")
        for attribute in RESOURCE_TYPES[kind].attributes
    }
    return [drift.to_diagnostic() for drift in drifts if (drift.resource_type, drift.attribute) not in faults]


class DriftReconciler:
    """A transformation for the `Cluster` that collects its resources, so that `schedule` can wait for their steps."""

    def __init__(self, stack: DeployedStack, plan: Plan, retried_urns: Collection[str]) -> None:
        self._stack, self._plan = stack, plan
        self._retried_urns = retried_urns
        """A retry does not repeat the provider's later requests of a create, such as the one for the tags."""
        self._resources: list[pulumi.CustomResource] = []

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> None:
        if isinstance(args.resource, pulumi.CustomResource):
            self._resources.append(args.resource)

    def schedule(self, faulty_nodes: Collection[str], report_faults: Callable[[list[Diagnostic]], None]) -> None:
        """Pass the remaining drift, and the remaining faults of `faulty_nodes`, to `report_faults` after all steps."""

        async def reconcile() -> None:
            ids = await asyncio.gather(*(each.id.future() for each in self._resources), return_exceptions=True)
            has_failed_step = any(isinstance(id_, BaseException) for id_ in ids)
            if has_failed_step or not (self._retried_urns or needs_reconciliation(self._plan)):
                return
            try:
                plan, failures = await run_in_thread(self._correct_drift, {str(id_) for id_ in ids if id_})
            except OsclusterError as error:
                report_faults(list(error.diagnostics))
                return
            remaining_messages = {drift.message for drift in plan.drift}
            remaining = [drift for drift in plan.drift if drift.message not in failures]
            report_faults(
                [fault for name, fault in plan.faults.items() if name in faulty_nodes]
                + [failure for message, failure in failures.items() if message in remaining_messages]
                + list_drift_diagnostics(remaining)
            )

        # The program ends only after every Output has resolved.
        pulumi.Output.all(reconcile())

    def _correct_drift(self, resource_ids: set[str]) -> tuple[Plan, dict[str, Diagnostic]]:
        """Return the plan after the corrections, and the error of each one that failed."""
        state, cloud = self._stack.fetch_state_and_client()
        plan = self._stack.make_plan(state, cloud)
        if os.environ.get("PULUMI_SKIP_CHECKPOINTS") or not resource_ids <= plan.previous_record.ids:
            # The backend does not have this update's inputs yet, so a correction could revert an edit.
            return self._plan, {}
        if not (correctable := [drift for drift in plan.drift if drift.has_correction(CorrectionKind.UPDATE)]):
            return plan, {}
        failures = apply_corrections(cloud, correctable)
        if corrected := [drift.message for drift in correctable if drift.message not in failures]:
            pulumi.log.info("\n    ".join(["Corrected drift:", *map(escape_control_characters, corrected)]))
        return self._stack.make_plan(state, cloud), failures
