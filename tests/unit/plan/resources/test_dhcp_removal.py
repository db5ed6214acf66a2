"""`dhcp: false` on a network that the stack already has."""

from dataclasses import replace

from tests.support.cloud import FakeCloud, make_resource
from tests.support.stacks import assert_accepted, get_rejection

STACK = """
networks: {main: {cidr: 10.10.0.0/24}, data: {cidr: 10.11.0.0/24}}
pools: {masters: null, workers: {count: 2}}
"""
DISABLE_MAIN = "networks: {main: {dhcp: false}}"
DISABLE_DATA = "networks: {data: {dhcp: false}}"
DETACH_DATA = "defaults: {networks: main}"


def roll_nodes(cloud):
    for node in list(cloud.plan().stale_nodes):
        cloud.up(roll={node: cloud.get_server_id(node)})


def test_first_network_is_rejected_and_hint_migrates_to_new_network():
    cloud = FakeCloud(STACK, DETACH_DATA)
    rejection = get_rejection(cloud.plan(DISABLE_MAIN))
    assert "would lose their addresses on main" in rejection
    assert "add a network under a new name and a pool on it" in rejection
    cloud.up(
        "networks: {new: {cidr: 10.12.0.0/24, dhcp: false, dns: 9.9.9.9}}",
        "pools: {workers-v2: {role: worker, count: 2, networks: new}}",
    )
    plan = cloud.up(
        "{pools: {workers: {state: absent}}, networks: {main: {state: absent}}, defaults: {networks: null}}"
    )
    assert plan.removed_nodes == ("workers-0", "workers-1")


def test_secondary_network_is_accepted_after_the_steps_of_the_hint():
    cloud = FakeCloud(STACK)
    assert "remove data from each pool's `networks`" in get_rejection(cloud.plan(DISABLE_DATA))
    cloud.up(DETACH_DATA)
    assert "would lose their addresses on data" in get_rejection(cloud.plan(DISABLE_DATA))
    roll_nodes(cloud)
    cloud.up(DISABLE_DATA, "defaults: {networks: [main, data]}")
    roll_nodes(cloud)
    plan = assert_accepted(cloud.plan())
    assert (plan.stale_nodes, plan.nodes["workers-0"].server.config_drive) == ({}, True)


def test_only_servers_that_remain_are_reported():
    cloud = FakeCloud(STACK)
    replace_edit = cloud.make_replace_edit("workers-0")
    assert "the nodes workers-1 would lose" in get_rejection(cloud.plan(DISABLE_MAIN, replace_edit))
    assert_accepted(cloud.plan(DISABLE_MAIN, replace_edit, "pools: {workers: {count: 1}}"))


def test_server_outside_the_stack_is_reported_only_for_its_network():
    cloud = FakeCloud(STACK, "networks: {spare: {cidr: 10.12.0.0/24}}", DETACH_DATA)
    cloud.record = replace(cloud.record, ids=cloud.record.ids | {"data-id"})
    cloud.resources["port"] += [
        make_resource(device_id, network_id="data-id", device_id=device_id, device_owner=owner, fixed_ips=[fixed_ip])
        for device_id, owner, fixed_ip in (
            ("joined-server", "compute:az1", {"ip_address": "10.11.0.9"}),
            ("agent", "network:dhcp", {"ip_address": "10.11.0.2"}),
        )
    ]
    assert "the servers joined-server outside this stack" in get_rejection(cloud.plan(DISABLE_DATA))
    assert_accepted(cloud.plan("networks: {spare: {dhcp: false}}"))
