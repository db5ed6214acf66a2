"""Run the node state machine inside a plain `pulumi up`.

It takes no lock tag: Pulumi's lock excludes other updates, and a roll checks that lock after it writes its tag.
"""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from oscluster.cloud.client import OpenStackClient
from oscluster.engine.exit import abort_program
from oscluster.engine.server_gates import ServerGates
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes.hook_runner import HookRunner
from oscluster.operations.nodes.lifecycle import NodeLifecycle
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.peers import check_peers_running
from oscluster.operations.nodes.replacement import ReplaceAction
from oscluster.operations.nodes.roll_lock import RollLock
from oscluster.operations.nodes.tasks import NodeAction, RemoveAction, list_tasks
from oscluster.operations.nodes.update_schedule import UpdateScope, plan_update_windows
from oscluster.plan import Plan
from oscluster.plan.hooks import check_hook_commands, get_node_pool
from oscluster.stack.pending_outputs import get_short_stack_name
from oscluster.stack.pulumi_cli import PulumiCli


class UpdateLifecycle:
    def __init__(self, plan: Plan, cloud: OpenStackClient, cli: PulumiCli, scope: UpdateScope) -> None:
        """Raise if a hook is invalid, or if a node cannot be drained because a peer is down."""
        self._cluster, self._cloud, self._cli = LiveCluster(plan), cloud, cli
        self._windows = plan_update_windows(self._cluster, scope)
        self._tasks = list_tasks(self._windows)
        changed_nodes = {name for name, node in plan.nodes.items() if node.change != "keep"}
        changed_nodes |= scope.list_replaced_nodes(self._cluster)
        self.gated_nodes = {task.node for task in self._tasks if task.node in plan.nodes and task.node in changed_nodes}
        self.tracked_nodes = {task.node for task in self._tasks if task.stores_checkpoints}
        if errors := list(check_hook_commands(plan.spec, {get_node_pool(plan, name) for name in self.tracked_nodes})):
            raise OsclusterError(*errors)
        for task in self._tasks:
            if task.checks_peers and task.stage == "drain":
                check_peers_running(self._cluster, [task.node], get_short_stack_name(cli.stack), self.gated_nodes)

    def check_unlocked(self) -> None:
        """Raise if a roll may be running hooks or writing checkpoints too."""
        if self.tracked_nodes:
            lock = RollLock(self._cloud, self._cluster.plan.previous_record)
            lock.check_unlocked(get_short_stack_name(self._cli.stack))

    @property
    def has_tasks(self) -> bool:
        return bool(self._tasks)

    async def run_tasks(self, gates: ServerGates, report_faults: Callable[[list[Diagnostic]], None]) -> None:
        """Run every task. After a failure, abort the update if it would otherwise delete a server."""
        # The SDK keeps its settings in context variables.
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()

        def run_in_loop[T](coroutine: Coroutine[object, object, T]) -> T:
            return context.copy().run(asyncio.run_coroutine_threadsafe, coroutine, loop).result()

        replace_action = ReplaceAction(
            self._cluster, lambda node: run_in_loop(gates.build_node(node)), self.gated_nodes
        )
        remove_action = _UpdateRemoveAction(self._cluster, lambda: run_in_loop(gates.wait_for_servers()))
        try:
            # The SDK's calls can occupy every thread of the default executor.
            with ThreadPoolExecutor(max_workers=1) as executor:
                await asyncio.wrap_future(executor.submit(self._run_windows, replace_action, remove_action))
        except OsclusterError as error:
            if gates.has_closed_gates or self._cluster.plan.removed_nodes:
                await gates.wait_for_released_steps()
                abort_program(str(error))
            report_faults(list(error.diagnostics))
        except Exception as error:
            # An exception would not end the program, whose remaining servers wait for their release.
            abort_program(f"the node hooks were stopped by an error: {error!r}")
        gates.all_drained.set()

    def _run_windows(self, replace_action: NodeAction, remove_action: NodeAction) -> None:
        actions = {
            task.node: replace_action if task.node in self._cluster.plan.nodes else remove_action
            for task in self._tasks
        }
        with HookRunner(self._cluster, self._cloud, self._cli) as hooks:
            lifecycle = NodeLifecycle(self._cluster, self._cloud, hooks, print_message=partial(print, flush=True))
            lifecycle.run_windows(self._windows, actions)


class _UpdateRemoveAction(RemoveAction):
    def __init__(self, cluster: LiveCluster, wait_for_servers: Callable[[], None]) -> None:
        self._cluster, self._wait_for_servers = cluster, wait_for_servers

    def check_nodes(self, nodes: Sequence[str]) -> None:
        """Wait for the servers that have no task, such as a new pool's: the workloads may have to move there."""
        # A node that is down is drained first, before any server is released.
        if any(map(self._cluster.is_running, nodes)):
            self._wait_for_servers()
