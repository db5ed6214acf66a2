"""Plan, confirm and lock a roll, and run it."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from oscluster.commands.roll.checks import check_engine_steps, check_hooks, check_roll_allowed, check_windows
from oscluster.commands.roll.recovery import has_outdated_outputs, is_state_consistent, recover_state
from oscluster.commands.roll.text import format_roll_plan
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.in_place import InPlaceAction, is_updated_in_place
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.roll_lock import RollLock
from oscluster.operations.nodes.roll_schedule import (
    RollSelection,
    plan_roll_windows,
    select_new_surge_nodes,
    select_roll_nodes,
)
from oscluster.operations.nodes.runner import LifecycleRunner
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.operations.nodes.tasks import NodeAction, Window
from oscluster.stack.deployed_stack import DeployedStack


class Roll:
    def __init__(self, stack: DeployedStack, selection: RollSelection, print_message: Callable[[str], None]) -> None:
        selection.check_names(stack.spec)
        self._selection, self._print_message = selection, print_message
        self._snapshot = StackSnapshot(stack)
        self._lock = RollLock(self._snapshot.cloud, self._cluster.plan.previous_record)

    @property
    def _cluster(self) -> LiveCluster:
        return self._snapshot.cluster

    def delete_checkpoints(self, *, unlock: bool) -> None:
        """Delete the checkpoints of the selected nodes, for `--forget`."""
        with self._lock.acquire(self._lock.find_stale_tags(unlock=unlock)):
            self._snapshot.reload_stack()
            spec, checkpoints = self._snapshot.stack.spec, self._cluster.checkpoints
            selected_nodes = (node for node in spec.nodes if self._selection.includes_node(spec, node))
            nodes = list(filter(checkpoints.get_checkpoint, selected_nodes))
            for node in nodes:
                checkpoints.write_checkpoint(self._snapshot.cloud, node, None)
        self._print_message(
            f"Deleted the checkpoints of {format_node_ranges(nodes)}." if nodes else "No roll is unfinished."
        )

    def print_plan(self) -> None:
        for tag in self._lock.list_tags():
            self._print_message(f"The stack is locked by the roll of {tag}.")
        nodes, windows = self._plan_roll()
        if plan_text := format_roll_plan(self._snapshot, windows):
            self._print_message(plan_text)
        self._validate_roll(nodes, windows)
        self._print_message("Nothing was changed, and no hook was run." if plan_text else "Nothing to roll.")

    def replace_nodes(self, confirm_plan: Callable[[str], None], *, unlock: bool) -> None:
        """Replace only nodes of the plan. `confirm_plan` receives its text, and raises to cancel."""
        stale_tags = self._lock.find_stale_tags(unlock=unlock)
        (planned_nodes, windows), unfinished = self._plan_roll(), self._cluster.checkpoints.unfinished
        if (unfinished or stale_tags) and not is_state_consistent(self._snapshot):  # other checks follow the repair
            check_hooks(self._cluster.plan, planned_nodes)
        else:
            self._validate_roll(planned_nodes, windows)
        if plan_text := format_roll_plan(self._snapshot, windows):
            confirm_plan(plan_text)
        elif not stale_tags and not self._selection.nodes:
            self._finish_roll([])
            return
        with self._lock.acquire(stale_tags):
            self._snapshot.reload_stack()
            if changed_nodes := sorted(self._cluster.checkpoints.unfinished.keys() - unfinished.keys()):
                message = f"another roll stopped at {format_node_ranges(changed_nodes)} after this one was planned"
                raise OsclusterError(Diagnostic(message, "Nothing was changed. Run the roll again."))
            if plan_text or stale_tags:
                recover_state(self._snapshot, stale_tags, self._print_message)
            nodes, windows = self._plan_roll(planned_nodes)
            self._validate_roll(nodes, windows)
            # A killed roll may have finished its last node, and not saved the outputs.
            if plan_text or (stale_tags and has_outdated_outputs(self._snapshot)):
                check_engine_steps(self._snapshot.stack)
                self._run_windows(nodes, windows)
            self._finish_roll(nodes)

    def _plan_roll(self, planned_nodes: Container[str] | None = None) -> tuple[list[str], list[Window]]:
        """Return the nodes of the file to roll, and the windows, which also have the surge nodes."""
        snapshot = self._snapshot
        nodes = select_roll_nodes(self._cluster, self._selection, snapshot.surge_nodes, planned_nodes)
        if new_surge_nodes := select_new_surge_nodes(self._cluster, nodes, snapshot.surge_nodes):
            snapshot.add_surge_nodes(new_surge_nodes)
        return nodes, plan_roll_windows(self._cluster, nodes, snapshot.surge_nodes)

    def _validate_roll(self, nodes: Sequence[str], windows: Sequence[Window]) -> None:
        check_roll_allowed(self._cluster, self._selection, self._snapshot.stack_name, self._snapshot.surge_nodes)
        if nodes:
            check_hooks(self._cluster.plan, nodes)
            check_windows(self._snapshot, windows, in_place_nodes := list(self._select_actions(nodes)))
            InPlaceAction(self._cluster, self._snapshot.cloud).check_nodes(in_place_nodes)

    def _select_actions(self, nodes: Sequence[str]) -> dict[str, NodeAction]:
        """Return the action of each of `nodes` that keeps its server."""
        action = InPlaceAction(self._cluster, self._snapshot.cloud)
        return {node: action for node in nodes if is_updated_in_place(self._cluster, node)}

    def _run_windows(self, nodes: Sequence[str], windows: Sequence[Window]) -> None:
        runner = LifecycleRunner(self._snapshot, self._lock, self._print_message)
        actions = self._select_actions(nodes)
        if windows:
            final_checkpoints = dict.fromkeys(self._selection.nodes, self._selection.done_checkpoint)
            runner.run_windows(windows, actions, final_checkpoints)
        # `--limit` can leave drained nodes, whose capacity the surge nodes provide.
        has_unfinished_nodes = self._cluster.checkpoints.unfinished.keys() & self._snapshot.file_spec.nodes.keys()
        if self._snapshot.recorded_surge_nodes and not has_unfinished_nodes:
            runner.remove_surge_nodes()
        elif actions or not windows:  # the state and the outputs lack the in-place changes
            runner.update_stack()

    def _finish_roll(self, finished_nodes: Sequence[str]) -> None:
        """Print the result, and raise if a node or a Magnum cluster is unhealthy."""
        cluster = self._cluster
        pending_nodes = select_roll_nodes(cluster, replace(self._selection, limit=None), self._snapshot.surge_nodes)
        remaining_nodes = [node for node in pending_nodes if node not in finished_nodes]
        if not remaining_nodes:
            for node in self._selection.nodes:
                cluster.checkpoints.write_checkpoint(self._snapshot.cloud, node, None)
        self._print_message(f"Rolled {format_node_ranges(finished_nodes)}." if finished_nodes else "Nothing to roll.")
        if remaining_nodes:
            self._print_message(f"Still to roll: {format_node_ranges(remaining_nodes)}.")
        if faults := [*cluster.plan.faults.values(), *cluster.plan.magnum.faults]:
            raise OsclusterError(*faults)
