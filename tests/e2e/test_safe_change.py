"""An edit deletes only the servers, volumes and addresses that it names. Tests that share a cluster run in order."""

import sys
from base64 import b64decode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.e2e.harness import wait_until
from tests.support.edits import DROP

AUTOMATION_API_SCRIPT = """
import sys
from pulumi import automation
try:
    automation.select_stack("trial", work_dir=".").up()
except automation.CommandError as error:
    sys.exit(str(error))
"""


def create_private_flavor(harness):
    flavor = harness.admin.compute.create_flavor(name=harness.project.name, ram=512, vcpus=1, disk=1, is_public=False)
    harness.admin.compute.flavor_add_tenant_access(flavor, harness.project.id)
    return flavor


def get_boot_settings(harness, name):
    """Return the boot settings that Nova reports for node `name`."""
    server_id = harness.get_servers_by_name()[name]["id"]
    server = harness.admin.compute.get(f"/servers/{server_id}", microversion="2.71").json()["server"]
    return {
        "image": harness.cloud.image.get_image(server["image"]["id"]).name,
        "flavor": server["flavor"]["original_name"],
        "user_data": b64decode(server["OS-EXT-SRV-ATTR:user_data"]).decode(),
        "key": harness.cloud.compute.get_keypair(server["key_name"]).public_key,
        "zone": server["OS-EXT-AZ:availability_zone"],
        "affinity": harness.cloud.compute.get_server_group(server["server_groups"][0]).policy,
    }


@pytest.fixture(scope="module")
def stale_cluster(create_harness):
    """Return a cluster whose image and flavor are private, so that a test can delete them."""
    harness = create_harness()
    harness.upload_image("old")
    workers = {"count": 2, "zones": "az1", "user_data": "#!/bin/sh\necho old\n", "floating_ip": True}
    workers |= {"scheduler_hints": {"rack": "a"}, "volumes": {"data": {"size_gb": 1}}}
    harness.write_file(
        {
            "networks": {"main": {"cidr": "10.10.0.0/24"}, "back": {"cidr": "10.11.0.0/24"}},
            "defaults": {"image": "old", "flavor": create_private_flavor(harness).name},
            "pools": {"masters": {"count": 1, "networks": "main"}, "workers": workers},
        }
    )
    harness.up()
    return harness


def test_boot_settings_apply_to_new_nodes_and_make_existing_nodes_stale(stale_cluster):
    before, start_index = stale_cluster.get_server_snapshots(), len(stale_cluster.list_writes())
    key = Ed25519PrivateKey.generate().public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    new = {"image": "debian-13", "flavor": "m1.medium", "user_data": "#!/bin/sh\necho new\n"}
    new |= {"affinity": "soft-affinity"}
    workers = new | {"count": 3, "zones": "az2", "scheduler_hints": {"rack": "b", "row": "%index%"}}
    stale_cluster.edit_file({"ssh": {"public_key": key}, "pools": {"workers": workers}})
    assert "Stale, unchanged until a roll: workers-0, workers-1 (" in stale_cluster.up()

    assert before.items() < stale_cluster.get_server_snapshots().items()
    assert not [
        path for _, path in stale_cluster.list_writes()[start_index:] for old in before.values() if old["id"] in path
    ]
    assert get_boot_settings(stale_cluster, "workers-2") == new | {"key": key, "zone": "az2"}
    outputs = stale_cluster.get_outputs()
    reasons = ["affinity", "flavor", "image", "key", "scheduler_hints", "user_data", "zone"]
    assert outputs["stale_nodes"] == {"masters-0": ["key"], "workers-0": reasons, "workers-1": reasons}
    assert "PRIVATE KEY" in outputs["ssh_private_key"], "the stale nodes still use the generated key"


