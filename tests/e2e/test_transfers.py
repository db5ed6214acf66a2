"""Floating IPs and volumes that are removed from a stack are unbound, and stay attached to their new owner."""

import pytest

from tests.e2e.harness import StackHarness, wait_until
from tests.e2e.release import use_release

VOLUME_NAME = "old-workers-0.data"


def get_bindings(harness):
    """Return the name of the port that each floating IP is bound to, or None, by address."""
    port_names = {port["id"]: port["name"] for port in harness.list_neutron_resources("ports")}
    return {
        ip["floating_ip_address"]: port_names.get(ip["port_id"]) for ip in harness.list_neutron_resources("floatingips")
    }


def get_volume_attachments(harness):
    """Return the names of the servers that each volume is attached to, by volume name."""
    server_names = {server["id"]: server["name"] for server in harness.list_servers()}
    return {
        volume["name"]: [server_names[attachment["server_id"]] for attachment in volume["attachments"]]
        for volume in harness.list_volumes()
    }


def create_stacks(create_harness, sandbox):
    """Return a running stack `old`, a stack `new` whose file names its addresses and volume, and those addresses."""
    old = create_harness(stack="old")
    external_network = next(old.cloud.network.networks(is_router_external=True))
    reserved_address = old.cloud.network.create_ip(floating_network_id=external_network.id).floating_ip_address
    old.write_file(
        {
            "pools": {"workers": {"count": 2}},
            "nodes": {
                "workers-0": {"floating_ip": True, "volumes": {"data": {"size_gb": 1}}},
                "workers-1": {"floating_ip": reserved_address},
            },
            "endpoints": {"api": {"pool": "workers", "via": "virtual_ip", "floating_ip": True}},
        }
    )
    old.up()
    addresses = {port_name.removeprefix("old-"): address for address, port_name in get_bindings(old).items()}
    new = StackHarness(sandbox, old.directory, stack="new", project=old.project)
    new.write_file(
        {
            "pools": {"workers": {"count": 2}},
            "nodes": {
                "workers-0": {
                    "floating_ip": addresses["workers-0.main"],
                    "volumes": {"data": {"existing": VOLUME_NAME}},
                },
                "workers-1": {"floating_ip": reserved_address},
            },
            "endpoints": {"api": {"pool": "workers", "via": "virtual_ip", "floating_ip": addresses["api"]}},
        }
    )
    return old, new, addresses


def retain_everything(old, addresses):
    node = {"floating_ip": addresses["workers-0.main"], "volumes": {"data": {"existing": VOLUME_NAME}}}
    old.edit_file({"nodes": {"workers-0": node}, "endpoints": {"api": {"floating_ip": addresses["api"]}}})


def assert_new_stack_has_everything(new, addresses):
    assert get_bindings(new) == {address: f"new-{port_name}" for port_name, address in addresses.items()}
    assert get_volume_attachments(new) == {VOLUME_NAME: ["new-workers-0"]}


def test_printed_hints_transfer_addresses_and_volume_to_another_stack(create_harness, sandbox):
    old, new, addresses = create_stacks(create_harness, sandbox)
    message = new.assert_rejected()
    for expected_edit in (f"existing: {VOLUME_NAME}", *(f"floating_ip: {address}" for address in addresses.values())):
        assert f"`{expected_edit}`" in message

    retain_everything(old, addresses)
    old.up()
    old.assert_empty_preview()
    node = {"floating_ip": "absent", "volumes": {"data": {"state": "absent"}}}
    old.edit_file({"nodes": {"workers-0": node, "workers-1": {"floating_ip": "absent"}}})
    old.edit_file({"endpoints": {"api": {"floating_ip": "absent"}}})
    old.up()
    assert get_bindings(old) == dict.fromkeys(addresses.values())
    wait_until(lambda: old.list_volumes()[0]["status"] == "available")
    old.assert_empty_preview()

    new.up()
    old.destroy()
    assert_new_stack_has_everything(new, addresses)


