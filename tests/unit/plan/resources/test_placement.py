from collections import Counter

from oscluster.plan.inventory import Quota
from oscluster.plan.resources.placement import GROUP_MEMBERS_QUOTA
from tests.support.cloud import FakeCloud
from tests.support.stack_files import edit_workers
from tests.support.stacks import assert_accepted, get_rejection, plan_edits_offline, plan_new_stack

ZONES = "defaults: {zones: [az1, az2, az3]}"


def get_worker_zones(plan):
    return [node.zone for node in plan.next_record.nodes.values() if node.pool == "workers"]


def get_boot_dependencies(plan, pool):
    return [node.boot_dependencies for node in plan.nodes.values() if node.pool == pool]


def get_group_numbers(record):
    return {name: node.server.server_group_key.number for name, node in record.nodes.items() if node.pool == "workers"}


def make_cloud_with_member_quota(limit):
    cloud = FakeCloud()
    cloud.quotas[GROUP_MEMBERS_QUOTA] = Quota(limit)
    return cloud


def test_existing_nodes_keep_zones_and_new_nodes_use_least_populated_zone():
    plan = plan_edits_offline(ZONES, edit_workers(count=5, zones=["az4", "az3", "az2", "az1"]))
    assert (get_worker_zones(plan), plan.stale_nodes) == (["az1", "az2", "az3", "az4", "az4"], {})


def test_new_node_uses_zone_of_removed_node():
    assert get_worker_zones(plan_edits_offline(ZONES, "nodes: {workers-1: {state: absent}}")) == ["az1", "az3", "az2"]


def test_replaced_node_keeps_zone_while_listed():
    replace_edit = {"nodes": {"workers-2": {"replace": "3f2a9c1e"}}}
    assert get_worker_zones(plan_edits_offline(ZONES, replace_edit | edit_workers(zones=["az4", "az3"])))[2] == "az3"
    assert (
        get_worker_zones(plan_edits_offline(ZONES, replace_edit | edit_workers(zones=["az1", "az2", "az4"])))[2]
        == "az4"
    )


def test_node_with_zone_override_counts_towards_that_zone():
    assert get_worker_zones(plan_new_stack(ZONES, "nodes: {workers-2: {zones: az1}}")) == ["az2", "az3", "az1"]


def test_stale_node_counts_towards_its_current_zone():
    zone_edit = {"nodes": {"workers-0": {"zones": "az4"}}} | edit_workers(count=4, zones=["az2", "az1", "az3"])
    assert get_worker_zones(plan_edits_offline(ZONES, zone_edit)) == ["az1", "az2", "az3", "az2"]


def test_policy_is_per_pool_and_defaults_to_soft_anti_affinity():
    plan = plan_new_stack("pools: {masters: {affinity: anti-affinity}, bastion: {count: 1, affinity: none}}")
    policies = {pool.name: [group.policy for group in pool.server_group_keys] for pool in plan.pools}
    assert policies == {"masters": ["anti-affinity"], "workers": ["soft-anti-affinity"], "bastion": []}


def test_soft_group_over_quota_is_split_without_moving_nodes():
    cloud = make_cloud_with_member_quota(4)
    cloud.up(edit_workers(count=9))
    initial_groups = get_group_numbers(cloud.record)
    assert Counter(initial_groups.values()) == {0: 4, 1: 4, 2: 1}
    assert cloud.up("nodes: {workers-1: {state: absent}}").stale_nodes == {}
    assert get_group_numbers(cloud.record)["workers-9"] == 2, "workers-1 is still a member when workers-9 is created"
    cloud.quotas[GROUP_MEMBERS_QUOTA] = Quota(100)
    assert cloud.up(edit_workers(count=10)).stale_nodes == {}
    assert get_group_numbers(cloud.record).items() >= initial_groups.items() - {("workers-1", 0)}


def test_hard_group_over_quota_is_rejected():
    cloud = make_cloud_with_member_quota(4)
    cloud.up(edit_workers(count=4, affinity="anti-affinity"))
    assert "workers requires 5 members of a server group, but the cloud allows 4" in get_rejection(
        cloud.plan(edit_workers(count=5))
    )
    assert_accepted(cloud.plan(cloud.make_replace_edit("workers-0")))


def test_previous_group_is_kept_while_it_has_members():
    pool = plan_edits_offline("pools: {masters: null}", edit_workers(affinity="soft-affinity")).pools[0]
    assert [group.policy for group in pool.server_group_keys] == ["soft-affinity", "soft-anti-affinity"]


def test_masters_in_one_zone_boot_sequentially_and_workers_concurrently():
    plan = plan_new_stack()
    assert get_boot_dependencies(plan, "masters") == [(), ("masters-0",), ("masters-1",)]
    assert (
        get_boot_dependencies(plan, "workers")
        == get_boot_dependencies(plan_new_stack(ZONES), "masters")
        == [(), (), ()]
    )


def test_batch_size_limits_concurrent_boots():
    plan = plan_edits_offline("", edit_workers(count=8, batch_size=2))
    assert get_boot_dependencies(plan, "workers")[3:] == [(), (), ("workers-3",), ("workers-4",), ("workers-5",)]


def test_after_is_transitive_through_empty_pool():
    plan = plan_new_stack("pools: {masters: {after: etcd, count: 0}, workers: {after: masters}, etcd: {count: 2}}")
    assert [pool.name for pool in plan.pools] == ["etcd", "masters", "workers"]
    assert get_boot_dependencies(plan, "workers") == [("etcd-1",)] * 3


def test_new_node_does_not_depend_on_existing_nodes():
    assert set(
        get_boot_dependencies(plan_edits_offline("defaults: {after: masters}", edit_workers(count=4)), "workers")
    ) == {()}