def test_deleted_image_and_flavor_and_renamed_network_cause_no_write(stale_cluster):
    before = stale_cluster.get_server_snapshots()
    stale_cluster.cloud.image.delete_image(before["masters-0"]["image"])
    stale_cluster.admin.compute.delete_flavor(
        stale_cluster.cloud.compute.find_flavor(stale_cluster.project.name, ignore_missing=False)
    )
    (network,) = stale_cluster.cloud.network.networks(name="trial-main")
    stale_cluster.cloud.network.update_network(network, name="renamed")
    with stale_cluster.assert_no_writes():
        stale_cluster.refresh()
        stale_cluster.up("--expect-no-changes")
    assert stale_cluster.get_server_snapshots() == before


def test_stale_node_keeps_its_ports_when_pool_networks_change(stale_cluster):
    before = stale_cluster.get_server_snapshots()
    stale_cluster.edit_file({"pools": {"workers": {"count": 4, "networks": "main"}}})
    stale_cluster.up()
    after, outputs = stale_cluster.get_server_snapshots(), stale_cluster.get_outputs()
    assert before.items() < after.items()
    assert outputs["stale_nodes"]["workers-2"] == ["networks"]
    assert outputs["nodes"]["workers-2"]["addresses"]["back"] in before["workers-2"]["addresses"]
    assert [address[:6] for address in after["workers-3"]["addresses"]] == ["10.10.", "198.18"]


def test_replace_flag_uses_current_boot_settings(stale_cluster):
    before = stale_cluster.get_server_snapshots()
    stale_cluster.edit_file({"pools": {"workers": {"networks": DROP}}})
    stale_cluster.up("--replace", "**:Instance::trial-workers-0")
    after = stale_cluster.get_server_snapshots()
    old, new = before.pop("workers-0"), after.pop("workers-0")
    assert after == before
    assert new["id"] != old["id"]
    assert (new["addresses"], new["volumes"]) == (old["addresses"], old["volumes"])
    assert get_boot_settings(stale_cluster, "workers-0") == get_boot_settings(stale_cluster, "workers-2")
    stale_cluster.assert_empty_preview()


@pytest.fixture(scope="module")
def protected_cluster(create_harness):
    harness = create_harness()
    workers = {"count": 3, "floating_ip": True, "volumes": {"data": {"size_gb": 1}}, "metadata": {"rack": "a"}}
    harness.write_file({"protect": True, "tags": ["old"], "pools": {"masters": {"count": 3}, "workers": workers}})
    harness.up()
    return harness


def test_absent_worker_is_the_only_node_deleted(protected_cluster):
    before, inventory = protected_cluster.get_server_snapshots(), protected_cluster.list_all_resources()
    protected_cluster.edit_file({"pools": {"workers": {"count": 2}}, "nodes": {"workers-1": {"state": "absent"}}})
    protected_cluster.up()
    del before["workers-1"]
    assert protected_cluster.get_server_snapshots() == before
    deleted_resources = sorted(
        description for resource_id, description in inventory.items() - protected_cluster.list_all_resources().items()
    )
    assert deleted_resources == [
        "floatingips ",
        "ports trial-workers-1.main",
        "servers trial-workers-1",
        "volumes trial-workers-1.data",
    ]


@pytest.mark.parametrize(
    ("edit", "expected_error"),
    [
        ({"nodes": DROP}, "workers-1 would be recreated, and workers-2 would be deleted"),
        ({"pools": {"masters": DROP}}, "the pool masters is no longer in the file"),
        ({"pools": {"workers": {"volumes": DROP}}}, "the volume data is in the stack, but no longer in the file"),
    ],
    ids=["absent line", "pool", "volume"],
)
def test_removing_keys_is_rejected_without_write(protected_cluster, edit, expected_error):
    assert expected_error in protected_cluster.assert_rejected(edit)


def test_quorum_violation_is_rejected_under_automation_api(protected_cluster):
    replacements = {
        name: {"replace": protected_cluster.get_servers_by_name()[name]["id"][:8]}
        for name in ("masters-0", "masters-1")
    }
    with protected_cluster.edit_temporarily({"nodes": replacements}), protected_cluster.assert_no_writes():
        text = protected_cluster.run(sys.executable, "-c", AUTOMATION_API_SCRIPT, expect_success=False).text
    assert "leaves 1 of 3 master nodes running; quorum requires 2" in text


