"""Hooks that log their calls and can be made to block or fail, and observers of a cluster's availability."""

import threading
from contextlib import contextmanager
from typing import NamedTuple

from tests.e2e.harness import connect_to_cloud, wait_until

# Hooks run in `stacks/`. A file there named `hang-HOOK-NODE` or `fail-HOOK-NODE` makes that hook block or fail.
# With the suffix `-new`, it applies only once the node has had a `join`.
HOOK_TEMPLATE = """
log() {{ echo "$1 $OSCLUSTER_NODE $OSCLUSTER_SERVER_ID $OSCLUSTER_ADDRESS" >> hooks.log; }}
has_fault() {{
    [ -e "$1-{0}-$OSCLUSTER_NODE" ] ||
        {{ [ -e "$1-{0}-$OSCLUSTER_NODE-new" ] && grep -q "^join $OSCLUSTER_NODE" hooks.log; }}
}}
log {0}
while has_fault hang; do sleep 0.2; done
if has_fault fail; then echo "not in service"; exit 1; fi
log passed-{0}
"""
HOOKS = {name: HOOK_TEMPLATE.format(name) for name in ("drain", "join", "ready")}


class HookCall(NamedTuple):
    hook: str
    node: str
    server_id: str
    address: str


def read_hook_calls(harness, *hooks):
    log = harness.path.with_name("hooks.log")
    calls = [HookCall(*line.split(" ")) for line in log.read_text().splitlines()] if log.exists() else []
    return [call for call in calls if call.hook in (hooks or HOOKS)]


def list_hook_nodes(harness, hook):
    return [call.node for call in read_hook_calls(harness, hook)]


def list_hook_steps(harness, *hooks):
    return [f"{call.hook} {call.node}" for call in read_hook_calls(harness, *hooks)]


def clear_hook_log(harness):
    harness.path.with_name("hooks.log").write_text("")


def count_nodes_in_service(harness, initial_nodes):
    """Return the count at each point of the log: a node is out of service from `drain` until `ready` passes."""
    nodes, counts = set(initial_nodes), []
    for call in read_hook_calls(harness, "drain", "passed-ready"):
        (nodes.discard if call.hook == "drain" else nodes.add)(call.node)
        counts.append(len(nodes))
    return counts


@contextmanager
def inject_hook_fault(harness, name):
    harness.path.with_name(name).touch()
    try:
        yield
    finally:
        harness.path.with_name(name).unlink()


STEPS = ("peers", "drain", "delete", "create", "join", "ready")


@contextmanager
def _hold_step(harness, step, node, peer):
    """Make `step` of `node` slow, and yield a function that returns whether the step is in progress."""
    if step in ("delete", "create"):
        setting = "delete_seconds" if step == "delete" else "boot_seconds"

        def is_in_progress():
            states = {(server["status"], server["OS-EXT-STS:task_state"]) for server in harness.list_servers()}
            return any(task == "deleting" if step == "delete" else status == "BUILD" for status, task in states)

        harness.sandbox.set(harness.project, **{setting: 6})
        yield is_in_progress
        harness.sandbox.set(harness.project, **{setting: 0})
    else:
        hook, hook_node = ("ready", peer) if step == "peers" else (step, node)
        call_count = list_hook_nodes(harness, hook).count(hook_node)
        with inject_hook_fault(harness, f"hang-{hook}-{hook_node}"):
            yield lambda: list_hook_nodes(harness, hook).count(hook_node) > call_count


def kill_during_step(harness, command, step, node, peer=None):
    """Run `command`, and kill its process tree during `step` of `node`. The step `peers` is the `ready` of `peer`."""
    with _hold_step(harness, step, node, peer) as is_in_progress, harness.run_then_kill(*command) as process:
        wait_until(lambda: is_in_progress() or process.poll() is not None, 600)
        assert process.poll() is None, (harness.directory / "killed.log").read_text()


def list_port_tags(harness):
    return [tag for port in harness.list_neutron_resources("ports") for tag in port["tags"]]


def list_replaced_nodes(harness):
    snapshots = harness.get_server_snapshots()
    return sorted(
        name for name, snapshot in snapshots.items() if snapshot["id"] != harness.initial_snapshots[name]["id"]
    )


@contextmanager
def record_outages(harness):
    """Poll Nova during the block, and yield the set of all sets of simultaneously unavailable nodes."""
    outages, stop_event = set(), threading.Event()
    nova = connect_to_cloud(harness.sandbox, harness.project.cloud).compute

    def poll_servers():
        while not stop_event.wait(0.7):
            active_names = {
                server["name"]
                for server in nova.get("/servers/detail").json()["servers"]
                if (server["status"], server["OS-EXT-STS:task_state"]) == ("ACTIVE", None)
            }
            outages.add(
                frozenset(name for name in harness.initial_snapshots if f"{harness.stack}-{name}" not in active_names)
            )

    polling_thread = threading.Thread(target=poll_servers, daemon=True)
    polling_thread.start()
    try:
        yield outages
        assert polling_thread.is_alive()
    finally:
        stop_event.set()
        polling_thread.join()
