from dataclasses import replace

import pytest

from oscluster.commands.roll.checks import check_roll_allowed
from oscluster.errors import OsclusterError
from oscluster.operations.nodes.peers import check_peers_running, get_required_peers, list_peers
from oscluster.operations.nodes.roll_schedule import (
    RollSelection,
    plan_roll_windows,
    select_new_surge_nodes,
    select_roll_nodes,
)
from oscluster.operations.nodes.tasks import get_next_stage
from oscluster.stack.roll_request import check_roll_scope
from tests.support.cloud import replace_node
from tests.support.live_clusters import NEW_IMAGE, make_cloud, make_live_cluster, set_checkpoint
from tests.support.stacks import make_spec

STALE_NODES = RollSelection()


def plan_windows(cluster, selection=STALE_NODES, surge_nodes=()):
    """Return the node indexes, the size and `needs_canary` of each window."""
    windows = plan_roll_windows(cluster, select_roll_nodes(cluster, selection, surge_nodes), surge_nodes)
    return [
        ([cluster.plan.nodes[task.node].index for task in window.tasks], window.size, window.needs_canary)
        for window in windows
    ]


def test_pools_are_ordered_etcd_masters_workers_bastion():
    pools = "pools: {masters: {count: 1}, workers: {count: 1}, bastion: {count: 1}, etcd: {count: 1}}"
    nodes = select_roll_nodes(make_live_cluster(make_cloud(pools), NEW_IMAGE), STALE_NODES)
    assert nodes == ["etcd-0", "masters-0", "workers-0", "bastion-0"]


@pytest.mark.parametrize(("master_count", "expected_size"), [(1, 1), (2, 1), (3, 1), (4, 1), (5, 2), (9, 3)])
def test_window_size_is_limited_by_quorum(master_count, expected_size):
    cloud = make_cloud({"defaults": {"roll": {"max_unavailable": 3}}, "pools": {"masters": {"count": master_count}}})
    windows = plan_windows(make_live_cluster(cloud, NEW_IMAGE), RollSelection(pools=("masters",)))
    assert windows == [(list(range(master_count)), expected_size, True)]


def create_five_workers():
    return make_cloud("pools: {masters: {count: 0}, workers: {count: 5, roll: {max_unavailable: 2}}}")


def test_node_with_its_new_server_resumes_first_and_is_the_canary():
    cloud = create_five_workers()
    cloud.up(NEW_IMAGE, roll={"workers-3": cloud.get_server_id("workers-3")})
    set_checkpoint(cloud, "workers-3", f"joined:{cloud.get_server_id('workers-3')}")
    assert plan_windows(make_live_cluster(cloud)) == [([3], 1, False), ([0, 1, 2, 4], 2, False)]


def test_drained_nodes_resume_with_a_canary_and_do_not_block_each_other():
    cloud = create_five_workers()
    for node in ("workers-1", "workers-2"):
        set_checkpoint(cloud, node, f"started:{cloud.get_server_id(node)}")
    cluster = make_live_cluster(cloud, NEW_IMAGE)
    assert plan_windows(cluster) == [([1, 2], 2, True), ([0, 3, 4], 2, False)]
    assert get_required_peers(cluster, ["workers-1"]) == ["workers-0", "workers-3", "workers-4"]
    assert "workers-1" in get_required_peers(cluster, ["workers-0"])


def test_stopped_nodes_block_each_other_only_beyond_max_unavailable():
    cloud = create_five_workers()
    for node in ("workers-1", "workers-2"):
        cloud.set_status(node, "SHUTOFF")
    check_peers_running(make_live_cluster(cloud), ["workers-1"], "lab")
    cloud.set_status("workers-3", "SHUTOFF")
    with pytest.raises(OsclusterError, match="workers-2 is SHUTOFF"):
        check_peers_running(make_live_cluster(cloud), ["workers-1"], "lab")


def test_failed_nodes_are_first_and_need_no_peers():
    cloud = create_five_workers()
    for index, status in ((1, "SHUTOFF"), (2, "ERROR"), (3, "ERROR"), (4, "ERROR")):
        cloud.set_status(f"workers-{index}", status)
    cluster = make_live_cluster(cloud, NEW_IMAGE)
    (window,) = plan_roll_windows(cluster, select_roll_nodes(cluster, STALE_NODES))
    assert [(task.node[-1], task.checks_peers) for task in window.tasks] == [
        *(("2", False), ("3", False), ("4", False), ("1", True), ("0", True))
    ]


