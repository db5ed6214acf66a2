"""Select the nodes that a plain `pulumi up` passes through the state machine, and their order. Nothing here writes."""

from collections.abc import Collection
from dataclasses import dataclass

from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.peers import is_running_member
from oscluster.operations.nodes.roll_schedule import get_role_rank
from oscluster.operations.nodes.tasks import NodeTask, Stage, Window, get_resume_stage
from oscluster.plan import Plan
from oscluster.plan.checks.availability import get_window_size
from oscluster.plan.hooks import HOOK_NAMES, get_hook_command, get_node_pool, list_running_pools, plan_hook_runs
from oscluster.spec.models.pools import QUORUM_ROLES


@dataclass(frozen=True, kw_only=True)
class UpdateScope:
    """The effect of the command line and the environment on the nodes of an update."""

    excluded_nodes: Collection[str] = ()
    """The nodes whose server `--target` or `--exclude` leaves unchanged."""
    forced_nodes: Collection[str] = ()
    """The nodes whose server `--replace` or a taint replaces."""
    skipped_nodes: Collection[str] = ()
    """The nodes whose hooks are skipped."""
    refreshes: bool = False
    """Whether the engine refreshes the state first, and so recreates the servers that were deleted."""

    def list_replaced_nodes(self, cluster: LiveCluster) -> set[str]:
        """Return the nodes that get a new server because of these options, regardless of the plan."""
        return {
            name
            for name in cluster.plan.nodes
            if name in self.forced_nodes or (self.refreshes and cluster.get_status(name) == "GONE")
        }


def plan_update_windows(cluster: LiveCluster, scope: UpdateScope) -> list[Window]:
    """Return the windows in order: nodes that are already out of service; each pool's new, then replaced; removed.

    A pool without hooks has no window, unless it must be slowed down for `max_unavailable`.
    """
    plan, tasks = cluster.plan, _create_tasks(cluster, scope)
    # These cost no capacity, and one may need another before it can pass `ready`.
    recovering = [
        task
        for task in tasks.values()
        if cluster.get_server_id(task.node) or task.stage == "drain"
        if task.stage != "drain" or not cluster.is_running(task.node)
    ]
    # etcd rejects a new member while a failed one is registered.
    failed_removals = [task for task in recovering if task.node not in plan.nodes]
    recovering = [task for task in recovering if task.node in plan.nodes]
    for task in (*failed_removals, *recovering):
        del tasks[task.node]
    windows, removal_windows = [Window(failed_removals, 1), Window(recovering, len(recovering))], []
    for pool in _sort_pools(plan):
        pool_tasks = [task for task in tasks.values() if get_node_pool(plan, task.node) == pool]
        added = [task for task in pool_tasks if task.stage == "build"]
        replaced = [task for task in pool_tasks if task.stage == "drain" and task.node in plan.nodes]
        # A new member counts for the quorum from its `join`, so the next must wait until it is ready.
        windows.append(Window(added, 1 if plan.spec.get_role(pool) in QUORUM_ROLES else len(added)))
        windows.append(Window(replaced, max(1, get_window_size(plan.spec, pool))))
        removal_windows.append(Window([task for task in pool_tasks if task.node not in plan.nodes], 1))
    # Workers first: their `drain` may need the masters or the bastion that the same update removes.
    removal_windows.sort(key=lambda window: _get_removal_rank(cluster, window))
    return [window for window in windows + removal_windows if window.tasks]


def _create_tasks(cluster: LiveCluster, scope: UpdateScope) -> dict[str, NodeTask]:
    plan, unfinished = cluster.plan, cluster.checkpoints.unfinished
    hook_runs = plan_hook_runs(plan)
    forced_nodes = {
        name
        for name in scope.list_replaced_nodes(cluster)
        if any(get_hook_command(plan, name, hook) for hook in HOOK_NAMES)
    }
    nodes_with_hooks = {*hook_runs, *forced_nodes}.difference(scope.skipped_nodes)
    # The peers of a member must pass `ready` even if the member has no `drain`, or its hooks are skipped.
    running_pools = list_running_pools(plan)
    guarded_members = {
        name
        for name in (*plan.removed_nodes, *plan.replaced_nodes, *forced_nodes)
        if is_running_member(cluster, name) and get_node_pool(plan, name) in running_pools
        if name not in scope.excluded_nodes and get_hook_command(plan, name, "ready")
    }
    stages: dict[str, Stage] = {
        name: "drain" for name in plan.removed_nodes if name in nodes_with_hooks | guarded_members
    }
    for name, node in plan.nodes.items():
        if node.change == "replace" or name in forced_nodes:
            stages[name] = "drain"
        elif node.change != "keep":
            stages[name] = "drain" if "drain" in hook_runs.get(name, ()) and name not in unfinished else "build"
        elif name in unfinished and cluster.is_running(name) and get_resume_stage(cluster, name) != "drain":
            stages[name] = get_resume_stage(cluster, name)
    stages = {name: stage for name, stage in stages.items() if name not in scope.excluded_nodes}
    tracked_nodes = {name for name in stages if name in nodes_with_hooks or name in unfinished}
    pools = {get_node_pool(plan, name) for name in tracked_nodes | guarded_members if name in plan.nodes}
    for pool in plan.pools:
        outage_count = sum(stages.get(node.name) == "drain" and cluster.is_running(node.name) for node in pool.nodes)
        if outage_count > max(1, get_window_size(plan.spec, pool.name)):
            pools.add(pool.name)
    return {
        name: NodeTask(
            name,
            stage,
            checks_peers=name in guarded_members or (name in nodes_with_hooks and _needs_peers(cluster, name)),
            stores_checkpoints=name in tracked_nodes,
        )
        for name, stage in stages.items()
        if name not in plan.nodes or get_node_pool(plan, name) in pools
    }


def _needs_peers(cluster: LiveCluster, name: str) -> bool:
    """Return whether draining node `name` lowers the available capacity below what the file asks for, or a quorum."""
    return is_running_member(cluster, name) or (cluster.is_running(name) and name in cluster.plan.nodes)


def _get_removal_rank(cluster: LiveCluster, window: Window) -> int:
    role = cluster.get_node_attributes(window.tasks[0].node)["role"] if window.tasks else ""
    return {"master": 1, "etcd": 2, "bastion": 3}.get(role, 0)


def _sort_pools(plan: Plan) -> list[str]:
    """Return the pools of the file by role, but each after those in its `after` key."""
    ranks: dict[str, int] = {}
    for pool in plan.pools:
        predecessor_ranks = (ranks.get(other, 0) for other in plan.spec.pools[pool.name].after)
        ranks[pool.name] = max([get_role_rank(plan.spec, pool.name), *predecessor_ranks])
    return sorted([*ranks, *plan.spec.file.pools.keys() - ranks.keys()], key=lambda pool: ranks.get(pool, 0))
