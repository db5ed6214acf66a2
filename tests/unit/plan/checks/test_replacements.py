"""A server is deleted only if Nova would accept the delete and, for a replacement, the create."""

from dataclasses import replace

import pytest

from oscluster.plan.checks.replacement_quota import METADATA_ITEMS, VOLUME_SIZE
from oscluster.plan.inventory import Quota
from oscluster.plan.resources.placement import GROUP_MEMBERS_QUOTA
from tests.support.cloud import FakeCloud, make_resource, replace_node
from tests.support.stacks import assert_accepted, get_rejection

DATA_VOLUME = "pools: {workers: {volumes: {data: {size_gb: 10}}}}"
BOOT_VOLUME = "pools: {workers: {root_volume: {size_gb: 20}}}"
NODE = "workers-0"


def plan_replacement(cloud, *edits):
    return cloud.plan(cloud.make_replace_edit(NODE), *edits)


def get_server_attributes(cloud, node=NODE):
    return cloud.get_attributes("server", cloud.get_server_id(node))


@pytest.mark.parametrize("check_quota", [True, False])
@pytest.mark.parametrize("quota_name", ["servers", "cores", "RAM (MB)"])
def test_replacement_is_rejected_only_if_usage_exceeds_the_limit(quota_name, check_quota):
    cloud = FakeCloud(BOOT_VOLUME)
    cloud.quotas = {quota_name: Quota(50_000, 50_000)}
    assert_accepted(plan_replacement(cloud, {"check_quota": check_quota}))
    cloud.quotas = {quota_name: Quota(49_999, 50_000)}
    assert_accepted(cloud.plan())
    expected = f"cannot replace {NODE}: the quota for {quota_name} is 49999, and usage would be 50000"
    assert expected in get_rejection(plan_replacement(cloud, {"check_quota": check_quota}))
    assert expected in get_rejection(cloud.plan({"check_quota": check_quota}, roll={NODE: cloud.get_server_id(NODE)}))


@pytest.mark.parametrize("check_quota", [True, False])
@pytest.mark.parametrize("edit", ["pools: {workers: {flavor: large}}", "pools: {workers: {count: 6}}"])
def test_growth_in_the_same_run_counts_against_a_replacement(edit, check_quota):
    cloud = FakeCloud({"check_quota": check_quota})
    cloud.quotas = {"cores": Quota(8, 6)}
    assert "cores is 8, and usage would be 9" in get_rejection(plan_replacement(cloud, edit))


@pytest.mark.parametrize("check_quota", [True, False])
@pytest.mark.parametrize("nodes", [[NODE], [NODE, "workers-1"]])
@pytest.mark.parametrize(
    ("quota_name", "usage_per_node"),
    [("volumes", 1), ("gigabytes", 20), ("volumes of type hdd", 1), ("gigabytes of type hdd", 20)],
)
def test_old_boot_volume_counts_as_in_use_during_a_replacement(quota_name, usage_per_node, nodes, check_quota):
    cloud = FakeCloud(BOOT_VOLUME)
    edits = (cloud.make_replace_edit(*nodes), {"check_quota": check_quota})
    peak_usage = 100 + usage_per_node * len(nodes)
    cloud.quotas = {quota_name: Quota(peak_usage, 100)}
    assert_accepted(cloud.plan(*edits))
    cloud.quotas = {quota_name: Quota(peak_usage - 1, 100)}
    text = get_rejection(cloud.plan(*edits))
    assert f"{quota_name} is {peak_usage - 1}, and usage would be {peak_usage}" in text
    assert "Cinder deletes the old boot volume asynchronously" in text


def test_replacement_with_a_smaller_flavor_can_bring_usage_under_the_limit():
    cloud = FakeCloud("defaults: {flavor: large}")
    cloud.quotas = {"cores": Quota(21, 24)}
    assert_accepted(plan_replacement(cloud, "defaults: {flavor: small}"))
    cloud.quotas = {"cores": Quota(20, 24)}
    both_nodes = cloud.make_replace_edit(NODE, "workers-1")
    assert "usage would be 21" in get_rejection(cloud.plan(both_nodes, "defaults: {flavor: small}"))


def test_released_quota_is_that_of_the_server_in_the_cloud():
    cloud = FakeCloud("defaults: {flavor: large}")
    get_server_attributes(cloud)["flavor"] = {"vcpus": 1, "ram": 2048}
    assert plan_replacement(cloud).required_quota == {"cores": 3, "RAM (MB)": 6144}
    cloud.delete("server", cloud.get_server_id(NODE))
    assert plan_replacement(cloud).required_quota == {"servers": 1, "cores": 4, "RAM (MB)": 8192}


def test_boot_volume_of_another_type_needs_the_full_quota_of_that_type():
    cloud = FakeCloud(BOOT_VOLUME)
    cloud.quotas = {"gigabytes of type ssd": Quota(19, 0)}
    text = get_rejection(plan_replacement(cloud, "pools: {workers: {root_volume: {type: ssd}}}"))
    assert "gigabytes of type ssd is 19, and usage would be 20" in text


