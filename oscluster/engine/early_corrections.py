"""Correct the drift of a resource just before the provider updates it.

The provider sends only the inputs that differ from its stored outputs, and then stores what it reads. If the drift were
corrected after that, the outputs would keep the drifted value, and the next preview would not be empty. A failed update
is such a case too: its outputs have the desired values, which the cloud lacks.
"""

import json

import pulumi

from oscluster.engine.threads import run_in_thread
from oscluster.plan import Plan
from oscluster.plan.drift.detection import detect_drift
from oscluster.plan.drift.model import CorrectionKind, Drift
from oscluster.plan.drift.removals import omit_removed
from oscluster.state.exported_state import ExportedState, PropertyMap
from oscluster.state.reader import read_record
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.operations.drift import apply_corrections


class EarlyCorrections:
    """A transformation for the `Cluster` that adds a hook to each resource with drift or a failed update."""

    def __init__(self, plan: Plan, state: ExportedState, cloud: OpenStackClient) -> None:
        self._plan, self._state, self._cloud = plan, state, cloud
        drifted_urns = {drift.urn for drift in plan.drift if drift.has_correction(CorrectionKind.UPDATE)}
        self._stored_urns = {
            (resource.entry["type"], resource.name): resource.entry["urn"]
            for resource in plan.previous_record.resources
            if resource.entry["urn"] in drifted_urns or resource.entry.get("initErrors")
        }
        self._hook = pulumi.ResourceHook("oscluster-drift", self._run_hook)

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if (args.type_, args.name) not in self._stored_urns:
            return None
        options = pulumi.ResourceOptions(hooks=pulumi.ResourceHookBinding(before_update=[self._hook]))
        return pulumi.ResourceTransformationResult(args.props, pulumi.ResourceOptions.merge(args.opts, options))

    async def _run_hook(self, args: pulumi.ResourceHookArgs) -> None:
        inputs, outputs = await _resolve_properties(args.new_inputs), await _resolve_properties(args.old_outputs)
        urn = self._stored_urns[args.type, args.name]
        # The provider sends every attribute whose expected value differs between these two.
        stored_values = {
            (drift.attribute, json.dumps(drift.expected))
            for drift in self._detect_drift(urn, {key: outputs.get(key, inputs[key]) for key in inputs})
        }
        drifts = [
            drift
            for drift in self._detect_drift(urn, inputs)
            if (drift.attribute, json.dumps(drift.expected)) in stored_values
        ]
        # `DriftReconciler` repeats a failed correction, and reports its error.
        failures = await run_in_thread(apply_corrections, self._cloud, drifts)
        if attributes := [f"`{drift.attribute}`" for drift in drifts if drift.message not in failures]:
            pulumi.log.info(f"Corrected drift: {', '.join(attributes)} of {args.name}")

    def _detect_drift(self, urn: str, inputs: PropertyMap) -> list[Drift]:
        """Return the correctable drift that the resource `urn` would have if `inputs` were stored."""
        deployment = self._state["deployment"].copy()
        deployment["resources"] = [
            entry | {"inputs": inputs} if entry["urn"] == urn else entry for entry in deployment["resources"]
        ]
        plan = self._plan
        drifts = detect_drift(read_record(self._state | {"deployment": deployment}), plan.inventory)
        drifts = omit_removed(drifts, plan.previous_record, plan.next_record, plan.replaced_nodes)
        return [drift for drift in drifts if drift.urn == urn and drift.has_correction(CorrectionKind.UPDATE)]


async def _resolve_properties(properties: object) -> PropertyMap:
    """Return `properties` as the state would have them. A hook receives secrets as outputs, and integers as floats."""
    text = json.dumps(await pulumi.Output.from_input(properties).future())
    resolved: PropertyMap = json.loads(text, parse_float=lambda number: json.loads(number.removesuffix(".0")))
    return resolved
