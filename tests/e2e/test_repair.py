"""`oscluster repair` after SIGKILL during each operation. Tests that share a cluster run in order."""

import json
import stat

import pytest

from tests.e2e.harness import wait_until

VOLUME = {"data": {"size_gb": 1}}
ALL_RESOURCE_TYPES = {
    "pools": {"workers": {"count": 1, "floating_ip": True, "volumes": VOLUME}},
    "endpoints": {"api": {"pool": "workers", "ports": 6443, "via": "load_balancer", "allow_from": "203.0.113.0/24"}},
}


def read_resource_ids(harness):
    entries = json.loads(harness.checkpoint_path.read_text())["checkpoint"]["latest"]["resources"]
    return {entry["urn"]: entry["id"] for entry in entries if entry["type"].startswith("openstack:")}


def remove_state_entries(harness, should_remove, pending):
    """Remove the entries that match `should_remove`, as a killed run (if `pending`) or a failed poll would."""
    content = json.loads(harness.checkpoint_path.read_text())
    latest = content["checkpoint"]["latest"]
    removed_entries = [
        entry for entry in latest["resources"] if entry["type"].startswith("openstack:") and should_remove(entry)
    ]
    urns = {entry["urn"] for entry in removed_entries}
    latest["resources"] = [
        entry for entry in latest["resources"] if urns.isdisjoint([entry["urn"], *entry.get("dependencies", ())])
    ]
    pending_entries = [
        {key: value for key, value in entry.items() if key not in ("id", "outputs")} for entry in removed_entries
    ]
    latest["pending_operations"] = [{"type": "creating", "resource": entry} for entry in pending_entries if pending]
    harness.checkpoint_path.write_text(json.dumps(content))


def run_repair(harness):
    with harness.assert_no_writes():
        return harness.run_oscluster("repair", harness.stack, "--yes").text


def assert_healthy(harness, nodes):
    servers = harness.get_servers_by_name()
    assert {name: server["status"] for name, server in servers.items()} == dict.fromkeys(nodes, "ACTIVE")
    service_port_ids = {
        port["id"] for port in harness.list_neutron_resources("ports") if port["device_owner"].startswith("network:")
    }
    assert harness.list_all_resources().keys() - service_port_ids <= set(read_resource_ids(harness).values())
    assert all(len(snapshot["volumes"]) == 1 for snapshot in harness.get_server_snapshots().values())


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 2, "floating_ip": True, "volumes": VOLUME}}})
    return harness


def request_replacement(harness):
    before = harness.get_server_snapshots()
    harness.edit_file({"nodes": {"workers-0": {"replace": before["workers-0"]["id"]}}})
    return before


def assert_healthy_after_replacement(harness, before):
    assert_healthy(harness, before)
    harness.assert_only_replaced(before, "workers-0")


def test_servers_booting_at_kill_are_imported(harness, sandbox):
    sandbox.set(harness.project, boot_seconds=20)
    with harness.run_up_then_kill():
        # A queued request of the killed run would count as a write of `repair`.
        wait_until(lambda: len(harness.list_servers()) == len(harness.list_neutron_resources("floatingips")) == 2)
    sandbox.set(harness.project, boot_seconds=0)
    booting_ids, interrupted_checkpoint = (
        {server["id"] for server in harness.list_servers()},
        json.loads(harness.checkpoint_path.read_text()),
    )

    text = run_repair(harness)

    assert "Clear the lock" in text
    assert {server["id"]: server["status"] for server in harness.list_servers()} == dict.fromkeys(booting_ids, "ACTIVE")
    (backup,) = (harness.directory / ".oscluster").glob("*.json")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    backup_deployment = json.loads(backup.read_text())["deployment"]
    assert (
        backup_deployment["pending_operations"] == interrupted_checkpoint["checkpoint"]["latest"]["pending_operations"]
    )
    harness.up()
    assert_healthy(harness, ["workers-0", "workers-1"])
    assert {server["id"] for server in harness.list_servers()} == booting_ids


def test_kill_during_replacement_delete_leaves_one_server_per_node(harness, sandbox):
    before = request_replacement(harness)
    sandbox.set(harness.project, delete_seconds=20)
    with harness.run_up_then_kill():
        wait_until(lambda: harness.get_servers_by_name()["workers-0"]["OS-EXT-STS:task_state"] == "deleting")
    sandbox.set(harness.project, delete_seconds=0)

    run_repair(harness)
    # The node must get a server even if its `replace` key is reverted.
    harness.edit_file({"nodes": None})
    harness.up()

    assert_healthy_after_replacement(harness, before)
    harness.assert_empty_preview()


