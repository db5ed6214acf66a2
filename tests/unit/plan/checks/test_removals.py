"""Rules for removing and replacing nodes."""

import pytest

from oscluster.plan import make_plan
from tests.support.cloud import FakeCloud
from tests.support.stacks import (
    assert_accepted,
    get_rejection,
    get_warnings,
    make_spec,
    plan_edits_offline,
    plan_new_stack,
)

DATA_VOLUME = "pools: {workers: {volumes: {data: {size_gb: 10}}}}"


def edit_counts(**pools):
    return {"pools": {pool: {"count": count} for pool, count in pools.items()}}


def edit_absent(*nodes):
    return {"nodes": {node: {"state": "absent"} for node in nodes}}


def test_scale_up_and_new_pool_change_no_existing_node():
    plan = assert_accepted(plan_edits_offline("", edit_counts(workers=5, etcd=1)))
    assert plan.added_nodes == ["workers-3", "workers-4", "etcd-0"]
    assert (plan.removed_nodes, plan.replaced_nodes, plan.stale_nodes) == ((), [], {})
    assert {name: plan.next_record.nodes[name] for name in plan.previous_record.nodes} == plan.previous_record.nodes


def test_lower_count_removes_highest_indexes():
    assert assert_accepted(plan_edits_offline(edit_counts(workers=11), edit_counts(workers=9))).removed_nodes == (
        "workers-9",
        "workers-10",
    )


@pytest.mark.parametrize("role", ["master", "etcd", "bastion"])
def test_lower_count_is_rejected_for_master_etcd_and_bastion(role):
    text = get_rejection(plan_edits_offline({"pools": {"workers": {"role": role}}}, edit_counts(workers=2)))
    assert f"pools.workers.count: a count of 2 would delete workers-2, but removing {role} nodes requires" in text
    assert "`workers-2: {state: absent}`" in text


def test_lower_count_is_rejected_by_recorded_role_after_role_change():
    assert "removing master nodes requires `state: absent`" in get_rejection(
        plan_edits_offline("", "pools: {masters: {role: worker, count: 2}}")
    )


def test_removing_node_with_data_volume_requires_state_absent():
    assert "data volumes requires `state: absent`" in get_rejection(
        plan_edits_offline(DATA_VOLUME, edit_counts(workers=2))
    )
    assert assert_accepted(
        plan_edits_offline(DATA_VOLUME, edit_counts(workers=2) | edit_absent("workers-2"))
    ).removed_nodes == ("workers-2",)


@pytest.mark.parametrize(
    ("edit", "max_remove"), [("protect: true", 1), ("{protect: true, defaults: {max_remove: 2}}", 2)]
)
def test_lower_count_is_limited_by_max_remove(edit, max_remove):
    assert (
        len(assert_accepted(plan_edits_offline(edit, edit_counts(workers=3 - max_remove))).removed_nodes) == max_remove
    )
    assert f"`max_remove` is {max_remove}" in get_rejection(
        plan_edits_offline(edit, edit_counts(workers=2 - max_remove))
    )


def test_absent_nodes_do_not_count_against_max_remove():
    assert (
        len(
            assert_accepted(
                plan_edits_offline("protect: true", edit_counts(workers=0) | edit_absent("workers-0", "workers-1"))
            ).removed_nodes
        )
        == 3
    )


def test_absent_node_is_removed_and_new_index_requires_quota():
    plan = assert_accepted(plan_edits_offline("", edit_absent("workers-1")))
    assert (plan.removed_nodes, plan.added_nodes, plan.required_quota["servers"]) == (("workers-1",), ["workers-3"], 1)


def test_new_index_cannot_reuse_address_of_removed_node():
    initial_edit = "nodes: {workers-1: {addresses: {main: 10.10.0.9}}}"
    next_edit = "nodes: {workers-1: {state: absent}, workers-3: {addresses: {main: 10.10.0.9}}}"
    assert "10.10.0.9 is still assigned to workers-1" in get_rejection(plan_edits_offline(initial_edit, next_edit))


def test_deleting_absent_entry_is_rejected_if_it_removes_another_node():
    text = get_rejection(plan_edits_offline("", edit_absent("workers-1"), "nodes: null"))
    assert "workers-1 would be recreated, and workers-3 would be deleted" in text
    assert assert_accepted(
        plan_edits_offline("", edit_absent("workers-1"), edit_counts(workers=4) | {"nodes": None})
    ).added_nodes == ["workers-1"]


@pytest.mark.parametrize("edit", ["pools: {workers: null}", "pools: {workers: null, gpu-workers: {count: 3}}"])
def test_deleting_or_renaming_a_pool_is_rejected(edit):
    text = get_rejection(plan_edits_offline("", edit))
    assert "workers-0..2 would be deleted" in text
    assert "`workers: {state: absent}`" in text


