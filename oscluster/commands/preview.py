"""Review a deployed stack by comparing the plan with the engine's preview."""

import json
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NotRequired, TypedDict

from oscluster import naming
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.review.review import Review, build_rejection_review
from oscluster.review.sections.steps import Step, review_steps
from oscluster.review.sections.user_resources import UserStep
from oscluster.review.topology import read_topology
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.exported_state import StateEntry

# Above this node count, memory limits a CI runner more than time, so the engine runs with a lower GOGC.
_LARGE_STACK_NODE_COUNT = 500
_OPERATIONS = {
    "create": "create",
    "update": "update",
    "delete": "delete",
    "replace": "replace",
    "create-replacement": "replace",
    "delete-replaced": "replace",
}


class PreviewStepJson(TypedDict):
    op: str
    urn: str
    replaceReasons: NotRequired[list[str]]
    diffReasons: NotRequired[list[str]]
    detailedDiff: NotRequired[dict[str, object] | None]
    oldState: NotRequired[StateEntry]
    newState: NotRequired[StateEntry]


class PreviewJson(TypedDict, total=False):
    steps: list[PreviewStepJson]
    diagnostics: list[dict[str, str]]


def read_steps(preview: PreviewJson, cluster_name: str) -> tuple[list[Step], list[UserStep]]:
    """Return the steps in `preview` of the cluster's OpenStack resources, and those of the user's own resources."""
    steps, user_steps, seen = [], [], set()
    for step in preview.get("steps") or ():
        _, _, types, name = step["urn"].split("::", 3)
        *parents, token = types.split("$")
        if not (operation := _OPERATIONS.get(step["op"])) or (operation, step["urn"]) in seen:
            continue
        seen.add((operation, step["urn"]))
        keys = tuple(sorted(step.get("replaceReasons") or step.get("diffReasons") or step.get("detailedDiff") or ()))
        old_state, new_state = step.get("oldState"), step.get("newState")
        if token.startswith("openstack:") and _is_cluster_resource(parents, name, cluster_name):
            steps.append(Step(operation, token.rpartition(":")[2], name, keys))
        elif (
            (state := new_state or old_state)
            and state.get("custom")
            and not token.startswith(("pulumi:", "oscluster:"))
        ):
            is_retained = bool(old_state and old_state.get("retainOnDelete"))
            user_steps.append(UserStep(operation, token, name, keys, state.get("inputs") or {}, is_retained))
    return steps, user_steps


def _is_cluster_resource(parents: Sequence[str], name: str, cluster_name: str) -> bool:
    """Return whether the cluster declares the resource `name`. A user's resource can also have it in `parents`."""
    is_in_component = naming.CLUSTER in parents[:-1] and parents[-1].startswith("oscluster:")
    return is_in_component and name.replace(".", "-").startswith(cluster_name.replace(".", "-"))


def preview_engine_steps(stack: DeployedStack) -> tuple[list[Step], list[UserStep]]:
    cli = stack.cli
    # A preview saves nothing, and verifying the state after each step takes quadratic time.
    environment = cli.build_environment({"PULUMI_SKIP_CHECKPOINTS": "true"})
    if len(stack.spec.nodes) > _LARGE_STACK_NODE_COUNT:
        environment["GOGC"] = "50"
    command = cli.build_command("preview", "--json", "--color", "never")
    result = subprocess.run(command, cwd=cli.root, env=environment, input="", capture_output=True, text=True)
    try:
        preview: PreviewJson = json.loads(result.stdout)
    except ValueError:
        raise OsclusterError(Diagnostic("`pulumi preview` failed", (result.stderr or result.stdout).strip())) from None
    if result.returncode:
        errors = [entry["message"] for entry in preview.get("diagnostics") or () if entry.get("severity") == "error"]
        raise OsclusterError(Diagnostic("`pulumi preview` failed", "".join([*errors, result.stderr]).strip()))
    return read_steps(preview, stack.spec.name)


def review_stack(stack_argument: str) -> Review:
    try:
        stack = DeployedStack.load(stack_argument)
        with ThreadPoolExecutor(max_workers=1) as executor:
            engine_preview = executor.submit(preview_engine_steps, stack)
            state, cloud = stack.fetch_state_and_client()
            plan = stack.make_plan(state, cloud)
            # With diagnostics, the engine's preview fails with the same errors.
            steps, user_steps = ([], []) if plan.diagnostics else engine_preview.result()
            return review_steps(stack.cli.stack, plan, steps, read_topology(state, plan), user_steps)
    except OsclusterError as error:
        return build_rejection_review(Path(stack_argument).name.removesuffix(".yaml"), error.diagnostics)
