"""`ports`: `vnic_type`, `port_security` and `trunk`."""

import json

import pytest

from oscluster.plan import make_plan
from oscluster.plan.inventory import ResourceKind
from tests.support.cloud import FakeCloud, make_resource
from tests.support.stacks import (
    apply_edits,
    assert_accepted,
    get_diagnostics,
    get_rejection,
    get_warnings,
    make_spec,
    plan_edits_offline,
    plan_new_stack,
)

NETWORKS = "networks: {main: {cidr: 10.10.0.0/24}, data: {cidr: 10.11.0.0/24}, spare: {cidr: 10.12.0.0/24}}"
MAIN_ONLY = apply_edits(NETWORKS, "defaults: {networks: main}")


def edit_ports(**ports):
    return {"pools": {"workers": {"ports": ports}}}


TRUNK = edit_ports(main={"trunk": {"data": 100}})


def test_subport_is_a_port_that_is_not_attached():
    plan = plan_new_stack(NETWORKS, TRUNK)
    node = plan.nodes["workers-0"]
    assert node.server.networks == ("main", "spare")
    assert node.ports["data"].groups == ("nodes",)
    assert plan.required_quota["trunks"] == 3
    assert plan.required_quota["ports"] == plan_new_stack(NETWORKS).required_quota["ports"]


def test_stack_without_trunks_lists_neither_trunks_nor_extensions():
    kinds = {ResourceKind.TRUNK, ResourceKind.NETWORK_EXTENSION}
    assert kinds.isdisjoint(FakeCloud(NETWORKS).plan().inventory_requests)
    assert kinds <= FakeCloud(NETWORKS, TRUNK).plan().inventory_requests.keys()


def test_cloud_without_trunk_extension_is_rejected():
    cloud = FakeCloud()
    cloud.resources["network extension"] = [make_resource("router", id="router")]
    assert "no trunk extension" in get_rejection(cloud.plan(NETWORKS, TRUNK))


@pytest.mark.parametrize("data_mtu", [1450, None])
def test_subport_whose_mtu_may_exceed_its_parents_is_rejected(data_mtu):
    mtus = {"networks": {"main": {"mtu": 1400}, "data": {"mtu": data_mtu}}}
    assert "Set `mtu` of data to at most 1400" in get_rejection(make_plan(make_spec(NETWORKS, TRUNK, mtus)))


@pytest.mark.parametrize(
    ("before", "edit", "expected_message"),
    [
        ({}, TRUNK, "a trunk cannot be added"),
        (TRUNK, edit_ports(main=None), "a trunk cannot be removed"),
        (TRUNK, "pools: {workers: {networks: [main, data], ports: {main: {trunk: {data: null}}}}}", "cannot move"),
        ({}, edit_ports(main={"vnic_type": "direct"}), "cannot change from normal to direct"),
        (edit_ports(main={"vnic_type": "direct"}), edit_ports(main=None), "cannot change from direct to normal"),
    ],
)
def test_edit_that_neutron_rejects_on_bound_port_is_rejected(before, edit, expected_message):
    assert expected_message in get_rejection(plan_edits_offline(apply_edits(MAIN_ONLY, before), edit))


def test_subports_change_in_place():
    plan = assert_accepted(plan_edits_offline(apply_edits(MAIN_ONLY, TRUNK), edit_ports(main={"trunk": {"spare": 7}})))
    assert plan.nodes["workers-0"].ports["main"].trunk.vlan_ids == {"data": 100, "spare": 7}
    assert (plan.stale_nodes, plan.replaced_nodes) == ({}, [])


def test_stale_server_keeps_trunk_and_vnic_type_of_removed_network():
    ports = edit_ports(data={"vnic_type": "direct", "trunk": {"spare": 7}})
    cloud = FakeCloud(NETWORKS, ports)
    plan = cloud.up("pools: {workers: {networks: main, ports: null}}")
    assert list(plan.nodes["workers-0"].ports) == ["main", "data", "spare"]
    assert plan.nodes["workers-0"].ports["data"].vnic_type == "direct"
    record = cloud.up(cloud.make_replace_edit("workers-0")).next_record.nodes["workers-0"]
    assert (list(record.ports), record.trunks) == (["main"], {})


def test_removed_port_security_override_is_reverted_explicitly():
    disabled = apply_edits(NETWORKS, edit_ports(data={"port_security": False}))
    plan = assert_accepted(make_plan(make_spec(disabled)))
    assert plan.nodes["workers-0"].ports["data"].groups == ()
    assert "masters will drop connections from workers on data" in get_warnings(plan)
    port = assert_accepted(plan_edits_offline(disabled, edit_ports(data=None))).nodes["workers-0"].ports["data"]
    assert (port.port_security, port.groups) == (True, ("nodes",))


@pytest.mark.parametrize("options", [{"port_security": False}, {"vnic_type": "direct"}])
@pytest.mark.parametrize("exposure", ["pools: {workers: {floating_ip: true}}", "networks: {main: {existing: site}}"])
def test_reachable_port_without_firewall_requires_open(options, exposure):
    edits = (
        "networks: {main: {cidr: 10.10.0.0/24}}" if "pools" in exposure else {},
        exposure,
        edit_ports(main=options),
    )
    assert "`open: true`" in get_rejection(make_plan(make_spec(*edits)))
    plan_new_stack(*edits, "networks: {main: {open: true}}")


def test_port_security_on_port_protects_floating_ip_on_network_without_it():
    network = "networks: {main: {cidr: 10.10.0.0/24, port_security: false}}"
    plan = plan_new_stack(network, "pools: {workers: {floating_ip: true}}", edit_ports(main={"port_security": True}))
    assert plan.nodes["workers-0"].ports["main"].groups == ("nodes",)


def test_port_security_on_another_projects_network_requires_owner_privileges():
    cloud = FakeCloud()
    cloud.get_attributes("network", "site-id").update(project_id="other", port_security_enabled=False)
    edits = ("networks: {main: {existing: site}}", "defaults: {ports: {main: {port_security: true}}}")
    assert "allows `port_security` only to a network's owner" in get_rejection(cloud.plan(*edits))
    assert_accepted(cloud.plan(*edits, "networks: {main: {owner_privileges: true}}"))


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (edit_ports(mian={"port_security": True}), "there is no network"),
        (edit_ports(main={"trunk": {"data": 4095}}), "4095"),
        (edit_ports(main={"trunk": {"data": 1, "spare": 1}}), "the VLAN ID 1 is also assigned to data"),
        (edit_ports(main={"trunk": {"main": 1}}), "two ports on main"),
        (edit_ports(data={"trunk": {"spare": 1}}), "parent network data is not attached"),
        (edit_ports(main={"trunk": {"data": 1}}, data={"vnic_type": "direct"}), "which is a subport"),
        (TRUNK | {"nodes": {"workers-0": {"addresses": {"data": "10.11.0.9"}}}}, "requires one on its parent main"),
    ],
)
def test_invalid_port_settings_are_reported(edit, expected_message):
    (diagnostic,) = get_diagnostics(json.dumps(apply_edits(MAIN_ONLY, edit)))
    assert expected_message in diagnostic.message