@pytest.mark.parametrize("refreshes", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_old_stack_does_not_modify_manually_moved_resources(create_harness, sandbox, refreshes):
    old, new, addresses = create_stacks(create_harness, sandbox)
    for floating_ip in old.list_neutron_resources("floatingips"):
        old.cloud.network.update_ip(floating_ip["id"], port_id=None)
    old.cloud.compute.delete(
        f"/servers/{old.get_servers_by_name()['workers-0']['id']}/os-volume_attachments/{old.list_volumes()[0]['id']}"
    )
    wait_until(lambda: old.list_volumes()[0]["status"] == "available")
    if refreshes:
        old.refresh()
    new.up()

    message = old.assert_rejected(
        {"pools": {"workers": {"state": "absent"}}, "endpoints": {"api": {"state": "absent"}}}
    )
    assert f"would release the floating IP {addresses['workers-0.main']} of workers-0" in message
    assert f"would unbind the floating IP {addresses['workers-1.main']} of workers-1" in message
    assert f"would release the floating IP {addresses['api']} of api" in message
    assert f"`data: {{existing: {VOLUME_NAME}}}`" in message
    replacement = {"nodes": {"workers-0": {"replace": old.get_servers_by_name()["workers-0"]["id"][:8]}}}
    assert "a new server cannot attach it" in old.assert_rejected(replacement)
    with old.assert_no_writes():
        assert addresses["api"] in old.destroy(expect_success=False)
    if refreshes:
        old.up()
        old.up("--refresh")
        assert_new_stack_has_everything(new, addresses)

    retain_everything(old, addresses)
    old.run_oscluster("preview", "old")
    old.up()
    assert old.get_outputs()["nodes"]["workers-0"].get("floating_ip") is None
    old.assert_empty_preview(refresh=refreshes)
    old.edit_file({"pools": {"workers": {"count": 1}}})
    old.up()
    assert_new_stack_has_everything(new, addresses)
    old.destroy()
    assert_new_stack_has_everything(new, addresses)


@pytest.mark.soak
def test_destroy_unbinds_and_preserves_retained_addresses_and_volume(create_harness, sandbox):
    old, _, addresses = create_stacks(create_harness, sandbox)
    retain_everything(old, addresses)
    old.up()
    old.assert_empty_preview(refresh=True)
    old.destroy()
    assert get_bindings(old) == dict.fromkeys(addresses.values())
    assert get_volume_attachments(old) == {VOLUME_NAME: []}


@pytest.mark.soak
def test_address_that_a_released_stack_reserved_is_unbound_or_stays_in_the_state(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1}}, "nodes": {"workers-0": {"floating_ip": True}}})
    with use_release(harness):
        harness.up()
        (address,) = get_bindings(harness)
        harness.edit_file({"nodes": {"workers-0": {"floating_ip": address}}})
        harness.up()
    removal = {"nodes": {"workers-0": {"floating_ip": "absent"}}}
    assert f"{address} of workers-0 would stay bound" in harness.assert_rejected(removal)
    harness.up()
    assert get_bindings(harness) == {address: "trial-workers-0.main"}
    harness.edit_file(removal)
    harness.up()
    assert get_bindings(harness) == {address: None}


@pytest.mark.soak
def test_owner_cannot_remove_the_network_or_group_of_a_joined_stack(create_harness, sandbox):
    owner = create_harness(stack="owner")
    owner.write_file({"networks": {"main": {"cidr": "10.10.0.0/24"}}, "pools": {"workers": {"count": 0}}})
    owner.up()
    joined = StackHarness(sandbox, owner.directory, stack="joined", project=owner.project)
    joined.write_file({"join": "owner.yaml", "pools": {"workers": {"count": 1}}})
    joined.up()
    message = owner.assert_rejected(
        {"networks": {"main": {"state": "absent"}}, "pools": {"workers": {"state": "absent"}}}
    )
    for subject in ("the network main", "the security group owner-nodes"):
        assert f"{subject}, which the ports of another stack use: joined-workers-0.main" in message
