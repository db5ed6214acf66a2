"""Plan the update, and decide which servers it replaces immediately, and which the state machine releases."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import pulumi

from oscluster.engine.creation_scheduler import CreationScheduler
from oscluster.engine.invocation import EngineInvocation
from oscluster.engine.server_gates import ServerGates, remove_boot_dependencies
from oscluster.engine.shutdown import ServerShutdown
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan import Plan
from oscluster.project.stack_files import is_always_refreshed
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.roll_request import ROLL_VARIABLE, check_roll_scope
from oscluster.state.exported_state import ExportedState
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.engine.roll_service import RollService
lazy from oscluster.engine.update_lifecycle import UpdateLifecycle
lazy from oscluster.operations.nodes.hooks import read_skipped_nodes
lazy from oscluster.operations.nodes.update_schedule import UpdateScope
lazy from oscluster.spec.surge import add_surge_nodes


class NodeChanges:
    def __init__(self, stack: DeployedStack, state: ExportedState, cloud: OpenStackClient) -> None:
        """Raise `OsclusterError` if the update must be rejected."""
        self._cloud, invocation = cloud, EngineInvocation.detect()
        self.is_update = invocation.is_update and not pulumi.runtime.is_dry_run()
        """False in a preview, and in `refresh` or `destroy` with `--run-program`."""
        self._excluded_nodes = invocation.list_excluded_nodes(state)
        self._gated_nodes: Collection[str] = ()
        self._lifecycle: UpdateLifecycle | None = None
        self._roll = RollService(os.environ[ROLL_VARIABLE]) if ROLL_VARIABLE in os.environ else None
        self._entries = state["deployment"].get("resources") or ()
        plan = self._plan_roll(stack, state, self._roll) if self._roll else stack.make_plan(state, cloud)
        if plan.diagnostics:
            raise OsclusterError(*plan.diagnostics)
        if self._roll:
            self._gated_nodes = {name for name, node in plan.nodes.items() if node.change != "keep"}
        elif invocation.is_update and plan.previous_record.nodes:
            scope = UpdateScope(
                excluded_nodes=self._excluded_nodes,
                forced_nodes=invocation.list_forced_nodes(state),
                skipped_nodes=read_skipped_nodes(),
                refreshes=invocation.is_refreshing(default=is_always_refreshed(stack.cli.root)),
            )
            lifecycle = UpdateLifecycle(plan, cloud, stack.cli, scope)  # a preview runs its checks too
            if self.is_update and lifecycle.has_tasks:
                lifecycle.check_unlocked()
                self._lifecycle, self._gated_nodes = lifecycle, lifecycle.gated_nodes
        self.plan = remove_boot_dependencies(plan, self._gated_nodes) if self._gated_nodes else plan

    def _plan_roll(self, stack: DeployedStack, state: ExportedState, roll: RollService) -> Plan:
        request = roll.request
        stack = replace(stack, spec=add_surge_nodes(stack.spec, request["surge"]))
        plan = stack.make_plan(state, self._cloud, request["servers"])
        return replace(
            plan, diagnostics=plan.diagnostics or tuple(check_roll_scope(plan, request["servers"], request["drained"]))
        )

    def start_lifecycle(self, report_faults: Callable[[list[Diagnostic]], None]) -> list[pulumi.ResourceTransformation]:
        """Start the state machine once the `Cluster` is declared, and return the transformations for the `Cluster`."""
        if not self.is_update:
            return []
        gates = None
        if roll := self._roll:
            gates = ServerGates(self.plan, self._cloud, self._gated_nodes, self._gated_nodes, roll.serve_requests)
            pulumi.runtime.register_stack_transformation(roll.mark_surge_node)
        elif lifecycle := self._lifecycle:
            run_tasks = partial(lifecycle.run_tasks, report_faults=report_faults)
            gates = ServerGates(self.plan, self._cloud, self._gated_nodes, lifecycle.tracked_nodes, run_tasks)
        if gates:
            pulumi.runtime.register_stack_transformation(gates)
        return [
            CreationScheduler(self.plan, self._cloud, self._gated_nodes),
            ServerShutdown(self.plan, self._cloud, self._excluded_nodes, gates, self._entries, is_roll=bool(roll)),
        ]
