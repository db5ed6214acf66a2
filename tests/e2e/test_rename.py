"""`renamed_from` keeps every resource, also if the update fails or is killed. The tests run in order."""

import json

import pytest

from oscluster.sandbox import RequestFault
from tests.e2e.harness import wait_until


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    pool = {
        "role": "worker",
        "count": 2,
        "floating_ip": True,
        "user_data": "#!/bin/sh\necho %pool%\n",
        "volumes": {"data": {"size_gb": 1}},
        "ingress": [{"ports": 443, "allow_from": "203.0.113.0/24", "networks": "main"}],
        "isolated": True,
    }
    harness.write_file({"pools": {"nodes": pool}})
    harness.up()
    harness.ids, harness.snapshots = list_resource_ids(harness), harness.get_server_snapshots()
    return harness


def list_resource_ids(harness):
    return {
        *harness.list_all_resources(),
        *(rule["id"] for rule in harness.list_neutron_resources("security-group-rules")),
    }


def rename_pool(harness, new_name):
    ((old_name, pool),) = harness.content["pools"].items()
    harness.content["pools"] = {new_name: pool | {"renamed_from": old_name}}
    harness.edit_file({})


def assert_renamed(harness, pool):
    assert (list_resource_ids(harness), harness.get_server_snapshots()) == (harness.ids, harness.snapshots)
    outputs = harness.get_outputs()
    hostnames = {name: node["hostname"] for name, node in outputs["nodes"].items()}
    assert hostnames == {f"{pool}-{index}": f"trial-nodes-{index}" for index in range(2)}
    assert outputs["stale_nodes"] == {}
    assert [group.name for group in harness.cloud.compute.server_groups()] == ["trial-nodes"]


@pytest.mark.soak
def test_preview_of_rename_is_safe(harness):
    content = harness.content
    harness.content = dict(content)
    rename_pool(harness, "workers")
    review = json.loads(harness.run_oscluster("preview", harness.stack, "--format", "json").stdout)
    harness.content = content
    assert (review["level"], review["added"], review["leaving"], review["stale"]) == ("safe", [], [], [])


def test_failed_rename_finishes_without_the_key_and_keeps_every_resource(harness, sandbox):
    rename_pool(harness, "workers")
    sandbox.set(harness.project, fail_requests=[RequestFault("PUT", "/v2.0/ports/*", 403)])
    harness.up(expect_success=False)
    sandbox.set(harness.project, fail_requests=[])
    names = {entry["urn"].rpartition("::")[2] for entry in harness.export_state()["deployment"]["resources"]}
    assert {"trial-workers", "trial-nodes-0"} <= names
    del harness.content["pools"]["workers"]["renamed_from"]
    harness.edit_file({})
    harness.up()
    assert_renamed(harness, "workers")
    harness.assert_empty_preview()


@pytest.mark.soak
def test_second_rename_survives_kill_and_refresh(harness):
    rename_pool(harness, "apps")
    with harness.run_up_then_kill():
        wait_until(lambda: any("-apps-" in port["name"] for port in harness.list_neutron_resources("ports")))
    harness.run_oscluster("repair", harness.stack, "--yes")
    harness.up()
    harness.assert_empty_preview(refresh=True)
    assert_renamed(harness, "apps")


@pytest.mark.soak
def test_replacement_gets_the_new_name_and_is_not_stale(harness):
    harness.edit_file({"nodes": {"apps-1": {"replace": harness.snapshots["nodes-1"]["id"]}}})
    harness.up()
    assert set(harness.get_servers_by_name()) == {"nodes-0", "apps-1"}
    harness.assert_empty_preview()
    assert json.loads(harness.run_oscluster("status", "trial", "--format", "json").stdout)["trial"]["stale"] == {}
