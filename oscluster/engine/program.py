"""Plan and validate inside the Pulumi program, so that `--skip-preview` and the Automation API are validated too."""

import atexit
import json
import math
import os
import signal
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime.config import get_config_env
from pulumi.runtime.settings import SETTINGS

from oscluster.engine.default_egress import DefaultEgress
from oscluster.engine.early_corrections import EarlyCorrections
from oscluster.engine.exit import LOGGED_ERROR_EXIT_CODE
from oscluster.engine.firewall_migration import FirewallMigration
from oscluster.engine.guard import declare_guard
from oscluster.engine.invocation import EngineInvocation
from oscluster.engine.magnum_hooks import MagnumHooks
from oscluster.engine.magnum_verification import verify_magnum_outputs
from oscluster.engine.member_order import MemberOrder
from oscluster.engine.node_changes import NodeChanges
from oscluster.engine.random_inputs import create_random_input_mask
from oscluster.engine.reconciliation import DriftReconciler, list_drift_diagnostics, needs_reconciliation
from oscluster.engine.retries import create_error_hook
from oscluster.engine.sdk_tuning import tune_sdk
from oscluster.engine.skipped_changes import warn_about_skipped_replacements
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.export.outputs import is_server_unchanged
from oscluster.plan import Plan
from oscluster.plan.checks.blocked_edits import list_blocked_edits
from oscluster.project.stack_files import get_default_stack_file
from oscluster.review.render.summary import render_summary
from oscluster.spec import load_spec
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.stack.roll_request import ROLL_VARIABLE
from oscluster.tuning import PARALLEL
lazy from oscluster.cloud.client import OpenStackClient

MOCK_PLAN: ContextVar[Plan | None] = ContextVar("MOCK_PLAN", default=None)
"""Set by `oscluster.testing`: `prepare` then returns this plan, and uses no cloud, state or `pulumi` command."""