def test_running_master_with_a_detached_port_still_needs_its_peers():
    cloud = make_cloud()
    cloud.get_attributes("port", cloud.record.nodes["masters-0"].ports["main"].id)["device_id"] = ""
    cluster = make_live_cluster(cloud)
    assert cluster.is_failed("masters-0")
    assert plan_roll_windows(cluster, ["masters-0"])[0].tasks[0].checks_peers


def test_node_that_becomes_stale_after_planning_is_not_scheduled():
    cluster = make_live_cluster(make_cloud(), NEW_IMAGE)
    assert select_roll_nodes(cluster, STALE_NODES, planned={"workers-1"}) == ["workers-1"]


@pytest.mark.parametrize(
    ("selection", "expected_nodes"),
    [
        (STALE_NODES, ["workers-1", "workers-2"]),
        (RollSelection(limit=1), ["workers-1"]),
        (RollSelection(pools=("masters",)), []),
        (RollSelection(("workers-0", "masters-1")), ["masters-1", "workers-0"]),
        (RollSelection(reasons=("user_data",)), ["workers-2"]),
        (RollSelection(reasons=("image", "flavor")), ["workers-1"]),
        (RollSelection(("workers-0", "workers-1"), reasons=("flavor",)), ["workers-1"]),
    ],
)
def test_selection_filters_the_nodes(selection, expected_nodes):
    cluster = make_live_cluster(make_cloud(), "nodes: {workers-1: {flavor: large}, workers-2: {user_data: text}}")
    assert select_roll_nodes(cluster, selection) == expected_nodes


def test_done_checkpoint_skips_node_only_for_same_selection():
    cloud, selection = make_cloud(), RollSelection(("workers-0", "workers-1"))
    set_checkpoint(cloud, "workers-0", f"done:{selection.done_checkpoint.subject}")
    assert select_roll_nodes(make_live_cluster(cloud), selection) == ["workers-1"]
    assert select_roll_nodes(make_live_cluster(cloud), RollSelection(("workers-0",))) == ["workers-0"]


def test_surge_nodes_are_limited_to_the_nodes_to_drain_and_skip_absent_indexes():
    cloud = make_cloud("{pools: {workers: {roll: {max_surge: 2}}}, nodes: {workers-3: {state: absent}}}")
    cluster = make_live_cluster(cloud)
    assert select_new_surge_nodes(cluster, ["workers-0"], ()) == ["workers-4"]
    assert select_new_surge_nodes(cluster, ["workers-0", "workers-1", "workers-2"], ()) == ["workers-4", "workers-5"]
    assert select_new_surge_nodes(cluster, ["masters-0"], ()) == []


def test_surge_nodes_are_in_service_first_and_widen_the_window():
    cloud = make_cloud("pools: {masters: {count: 0}, workers: {roll: {max_surge: 2, max_unavailable: 0}}}")
    cluster = make_live_cluster(cloud, NEW_IMAGE, "pools: {workers: {count: 5}}")
    assert plan_windows(cluster, surge_nodes=["workers-3", "workers-4"]) == [([3, 4], 2, False), ([0, 1, 2], 2, False)]


def test_roll_removes_a_surge_node_only_after_draining_it():
    cloud = make_cloud("protect: true")
    cloud.record = replace_node(cloud.record, "workers-2", is_surge=True)
    plan = cloud.plan("pools: {workers: {count: 2, max_remove: 0}}")
    assert plan.diagnostics == ()
    assert check_roll_scope(plan, drained_nodes=["workers-2"]) == []
    assert "also remove workers-2" in check_roll_scope(plan)[0].message


@pytest.mark.parametrize(
    ("tags", "edit", "expected_stage"),
    [
        (["started:CURRENT"], "", "drain"),
        (["inplace:CURRENT"], "", "drain"),
        (["started:old"], "", "build"),
        (["started:old", "built:CURRENT"], "", "join"),
        (["joined:CURRENT", "built:CURRENT"], "", "ready"),
        (["joined:old"], "", "build"),
        (["joined:CURRENT"], NEW_IMAGE, "drain"),
    ],
)
def test_unfinished_node_is_first_and_resumes_from_checkpoint(tags, edit, expected_stage):
    cloud = make_cloud()
    set_checkpoint(cloud, "workers-2", *(tag.replace("CURRENT", cloud.get_server_id("workers-2")) for tag in tags))
    cluster = make_live_cluster(cloud, edit)
    assert (select_roll_nodes(cluster, STALE_NODES)[0], get_next_stage(cluster, "workers-2")) == (
        "workers-2",
        expected_stage,
    )


