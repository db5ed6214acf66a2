"""`pulumi up` corrects what was changed in the cloud, or fails and names it."""

import time

import pytest

from tests.e2e.harness import wait_until

STACK_FILE = {
    "tags": ["team-a"],
    "networks": {"main": {"cidr": "10.10.0.0/24"}},
    "pools": {"masters": {"count": 1, "floating_ip": True, "volumes": {"data": {"size_gb": 1}}}},
    "endpoints": {"api": {"pool": "masters", "ports": [6443], "via": "load_balancer", "allow_from": "203.0.113.0/24"}},
}
MAX_PREVIEW_REQUESTS = 20


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.write_file(STACK_FILE)
    harness.up()
    return harness


def get_node_port(harness):
    return next(port for port in harness.list_neutron_resources("ports") if port["name"] == "trial-masters-0.main")


def get_listener(harness):
    (listener,) = harness.cloud.load_balancer.get("/lbaas/listeners").json()["listeners"]
    return listener


def set_allowed_cidrs(harness, cidrs):
    path = f"/lbaas/listeners/{get_listener(harness)['id']}"
    harness.cloud.load_balancer.put(path, json={"listener": {"allowed_cidrs": cidrs}}).raise_for_status()
    wait_until(lambda: get_listener(harness)["provisioning_status"] == "ACTIVE")


def detach_port(harness, port):
    harness.cloud.compute.delete(f"/servers/{port['device_id']}/os-interface/{port['id']}").raise_for_status()
    wait_until(lambda: not get_node_port(harness)["device_id"])


def detach_volume(harness):
    (server,), (volume,) = harness.list_servers(), harness.list_volumes()
    harness.cloud.compute.delete(f"/servers/{server['id']}/os-volume_attachments/{volume['id']}").raise_for_status()
    wait_until(lambda: not harness.get_server_snapshots()["masters-0"]["volumes"])
    wait_until(lambda: harness.list_volumes()[0]["status"] == "available")
    return volume["id"]


def test_preview_after_up_has_no_drift_and_few_requests(harness):
    start = time.time()
    assert "warning" not in harness.run_pulumi("preview", "--expect-no-changes").text
    paths = [request.path for request in harness.sandbox.requests(harness.project) if request.time >= start]
    assert len(paths) <= MAX_PREVIEW_REQUESTS, "\n".join(paths)


def test_preview_reports_and_up_corrects_in_place(harness):
    before, port, network = harness.get_server_snapshots(), get_node_port(harness), harness.cloud.network
    (floating_ip,) = (ip for ip in harness.list_neutron_resources("floatingips") if ip["port_id"] == port["id"])
    detach_volume(harness)
    detach_port(harness, port)
    network.put(f"/floatingips/{floating_ip['id']}", json={"floatingip": {"port_id": None}}).raise_for_status()
    changes = {"security_groups": [], "port_security_enabled": False, "admin_state_up": False}
    network.put(f"/ports/{port['id']}", json={"port": changes}).raise_for_status()
    set_allowed_cidrs(harness, [])

    with harness.assert_no_writes():
        text = harness.run_pulumi("preview").text
    assert all(f"`{field}`" in text for field in (*changes, "device_id", "port_id", "allowed_cidrs")), text

    # The correction must not revert an edit of the same attribute.
    harness.edit_file({"endpoints": {"api": {"allow_from": "198.51.100.0/24"}}})
    assert "Corrected drift" in harness.up()
    assert harness.get_server_snapshots() == before
    corrected_port = get_node_port(harness)
    assert (corrected_port["port_security_enabled"], corrected_port["admin_state_up"]) == (True, True)
    assert set(corrected_port["security_groups"]) == set(port["security_groups"])
    assert sorted(get_listener(harness)["allowed_cidrs"]) == ["10.10.0.0/24", "198.51.100.0/24"]


@pytest.mark.soak
def test_preview_is_empty_after_an_update_of_drifted_resources(harness):
    path, body = f"/ports/{get_node_port(harness)['id']}", {"port": {"name": "other", "security_groups": []}}
    harness.cloud.network.put(path, json=body).raise_for_status()
    set_allowed_cidrs(harness, [])
    harness.cloud.compute.delete(f"/servers/{harness.list_servers()[0]['id']}/tags", microversion="2.26")
    harness.edit_file({"tags": ["team-a", "team-b"]})
    harness.up()
    assert len(get_node_port(harness)["security_groups"]) > 0
    harness.assert_empty_preview()


@pytest.mark.soak
def test_refresh_with_run_program_corrects_no_drift(harness):
    harness.cloud.network.put(f"/ports/{get_node_port(harness)['id']}", json={"port": {"admin_state_up": False}})
    with harness.assert_no_writes():
        harness.run_pulumi("refresh", "--yes", "--skip-preview", "--run-program")
    harness.up()
    assert get_node_port(harness)["admin_state_up"]


def test_up_fails_on_unmanaged_and_deleted_rules(harness):
    network = harness.cloud.network
    rule = next(rule for rule in harness.list_neutron_resources("security-group-rules") if rule["port_range_min"] == 22)
    network.delete(f"/security-group-rules/{rule['id']}").raise_for_status()
    body = {"security_group_id": rule["security_group_id"], "direction": "ingress", "remote_ip_prefix": "0.0.0.0/0"}
    added = network.post("/security-group-rules", json={"security_group_rule": body}).json()["security_group_rule"]
    with harness.assert_no_writes():
        text = harness.up(expect_success=False)
    assert f"{added['id']}, which the file does not declare: ingress any from 0.0.0.0/0" in text
    assert f"({rule['id']}) no longer exists in the cloud" in text
    assert "oscluster drift STACK --fix" in text
    network.delete(f"/security-group-rules/{added['id']}").raise_for_status()


@pytest.mark.soak
def test_up_with_refresh_recreates_deleted_objects(harness):
    port = get_node_port(harness)
    (floating_ip,) = (ip for ip in harness.list_neutron_resources("floatingips") if ip["port_id"] == port["id"])
    harness.cloud.network.delete(f"/floatingips/{floating_ip['id']}").raise_for_status()
    detach_port(harness, port)
    harness.cloud.network.delete(f"/ports/{port['id']}").raise_for_status()
    detach_volume(harness)
    harness.up("--refresh")
    snapshot = harness.get_server_snapshots()["masters-0"]
    assert (len(snapshot["addresses"]), len(snapshot["volumes"])) == (2, 1)
    assert "warning" not in harness.run_pulumi("preview", "--expect-no-changes").text


@pytest.mark.soak
def test_lost_volume_is_not_replaced_after_refresh(harness):
    volume_id = detach_volume(harness)
    harness.cloud.block_storage.delete(f"/volumes/{volume_id}").raise_for_status()
    wait_until(lambda: not harness.list_volumes())
    harness.refresh()
    assert f"the volume {volume_id} of masters-0 no longer exists" in harness.assert_rejected()
    with harness.edit_temporarily({"nodes": {"masters-0": {"volumes": {"data": {"state": "absent"}}}}}):
        harness.up()
    harness.up()
    assert len(harness.get_server_snapshots()["masters-0"]["volumes"]) == 1
