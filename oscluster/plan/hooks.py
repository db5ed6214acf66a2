"""The hooks that `pulumi up` runs for a plan."""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from oscluster.errors import Diagnostic
from oscluster.plan.plan import Plan
from oscluster.spec import Spec

type HookName = Literal["drain", "join", "ready"]

HOOK_NAMES: tuple[HookName, ...] = get_args(HookName.__value__)
# Scalars are read as text, so these would run as commands, and `yes` prints until the timeout.
_YAML_BOOLEANS = {"yes", "no", "on", "off", "true", "false"}
_SHELL_BOOLEANS = {"true", "false"}


def check_hook_commands(spec: Spec, pools: Iterable[str]) -> Iterator[Diagnostic]:
    """Yield an error for each hook of `pools` that is a YAML boolean instead of a command."""
    for pool in pools:
        for name in HOOK_NAMES:
            command = getattr(spec.file.pools[pool].roll, name) or ""
            if command.lower() in _YAML_BOOLEANS and command not in _SHELL_BOOLEANS:
                message = f"`{name}` must be a shell command, not the boolean {command}"
                hint = 'For a command that always succeeds, write "true".'
                yield Diagnostic(message, hint, spec.get_location("pools", pool, "roll", name))


def get_node_pool(plan: Plan, name: str) -> str:
    """Return the pool of node `name`, which must be in the stack file or in the state."""
    return (plan.nodes.get(name) or plan.previous_record.nodes[name]).pool


def get_hook_command(plan: Plan, node: str, hook: HookName) -> str | None:
    """Return the command for `hook` of `node`. A pool with `state: absent` keeps the hooks that the file has for it."""
    pool = plan.spec.file.pools.get(get_node_pool(plan, node))
    return getattr(pool.roll, hook) if pool else None


def list_running_pools(plan: Plan) -> set[str]:
    """Return the pools whose first build has completed."""
    return {node.pool for node in plan.previous_record.nodes.values() if node.is_exported}


def plan_hook_runs(plan: Plan) -> dict[str, tuple[HookName, ...]]:
    """Return the hooks to run, in order, for each node that has any."""
    previous_nodes, running_pools = plan.previous_record.nodes, list_running_pools(plan)
    candidates: dict[str, tuple[HookName, ...]] = {
        name: ("drain",)
        for name in plan.removed_nodes
        if previous_nodes[name].server or previous_nodes[name].is_exported
    }
    for name, node in plan.nodes.items():
        if node.change != "keep" and node.pool in running_pools:
            had_server = node.change == "replace" or (node.change == "rebuild" and previous_nodes[name].is_exported)
            candidates[name] = HOOK_NAMES if had_server else ("join", "ready")
    return {
        name: defined_hooks
        for name, hooks in candidates.items()
        if (defined_hooks := tuple(hook for hook in hooks if get_hook_command(plan, name, hook)))
    }