def test_unfinished_node_without_server_resumes_at_build():
    cloud = make_cloud()
    set_checkpoint(cloud, "workers-2", f"started:{cloud.get_server_id('workers-2')}")
    nodes = cloud.record.nodes
    cloud.record = replace(cloud.record, nodes=nodes | {"workers-2": replace(nodes["workers-2"], server=None)})
    check_roll_allowed(make_live_cluster(cloud), STALE_NODES, "lab")
    assert get_next_stage(make_live_cluster(cloud), "workers-2") == "build"


def test_selection_excluding_unfinished_node_is_rejected():
    cloud = make_cloud()
    set_checkpoint(cloud, "masters-1", "started:old")
    with pytest.raises(OsclusterError, match="oscluster roll lab masters-1"):
        check_roll_allowed(make_live_cluster(cloud, NEW_IMAGE), RollSelection(pools=("workers",)), "lab")


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        ("pools: {workers: {count: 2}}", "also remove workers-2"),
        ("pools: {workers: {count: 4}}", "no server for workers-3"),
        ("pools: {masters: {floating_ip: absent}}", "also delete the floating IP of masters-0"),
        ("pools: {masters: {volumes: {data: {state: absent}}}}", "also delete the volume data of masters-0"),
    ],
)
def test_roll_with_other_pending_changes_is_rejected(edit, expected_message):
    cloud = make_cloud("pools: {masters: {floating_ip: true, volumes: {data: {size_gb: 1}}}}")
    with pytest.raises(OsclusterError, match=f"(?s){expected_message}.*`pulumi up` first"):
        check_roll_allowed(make_live_cluster(cloud, edit), STALE_NODES, "lab")


def test_replacement_outside_roll_request_is_rejected():
    cloud = make_cloud()
    server_ids = {"masters-0": cloud.get_server_id("masters-0")}
    assert check_roll_scope(cloud.plan(roll=server_ids), server_ids) == []
    (diagnostic,) = check_roll_scope(cloud.plan(cloud.make_replace_edit("workers-1"), roll=server_ids), server_ids)
    assert "also replace workers-1" in diagnostic.message


def test_down_node_is_first_and_blocks_its_pool():
    cloud = make_cloud()
    cloud.set_status("workers-2", "SHUTOFF")
    cluster = make_live_cluster(cloud, NEW_IMAGE)
    assert select_roll_nodes(cluster, RollSelection(pools=("workers",)))[0] == "workers-2"
    check_peers_running(cluster, ["masters-0"], "lab")
    with pytest.raises(OsclusterError, match="workers-2 is SHUTOFF"):
        check_peers_running(cluster, ["workers-0"], "lab")


def test_peers_span_pools_only_for_quorum_roles():
    cluster = make_live_cluster(
        make_cloud("pools: {masters: {count: 1}, masters-b: {count: 2}, workers-b: {count: 1}}")
    )
    assert list_peers(cluster, "masters-0") == ["masters-b-0", "masters-b-1"]
    assert list_peers(cluster, "workers-0") == ["workers-1", "workers-2"]


@pytest.mark.parametrize(
    ("selection", "expected_message"),
    [
        (RollSelection(("worker-1",)), "Did you mean `workers-1`"),
        (RollSelection(pools=("master",)), "Did you mean `masters`"),
        (RollSelection(("workers-1",), ("masters",)), "excludes workers-1"),
        (RollSelection(reasons=("userdata",)), "(?s)userdata.* is not a setting.*user_data"),
    ],
)
def test_unknown_or_excluded_name_is_rejected(selection, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        selection.check_names(make_spec())


def test_interrupted_masters_block_each_other_if_both_are_needed_for_quorum():
    cloud = make_cloud()
    for node in ("masters-0", "masters-1"):
        set_checkpoint(cloud, node, f"started:{cloud.get_server_id(node)}")
    cloud.set_status("masters-1", "SHUTOFF")
    cluster = make_live_cluster(cloud)
    assert get_required_peers(cluster, ["masters-0"]) == ["masters-1", "masters-2"]
    assert get_required_peers(cluster, ["masters-1"]) == ["masters-2"]