@pytest.mark.parametrize(("quota_name", "usage"), [(GROUP_MEMBERS_QUOTA, 3), (METADATA_ITEMS, 3), (VOLUME_SIZE, 20)])
def test_replacement_is_rejected_above_a_per_resource_limit(quota_name, usage):
    cloud = FakeCloud(BOOT_VOLUME)
    cloud.quotas = {quota_name: Quota(usage)}
    assert_accepted(plan_replacement(cloud))
    cloud.quotas = {quota_name: Quota(usage - 1)}
    assert f"{quota_name} is {usage - 1}, and usage would be {usage}" in get_rejection(plan_replacement(cloud))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [({"locked": True}, "is locked\n    To allow its deletion"), ({"status": "UNKNOWN"}, "has status UNKNOWN")],
)
@pytest.mark.parametrize(
    "edit",
    [None, "pools: {workers: {count: 2}}", "nodes: {workers-2: {state: absent}}", "pools: {workers: {state: absent}}"],
)
def test_locked_or_unreachable_server_is_neither_replaced_nor_removed(edit, attributes, expected):
    cloud = FakeCloud("")
    get_server_attributes(cloud, "workers-2").update(attributes)
    assert_accepted(plan_replacement(cloud))
    text = get_rejection(cloud.plan(edit or cloud.make_replace_edit("workers-2")))
    assert f"workers-2: server {cloud.get_server_id('workers-2')} {expected}" in text


def test_unreachable_server_is_a_fault_without_a_replace_hint():
    cloud = FakeCloud("")
    cloud.set_status(NODE, "UNKNOWN")
    node = assert_accepted(cloud.plan()).nodes[NODE]
    assert "has status UNKNOWN" in node.fault.message
    assert "{replace:" not in node.fault.hint
    assert node.server.rejects_updates


def test_deleted_server_group_is_rejected_before_and_after_the_server_is_deleted():
    cloud = FakeCloud("")
    cloud.resources["server group"] = []
    expected = "no longer exists\n    Run `pulumi refresh`"
    assert expected in get_rejection(plan_replacement(cloud))
    cloud.delete("server", cloud.get_server_id(NODE))
    cloud.record = replace_node(cloud.record, NODE, server=None)
    assert expected in get_rejection(cloud.plan())


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [({"device_id": "other"}, "is in use by device other"), ({"fixed_ips": []}, "has no IP address")],
)
def test_unusable_port_is_rejected(attributes, expected):
    cloud = FakeCloud("")
    port_attributes = cloud.get_attributes("port", cloud.record.nodes[NODE].ports["main"].id)
    port_attributes["device_id"] = ""
    assert_accepted(plan_replacement(cloud))
    port_attributes.update(attributes)
    assert expected in get_rejection(plan_replacement(cloud))


@pytest.mark.parametrize("status", ["error", "maintenance", "backing-up", "reserved"])
def test_volume_that_cannot_be_attached_is_rejected(status):
    cloud = FakeCloud(DATA_VOLUME)
    volume_attributes = cloud.get_attributes("volume", cloud.record.nodes[NODE].volumes["data"].id)
    volume_attributes.update(status="in-use", attachments=[{"server_id": cloud.get_server_id(NODE)}])
    assert_accepted(plan_replacement(cloud))
    volume_attributes["status"] = status
    assert f"has status `{status}`" in get_rejection(plan_replacement(cloud))


def test_volume_attached_to_another_node_is_rejected():
    cloud = FakeCloud(DATA_VOLUME)
    volume_attributes = cloud.get_attributes("volume", cloud.record.nodes[NODE].volumes["data"].id)
    volume_attributes.update(status="in-use", attachments=[{"server_id": cloud.get_server_id("workers-1")}])
    assert cloud.get_server_id("workers-1") in get_rejection(plan_replacement(cloud))


def test_attachment_missing_from_the_state_does_not_block_a_retried_replacement():
    cloud = FakeCloud(DATA_VOLUME)
    volume = cloud.record.nodes[NODE].volumes["data"]
    cloud.get_attributes("volume", volume.id).update(
        status="in-use", attachments=[{"server_id": cloud.get_server_id(NODE)}]
    )
    cloud.record = replace_node(cloud.record, NODE, volumes={"data": replace(volume, attached=False)})
    assert "oscluster repair" in get_rejection(cloud.plan())
    assert_accepted(plan_replacement(cloud))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("image", "no image"), ("flavor", "no flavor"), ("zone", "no zone"), ("key pair", "no key pair")],
)
def test_deleted_boot_dependency_is_rejected_only_for_a_replacement(kind, expected):
    cloud = FakeCloud()
    cloud.resources["key pair"].append(make_resource("admin"))
    cloud.up("{ssh: {existing_keypair: admin}, defaults: {zones: az1}}")
    cloud.resources[kind] = []
    assert_accepted(cloud.plan())
    assert expected in get_rejection(plan_replacement(cloud))


def test_disabled_flavor_is_rejected():
    cloud = FakeCloud("")
    cloud.get_attributes("flavor", "small-id")["OS-FLV-DISABLED:disabled"] = True
    assert "flavor small is disabled" in get_rejection(plan_replacement(cloud))


def test_only_a_replacement_requests_the_default_volume_type():
    cloud = FakeCloud(BOOT_VOLUME)
    assert "default volume type" not in cloud.plan("pools: {workers: {count: 4}}").inventory_requests
    assert {"server group", "default volume type"} <= plan_replacement(cloud).inventory_requests.keys()
