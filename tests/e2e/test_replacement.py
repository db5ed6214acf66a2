"""A server is deleted only if its replacement can be created, and after a clean shutdown.

The tests share one cluster, and run in order.
"""

from contextlib import contextmanager

import pytest

from oscluster.sandbox import RequestFault
from tests.e2e.harness import wait_until
from tests.e2e.release import use_release
from tests.support.edits import DROP


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness()
    storage = {"count": 1, "role": "other", "root_volume": {"size_gb": 2}, "volumes": {"data": {"size_gb": 1}}}
    harness.write_file(
        {"check_quota": False, "pools": {"storage": storage, "workers": {"count": 2, "floating_ip": True}}}
    )
    harness.up()
    return harness


def get_server_id(harness, node):
    return harness.get_servers_by_name()[node]["id"]


def make_replace_edit(harness, *nodes):
    return {"nodes": {node: {"replace": get_server_id(harness, node)[:8]} for node in nodes}}


def send_action(harness, node, action):
    harness.admin.compute.post(f"/servers/{get_server_id(harness, node)}/action", json=action).raise_for_status()


def set_status(harness, node, action, expected_status):
    send_action(harness, node, action)
    wait_until(lambda: harness.get_servers_by_name()[node]["status"] == expected_status)


def assert_stopped_before_delete(harness, server_id):
    requests = [request for request in harness.sandbox.requests(harness.project) if server_id in request.path]
    writes = [
        request.method
        for request in requests
        if request.status < 300 and request.path.endswith(("action", server_id)) and request.method != "GET"
    ]
    assert writes[-2:] == ["POST", "DELETE"]
    path = f"/servers/{server_id}/os-instance-actions"
    actions = harness.cloud.compute.get(path, microversion="2.58").json()["instanceActions"]
    delete_action, stop_action = actions[:2]
    assert (stop_action["action"], delete_action["action"]) == ("stop", "delete")
    response = harness.cloud.compute.get(f"{path}/{stop_action['request_id']}", microversion="2.58")
    (stop_event,) = response.json()["instanceAction"]["events"]
    assert stop_event["result"] == "Success"
    assert stop_event["finish_time"] <= delete_action["start_time"]


@contextmanager
def lower_quotas(harness, service, **limits):
    client, path = getattr(harness.admin, service), f"/os-quota-sets/{harness.project.id}"
    options = {"force": True} if service == "compute" else {}
    client.put(path, json={"quota_set": limits | options}).raise_for_status()
    try:
        yield
    finally:
        client.put(path, json={"quota_set": dict.fromkeys(limits, -1) | options}).raise_for_status()


def test_up_and_roll_delete_no_server_while_usage_exceeds_the_quota(cluster):
    snapshots = cluster.get_server_snapshots()
    (volume_type,) = {volume["volume_type"] for volume in cluster.list_volumes()}
    with (
        lower_quotas(cluster, "compute", cores=2, server_group_members=1, metadata_items=2),
        lower_quotas(cluster, "block_storage", gigabytes=3, per_volume_gigabytes=2, **{f"gigabytes_{volume_type}": 3}),
    ):
        # Cinder rejects a limit below the usage, so the boot volume grows instead.
        larger_boot_volume = {"pools": {"storage": {"root_volume": {"size_gb": 3}}}}
        text = cluster.assert_rejected(make_replace_edit(cluster, "storage-0", "workers-0") | larger_boot_volume)
        with cluster.assert_no_writes():
            roll_text = cluster.run_oscluster("roll", "trial", "workers-0", expect_success=False).text
    assert "cannot replace workers-0: the quota for cores is 2, and usage would be 3" in roll_text
    assert "cannot replace workers-0: the quota for members of a server group is 1, and usage would be 2" in text
    assert "the quota for metadata items of a server is 2" in text
    assert "cannot replace storage-0: the quota for gigabytes is 3, and usage would be 6" in text
    assert "the quota for gigabytes of a volume is 2, and usage would be 3" in text
    assert f"the quota for gigabytes of type {volume_type} is 3, and usage would be 6" in text
    assert cluster.get_server_snapshots() == snapshots


