import pytest

from tests.support.cloud import FakeCloud

NETWORKS = {name: {"cidr": f"10.{index}.0.0/24"} for index, name in enumerate(("main", "old", "new"), 10)}


def change_networks(in_place):
    """Return a cloud whose workers are stale, because `new` replaces their network `old`."""
    workers = {"networks": ["main", "old"], "roll": {"in_place": in_place}}
    cloud = FakeCloud({"networks": NETWORKS, "pools": {"workers": workers}})
    cloud.up({"pools": {"workers": {"networks": ["main", "new"]}}})
    set_attached(cloud, new=False)
    return cloud


def set_attached(cloud, **is_attached):
    for network, value in is_attached.items():
        port = cloud.get_attributes("port", cloud.record.nodes["workers-0"].ports[network].id)
        port["device_id"] = cloud.get_server_id("workers-0") if value else ""


@pytest.mark.parametrize(
    ("is_attached", "expected_networks", "is_stale"),
    [
        ({}, ("main", "old"), True),
        ({"new": True}, ("main", "new", "old"), True),
        ({"old": False}, ("main",), True),
        ({"new": True, "old": False}, ("main", "new"), False),
    ],
)
def test_plan_follows_each_step_of_a_network_change(is_attached, expected_networks, is_stale):
    cloud = change_networks(["networks"])
    set_attached(cloud, **is_attached)
    plan = cloud.plan()
    node = plan.nodes["workers-0"]
    assert (node.existing_server.networks, bool(node.stale_settings)) == (expected_networks, is_stale)
    assert node.existing_server.has_new_networks is not is_stale
    assert not plan.diagnostics and not node.fault


def test_detached_port_is_a_fault_without_in_place():
    cloud = change_networks([])
    set_attached(cloud, new=True, old=False)
    assert "no attached port on old" in cloud.plan().faults["workers-0"].message
