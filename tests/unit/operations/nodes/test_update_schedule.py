import pytest

from oscluster.operations.nodes.tasks import list_tasks
from oscluster.operations.nodes.update_schedule import UpdateScope, plan_update_windows
from oscluster.redaction import SECRET_SIGNATURE, SECRET_SIGNATURE_KEY
from oscluster.review.sections.hooks import review_hooks
from oscluster.state.stack_outputs import is_node_exported
from tests.support.cloud import replace_node
from tests.support.live_clusters import make_cloud, make_live_cluster, set_checkpoint
from tests.support.stacks import get_rejection, plan_edits_offline, plan_new_stack

HOOKS = "defaults: {roll: {drain: ./drain, join: ./join, ready: ./ready}}"


def plan_windows(cloud, *edits, **scope):
    windows = plan_update_windows(make_live_cluster(cloud, *edits), UpdateScope(**scope))
    return [([f"{task.stage} {task.node}" for task in window.tasks], window.size) for window in windows]


def test_order_is_failed_then_added_then_replaced_then_removed():
    cloud = make_cloud(HOOKS, "pools: {compute: {count: 1}}")
    cloud.set_status("workers-2", "ERROR")
    edit = "pools: {masters: {count: 5}, workers: {count: 5}, compute: {state: absent}}"
    assert plan_windows(cloud, edit, cloud.make_replace_edit("workers-0", "workers-1", "workers-2")) == [
        (["drain workers-2"], 1),
        (["build masters-3", "build masters-4"], 1),
        (["build workers-3", "build workers-4"], 2),
        (["drain workers-0", "drain workers-1"], 1),
        (["drain compute-0"], 1),
    ]


def test_pool_follows_the_pools_of_its_after_key():
    cloud = make_cloud(HOOKS, "pools: {masters: {after: workers}}")
    windows = plan_windows(cloud, "defaults: {count: 4}", "pools: {masters: {count: 4}, workers: {count: 4}}")
    assert windows == [(["build workers-3"], 1), (["build masters-3"], 1)]


def test_workers_are_drained_before_the_masters_that_the_same_update_removes():
    windows = plan_windows(
        make_cloud(HOOKS), "{pools: {masters: {count: 2}, workers: {count: 2}}, nodes: {masters-2: {state: absent}}}"
    )
    assert windows == [(["drain workers-2"], 1), (["drain masters-2"], 1)]


def test_failed_nodes_are_replaced_together_and_need_no_peers():
    cloud = make_cloud(HOOKS)
    for node in ("masters-0", "masters-1"):
        cloud.set_status(node, "ERROR")
    cluster = make_live_cluster(cloud, cloud.make_replace_edit("masters-0", "masters-1"))
    (window,) = plan_update_windows(cluster, UpdateScope())
    assert (window.size, [task.checks_peers for task in window.tasks]) == (2, [False, False])


def test_pool_without_hooks_is_only_limited_by_max_unavailable():
    cloud = make_cloud()
    assert plan_windows(cloud, cloud.make_replace_edit("workers-0"), "pools: {workers: {count: 2}}") == []
    cluster = make_live_cluster(cloud, cloud.make_replace_edit("workers-0", "workers-1"))
    (window,) = plan_update_windows(cluster, UpdateScope())
    assert window.size == 1
    assert [(task.checks_peers, task.stores_checkpoints) for task in list_tasks([window])] == [(False, False)] * 2


@pytest.mark.parametrize("scope_key", ["excluded_nodes", "skipped_nodes"])
def test_excluded_or_skipped_node_has_no_task(scope_key):
    cloud = make_cloud(HOOKS)
    edits = (cloud.make_replace_edit("workers-0"), "pools: {workers: {count: 2}}")
    assert plan_windows(cloud, *edits, **{scope_key: ["workers-0", "workers-2"]}) == []


@pytest.mark.parametrize(
    ("hooks", "skipped_nodes"), [(HOOKS, ["masters-2"]), ("defaults: {roll: {ready: ./ready}}", [])]
)
@pytest.mark.parametrize("is_removed", [False, True])
def test_running_master_needs_ready_peers_even_if_it_has_no_drain(hooks, skipped_nodes, is_removed):
    cloud = make_cloud(hooks)
    removal = "{pools: {masters: {count: 2}}, nodes: {masters-2: {state: absent}}}"
    cluster = make_live_cluster(cloud, removal if is_removed else cloud.make_replace_edit("masters-2"))
    (task,) = list_tasks(plan_update_windows(cluster, UpdateScope(skipped_nodes=skipped_nodes)))
    assert (task.node, task.stage, task.checks_peers) == ("masters-2", "drain", True)
    assert task.stores_checkpoints == (not is_removed and not skipped_nodes)


@pytest.mark.parametrize(("refreshes", "expected_windows"), [(False, []), (True, [(["drain workers-1"], 1)])])
def test_server_that_a_refreshing_update_recreates_gets_its_hooks(refreshes, expected_windows):
    cloud = make_cloud(HOOKS)
    cloud.delete("server", cloud.get_server_id("workers-1"))
    assert plan_windows(cloud, refreshes=refreshes) == expected_windows


def test_pool_is_running_if_the_program_exports_its_nodes_as_a_secret():
    assert is_node_exported({"nodes": {SECRET_SIGNATURE_KEY: SECRET_SIGNATURE, "ciphertext": "v1:a"}}, "workers-0")
    assert not is_node_exported({"nodes": {"masters-0": {}}}, "workers-0")


@pytest.mark.parametrize(
    ("tag", "expected_windows"),
    [
        ("started:CURRENT", []),
        ("started:old", [(["build workers-0"], 1)]),
        ("built:CURRENT", [(["join workers-0"], 1)]),
        ("joined:CURRENT", [(["ready workers-0"], 1)]),
    ],
)
def test_update_resumes_a_new_server_but_replaces_no_unrequested_one(tag, expected_windows):
    cloud = make_cloud(HOOKS)
    set_checkpoint(cloud, "workers-0", tag.replace("CURRENT", cloud.get_server_id("workers-0")))
    assert plan_windows(cloud, "defaults: {image: debian}") == expected_windows


def test_first_build_runs_no_hook_even_when_it_is_resumed():
    assert review_hooks(plan_new_stack(HOOKS)) == []
    cloud = make_cloud(HOOKS)
    for node in cloud.record.nodes:
        cloud.record = replace_node(cloud.record, node, is_exported=False)
    assert plan_windows(cloud, "pools: {workers: {count: 4}}", cloud.make_replace_edit("workers-0")) == []


def test_offline_review_lists_only_the_defined_hooks():
    pools = "pools: {masters: {count: 4}, workers: {count: 1}, compute: {count: 1}}"
    edit = f"{pools}\nnodes: {{workers-0: {{replace: abcdef12}}}}"
    plan = plan_edits_offline("defaults: {roll: {drain: ./drain, ready: ./ready}}", edit)
    assert [finding.text for finding in review_hooks(plan)] == [
        "`drain` will run for workers-1, workers-2",
        "`ready` will run for masters-3",
        "`drain`, `ready` will run for workers-0",
    ]


def test_replace_line_with_max_unavailable_zero_is_rejected_unless_the_node_is_down():
    cloud = make_cloud("pools: {workers: {roll: {max_unavailable: 0, max_surge: 1}}}")
    assert "oscluster roll STACK workers-0" in get_rejection(cloud.plan(cloud.make_replace_edit("workers-0")))
    cloud.set_status("workers-0", "ERROR")
    assert cloud.plan(cloud.make_replace_edit("workers-0")).diagnostics == ()
