"""`up` succeeds only if the cluster is healthy. The tests share one cluster, and run in order."""

import re

import pytest
import yaml

from oscluster.sandbox import RequestFault
from tests.e2e.harness import wait_until

NOVA_FAULT = "The sandbox was set to fail this boot."


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness()
    workers = {"count": 2, "floating_ip": True, "volumes": {"data": {"size_gb": 1}}}
    harness.write_file({"pools": {"workers": workers}})
    return harness


def run_failing_up(harness, revision):
    """Assert that `up` fails but still applies the metadata value `revision`, and return its output."""
    harness.edit_file({"defaults": {"metadata": {"revision": revision}}})
    text = harness.up(expect_success=False)
    assert harness.get_servers_by_name()["workers-0"]["metadata"]["revision"] == revision, text
    return text


def apply_replace_hint(harness, text):
    (line,) = set(re.findall(r"\S+: \{replace: \S+\}", text))
    harness.edit_file({"nodes": yaml.load(line, yaml.BaseLoader)})


def delete_server_externally(harness, name):
    harness.cloud.compute.delete_server(harness.get_servers_by_name()[name]["id"])
    wait_until(lambda: name not in harness.get_servers_by_name())


def test_429_and_503_are_retried_without_duplicate_resources(cluster, sandbox):
    faults = [
        ("GET", "*/flavors/detail", 503),
        ("GET", "/v2.0/networks", 429),
        ("POST", "/v2.0/networks", 429),
        ("POST", "/v2.0/ports", 503),
        ("POST", "/v2.0/floatingips", 503),
        ("POST", "*/servers", 429),
        ("POST", "*/volumes", 503),
        ("POST", "*/os-volume_attachments", 503),
        ("GET", "*/servers/*-*", 503),
        ("GET", "*/volumes/*-*", 503),
    ]
    sandbox.set(cluster.project, fail_requests=[RequestFault(*fault, times=2) for fault in faults])
    cluster.up()
    sandbox.set(cluster.project, fail_requests=[])
    assert sum(request.status in (429, 503) for request in sandbox.requests(cluster.project)) == 2 * len(faults)
    kinds = [description.split()[0] for description in cluster.list_all_resources().values() if description != "ports "]
    counts = {kind: kinds.count(kind) for kind in ("networks", "ports", "floatingips", "servers", "volumes")}
    assert counts == {"networks": 1, "ports": 2, "floatingips": 2, "servers": 2, "volumes": 2}
    assert {
        (len(snapshot["addresses"]), len(snapshot["volumes"])) for snapshot in cluster.get_server_snapshots().values()
    } == {(2, 1)}


def test_tags_that_a_retried_create_skipped_are_applied(create_harness, sandbox):
    harness = create_harness()
    harness.write_file({"tags": ["team-a"], "pools": {"workers": {"count": 1}}})
    sandbox.set(harness.project, fail_requests=[RequestFault("PUT", "/v2.0/ports/*/tags", 503, times=1)])
    harness.up()
    assert any(request.status == 503 for request in sandbox.requests(harness.project))
    ports = [port for port in harness.list_neutron_resources("ports") if port["device_owner"].startswith("compute:")]
    assert [port["tags"] for port in ports] == [["team-a"]]
    harness.assert_empty_preview()


def test_retried_update_is_applied_and_up_fails_because_state_is_outdated(cluster, sandbox):
    sandbox.set(cluster.project, fail_requests=[RequestFault("POST", "*/metadata", 503, times=1)])
    assert "Run `pulumi up` again" in run_failing_up(cluster, "retried")
    sandbox.set(cluster.project, fail_requests=[])
    assert {server["metadata"]["revision"] for server in cluster.get_servers_by_name().values()} == {"retried"}
    cluster.up()
    cluster.assert_empty_preview()