def test_locked_server_keeps_its_floating_ip_and_volume(cluster):
    snapshots = cluster.get_server_snapshots()
    for node in ("storage-0", "workers-1"):
        send_action(cluster, node, {"lock": None})
    text = cluster.assert_rejected(make_replace_edit(cluster, "storage-0") | {"pools": {"workers": {"count": 1}}})
    for node in ("storage-0", "workers-1"):
        send_action(cluster, node, {"unlock": None})
    assert f"cannot replace storage-0: server {snapshots['storage-0']['id']} is locked" in text
    assert f"cannot remove workers-1: server {snapshots['workers-1']['id']} is locked" in text
    assert cluster.get_server_snapshots() == snapshots


def test_server_with_a_failed_volume_or_a_port_used_elsewhere_is_not_deleted(cluster):
    (volume,) = [volume for volume in cluster.list_volumes() if volume["name"] == "trial-storage-0.data"]
    (port,) = cluster.cloud.network.ports(device_id=get_server_id(cluster, "workers-0"))
    snapshots, server_id, other_id = cluster.get_server_snapshots(), port.device_id, get_server_id(cluster, "workers-1")
    action_path = f"/volumes/{volume['id']}/action"
    cluster.admin.block_storage.post(action_path, json={"os-reset_status": {"status": "error"}}).raise_for_status()
    cluster.admin.network.update_port(port.id, device_id=other_id)
    text = cluster.assert_rejected(make_replace_edit(cluster, "storage-0", "workers-0"))
    cluster.admin.block_storage.post(action_path, json={"os-reset_status": {"status": "in-use"}}).raise_for_status()
    cluster.admin.network.update_port(port.id, device_id=server_id)
    assert f"volume data ({volume['id']}) has status `error`" in text
    assert f"port {port.id} on main is in use by device {other_id}" in text
    assert cluster.get_server_snapshots() == snapshots


def test_deleted_server_group_is_rejected_until_a_refresh_and_then_servers_stop_before_deletion(cluster):
    snapshots = cluster.get_server_snapshots()
    (group,) = [group for group in cluster.cloud.compute.server_groups() if group.name == "trial-storage"]
    cluster.cloud.compute.delete_server_group(group)
    edit = make_replace_edit(cluster, "storage-0") | {"pools": {"workers": {"count": 1}}}
    assert f"server group {group.id} no longer exists" in cluster.assert_rejected(edit)
    assert cluster.get_server_snapshots() == snapshots

    cluster.refresh()
    cluster.edit_file(edit)
    cluster.up()
    cluster.edit_file({"nodes": DROP})

    assert cluster.get_servers_by_name().keys() == {"storage-0", "workers-0"}
    assert cluster.get_server_snapshots()["storage-0"]["addresses"] == snapshots["storage-0"]["addresses"]
    for node in ("storage-0", "workers-1"):
        assert_stopped_before_delete(cluster, snapshots[node]["id"])


@pytest.mark.soak
def test_state_left_by_a_failed_delete_points_to_repair(cluster, sandbox):
    snapshots = cluster.get_server_snapshots()
    sandbox.set(
        cluster.project, fail_requests=[RequestFault(method, "*/servers/*", 409) for method in ("POST", "DELETE")]
    )
    with cluster.edit_temporarily(make_replace_edit(cluster, "storage-0")):
        cluster.up(expect_success=False)
    sandbox.set(cluster.project, fail_requests=[])
    assert "oscluster repair" in cluster.assert_rejected()
    cluster.run_oscluster("repair", "trial", "--yes")
    cluster.up()
    assert cluster.get_server_snapshots() == snapshots
    cluster.assert_empty_preview()


