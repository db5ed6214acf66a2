"""Format the plan of a roll for a terminal."""

from collections.abc import Iterator, Sequence

from oscluster.commands.roll.checks import list_warnings
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.in_place import is_updated_in_place
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.operations.nodes.tasks import NodeTask, Window, list_tasks


def format_roll_plan(snapshot: StackSnapshot, windows: Sequence[Window]) -> str:
    """Return the plan, or "" if there is nothing to do."""
    cluster, lines = snapshot.cluster, []
    surge_nodes = list(dict.fromkeys([*snapshot.recorded_surge_nodes, *snapshot.surge_nodes]))
    if tasks := [task for task in list_tasks(windows) if task.node not in surge_nodes]:
        in_place_nodes = {task.node for task in tasks if is_updated_in_place(cluster, task.node)}
        title = f"Servers to replace in {snapshot.stack_name}. Root disks are deleted; addresses and data volumes stay."
        lines.append(f"Servers to update in {snapshot.stack_name}." if len(in_place_nodes) == len(tasks) else title)
        for number, task in enumerate(tasks, 1):
            suffix = ": in place, keeps its root disk" if task.node in in_place_nodes else ""
            lines.append(f"{number}. {task.node} ({_format_reason(cluster, task)}){suffix}")
        lines += _format_window_sizes(cluster, windows)
    if surge_nodes:
        lines.append(f"Surge nodes, drained and deleted at the end: {format_node_ranges(surge_nodes)}.")
    return "\n".join([*lines, *list_warnings(cluster.plan, [task.node for task in tasks])])


def _format_window_sizes(cluster: LiveCluster, windows: Sequence[Window]) -> Iterator[str]:
    for window in windows:
        remaining_count = len(window.tasks) - window.needs_canary
        if window.tasks[0].stage == "drain" and (size := min(window.size, remaining_count)) > 1:
            canary = f"{window.tasks[0].node} first, then " if window.needs_canary else ""
            yield f"Pool {cluster.plan.nodes[window.tasks[0].node].pool}: {canary}{size} at a time."


def _format_reason(cluster: LiveCluster, task: NodeTask) -> str:
    if task.node in cluster.checkpoints.unfinished:
        return f"unfinished, from `{task.stage}`"
    return ", ".join(cluster.plan.nodes[task.node].stale_settings) or "named"
