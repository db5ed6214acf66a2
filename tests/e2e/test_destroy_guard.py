"""`pulumi destroy` deletes nothing of a protected stack, or of one that another stack uses."""

from contextlib import contextmanager

import pytest

from tests.e2e.harness import StackHarness, wait_until


@contextmanager
def assert_unchanged(harness):
    def get_resource_ids():
        return {entry["urn"]: entry.get("id") for entry in harness.export_state()["deployment"]["resources"]}

    resource_ids, inventory = get_resource_ids(), harness.list_all_resources()
    with harness.assert_no_writes():
        yield
    assert (get_resource_ids(), harness.list_all_resources()) == (resource_ids, inventory)


@pytest.fixture(scope="module")
def owner_stack(create_harness, sandbox):
    """Return a protected stack whose first `up` failed. The tests run in order."""
    harness = create_harness(stack="core")
    masters = {"count": 1, "floating_ip": True, "volumes": {"etcd": {"size_gb": 1}}}
    harness.write_file({"protect": True, "pools": {"masters": masters, "workers": {"count": 1, "after": "masters"}}})
    sandbox.set(harness.project, fail_boot=["core-workers-*"])
    harness.up("--continue-on-error", expect_success=False)
    assert harness.get_servers_by_name()["masters-0"]["status"] == "ACTIVE"
    return harness


@pytest.mark.parametrize(
    "flags",
    [(), ("--continue-on-error",), ("--exclude-protected",), pytest.param(("--run-program",), marks=pytest.mark.soak)],
)
def test_protect_blocks_destroy_after_failed_first_up(owner_stack, flags):
    with assert_unchanged(owner_stack):
        result = owner_stack.run_pulumi("destroy", "--yes", "--skip-preview", *flags, expect_success=False)
    assert "set `protect: false`" in result.text


@pytest.mark.soak
def test_protect_blocks_destroy_after_killed_first_up(create_harness, sandbox):
    harness = create_harness()
    harness.write_file({"protect": True, "pools": {"workers": {"count": 1}}})
    sandbox.set(harness.project, boot_seconds=600)
    with harness.run_up_then_kill():
        wait_until(harness.list_servers)
    harness.run_pulumi("cancel", "--yes")
    with assert_unchanged(harness):
        assert "set `protect: false`" in harness.destroy(expect_success=False)


@pytest.fixture(scope="module")
def joined_stack(owner_stack, sandbox):
    owner_stack.edit_file({"protect": False, "pools": {"workers": {"count": 0}}})
    owner_stack.up()
    harness = StackHarness(sandbox, owner_stack.directory, stack="east", project=owner_stack.project)
    harness.content = {
        "join": "core.yaml",
        "defaults": owner_stack.content["defaults"],
        "pools": {"workers": {"count": 1}},
    }
    harness.edit_file({})
    harness.up()
    return harness


def test_destroy_is_rejected_while_a_joined_stack_exists(owner_stack, joined_stack):
    with assert_unchanged(owner_stack):
        output = owner_stack.destroy(expect_success=False)
    assert "east-workers-0" in output and "Destroy that stack first" in output


def test_destroy_is_rejected_while_another_stack_has_the_volume_and_floating_ip(owner_stack, joined_stack):
    (volume,), (floating_ip,) = owner_stack.list_volumes(), owner_stack.list_neutron_resources("floatingips")
    server_id = joined_stack.get_servers_by_name()["workers-0"]["id"]
    (port,) = (port for port in owner_stack.list_neutron_resources("ports") if port["device_id"] == server_id)
    owner_stack.cloud.network.update_ip(floating_ip["id"], port_id=port["id"])
    owner_stack.cloud.compute.delete(
        f"/servers/{owner_stack.get_servers_by_name()['masters-0']['id']}/os-volume_attachments/{volume['id']}"
    )
    wait_until(lambda: owner_stack.list_volumes()[0]["status"] == "available")
    owner_stack.cloud.compute.create_volume_attachment(server_id, volume["id"])
    wait_until(lambda: owner_stack.list_volumes()[0]["status"] == "in-use")

    with assert_unchanged(owner_stack):
        output = owner_stack.destroy(expect_success=False)
    assert f"the volume {volume['name']} is attached to the server east-workers-0" in output
    assert f"the floating IP {floating_ip['floating_ip_address']} is bound to the port {port['name']}" in output


def test_destroy_is_rejected_while_a_server_is_locked(owner_stack, joined_stack):
    server_id = joined_stack.get_servers_by_name()["workers-0"]["id"]
    joined_stack.cloud.compute.lock_server(server_id)
    with assert_unchanged(joined_stack):
        assert f"openstack server unlock {server_id}" in joined_stack.destroy(expect_success=False)
    joined_stack.cloud.compute.unlock_server(server_id)


def test_destroy_deletes_everything_after_the_joined_stack(owner_stack, joined_stack):
    joined_stack.destroy()
    wait_until(lambda: owner_stack.list_volumes()[0]["status"] == "available")
    owner_stack.destroy()
    assert owner_stack.list_all_resources() == {}
