"""Run the state machine for a command, with one Pulumi update for all the servers that it replaces."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes.checkpoints import RESUME_HINT, RollCheckpoint
from oscluster.operations.nodes.engine_run import EngineRun
from oscluster.operations.nodes.hook_runner import HookRunner
from oscluster.operations.nodes.lifecycle import NodeLifecycle, PrintMessage
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.replacement import ReplaceAction
from oscluster.operations.nodes.roll_lock import RollLock
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.operations.nodes.tasks import NodeAction, NodeTask, RemoveAction, Window, list_tasks
from oscluster.plan import make_plan
from oscluster.stack.roll_request import RollRequest


def get_replaced_server_ids(cluster: LiveCluster, tasks: Sequence[NodeTask]) -> dict[str, str]:
    """Return the ID of each server that replacing the nodes of `tasks` deletes, by node name."""
    server_ids = {task.node: cluster.get_server_id(task.node) for task in tasks if task.stage == "drain"}
    return {node: server_id for node, server_id in server_ids.items() if server_id}


@dataclass(frozen=True)
class LifecycleRunner:
    """The caller holds `lock`, and has checked that no update is running. Each method reloads `snapshot` at its end."""

    snapshot: StackSnapshot
    lock: RollLock
    print_message: PrintMessage

    def run_windows(
        self,
        windows: Sequence[Window],
        actions: Mapping[str, NodeAction] = frozendict(),
        final_checkpoints: Mapping[str, RollCheckpoint] = frozendict(),
    ) -> None:
        """Run `windows`. A node without an entry in `actions` is replaced."""
        snapshot = self.snapshot
        tasks = [task for task in list_tasks(windows) if task.node not in actions]
        server_ids = get_replaced_server_ids(snapshot.cluster, tasks)
        engine = EngineRun(snapshot.stack.cli, RollRequest(servers=server_ids, surge=snapshot.surge_nodes, drained=[]))
        all_actions = dict.fromkeys((task.node for task in tasks), RollReplaceAction(snapshot, engine, tasks))
        try:
            self._run_lifecycle(windows, {**all_actions, **actions}, final_checkpoints)
        except (OsclusterError, KeyboardInterrupt) as error:
            self._stop_engine(engine, error)
            raise
        if engine.is_started:
            engine.wait_for_exit()
        snapshot.reload_stack()

    def remove_surge_nodes(self) -> None:
        """Drain and delete the surge nodes in the state."""
        nodes = self.snapshot.recorded_surge_nodes
        tasks = [NodeTask(name, checks_peers=False) for name in nodes if self.snapshot.cluster.get_server_id(name)]
        self._run_lifecycle([Window(tasks, size=1)], dict.fromkeys(nodes, RemoveAction()), {})
        self.update_stack(drained_nodes=nodes)

    def update_stack(self, drained_nodes: Collection[str] = ()) -> None:
        """Run a `pulumi up` that replaces nothing, saves the outputs, and deletes the surge nodes `drained_nodes`."""
        self.lock.check_held()
        self.snapshot.reload_stack()
        surge_nodes = [name for name in self.snapshot.surge_nodes if name not in drained_nodes]
        engine = EngineRun(
            self.snapshot.stack.cli, RollRequest(servers={}, surge=surge_nodes, drained=[*drained_nodes])
        )
        engine.start_engine()
        engine.wait_for_exit()
        self.snapshot.reload_stack()

    def _run_lifecycle(
        self,
        windows: Sequence[Window],
        actions: Mapping[str, NodeAction],
        final_checkpoints: Mapping[str, RollCheckpoint],
    ) -> None:
        cluster, cloud = self.snapshot.cluster, self.snapshot.cloud
        with HookRunner(cluster, cloud, self.snapshot.stack.cli) as hooks:
            NodeLifecycle(
                cluster,
                cloud,
                hooks,
                print_message=self.print_message,
                check_lock=self.lock.check_held,
                final_checkpoints=final_checkpoints,
            ).run_windows(windows, actions)

    def _stop_engine(self, engine: EngineRun, error: BaseException) -> None:
        """End the update after `error`. One that fails or stops early saves no outputs, so run another."""
        if not engine.is_started:
            return
        if isinstance(error, KeyboardInterrupt):
            self.print_message("Waiting for Pulumi to finish its current steps.")
        has_saved_outputs = False
        with suppress(OsclusterError):
            has_saved_outputs = engine.wait_for_exit()
        if self.snapshot.cluster.new_outputs and not has_saved_outputs:
            with suppress(OsclusterError):
                self.update_stack()


class RollReplaceAction(ReplaceAction):
    def __init__(self, snapshot: StackSnapshot, engine: EngineRun, tasks: Sequence[NodeTask]) -> None:
        server_ids = get_replaced_server_ids(snapshot.cluster, tasks)
        super().__init__(snapshot.cluster, engine.build_node, server_ids)
        self._failure_statuses = {
            task.node: self._cluster.get_status(task.node) for task in tasks if not task.checks_peers
        }
        """The status of each node that skips the check of its peers because it was found to be failed."""
        self._snapshot, self._engine, self._server_ids = snapshot, engine, server_ids

    def check_nodes(self, nodes: Sequence[str]) -> None:
        """Plan the replacement of `nodes` against the current cloud, which may have changed since the roll began."""
        self._engine.check_running()
        snapshot, initial_plan = self._snapshot, self._cluster.plan
        server_ids = {node: self._server_ids[node] for node in nodes if node in self._server_ids}
        plan = snapshot.recorded_stack.make_plan(snapshot.state, snapshot.cloud, server_ids)
        # The state lacks this roll's new servers, so ignore the errors that the plan also has without `server_ids`.
        baseline = make_plan(plan.spec, plan.previous_record, plan.inventory)
        errors = [error for error in plan.diagnostics if error not in baseline.diagnostics]
        current_cluster = LiveCluster(plan)
        for node in server_ids:
            status = current_cluster.get_status(node)
            if status != self._failure_statuses.get(node, status) and not current_cluster.is_failed(node):
                message = f"the server of {node} has become {status} since its replacement was planned"
                errors.append(Diagnostic(message, RESUME_HINT))
            current, initial = plan.nodes[node].server, initial_plan.nodes[node].server
            if (current.image_id, current.flavor_id) != (initial.image_id, initial.flavor_id) and not errors:
                errors.append(Diagnostic(f"the image or flavor for {node} got a new ID during the roll", RESUME_HINT))
        if errors:
            raise OsclusterError(*errors)
