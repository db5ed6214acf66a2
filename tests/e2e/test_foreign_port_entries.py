"""Security groups and address pairs that other programs attach to the stack's ports."""

import pytest

from tests.e2e.release import use_release

FOREIGN_PAIRS = [{"ip_address": "10.245.1.0/24"}, {"ip_address": "10.245.2.1", "mac_address": "fa:16:3e:00:00:01"}]
FOREIGN_ADDRESSES = {pair["ip_address"] for pair in FOREIGN_PAIRS}
INGRESS = {"ports": 443, "allow_from": "203.0.113.0/24"}


def get_port(harness, name):
    return next(port for port in harness.list_neutron_resources("ports") if port["name"] == f"trial-{name}")


def get_entries(harness, port_name="workers-0.main"):
    """Return the names of the port's security groups, and the addresses of its pairs."""
    port = get_port(harness, port_name)
    group_names = {group["id"]: group["name"] for group in harness.list_neutron_resources("security-groups")}
    addresses = {pair["ip_address"] for pair in port["allowed_address_pairs"]}
    return {group_names[group_id] for group_id in port["security_groups"]}, addresses


def attach_entries(harness, port_name, group_id, pairs):
    port = get_port(harness, port_name)
    changes = {
        "security_groups": [*port["security_groups"], group_id],
        "allowed_address_pairs": [*port["allowed_address_pairs"], *pairs],
    }
    harness.cloud.network.put(f"/ports/{port['id']}", json={"port": changes}).raise_for_status()


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.cloud.network.create_security_group(name="monitoring")
    workers = {"count": 1, "allowed_addresses": "10.244.0.0/16", "security_groups": "monitoring"}
    harness.write_file({"pools": {"workers": workers}, "endpoints": {"api": {"pool": "workers", "via": "virtual_ip"}}})
    harness.up()
    harness.virtual_ip = harness.get_outputs()["endpoints"]["api"]["address"]
    group_id = harness.cloud.network.create_security_group(name="lb-sg").id
    for port_name in ("workers-0.main", "api"):
        attach_entries(harness, port_name, group_id, FOREIGN_PAIRS)
    return harness


def test_changing_managed_entries_without_refresh_preserves_foreign_entries(harness):
    harness.edit_file(
        {"pools": {"workers": {"ingress": INGRESS, "allowed_addresses": "10.243.0.0/16"}}, "tags": "blue"}
    )
    harness.up()
    expected_groups = {"trial-nodes", "trial-pool-workers", "monitoring", "lb-sg"}
    assert get_entries(harness) == (expected_groups, {"10.243.0.0/16", harness.virtual_ip, *FOREIGN_ADDRESSES})
    assert FOREIGN_PAIRS[1] in get_port(harness, "workers-0.main")["allowed_address_pairs"]
    assert get_entries(harness, "api") == ({"lb-sg"}, FOREIGN_ADDRESSES)
    harness.assert_empty_preview(refresh=True)


@pytest.mark.soak
def test_replacing_the_node_after_refresh_preserves_entries_attached_later(harness):
    group_id = harness.cloud.network.create_security_group(name="later-sg").id
    attach_entries(harness, "workers-0.main", group_id, [{"ip_address": "10.245.3.0/24"}])
    expected_entries, server_id = get_entries(harness), harness.get_servers_by_name()["workers-0"]["id"]
    harness.assert_empty_preview(refresh=True)
    harness.edit_file({"nodes": {"workers-0": {"replace": server_id[:8]}}, "tags": "green"})
    harness.up()
    assert harness.get_servers_by_name()["workers-0"]["id"] != server_id
    assert get_entries(harness) == expected_entries


def test_disabling_port_security_is_rejected_while_foreign_entries_exist(harness):
    changes = {"networks": {"main": {"cidr": "10.10.0.0/24", "port_security": False}}}
    changes["pools"] = {"workers": {"allowed_addresses": [], "security_groups": [], "ingress": []}}
    assert "openstack port unset --security-group" in harness.assert_rejected(changes)


def test_dropping_managed_entries_removes_only_those(harness):
    groups, addresses = get_entries(harness)
    workers = {"ingress": [], "allowed_addresses": [], "security_groups": []}
    harness.edit_file({"pools": {"workers": workers}, "endpoints": {"api": {"state": "absent"}}})
    harness.up()
    expected_groups = groups - {"trial-pool-workers", "monitoring"}
    expected_addresses = {address for address in addresses if address.startswith("10.245.")}
    assert "lb-sg" in expected_groups
    assert expected_addresses >= FOREIGN_ADDRESSES
    assert get_entries(harness) == (expected_groups, expected_addresses)
    harness.assert_empty_preview(refresh=True)


@pytest.mark.soak
def test_released_stack_preserves_foreign_entries_and_removes_dropped_entries(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1, "allowed_addresses": "10.244.0.0/16", "ingress": INGRESS}}})
    with use_release(harness):
        harness.up()
    attach_entries(
        harness, "workers-0.main", harness.cloud.network.create_security_group(name="lb-sg").id, FOREIGN_PAIRS
    )
    harness.up()
    harness.assert_empty_preview(refresh=True)
    harness.edit_file({"pools": {"workers": {"allowed_addresses": [], "ingress": []}}})
    harness.up("--refresh")
    assert get_entries(harness) == ({"trial-nodes", "lb-sg"}, FOREIGN_ADDRESSES)
