"""Planning for floating IPs and volumes that are retained, or that serve a server outside the stack."""

from dataclasses import replace

import pytest

from tests.support.cloud import FakeCloud, make_resource, replace_node
from tests.support.stacks import assert_accepted, get_rejection, get_warnings, plan_edits_offline

WITH_VOLUME = "nodes: {workers-2: {volumes: {data: {size_gb: 10}}}}"
RETAINED_VOLUME = "nodes: {workers-2: {volumes: {data: {existing: lab-workers-2.data}}}}"
ABSENT_VOLUME = "nodes: {workers-2: {volumes: {data: {state: absent}}}}"
ABSENT_ADDRESS = "nodes: {workers-2: {floating_ip: absent}}"
ABSENT_NODE = "nodes: {workers-2: {state: absent}}"


def create_cloud_with_volume(server_id="foreign-server", host_name=None):
    cloud = FakeCloud(WITH_VOLUME)
    (volume,) = cloud.resources["volume"]
    attachments = [{"server_id": server_id, "host_name": host_name}]
    cloud.resources["volume"] = [
        make_resource("lab-workers-2.data", id=volume.id, status="in-use", attachments=attachments)
    ]
    return cloud


def create_cloud_with_address(port_id="foreign-port"):
    cloud = FakeCloud("nodes: {workers-2: {floating_ip: true}}")
    floating_ip = cloud.record.nodes["workers-2"].floating_ip
    cloud.get_attributes("floating IP", floating_ip.id)["port_id"] = port_id
    return cloud, floating_ip.address


@pytest.mark.parametrize("edit", [ABSENT_ADDRESS, ABSENT_NODE, "pools: {workers: {count: 2}}"])
def test_transferred_address_is_removable_only_after_it_is_retained(edit):
    cloud, address = create_cloud_with_address()
    assert f"write `floating_ip: {address}` under nodes.workers-2" in get_rejection(cloud.plan(edit))
    plan = cloud.up({"nodes": {"workers-2": {"floating_ip": address}}})
    assert plan.nodes["workers-2"].floating_ip.omits_association
    assert "bound to the port foreign-port outside this stack" in get_warnings(plan)
    assert_accepted(cloud.plan(edit))


def test_reserved_address_that_is_transferred_later_retains_its_association():
    cloud, address = create_cloud_with_address(port_id=None)
    cloud.up({"nodes": {"workers-2": {"floating_ip": address}}})
    cloud.resources["floating IP"][0].attributes["port_id"] = "foreign-port"
    assert f"this would unbind the floating IP {address}" in get_rejection(cloud.plan(ABSENT_ADDRESS))
    floating_ip = cloud.up().nodes["workers-2"].floating_ip
    assert (floating_ip.is_transferred, floating_ip.omits_association) == (True, False)
    assert_accepted(cloud.plan(ABSENT_ADDRESS))


def test_retained_address_without_association_is_not_dropped_while_bound():
    cloud, address = create_cloud_with_address(port_id=None)
    node = cloud.record.nodes["workers-2"]
    cloud.resources["floating IP"][0].attributes["port_id"] = node.ports["main"].id
    floating_ip = replace(node.floating_ip, retained=True, unbinds_on_delete=False)
    cloud.record = replace_node(cloud.record, "workers-2", floating_ip=floating_ip)
    assert f"openstack floating ip unset --port {address}" in get_rejection(cloud.plan(ABSENT_ADDRESS))
    assert_accepted(cloud.plan(ABSENT_NODE))
    cloud.up({"nodes": {"workers-2": {"floating_ip": address}}})
    assert_accepted(cloud.plan(ABSENT_ADDRESS))


@pytest.mark.parametrize("edit", [ABSENT_VOLUME, ABSENT_NODE])
@pytest.mark.parametrize("attachment", [{"server_id": "foreign"}, {"server_id": None, "host_name": "foreign"}])
def test_transferred_volume_is_removable_only_after_it_is_retained(edit, attachment):
    cloud = create_cloud_with_volume(**attachment)
    assert "`data: {existing: lab-workers-2.data}`" in get_rejection(cloud.plan(edit))
    volume = cloud.up(RETAINED_VOLUME).nodes["workers-2"].volumes["data"]
    assert (volume.retained, volume.attach) == (True, False)
    assert_accepted(cloud.plan(edit))


def test_transferred_volume_blocks_growth_and_rolling_of_its_node_only():
    cloud = create_cloud_with_volume()
    assert "cannot grow" in get_rejection(cloud.plan("nodes: {workers-2: {volumes: {data: {size_gb: 20}}}}"))
    assert "a new server cannot attach it" in get_rejection(
        cloud.plan(roll={"workers-2": cloud.get_server_id("workers-2")})
    )
    assert_accepted(cloud.plan(roll={"workers-1": cloud.get_server_id("workers-1")}))


def test_transferred_volume_can_be_retained_while_its_node_is_replaced():
    cloud = create_cloud_with_volume()
    assert (
        not assert_accepted(cloud.plan(RETAINED_VOLUME, cloud.make_replace_edit("workers-2")))
        .nodes["workers-2"]
        .volumes["data"]
        .attach
    )


def test_offline_plan_recognizes_a_retained_volume_by_name():
    assert (
        assert_accepted(plan_edits_offline(WITH_VOLUME, RETAINED_VOLUME))
        .next_record.nodes["workers-2"]
        .volumes["data"]
        .retained
    )
    assert "would be replaced" in get_rejection(
        plan_edits_offline(WITH_VOLUME, RETAINED_VOLUME.replace("lab-workers-2.data", "other"))
    )