def test_absent_pool_is_removed_and_its_entry_can_then_be_deleted():
    absent_pool = "pools: {masters: {state: absent, count: null}}"
    assert assert_accepted(plan_edits_offline("", absent_pool)).removed_nodes == ("masters-0", "masters-1", "masters-2")
    assert assert_accepted(plan_edits_offline("", absent_pool, "pools: {masters: null}")).removed_nodes == ()


def test_replace_applies_once_and_keeps_addresses_and_volumes():
    cloud = FakeCloud(DATA_VOLUME, "defaults: {floating_ip: true}")
    before = cloud.record.nodes["workers-1"]
    assert cloud.up(cloud.make_replace_edit("workers-1")).replaced_nodes == ["workers-1"]
    after = cloud.record.nodes["workers-1"]
    assert after.server.id != before.server.id
    assert (after.ports, after.floating_ip, after.volumes) == (before.ports, before.floating_ip, before.volumes)
    assert "The `replace` key has no effect" in get_warnings(cloud.plan())
    for plan in (cloud.plan(), cloud.plan("nodes: null")):
        assert (plan.replaced_nodes, plan.nodes["workers-1"].server.generation) == ([], before.generation + 1)


def test_replace_with_server_id_of_another_node_has_no_effect():
    cloud = FakeCloud("")
    assert cloud.plan({"nodes": {"workers-0": {"replace": cloud.get_server_id("workers-1")}}}).replaced_nodes == []


def test_offline_replace_applies_only_when_its_id_changes():
    replace_edit = "nodes: {workers-0: {replace: 3f2a9c1e}}"
    assert plan_edits_offline("", replace_edit).replaced_nodes == ["workers-0"]
    assert plan_edits_offline(replace_edit, "").replaced_nodes == []
    assert plan_edits_offline(replace_edit, replace_edit.replace("1e", "1e-77")).replaced_nodes == []
    assert plan_edits_offline(replace_edit, replace_edit.replace("3f", "4f")).replaced_nodes == ["workers-0"]


def test_roll_replaces_only_the_requested_server_id():
    cloud = FakeCloud("")
    roll_server_ids = {"workers-0": cloud.get_server_id("workers-0")}
    assert cloud.up(roll=roll_server_ids).replaced_nodes == ["workers-0"]
    assert cloud.plan(roll=roll_server_ids).replaced_nodes == []


@pytest.mark.parametrize(
    ("count", "stopped_count", "is_allowed"),
    [
        (1, 1, True),
        (2, 1, True),
        (2, 2, False),
        (3, 1, True),
        (3, 2, False),
        (4, 2, False),
        (5, 2, True),
        (5, 3, False),
    ],
)
@pytest.mark.parametrize("pool", ["masters", "etcd"])
def test_change_that_loses_quorum_is_rejected(pool, count, stopped_count, is_allowed):
    record = plan_new_stack(edit_counts(**{pool: count})).next_record
    names = [f"{pool}-{index}" for index in range(stopped_count)]
    for edit in (edit_absent(*names), {"nodes": {name: {"replace": "3f2a9c1e"} for name in names}}):
        plan = make_plan(make_spec(edit_counts(**{pool: count}), edit), record)
        assert (
            not plan.diagnostics if is_allowed else f"leaves {count - stopped_count} of {count}" in get_rejection(plan)
        )


def test_quorum_counts_a_role_across_pools():
    one_master_per_pool = edit_counts(**{"masters": 1, "masters-b": 1, "masters-c": 1})
    assert "leaves 1 of 3 master nodes running; quorum requires 2" in get_rejection(
        plan_edits_offline(one_master_per_pool, edit_absent("masters-0", "masters-b-0"))
    )


@pytest.mark.parametrize("status", ["ERROR", "SHUTOFF"])
def test_only_the_down_master_can_be_replaced(status):
    cloud = FakeCloud("")
    cloud.set_status("masters-0", status)
    assert "First restore masters-0" in get_rejection(cloud.plan(cloud.make_replace_edit("masters-1")))
    assert assert_accepted(cloud.plan(cloud.make_replace_edit("masters-0"))).replaced_nodes == ["masters-0"]


def test_failed_masters_can_be_replaced_after_quorum_is_lost():
    cloud = FakeCloud("")
    cloud.set_status("masters-0", "ERROR")
    cloud.delete("server", cloud.get_server_id("masters-1"))
    assert assert_accepted(cloud.plan(cloud.make_replace_edit("masters-0", "masters-1"))).replaced_nodes == [
        "masters-0",
        "masters-1",
    ]
