"""Servers that were changed, stopped or soft-deleted outside Pulumi. The tests share one cluster."""

import pytest

from oscluster.sandbox.daemon.settings import RequestFault
from tests.e2e.harness import wait_until
from tests.e2e.status import get_stale_nodes

NODE = "workers-0"


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1, "volumes": {"data": {"size_gb": 1}}}}})
    harness.up()
    return harness


@pytest.fixture
def soft_delete(harness):
    harness.sandbox.set(harness.project, soft_delete=True)
    yield
    harness.sandbox.set(harness.project, soft_delete=False, fail_requests=[])


def get_server(harness):
    (server,) = harness.list_servers()
    return server


def send_action(harness, action, expected_status, body=None):
    path = f"/servers/{get_server(harness)['id']}"
    harness.cloud.compute.post(f"{path}/action", json={action: body}).raise_for_status()

    def is_finished():
        server = harness.cloud.compute.get(path).json()["server"]
        return (server["status"], server["OS-EXT-STS:task_state"]) == (expected_status, None)

    wait_until(is_finished)


def request_replacement(harness):
    server_id = get_server(harness)["id"]
    harness.edit_file({"nodes": {NODE: {"replace": server_id}}})
    return server_id


def test_suspended_server_is_reported_and_blocked_edits_fail_the_update(harness):
    send_action(harness, "suspend", "SUSPENDED")
    assert f"not running: {NODE} (SUSPENDED)" in harness.up()
    volumes = {"data": {"size_gb": 2}, "logs": {"size_gb": 1}}
    harness.edit_file({"pools": {"workers": {"metadata": {"team": "a"}, "volumes": volumes}}})
    text = harness.up(expect_success=False)
    for expected in (f"{NODE} is SUSPENDED", "metadata (team)", "grow the volume data", "attach the volume logs"):
        assert expected in text
    assert get_server(harness)["status"] == "SUSPENDED"

    send_action(harness, "resume", "ACTIVE")
    harness.up()
    assert get_server(harness)["metadata"]["team"] == "a"
    assert sorted((volume["size"], volume["status"]) for volume in harness.list_volumes()) == [
        (1, "in-use"),
        (2, "in-use"),
    ]


@pytest.mark.soak
def test_volume_of_shelved_server_grows_after_unshelve(harness):
    send_action(harness, "shelve", "SHELVED_OFFLOADED")
    assert f"not running: {NODE} (SHELVED_OFFLOADED)" in harness.up()
    harness.edit_file({"pools": {"workers": {"volumes": {"data": {"size_gb": 3}}}}})
    assert "SHELVED_OFFLOADED, so the update cannot grow the volume data" in harness.up(expect_success=False)
    send_action(harness, "unshelve", "ACTIVE")
    harness.up()
    assert max(volume["size"] for volume in harness.list_volumes()) == 3


def test_staleness_follows_manual_resize_and_rebuild_but_not_rename(harness):
    server = get_server(harness)
    flavor_id = harness.cloud.compute.find_flavor("m1.large").id
    send_action(harness, "resize", "VERIFY_RESIZE", {"flavorRef": flavor_id})
    send_action(harness, "confirmResize", "ACTIVE")
    send_action(harness, "rebuild", "ACTIVE", {"imageRef": harness.upload_image("custom")})
    assert get_stale_nodes(harness) == {NODE: ["flavor", "image"]}

    harness.cloud.compute.update_server(server["id"], name="renamed")
    harness.refresh()
    harness.edit_file({"defaults": {"flavor": "m1.large", "image": "custom"}})
    assert get_stale_nodes(harness) == {}
    harness.cloud.compute.update_server(server["id"], name=server["name"])
    harness.refresh()


@pytest.mark.soak
def test_replacement_outside_target_is_reported(harness):
    urns = [entry["urn"] for entry in harness.export_state()["deployment"]["resources"]]
    server_id = get_server(harness)["id"]
    with harness.edit_temporarily({"nodes": {NODE: {"replace": server_id}}}):
        text = harness.up("--target", next(urn for urn in urns if ":Port::" in urn))
    assert f"Not replaced, because of `--target` or `--exclude`: {NODE}" in text
    assert get_server(harness)["id"] == server_id


@pytest.mark.usefixtures("soft_delete")
def test_replacement_force_deletes_soft_deleted_server(harness):
    before = harness.get_server_snapshots()
    server_id = request_replacement(harness)
    assert "retrying create" in harness.up()
    harness.assert_only_replaced(before, NODE)
    assert harness.cloud.compute.get(f"/servers/{server_id}").status_code == 404
    harness.assert_empty_preview()


@pytest.mark.soak
@pytest.mark.usefixtures("soft_delete")
def test_manually_soft_deleted_server_is_kept_until_replaced(harness):
    before, server_id = harness.get_server_snapshots(), get_server(harness)["id"]
    harness.cloud.compute.delete(f"/servers/{server_id}").raise_for_status()
    wait_until(lambda: harness.cloud.compute.get_server(server_id).status == "SOFT_DELETED")
    assert f"openstack server restore {server_id}" in harness.up(expect_success=False)
    assert harness.cloud.compute.get_server(server_id).status == "SOFT_DELETED"
    harness.edit_file({"nodes": {NODE: {"replace": server_id}}})
    harness.up()
    harness.assert_only_replaced(before, NODE)


@pytest.mark.soak
@pytest.mark.usefixtures("soft_delete")
def test_denied_force_delete_names_the_cause(harness):
    before = harness.get_server_snapshots()
    server_id = request_replacement(harness)
    harness.sandbox.set(harness.project, fail_requests=[RequestFault("POST", "*/action", 403)])
    assert "the cloud denies `forceDelete`" in harness.up(expect_success=False)
    assert f"openstack server delete --force {server_id}" in harness.assert_rejected()
    harness.sandbox.set(harness.project, fail_requests=[])
    harness.cloud.compute.delete_server(server_id, force=True)
    wait_until(lambda: harness.cloud.compute.get(f"/servers/{server_id}").status_code == 404)
    harness.up()
    harness.assert_only_replaced(before, NODE)
