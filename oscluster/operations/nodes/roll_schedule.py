"""Select the nodes of a roll, their order, and the stage at which each resumes. Nothing here writes."""

import sys
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges, format_value, suggest_names
from oscluster.operations.nodes.checkpoints import RollCheckpoint
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.peers import is_running_member
from oscluster.operations.nodes.tasks import NodeTask, Window, get_next_stage
from oscluster.plan.checks.availability import get_window_size
from oscluster.spec import Spec
from oscluster.spec.surge import get_max_surge, list_free_node_names
from oscluster.state.digests import compute_digest

# The bastion is last, since hooks may need it to reach the other nodes.
_ROLE_RANKS = frozendict(etcd=0, master=1, bastion=3)
_DEFAULT_ROLE_RANK = 2
STALE_SETTINGS = (
    *("image", "flavor", "user_data", "key", "root_volume", "config_drive"),
    *("scheduler_hints", "zone", "affinity", "hostname", "networks", "mount"),
)


@dataclass(frozen=True)
class RollSelection:
    nodes: tuple[str, ...] = ()
    """The nodes to replace, even if they are not stale. Default: the stale nodes."""
    pools: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    """Only nodes that are stale for one of these settings. Default: for any."""
    limit: int | None = None

    @property
    def done_checkpoint(self) -> RollCheckpoint:
        """The checkpoint of a replaced node in `nodes`. A rerun of the same command skips the nodes that have it."""
        return RollCheckpoint("done", compute_digest(sorted(set(self.nodes))))

    def includes_node(self, spec: Spec, node: str) -> bool:
        return (not self.nodes or node in self.nodes) and (not self.pools or spec.nodes[node].pool in self.pools)

    def is_pending(self, cluster: LiveCluster, node: str) -> bool:
        """Return whether `node`, which has no unfinished checkpoint, is to be replaced."""
        stale_settings = cluster.plan.nodes[node].stale_settings
        if not self.includes_node(cluster.plan.spec, node):
            return False
        if self.reasons:
            return any(reason in stale_settings for reason in self.reasons)
        is_requested = node in self.nodes and cluster.checkpoints.get_checkpoint(node) != self.done_checkpoint
        return is_requested or bool(stale_settings)

    def check_names(self, spec: Spec) -> None:
        """Raise for an unknown name in `nodes`, `pools` or `reasons`, or if one of `nodes` is outside `pools`."""
        diagnostics = [
            Diagnostic(f"{spec.path} has no {kind} {format_value(name)}", suggest_names(name, known_names))
            for kind, names, known_names in (("node", self.nodes, spec.nodes), ("pool", self.pools, spec.pools))
            for name in names
            if name not in known_names
        ]
        diagnostics += [
            Diagnostic(
                f"`--reason`: {format_value(reason)} is not a setting that makes a node stale",
                f"Pass one of: {', '.join(STALE_SETTINGS)}.",
            )
            for reason in self.reasons
            if reason not in STALE_SETTINGS
        ]
        if diagnostics:
            raise OsclusterError(*diagnostics)
        if excluded_nodes := [node for node in self.nodes if not self.includes_node(spec, node)]:
            message = f"`--pool` excludes {format_node_ranges(excluded_nodes)}"
            raise OsclusterError(Diagnostic(message, "Pass either node names or `--pool`."))


def get_role_rank(spec: Spec, pool: str) -> int:
    return _ROLE_RANKS.get(spec.get_role(pool), _DEFAULT_ROLE_RANK)


def select_roll_nodes(
    cluster: LiveCluster,
    selection: RollSelection,
    surge_nodes: Container[str] = (),
    planned: Container[str] | None = None,
) -> list[str]:
    """Return the nodes in order: unfinished ones, then the pools by role; within a pool, nodes that are down first.

    With `planned`, no other node is started.
    """
    plan, unfinished = cluster.plan, cluster.checkpoints.unfinished
    pools = sorted((pool.name for pool in plan.pools), key=lambda pool: get_role_rank(plan.spec, pool))
    nodes = [
        name
        for name in plan.nodes
        if name not in surge_nodes
        and (name in unfinished or (selection.is_pending(cluster, name) and (planned is None or name in planned)))
    ]
    nodes.sort(
        key=lambda name: (
            name not in unfinished,
            pools.index(plan.nodes[name].pool),
            get_next_stage(cluster, name) == "drain",
            not cluster.is_failed(name),
            cluster.is_running(name),
        )
    )
    return nodes[: selection.limit or sys.maxsize]


def select_new_surge_nodes(cluster: LiveCluster, nodes: Sequence[str], surge_nodes: Collection[str]) -> list[str]:
    """Return the surge nodes to add to `surge_nodes`: per pool, at most one for each running node to drain."""
    spec, new_nodes = cluster.plan.spec, []
    for pool in spec.pools:
        drain_count = sum(
            spec.nodes[name].pool == pool and cluster.is_running(name) and get_next_stage(cluster, name) == "drain"
            for name in nodes
        )
        existing_count = sum(spec.nodes[name].pool == pool for name in surge_nodes)
        new_nodes += list_free_node_names(spec, pool, min(get_max_surge(spec, pool), drain_count) - existing_count)
    return new_nodes


def plan_roll_windows(cluster: LiveCluster, nodes: Sequence[str], surge_nodes: Collection[str] = ()) -> list[Window]:
    """Return the windows for `nodes`, which `select_roll_nodes` has sorted."""
    spec, unfinished = cluster.plan.spec, cluster.checkpoints.unfinished
    groups: dict[tuple[bool, str], list[NodeTask]] = {}
    for name in nodes:
        task = NodeTask(name, get_next_stage(cluster, name), checks_peers=_needs_peers(cluster, name))
        groups.setdefault((name in unfinished, spec.nodes[name].pool), []).append(task)
    windows: list[Window] = []
    started_pools: set[str] = set()
    for (_, pool), tasks in groups.items():
        pool_surge_nodes = [name for name in surge_nodes if spec.nodes[name].pool == pool]
        rebuilt = [task for task in tasks if task.stage != "drain"]
        draining = [task for task in tasks if task.stage == "drain"]
        # Until one node has passed `ready` with the current settings, a bad image must not break a second node.
        needs_canary = not rebuilt and pool not in started_pools
        windows.append(Window(rebuilt, len(rebuilt)))
        scheduled_nodes = {task.node for window in windows for task in window.tasks}
        surge_tasks = _create_surge_tasks(cluster, [name for name in pool_surge_nodes if name not in scheduled_nodes])
        if draining and surge_tasks:
            windows.append(Window(surge_tasks, len(surge_tasks)))
            needs_canary = False
        windows.append(Window(draining, max(1, get_window_size(spec, pool) + len(pool_surge_nodes)), needs_canary))
        started_pools.add(pool)
    return [window for window in windows if window.tasks]


def _needs_peers(cluster: LiveCluster, name: str) -> bool:
    return is_running_member(cluster, name) or not cluster.is_failed(name)


def _create_surge_tasks(cluster: LiveCluster, names: Sequence[str]) -> list[NodeTask]:
    """Return a task for each of the surge nodes `names` that is not in service yet."""
    return [
        NodeTask(name, get_next_stage(cluster, name) if cluster.get_server_id(name) else "build", checks_peers=False)
        for name in names
        if name in cluster.checkpoints.unfinished or cluster.is_failed(name)
    ]
