"""The state machine that takes a node out of service and back: check peers, `drain`, an action, `join`, `ready`.

Each step stores a checkpoint, so that a later run on any machine can resume.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import groupby, islice
from threading import Event, Lock

from oscluster.cloud.client import OpenStackClient
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.checkpoints import RollCheckpoint, RollStep
from oscluster.operations.nodes.hook_runner import HookRunner
from oscluster.operations.nodes.hooks import run_hooks
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.peers import check_peers_running, get_required_peers
from oscluster.operations.nodes.tasks import NodeAction, NodeSkippedError, NodeTask, Window, list_tasks
from oscluster.plan.hooks import HookName

type PrintMessage = Callable[[str], None]


class NodeLifecycle:
    """Runs tasks in sliding windows. After a failure it starts no more tasks, and completes those that have started."""

    def __init__(
        self,
        cluster: LiveCluster,
        cloud: OpenStackClient,
        hooks: HookRunner,
        *,
        print_message: PrintMessage,
        check_lock: Callable[[], None] = lambda: None,
        final_checkpoints: Mapping[str, RollCheckpoint] = frozendict(),
    ) -> None:
        """`check_lock` raises if the lock was lost. A completed node gets its entry in `final_checkpoints`, if any."""
        self._cluster, self._cloud, self._hooks = cluster, cloud, hooks
        self._print_message, self._check_lock, self._final_checkpoints = print_message, check_lock, final_checkpoints
        self._stopping, self._interrupted, self._print_lock = Event(), Event(), Lock()
        self._errors: list[Diagnostic] = []
        self._busy_nodes: set[str] = set()
        self._actions: Mapping[str, NodeAction] = {}
        self._task_count = 0
        self.finished_nodes: list[str] = []

    def run_windows(self, windows: Sequence[Window], actions: Mapping[str, NodeAction]) -> None:
        """Run `windows` sequentially, with the action of each node in `actions`. Raise the errors of all tasks."""
        self._actions, self._task_count = actions, len(self.finished_nodes) + len(list_tasks(windows))
        for window in windows:
            with ThreadPoolExecutor(max(window.size, 1)) as executor:
                try:
                    self._run_window(window, executor)
                except BaseException:
                    self._stopping.set()
                    self._interrupted.set()
                    raise
            if self._errors:
                raise OsclusterError(*self._errors)

    def _run_window(self, window: Window, executor: ThreadPoolExecutor) -> None:
        pending, size = deque(window.tasks), 1 if window.needs_canary else window.size
        running: set[Future[None]] = set()
        while running or (pending and not self._stopping.is_set()):
            if pending and len(running) < size and not self._stopping.is_set():
                # Tasks that start together share one check. A failed node must not wait for the check of another.
                candidates = islice(pending, size - len(running))
                tasks = list(next(groupby(candidates, lambda task: (task.checks_peers, self._actions[task.node])))[1])
                if self._capture_error(self._check_start, tasks):
                    self._busy_nodes.update(task.node for task in tasks)
                    running |= {executor.submit(self._run_task, pending.popleft()) for _ in tasks}
                continue
            completed, running = wait(running, return_when=FIRST_COMPLETED)
            for future in completed:
                future.result()
            size = window.size

    def _capture_error[T](self, function: Callable[[T], None], argument: T) -> bool:
        """Call `function`, and return whether it succeeded. If not, store its error and stop starting tasks."""
        try:
            function(argument)
        except OsclusterError as error:
            self._errors += error.diagnostics
            self._stopping.set()
            return False
        return True

    def _check_start(self, tasks: Sequence[NodeTask]) -> None:
        if not (nodes := [task.node for task in tasks if task.stage == "drain"]):
            return
        if tasks[0].checks_peers:
            # A node that completes during the check has just passed `ready` itself.
            busy_nodes = self._busy_nodes.copy()
            self._cluster.refresh_servers(self._cloud, busy_nodes)
            check_peers_running(self._cluster, nodes, self._hooks.stack_name, busy_nodes)
            peers = get_required_peers(self._cluster, nodes, busy_nodes)
            if hooks := self._hooks.build_hooks("ready", peers, {*busy_nodes, *nodes}):
                self._print_progress(f"{format_node_ranges(nodes)}: check {format_node_ranges(peers)}")
                run_hooks(hooks)
        self._actions[nodes[0]].check_nodes(nodes)

    def _run_task(self, task: NodeTask) -> None:
        try:
            self._capture_error(self._run_stages, task)
        except NodeSkippedError:
            self._busy_nodes.discard(task.node)

    def _run_stages(self, task: NodeTask) -> None:
        node, action = task.node, self._actions[task.node]
        if task.stage == "drain" and not self._drain_node(task):
            return
        if not action.removes_node:
            self._check_lock()
            if self._interrupted.is_set():
                return
            if task.stage in ("drain", "build"):
                self._print_progress(f"{node}: {action.verb if self._cluster.get_server_id(node) else 'create'}")
            action.apply_change(node)
            self._cluster.refresh_server(self._cloud, node)
            self._return_to_service(task)
            self._busy_nodes.discard(node)
        with self._print_lock:
            self.finished_nodes.append(node)
            result = "drained" if action.removes_node else "in service"
            self._print_message(f"[{len(self.finished_nodes)}/{self._task_count}] {node}: {result}")

    def _drain_node(self, task: NodeTask) -> bool:
        """Drain the node of `task`, unless another task has failed meanwhile. Return whether it did."""
        node, action = task.node, self._actions[task.node]
        with self._hooks.get_hook_lock("drain", node):
            if self._stopping.is_set():
                return False
            self._check_lock()
            if action.first_step and self._cluster.get_server_id(node) and self._cluster.checkpoints.has_port(node):
                self._record_step(task, action.first_step)
            try:
                self._run_hook("drain", node)
            except OsclusterError as error:
                if task.requires_drain or self._interrupted.is_set():
                    # Set before the hook's lock is released, so that the next task does not drain.
                    self._stopping.set()
                    raise
                self._print_progress(f"{node}: continuing, although {error.diagnostics[0].message}")
        return True

    def _return_to_service(self, task: NodeTask) -> None:
        node, action = task.node, self._actions[task.node]
        try:
            if task.stage != "ready":
                self._record_step(task, "built")
                with self._hooks.get_hook_lock("join", node):
                    self._check_lock()
                    self._run_hook("join", node)
                self._record_step(task, "joined")
            with self._hooks.get_hook_lock("ready", node):
                self._run_hook("ready", node)
        except OsclusterError:
            if not self._interrupted.is_set():
                self._stopping.set()
                self._capture_error(action.revert_change, node)
            raise
        self._check_lock()
        action.confirm_change(node)
        # The hooks may have run for minutes, during which the server may have failed.
        self._cluster.refresh_server(self._cloud, node)
        if not self._cluster.is_running(node):
            message = f"the server of {node} is {self._cluster.get_status(node)}"
            raise OsclusterError(
                Diagnostic(message, f"`oscluster status {self._hooks.stack_name}` shows how to fix it.")
            )
        self._write_checkpoint(task, self._final_checkpoints.get(node))

    def _run_hook(self, name: HookName, node: str) -> None:
        if name in self._actions[node].hooks:
            for hook in self._hooks.build_hooks(name, [node], self._busy_nodes.copy()):
                self._print_progress(f"{node}: {name}")
                hook.run_command(self._interrupted)

    def _record_step(self, task: NodeTask, step: RollStep) -> None:
        self._write_checkpoint(task, RollCheckpoint(step, self._cluster.get_server_id(task.node)))

    def _write_checkpoint(self, task: NodeTask, checkpoint: RollCheckpoint | None) -> None:
        if task.stores_checkpoints and self._actions[task.node].first_step:
            self._cluster.checkpoints.write_checkpoint(self._cloud, task.node, checkpoint)

    def _print_progress(self, message: str) -> None:
        with self._print_lock:
            self._print_message(f"    {message}")
