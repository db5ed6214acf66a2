from dataclasses import replace
from types import SimpleNamespace

import pytest

from oscluster.commands.roll.checks import check_hooks, check_tags_unchanged, check_windows, list_warnings
from oscluster.errors import OsclusterError
from oscluster.operations.nodes.tasks import NodeTask, Window
from oscluster.state.record import PortInputs, PortOwnership
from tests.support.live_clusters import make_cloud, make_live_cluster


@pytest.mark.parametrize(
    ("edit", "node", "expected_pool"),
    [
        ("", "masters-0", "masters"),
        ("", "etcd-0", "etcd"),
        ("pools: {masters: {roll: {ready: ' '}}}", "masters-0", "masters"),
        ("pools: {masters: {roll: {drain: 'true', join: 'true'}}}", "masters-0", "masters"),
        ("pools: {masters: {role: worker}}", "masters-0", "masters"),
        ("pools: {masters: {roll: {ready: 'true'}}}", "masters-0", "masters-b"),
    ],
)
def test_quorum_pool_without_ready_hook_is_rejected(edit, node, expected_pool):
    plan = make_cloud("pools: {etcd: {count: 3}, masters-b: {count: 2}}").plan(edit)
    with pytest.raises(OsclusterError, match=rf"lab\.yaml:\d+: pools\.{expected_pool}: .* no `roll\.ready` hook"):
        check_hooks(plan, [node])


def test_workers_need_no_ready_hook_and_get_a_warning():
    plan = make_cloud().plan()
    check_hooks(plan, ["workers-0"])
    (warning,) = list_warnings(plan, ["workers-0"])
    assert "No `ready` hook for workers-0" in warning


def test_single_master_gets_a_quorum_warning():
    plan = make_cloud("pools: {masters: {count: 1, roll: {ready: 'true'}}}").plan()
    check_hooks(plan, ["masters-0"])
    (warning,) = list_warnings(plan, ["masters-0"])
    assert "no quorum" in warning


@pytest.mark.parametrize("value", ["yes", "True", "on", "NO"])
def test_yaml_boolean_is_rejected_as_a_hook(value):
    plan = make_cloud().plan({"defaults": {"roll": {"ready": value}}})
    with pytest.raises(OsclusterError, match=f"not the boolean {value}"):
        check_hooks(plan, ["masters-0"])


def test_tags_edit_is_rejected_and_foreign_tags_are_ignored():
    cloud = make_cloud("pools: {masters: {count: 0}, workers: {count: 1}}")
    node = cloud.record.nodes["workers-0"]
    inputs = PortInputs(tags=frozenset({"team", "foreign"}), ownership=PortOwnership(foreign_tags=("foreign",)))
    node = replace(node, ports={"main": replace(node.ports["main"], inputs=inputs)})
    cloud.record = replace(cloud.record, nodes={"workers-0": node})
    check_tags_unchanged(cloud.plan("tags: [team]"))
    with pytest.raises(OsclusterError, match="would also change `tags`"):
        check_tags_unchanged(cloud.plan("tags: [team, new]"))


def test_windows_may_have_only_a_surge_node():
    cloud = make_cloud()
    stack = SimpleNamespace(make_plan=lambda state, client, server_ids: cloud.plan(roll=server_ids))
    snapshot = SimpleNamespace(
        cluster=make_live_cluster(cloud), stack=stack, state=None, cloud=None, surge_nodes=["workers-2"]
    )
    assert check_windows(snapshot, [Window([NodeTask("workers-2", "join")], 1)], ()) is None