def test_server_that_nova_cannot_confirm_as_deleted_gets_no_replace_hint(cluster, sandbox):
    """A deleted server whose GET fails looks like a server in an unreachable cell."""
    server_id, edit = get_server_id(cluster, "workers-0"), make_replace_edit(cluster, "workers-0")
    cluster.cloud.compute.delete_server(server_id)
    wait_until(lambda: "workers-0" not in cluster.get_servers_by_name())
    # Unlike a 500, this status is not retried for half a minute.
    sandbox.set(cluster.project, fail_requests=[RequestFault("GET", f"*/servers/{server_id}", 507)])
    status_text = cluster.run_oscluster("status", "trial", expect_success=None).text
    up_text = cluster.assert_rejected(edit)
    sandbox.set(cluster.project, fail_requests=[])
    assert "UNKNOWN" in status_text
    assert "{replace:" not in status_text
    assert f"cannot replace workers-0: server {server_id} has status UNKNOWN" in up_text
    assert (
        f"workers-0: {{replace: {server_id[:8]}}}" in cluster.run_oscluster("status", "trial", expect_success=None).text
    )


def test_destroy_stops_servers_before_deletion(cluster):
    server_id = get_server_id(cluster, "storage-0")
    cluster.destroy()
    assert_stopped_before_delete(cluster, server_id)


def test_first_up_after_an_upgrade_stops_only_the_servers_that_it_deletes(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 5}}})
    with use_release(harness):
        harness.up()
    set_status(harness, "workers-2", {"os-stop": None}, "SHUTOFF")
    set_status(harness, "workers-3", {"suspend": None}, "SUSPENDED")
    servers = harness.get_servers_by_name()
    harness.edit_file(make_replace_edit(harness, "workers-0") | {"pools": {"workers": {"count": 4}}})

    harness.up()

    for node in ("workers-0", "workers-4"):
        assert_stopped_before_delete(harness, servers[node]["id"])
    for node in ("workers-1", "workers-2", "workers-3"):
        assert harness.get_servers_by_name()[node] == servers[node]
    assert harness.get_outputs()["stale_nodes"] == {}
    harness.assert_empty_preview()


@pytest.mark.soak
def test_first_up_after_an_upgrade_leaves_running_the_servers_that_it_does_not_delete(create_harness, sandbox):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 2}}})
    with use_release(harness):
        harness.up()
    with harness.edit_temporarily(make_replace_edit(harness, "workers-0")):
        harness.up("--target", "**:Port::trial-workers-1.main")
    wait_until(lambda: harness.get_servers_by_name()["workers-0"]["status"] == "ACTIVE")

    sandbox.set(harness.project, fail_boot=["*-workers-2"])
    server = harness.get_servers_by_name()["workers-1"]
    harness.edit_file({"nodes": {"workers-1": {"state": "absent"}}})
    harness.up(expect_success=False)
    assert harness.get_servers_by_name()["workers-1"] == server


@pytest.mark.soak
@pytest.mark.parametrize("command", ["up", "destroy"])
def test_servers_in_every_status_are_deleted(create_harness, command):
    harness = create_harness()
    actions = {
        "SHUTOFF": {"os-stop": None},
        "PAUSED": {"pause": None},
        "SUSPENDED": {"suspend": None},
        "SHELVED_OFFLOADED": {"shelve": None},
        "ERROR": {"os-resetState": {"state": "error"}},
    }
    harness.write_file({"pools": {"workers": {"count": len(actions)}}})
    harness.up()
    for index, (status, action) in enumerate(actions.items()):
        set_status(harness, f"workers-{index}", action, status)
    harness.edit_file({"pools": {"workers": {"count": 0}}})
    if command == "destroy":
        # The provider fails if its first poll after the DELETE shows PAUSED or SUSPENDED, and `destroy` has no retries.
        harness.destroy(expect_success=None)
        wait_until(lambda: not harness.get_servers_by_name())
    getattr(harness, command)()
    assert harness.get_servers_by_name() == {}


@pytest.mark.soak
def test_server_that_never_stops_is_replaced_after_the_delete_timeout(create_harness, sandbox):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1}}})
    harness.up()
    snapshots = harness.get_server_snapshots()
    # As on an unreachable host, Nova accepts the stop and the server stays ACTIVE.
    sandbox.set(harness.project, fail_requests=[RequestFault("POST", "*/action", 202, times=1)])
    harness.edit_file(make_replace_edit(harness, "workers-0"))
    harness.up()
    harness.assert_only_replaced(snapshots, "workers-0")