def test_failed_boot_fails_up_with_nova_fault(cluster, sandbox):
    sandbox.set(cluster.project, fail_boot=["*-workers-2"])
    cluster.edit_file({"pools": {"workers": {"count": 3}}})
    text = cluster.up(expect_success=False)
    sandbox.set(cluster.project, fail_boot=[])
    assert NOVA_FAULT in text
    assert f"workers-2: {{replace: {cluster.get_servers_by_name()['workers-2']['id'][:8]}}}" in text


def test_server_in_error_fails_up_and_other_changes_are_applied(cluster):
    assert NOVA_FAULT in run_failing_up(cluster, "first")
    assert cluster.get_servers_by_name()["workers-2"]["status"] == "ERROR"


def test_up_fails_after_refresh_until_replace_hint_is_applied(cluster):
    before = cluster.get_server_snapshots()
    ports = {port["name"]: port["id"] for port in cluster.list_neutron_resources("ports")}
    cluster.refresh()
    text = run_failing_up(cluster, "second")
    assert NOVA_FAULT in text
    apply_replace_hint(cluster, text)
    cluster.up()
    after = cluster.get_server_snapshots()
    failed_server, new_server = before.pop("workers-2"), after.pop("workers-2")
    assert after == before
    assert new_server["id"] != failed_server["id"]
    assert (len(new_server["addresses"]), len(new_server["volumes"])) == (2, 1)
    assert {port["name"]: port["id"] for port in cluster.list_neutron_resources("ports")} == ports


def test_externally_deleted_server_fails_up_until_replace_hint_is_applied(cluster):
    before = cluster.get_server_snapshots()
    delete_server_externally(cluster, "workers-1")
    text = run_failing_up(cluster, "third")
    assert f"the server {before['workers-1']['id']} of workers-1 no longer exists in the cloud" in text
    apply_replace_hint(cluster, text)
    cluster.up()
    cluster.assert_only_replaced(before, "workers-1")


def test_deleted_server_is_recreated_on_its_ports_after_refresh(cluster):
    before = cluster.get_server_snapshots()
    delete_server_externally(cluster, "workers-1")
    cluster.refresh()
    cluster.up()
    cluster.assert_only_replaced(before, "workers-1")
    cluster.assert_empty_preview()


@pytest.mark.soak
def test_server_that_enters_error_is_replaced_and_keeps_its_volume(cluster):
    before = cluster.get_server_snapshots()
    cluster.admin.compute.reset_server_state(before["workers-1"]["id"], "error")
    apply_replace_hint(cluster, run_failing_up(cluster, "fourth"))
    cluster.up()
    cluster.assert_only_replaced(before, "workers-1")
    cluster.assert_empty_preview()


@pytest.mark.soak
def test_up_with_refresh_recreates_deleted_server_and_succeeds(cluster):
    before = cluster.get_server_snapshots()
    delete_server_externally(cluster, "workers-1")
    cluster.up("--refresh")
    cluster.assert_only_replaced(before, "workers-1")
    cluster.assert_empty_preview()


@pytest.mark.soak
def test_network_orphaned_by_503_is_not_duplicated(cluster, sandbox):
    before = cluster.get_server_snapshots()
    networks = {"main": {"cidr": "10.10.0.0/24"}, "back": {"cidr": "10.11.0.0/24"}}
    cluster.edit_file({"networks": networks, "defaults": {"networks": "main"}})
    sandbox.set(cluster.project, fail_requests=[RequestFault("GET", "/v2.0/networks/*", 503)])
    text = cluster.up(expect_success=False)
    sandbox.set(cluster.project, fail_requests=[])
    assert "oscluster repair trial" in text
    assert "the state lacks the network trial-back" in cluster.assert_rejected()
    cluster.run_oscluster("repair", "trial", "--yes")
    cluster.up()
    assert sorted(network["name"] for network in cluster.list_neutron_resources("networks")) == [
        "trial-back",
        "trial-main",
    ]
    assert cluster.get_server_snapshots() == before
    cluster.assert_empty_preview()
