"""Run the `ready` hooks of running nodes, and reboot failed ones."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import NamedTuple

from oscluster.cloud.servers import send_server_action
from oscluster.errors import OsclusterError
from oscluster.operations.nodes.hook_runner import HookRunner
from oscluster.operations.nodes.hooks import Hook
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.operations.power import wait_for_server

# Each failing hook occupies a thread for its whole `timeout`.
_MAX_CONCURRENT_PROBES = 32


class RebootResult(NamedTuple):
    is_ready: bool | None = None
    """None if the node has no `ready` hook, or is not running."""
    error: str = ""


def probe_nodes(snapshot: StackSnapshot) -> dict[str, bool]:
    """Return whether each running node that has a `ready` hook passes it within its `timeout`."""
    cluster = snapshot.cluster
    with (
        HookRunner(cluster, snapshot.cloud, snapshot.stack.cli) as runner,
        _create_executor(_MAX_CONCURRENT_PROBES) as (executor, cancelled),
    ):
        hooks = runner.build_hooks("ready", list(filter(cluster.is_running, cluster.plan.nodes)))
        return dict(executor.map(lambda hook: (hook.node, _passes_hook(hook, cancelled)), hooks))


def reboot_nodes(
    snapshot: StackSnapshot, nodes: Sequence[str], max_concurrency: int, print_message: Callable[[str], None]
) -> dict[str, RebootResult]:
    """Reboot `nodes`. Each counts against `max_concurrency` until its `ready` hook has passed or timed out."""
    cluster, cloud = snapshot.cluster, snapshot.cloud

    def reboot_node(name: str) -> RebootResult:
        status, server_id = cluster.get_status(name), cluster.get_server_id(name)
        cluster.refresh_server(cloud, name)
        # A hard reboot would also start a server that was stopped since the diagnosis.
        if cluster.get_status(name) != status:
            return RebootResult(error=f"its status changed to {cluster.get_status(name)}")
        print_message(f"    {name}: reboot")
        try:
            # Nova accepts only a hard reboot for a server in ERROR, and a hung guest ignores a soft one.
            send_server_action(cloud, server_id, "reboot", {"type": "HARD"})
            wait_for_server(cloud, server_id)
        except OsclusterError as error:
            print_message(f"    {name}: the reboot failed")
            return RebootResult(error=error.diagnostics[0].message)
        cluster.refresh_server(cloud, name)
        hooks = runner.build_hooks("ready", [name]) if cluster.is_running(name) else []
        is_ready = _passes_hook(hooks[0], cancelled) if hooks else None
        is_healed = cluster.is_running(name) and is_ready is not False
        print_message(f"    {name}: {'in service' if is_healed else 'still failed'}")
        return RebootResult(is_ready)

    with (
        HookRunner(cluster, cloud, snapshot.stack.cli) as runner,
        _create_executor(max_concurrency) as (executor, cancelled),
    ):
        return dict(zip(nodes, executor.map(reboot_node, nodes), strict=True))


@contextmanager
def _create_executor(max_workers: int) -> Iterator[tuple[ThreadPoolExecutor, Event]]:
    """Yield an executor, and the event that kills its hooks when the block ends, such as on Ctrl-C."""
    executor, cancelled = ThreadPoolExecutor(max_workers), Event()
    try:
        yield executor, cancelled
    finally:
        cancelled.set()
        executor.shutdown(cancel_futures=True)


def _passes_hook(hook: Hook, cancelled: Event) -> bool:
    try:
        hook.run_command(cancelled)
    except OsclusterError:
        return False
    return True
