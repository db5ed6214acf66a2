"""The inputs of the state machine: the nodes that it processes, and what it does to their servers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oscluster.operations.nodes.checkpoints import RollCheckpoint, RollStep
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.plan.hooks import HOOK_NAMES, HookName

type Stage = Literal["drain", "build", "join", "ready"]


class NodeAction:
    """The step between `drain` and `join`. Its methods block, run in a thread per node, and raise `OsclusterError`."""

    verb = "replace"
    """The name of the step in progress messages."""
    first_step: RollStep | None = "started"
    """The checkpoint to store before `drain`. With None, the node gets no checkpoints."""
    hooks: tuple[HookName, ...] = HOOK_NAMES
    removes_node = False
    """Whether the node's task ends after `drain`."""

    def check_nodes(self, nodes: Sequence[str]) -> None:
        """Raise if `apply_change` would fail for one of `nodes`. It runs just before they are drained."""

    def apply_change(self, node: str) -> None:
        """Change the server of `node`. It must be idempotent: it is also called for a node that resumes after it."""

    def confirm_change(self, node: str) -> None:
        """Complete the change of `node`, whose `ready` hook has passed."""

    def revert_change(self, node: str) -> None:
        """Undo the change of `node`, whose `join` or `ready` hook has failed. An interruption does not call it."""


class RemoveAction(NodeAction):
    """Only drains: the engine deletes the node when the program ends."""

    verb, removes_node = "remove", True


class NodeSkippedError(Exception):
    """Raised by `apply_change` for a node whose server the engine did not create because of `--target`."""


@dataclass(frozen=True)
class NodeTask:
    node: str
    stage: Stage = "drain"
    checks_peers: bool = True
    """Whether the node's peers must be running and pass `ready` before it is drained."""
    stores_checkpoints: bool = True
    requires_drain: bool = True
    """Whether a failed `drain` stops the task."""


@dataclass(frozen=True)
class Window:
    """Tasks that start in order, each as soon as fewer than `size` are running."""

    tasks: Sequence[NodeTask]
    size: int
    needs_canary: bool = False
    """Whether the first task runs alone."""


def list_tasks(windows: Sequence[Window]) -> list[NodeTask]:
    return [task for window in windows for task in window.tasks]


def get_resume_stage(cluster: LiveCluster, name: str) -> Stage:
    """Return the first stage that node `name` has not completed, according to its checkpoint alone."""
    checkpoint, server_id = cluster.checkpoints.unfinished.get(name), cluster.get_server_id(name)
    if not checkpoint or checkpoint in (RollCheckpoint("started", server_id), RollCheckpoint("inplace", server_id)):
        return "drain"
    # `pulumi up` may have been killed before it attached the volumes.
    if checkpoint.subject != server_id:
        return "build"
    return "join" if checkpoint.step == "built" else "ready"


def get_next_stage(cluster: LiveCluster, name: str) -> Stage:
    """Return the stage at which a roll starts node `name`. It starts again if the new server is stale or failed."""
    node = cluster.plan.nodes[name]
    return "drain" if node.stale_settings or node.fault else get_resume_stage(cluster, name)