def test_replace_key_creates_one_server_with_same_addresses_and_volume(protected_cluster):
    before = protected_cluster.get_server_snapshots()
    protected_cluster.edit_file({"nodes": {"workers-0": {"replace": before["workers-0"]["id"][:8]}}})
    protected_cluster.up()
    assert before["workers-0"]["volumes"]
    protected_cluster.assert_only_replaced(before, "workers-0")
    protected_cluster.assert_empty_preview()


def test_reverting_replace_key_changes_nothing(protected_cluster):
    protected_cluster.edit_file({"nodes": {"workers-0": DROP}})
    with protected_cluster.assert_no_writes():
        protected_cluster.up("--expect-no-changes")


def test_metadata_tags_firewall_and_volume_size_update_in_place_and_start_no_server(protected_cluster):
    before = protected_cluster.get_server_snapshots()
    protected_cluster.cloud.compute.stop_server(before["workers-2"]["id"])
    wait_until(lambda: protected_cluster.get_servers_by_name()["workers-2"]["status"] == "SHUTOFF")
    # Simulate a killed run that already deleted the metadata key that this edit removes.
    protected_cluster.cloud.compute.delete(f"/servers/{before['workers-0']['id']}/metadata/rack").raise_for_status()
    workers = {"metadata": {"rack": DROP, "row": "%index%"}, "volumes": {"data": {"size_gb": 2}}}
    workers["ingress"] = [{"ports": 443, "allow_from": "192.0.2.0/24"}]
    protected_cluster.edit_file(
        {"tags": ["new"], "ssh": {"allow_from": "198.51.100.0/24"}, "pools": {"workers": workers}}
    )
    protected_cluster.up()

    assert protected_cluster.get_server_snapshots() == before
    servers = protected_cluster.get_servers_by_name()
    for index, status in ((0, "ACTIVE"), (2, "SHUTOFF")):
        server = servers[f"workers-{index}"]
        user_metadata = {key: value for key, value in server["metadata"].items() if not key.startswith("oscluster:")}
        assert (user_metadata, server["tags"], server["status"]) == ({"row": str(index)}, ["new"], status)
    assert [volume["size"] for volume in protected_cluster.list_volumes()] == [2, 2]
    (port,) = [
        port
        for port in protected_cluster.list_neutron_resources("ports")
        if port["device_id"] == before["workers-0"]["id"]
    ]
    rules = [
        rule
        for rule in protected_cluster.list_neutron_resources("security-group-rules")
        if rule["security_group_id"] in port["security_groups"]
    ]
    open_ports = {(rule["remote_ip_prefix"], rule["port_range_min"]) for rule in rules if rule["port_range_min"]}
    assert (open_ports, port["tags"]) == ({("198.51.100.0/24", 22), ("192.0.2.0/24", 443)}, ["new"])


def test_stopped_server_stays_stopped_after_refresh(protected_cluster):
    with protected_cluster.assert_no_writes():
        protected_cluster.assert_empty_preview()
        protected_cluster.refresh()
        protected_cluster.up("--expect-no-changes")
    assert protected_cluster.get_servers_by_name()["workers-2"]["status"] == "SHUTOFF"


def test_destroy_of_a_protected_stack_deletes_nothing(protected_cluster):
    with protected_cluster.assert_no_writes():
        assert "protected" in protected_cluster.destroy(expect_success=False)


@pytest.mark.soak
@pytest.mark.parametrize("flag", ["--run-program", "--continue-on-error", "--exclude-protected"])
def test_destroy_flags_do_not_bypass_protection(protected_cluster, flag):
    with protected_cluster.assert_no_writes():
        protected_cluster.run_pulumi("destroy", "--yes", "--skip-preview", flag, expect_success=None)


def test_destroy_deletes_all_resources_after_protect_is_disabled(protected_cluster):
    protected_cluster.edit_file({"protect": False})
    with protected_cluster.assert_no_writes():
        protected_cluster.up()
    protected_cluster.destroy()
    assert protected_cluster.list_all_resources() == {}
