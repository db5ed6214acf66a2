from threading import Event

import pytest

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes import hooks
from oscluster.operations.nodes.lifecycle import NodeLifecycle
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.replacement import ReplaceAction
from oscluster.operations.nodes.tasks import NodeAction, NodeTask, Window
from tests.support.lifecycle import FakeClient, create_hook_runner
from tests.support.live_clusters import make_cloud

WORKERS = [f"workers-{index}" for index in range(4)]


class RecordingAction(NodeAction):
    def __init__(self, on_apply=lambda node: None):
        self.calls, self._on_apply = [], on_apply

    def apply_change(self, node):
        self.calls.append(f"apply {node}")
        self._on_apply(node)

    def confirm_change(self, node):
        self.calls.append(f"confirm {node}")

    def revert_change(self, node):
        self.calls.append(f"revert {node}")


@pytest.fixture
def run_window(monkeypatch):
    """Return a function that runs one window. The hooks of the in-memory stack file run in the current directory."""
    monkeypatch.setattr(hooks, "_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(hooks, "Path", lambda _: type("Location", (), {"parent": "."}))

    def run(window, action, roll=None, prepare_cloud=lambda cloud: None):
        cloud = make_cloud({"pools": {"workers": {"count": 4, "roll": {"timeout": 1} | (roll or {})}}})
        prepare_cloud(cloud)
        cluster = LiveCluster(cloud.plan())
        with create_hook_runner(cluster, cloud) as runner:
            lifecycle = NodeLifecycle(cluster, FakeClient(cloud), runner, print_message=print)
            lifecycle.run_windows([window], dict.fromkeys(WORKERS, action))
        return lifecycle.finished_nodes

    return run


def create_window(nodes=WORKERS, size=2, needs_canary=False, **options):
    return Window([NodeTask(node, **options) for node in nodes], size, needs_canary)


def test_slow_node_does_not_delay_the_other_slot(run_window):
    last_started = Event()

    def block_first_node(node):
        if node == WORKERS[-1]:
            last_started.set()
        assert node != WORKERS[0] or last_started.wait(60)

    finished_nodes = run_window(create_window(), RecordingAction(block_first_node))
    assert finished_nodes[:2] == WORKERS[1:3]
    assert sorted(finished_nodes) == WORKERS


def test_failed_canary_starts_no_other_node(run_window):
    action = RecordingAction()
    with pytest.raises(OsclusterError, match="`join` failed"):
        run_window(create_window(needs_canary=True), action, {"join": "false"})
    assert action.calls == ["apply workers-0", "revert workers-0"]


def test_started_node_completes_after_another_fails(run_window):
    second_started, first_failed = Event(), Event()

    def fail_first_node(node):
        if node == WORKERS[0]:
            second_started.wait(60)
            first_failed.set()
            raise OsclusterError(Diagnostic("no valid host"))
        second_started.set()
        first_failed.wait(60)

    action = RecordingAction(fail_first_node)
    with pytest.raises(OsclusterError, match="no valid host"):
        run_window(create_window(WORKERS[:2]), action)
    assert sorted(action.calls) == ["apply workers-0", "apply workers-1", "confirm workers-1"]


def test_failed_drain_stops_the_node_that_waits_to_be_drained(run_window, tmp_path):
    action = RecordingAction()
    with pytest.raises(OsclusterError, match="`drain` failed"):
        run_window(create_window(), action, {"drain": f"echo >> {tmp_path}/calls; false"})
    assert (tmp_path.joinpath("calls").read_text(), action.calls) == ("\n", [])


def test_pending_outputs_are_in_the_directory_that_is_deleted_after_a_kill(run_window):
    drain = 'test -f "$OSCLUSTER_PENDING_OUTPUTS" -a "${OSCLUSTER_PENDING_OUTPUTS%/*}" = "${OSCLUSTER_SSH_CONFIG%/*}"'
    assert run_window(create_window(WORKERS[:1]), RecordingAction(), {"drain": drain}) == WORKERS[:1]


def test_optional_drain_may_fail(run_window):
    window = create_window(WORKERS[:1], requires_drain=False)
    assert run_window(window, RecordingAction(), {"drain": "false"}) == WORKERS[:1]


def test_peer_that_is_not_ready_blocks_until_its_hooks_are_skipped(run_window, monkeypatch):
    action, roll = RecordingAction(), {"ready": 'test "$OSCLUSTER_NODE" != workers-3'}
    with pytest.raises(OsclusterError, match="OSCLUSTER_SKIP_HOOKS=workers-3"):
        run_window(create_window(WORKERS[:1]), action, roll)
    assert action.calls == []
    monkeypatch.setenv("OSCLUSTER_SKIP_HOOKS", "workers-2,workers-3")
    assert run_window(create_window(WORKERS[:1]), action, roll) == WORKERS[:1]


def test_peer_that_fails_during_the_run_stops_it(run_window):
    clouds = []
    action = RecordingAction(lambda node: clouds[0].set_status("workers-3", "ERROR"))
    with pytest.raises(OsclusterError, match="workers-3 is ERROR"):
        run_window(create_window(size=1), action, prepare_cloud=clouds.append)
    assert action.calls == ["apply workers-0", "confirm workers-0"]


def test_rejected_check_drains_nothing(run_window, tmp_path):
    class RejectingAction(RecordingAction):
        def check_nodes(self, nodes):
            raise OsclusterError(Diagnostic("the image is gone"))

    with pytest.raises(OsclusterError, match="the image is gone"):
        run_window(create_window(), RejectingAction(), {"drain": f"touch {tmp_path}/drained"})
    assert list(tmp_path.iterdir()) == []


def test_failed_replacement_starts_no_other_node_if_the_engine_continues_on_error(run_window):
    released_nodes = []
    action = ReplaceAction(LiveCluster(make_cloud().plan()), released_nodes.append, WORKERS)
    with pytest.raises(OsclusterError, match="did not replace the server of workers-0"):
        run_window(create_window(WORKERS[:2], size=1, checks_peers=False), action)
    assert released_nodes == ["workers-0"]
