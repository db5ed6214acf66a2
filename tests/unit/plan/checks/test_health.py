"""Unhealthy servers are faults, and differences between the state and the cloud are errors."""

from dataclasses import replace

import pytest
import yaml

from tests.support.cloud import FakeCloud, make_resource, replace_node
from tests.support.stacks import assert_accepted, get_rejection

DATA_VOLUME = "pools: {workers: {floating_ip: true, volumes: {data: {size_gb: 10}}}}"


def test_server_in_error_reports_nova_fault_and_replace_entry():
    cloud = FakeCloud("")
    cloud.set_status("workers-1", "ERROR", fault={"message": "No valid host\nwas found."})
    plan = cloud.up("pools: {workers: {count: 4}}")
    assert (plan.added_nodes, list(plan.faults)) == (["workers-3"], ["workers-1"])
    assert "is in ERROR: No valid host was found." in plan.faults["workers-1"].message
    line = plan.faults["workers-1"].hint.splitlines()[-1]
    recovery_plan = cloud.up({"nodes": yaml.load(line, yaml.BaseLoader)})
    assert (recovery_plan.replaced_nodes, recovery_plan.faults) == (["workers-1"], {})


@pytest.mark.parametrize(
    ("inject_fault", "expected"),
    [
        (lambda cloud, node: cloud.delete("server", node.server.id), "no longer exists in the cloud"),
        (lambda cloud, node: cloud.get_attributes("server", node.server.id).update(status="BUILD"), "is still booting"),
        (
            lambda cloud, node: cloud.get_attributes("port", node.ports["main"].id).update(device_id=""),
            "has no attached port on main",
        ),
    ],
)
def test_unhealthy_server_is_a_fault_unless_absent(inject_fault, expected):
    cloud = FakeCloud("")
    inject_fault(cloud, cloud.record.nodes["workers-0"])
    assert expected in assert_accepted(cloud.plan()).faults["workers-0"].message
    assert assert_accepted(cloud.plan("nodes: {workers-0: {state: absent}}")).faults == {}


def test_stopped_server_is_not_a_fault_and_keeps_power_state():
    cloud = FakeCloud("")
    cloud.set_status("workers-0", "SHUTOFF")
    node = cloud.plan("defaults: {metadata: {a: b}}").nodes["workers-0"]
    assert (node.fault, node.server.keeps_power_state, node.server.rejects_updates) == (None, True, False)


def test_server_in_error_is_frozen_and_attaches_no_new_volume():
    cloud = FakeCloud(DATA_VOLUME)
    cloud.set_status("workers-0", "ERROR")
    node = cloud.plan("pools: {workers: {volumes: {more: {size_gb: 1}}}}").nodes["workers-0"]
    assert (node.server.rejects_updates, node.volumes["data"].attach, node.volumes["more"].attach) == (
        True,
        True,
        False,
    )


def test_server_removed_by_refresh_is_recreated_on_existing_ports():
    cloud = FakeCloud(DATA_VOLUME)
    cloud.record = replace_node(cloud.record, "workers-0", server=None)
    node_record = cloud.record.nodes["workers-0"]
    plan = assert_accepted(cloud.plan())
    assert (plan.select_nodes("rebuild"), plan.next_record.nodes["workers-0"].ports) == (
        ["workers-0"],
        node_record.ports,
    )
    assert plan.required_quota.keys() == {"servers", "cores", "RAM (MB)"}


def test_orphaned_server_is_rejected_with_repair_hint():
    cloud = FakeCloud("")
    cloud.resources["server"].append(make_resource("foreign", metadata={"oscluster:stack": "another-stack"}))
    assert_accepted(cloud.plan())
    cloud.resources["server"].append(make_resource("lab-workers-3", metadata={"oscluster:stack": cloud.record.id}))
    text = get_rejection(cloud.plan("pools: {workers: {count: 4}}"))
    assert "the state lacks the server lab-workers-3" in text
    assert "oscluster repair" in text


def test_pending_create_is_rejected():
    cloud = FakeCloud("")
    cloud.record = replace(cloud.record, pending_creates=("the Network lab-data",))
    assert "the Network lab-data" in get_rejection(cloud.plan())