@pytest.mark.soak
def test_kill_during_replacement_create_preserves_new_server(create_harness, sandbox):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1, "volumes": VOLUME}}})
    harness.up()
    before = request_replacement(harness)
    sandbox.set(harness.project, boot_seconds=60)
    with harness.run_up_then_kill():
        (new_server_id,) = wait_until(
            lambda: [server["id"] for server in harness.list_servers() if server["status"] == "BUILD"]
        )
        assert "still running" in harness.run_oscluster("repair", harness.stack, "--yes", expect_success=False).text
    sandbox.set(harness.project, boot_seconds=0)
    interrupted_checkpoint = harness.checkpoint_path.read_text()
    assert (
        "nothing was changed" in harness.run_oscluster("repair", harness.stack, stdin="no\n", expect_success=False).text
    )
    assert harness.checkpoint_path.read_text() == interrupted_checkpoint

    harness.run_oscluster("repair", harness.stack, stdin="yes\n")
    harness.up()

    assert_healthy_after_replacement(harness, before)
    assert harness.get_servers_by_name()["workers-0"]["id"] == new_server_id
    harness.assert_empty_preview(refresh=True)


@pytest.fixture(scope="module")
def all_types_stack(create_harness):
    harness = create_harness()
    harness.write_file(ALL_RESOURCE_TYPES)
    harness.up()
    return harness


@pytest.mark.soak
def test_pending_create_of_each_type_is_matched_to_its_resource(all_types_stack):
    harness, ids = all_types_stack, read_resource_ids(all_types_stack)
    remove_state_entries(harness, lambda _: True, pending=True)
    assert "oscluster repair" in harness.assert_rejected()

    run_repair(harness)

    assert read_resource_ids(harness) == ids
    harness.assert_empty_preview()


@pytest.mark.soak
def test_resources_without_pending_entry_are_found_by_ownership_tag(all_types_stack):
    harness, ids, inventory = all_types_stack, read_resource_ids(all_types_stack), all_types_stack.list_all_resources()
    remove_state_entries(harness, lambda entry: not entry["type"].endswith((":Keypair", ":ServerGroup")), pending=False)

    run_repair(harness)
    harness.up()

    assert (read_resource_ids(harness), harness.list_all_resources()) == (ids, inventory)
    harness.assert_empty_preview(refresh=True)
    assert "Nothing to repair" in run_repair(harness)
    harness.destroy()
    assert harness.list_all_resources() == {}


@pytest.mark.soak
def test_pending_magnum_resources_and_floating_ip_associations_are_imported(create_harness):
    harness = create_harness()
    public = harness.cloud.network.find_network("public")
    reserved_address = harness.cloud.network.create_ip(floating_network_id=public.id).floating_ip_address
    magnum = {
        "templates": {"k8s": {"image": "fedora-coreos", "flavor": "m1.small"}},
        "clusters": {"apps": {"template": "k8s", "node_groups": {"gpu": {"count": 1}}}},
    }
    harness.write_file(
        {
            "pools": {"workers": {"count": 1}},
            "nodes": {"workers-0": {"floating_ip": reserved_address}},
            "magnum": magnum,
        }
    )
    harness.up()
    ids = read_resource_ids(harness)
    remove_state_entries(
        harness, lambda entry: "containerinfra" in entry["type"] or "Associate" in entry["type"], pending=True
    )
    start_index = len(harness.list_writes())

    assert harness.run_oscluster("repair", harness.stack, "--yes").text.count("Import the") == 4
    harness.up()

    # To read a cluster, the provider has Magnum sign a certificate for its kubeconfig.
    assert harness.list_writes()[start_index:] == [("POST", "/v1/certificates")]
    assert read_resource_ids(harness) == ids
    harness.assert_empty_preview()


@pytest.mark.soak
def test_outdated_state_is_updated_with_replacement_server(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1, "volumes": VOLUME}}})
    harness.up()
    outdated_state = harness.export_state()
    request_replacement(harness)
    harness.up()
    snapshots = harness.get_server_snapshots()
    harness.run_pulumi("stack", "import", stdin=json.dumps(outdated_state))

    run_repair(harness)
    harness.up()

    assert harness.get_server_snapshots() == snapshots
    assert_healthy(harness, snapshots)
    harness.assert_empty_preview()


def test_kill_during_checkpoint_write_is_repaired(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1}}})
    harness.up()
    original_checkpoint = harness.checkpoint_path.read_bytes()
    harness.checkpoint_path.with_suffix(".json.attrs").write_text("")
    assert "Run: oscluster repair trial" in harness.run_oscluster("status", "trial", expect_success=False).text
    assert "which the run left empty" in run_repair(harness)
    assert harness.checkpoint_path.read_bytes() == original_checkpoint
    harness.assert_empty_preview()