# Not a dataclass, whose field annotation would import openstacksdk before the state export starts.
class ProgramContext:
    """The result of `prepare`. Pass `plan` and `options` to `Cluster`, and the stack outputs to `finish`."""

    def __init__(
        self,
        plan: Plan,
        options: pulumi.ResourceOptions,
        cloud: OpenStackClient | None,
        reconciler: DriftReconciler | None = None,
    ) -> None:
        self.plan = plan
        self.options = options
        """Order the `Cluster` after the stack guard, and add retries and scheduling to its resources."""
        self._cloud = cloud
        """None under mocks."""
        self._reconciler = reconciler

    def finish(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """Return `outputs` with Magnum's current status. Fail the update on a fault, or on drift that remains."""
        if self._cloud is None:
            return outputs
        nodes = outputs["nodes"] if isinstance(outputs["nodes"], dict) else {}
        plan = self.plan
        warn_about_skipped_replacements(plan, nodes)
        node_faults = {name: fault for name, fault in plan.faults.items() if is_server_unchanged(plan, nodes, name)}
        faults = [edit for name, edit in list_blocked_edits(plan).items() if is_server_unchanged(plan, nodes, name)]
        if self._reconciler:
            self._reconciler.schedule(node_faults, _report_faults)
        else:
            faults += [*node_faults.values(), *list_drift_diagnostics(plan.drift)]
        # An `up` queries Magnum again after its steps.
        _report_faults(faults + self.plan.magnum.faults if pulumi.runtime.is_dry_run() else faults)
        if "magnum" in outputs:
            outputs["magnum"] = verify_magnum_outputs(outputs["magnum"], self.plan.magnum, self._cloud, _report_faults)
        return outputs


def prepare() -> ProgramContext:
    """Plan the running stack. If the plan has an error, raise `pulumi.RunError` before the first step."""
    if mock_plan := MOCK_PLAN.get():
        return ProgramContext(mock_plan, pulumi.ResourceOptions(), None)
    # After a failed step the engine interrupts the program, and Python's traceback would obscure the step's error.
    signal.signal(signal.SIGINT, lambda *_: os._exit(LOGGED_ERROR_EXIT_CODE))
    tune_sdk()
    try:
        stack = _load_running_stack()
        state, cloud = stack.fetch_state_and_client()
        node_changes = NodeChanges(stack, state, cloud)
        plan = node_changes.plan
        guard = declare_guard(plan.next_record, stack.get_config("openstack"))
    except OsclusterError as error:
        raise pulumi.RunError(f"oscluster rejected this update, and has changed nothing:\n{error}") from None
    if summary := render_summary(plan):
        pulumi.log.info(summary)
    for warning in plan.warnings:
        pulumi.log.warn(str(warning))
    _check_parallelism(plan)
    retried_urns: set[str] = set()
    transformations = _create_transformations(plan, cloud, retried_urns, is_update=node_changes.is_update)
    transformations += node_changes.start_lifecycle(_report_faults)
    reconciler = None
    # Other commands, and a roll, only report drift.
    if node_changes.is_update and ROLL_VARIABLE not in os.environ:
        transformations += [EarlyCorrections(plan, state, cloud)] if needs_reconciliation(plan) else []
        transformations.append(reconciler := DriftReconciler(stack, plan, retried_urns))
    options = pulumi.ResourceOptions(transformations=transformations, depends_on=[guard])
    return ProgramContext(plan, options, cloud, reconciler)


def _load_running_stack() -> DeployedStack:
    name, project = pulumi.get_stack(), pulumi.get_project()
    root = Path(os.path.relpath(pulumi.get_root_directory() or "."))
    raw_config = get_config_env() | dict(pulumi.runtime.config.CONFIG.get())
    config = {key: value if isinstance(value, str) else json.dumps(value) for key, value in raw_config.items()}
    path = root / config[f"{project}:file"] if f"{project}:file" in config else get_default_stack_file(root, name)
    cli = PulumiCli(f"{pulumi.get_organization()}/{project}/{name}", root)
    return DeployedStack(cli, load_spec(path, name), config, project)


def _create_transformations(
    plan: Plan, cloud: OpenStackClient, retried_urns: set[str], *, is_update: bool
) -> list[pulumi.ResourceTransformation]:
    hooks = pulumi.ResourceHookBinding(on_error=[create_error_hook(plan, cloud, _report_faults, retried_urns)])

    def add_retries(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if args.type_.startswith("openstack:"):
            args.opts.hooks = hooks
        return pulumi.ResourceTransformationResult(args.props, args.opts)

    if pulumi.runtime.is_dry_run() and not plan.previous_record.name:
        return [add_retries, create_random_input_mask(plan.next_record)]
    if not is_update:
        return [add_retries]
    firewall_order: list[pulumi.ResourceTransformation] = [FirewallMigration(plan, cloud), MemberOrder(plan)]
    return [add_retries, *firewall_order, MagnumHooks(plan, cloud), DefaultEgress(plan, cloud)]


def _report_faults(faults: list[Diagnostic]) -> None:
    """Log `faults`, and fail an update through the exit code: an exception would skip its deletes."""
    # A roll reports the faults itself, at its end.
    is_roll = ROLL_VARIABLE in os.environ
    is_fatal = bool(faults) and not (pulumi.runtime.is_dry_run() or is_roll) and EngineInvocation.detect().is_update
    for fault in faults:
        (pulumi.log.error if is_fatal else pulumi.log.warn)(str(fault))
    if is_fatal:
        atexit.register(os._exit, LOGGED_ERROR_EXIT_CODE)


def _check_parallelism(plan: Plan) -> None:
    """Warn if Pulumi's parallelism is lower than the number of servers that could boot concurrently."""
    boot_count = sum(node.change != "keep" and not node.boot_dependencies for node in plan.nodes.values())
    parallelism = SETTINGS.parallel or PARALLEL
    if parallelism < min(boot_count, PARALLEL):
        pulumi.log.warn(
            f"Pulumi's parallelism is {parallelism}, so {boot_count} servers will boot in "
            f"{math.ceil(boot_count / parallelism)} sequential batches.\n"
            f"    To boot them concurrently, run: pulumi up --parallel {max(PARALLEL, boot_count)}"
        )
