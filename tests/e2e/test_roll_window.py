"""The sliding window of a roll, `max_surge`, `--reason`, and a kill at every step. The tests run in order."""

import json
import signal

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.hook_log import (
    HOOKS,
    STEPS,
    clear_hook_log,
    count_nodes_in_service,
    inject_hook_fault,
    kill_during_step,
    list_hook_nodes,
    list_hook_steps,
    list_port_tags,
    list_replaced_nodes,
    read_hook_calls,
)
from tests.e2e.test_replacement import lower_quotas

WORKERS = ["workers-0", "workers-1"]
SURGE = {"pools": {"workers": {"roll": {"max_unavailable": 0, "max_surge": "1%"}}}}


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness()
    harness.write_file({"protect": True, "pools": {"workers": {"count": 2, "max_remove": 0, "roll": HOOKS}}})
    harness.up()
    return harness


@pytest.fixture
def harness(cluster):
    clear_hook_log(cluster)
    cluster.initial_snapshots, cluster.initial_resources = cluster.get_server_snapshots(), cluster.list_all_resources()
    return cluster


def assert_nothing_leaked(harness):
    assert sorted(harness.list_all_resources().values()) == sorted(harness.initial_resources.values())
    assert list_port_tags(harness) == []
    server_ids = {name: server["id"] for name, server in harness.get_servers_by_name().items()}
    assert {name: node["id"] for name, node in harness.get_outputs()["nodes"].items()} == server_ids


def test_surge_beyond_the_quota_is_rejected_before_any_write(harness):
    with harness.edit_temporarily(SURGE), lower_quotas(harness, "compute", instances=2), harness.assert_no_writes():
        text = harness.run_oscluster("roll", harness.stack, *WORKERS, expect_success=False).text
    assert "servers" in text
    assert read_hook_calls(harness) == []


def test_surge_keeps_count_nodes_in_service_and_reason_selects_the_nodes(harness):
    edits = {"defaults": {"user_data": "# a comment"}, "nodes": {"workers-1": {"image": "debian-13"}}}
    with harness.edit_temporarily(SURGE | edits), lower_quotas(harness, "compute", instances=3):
        text = harness.run_oscluster("roll", harness.stack, "--reason", "image").text
        assert harness.get_outputs()["stale_nodes"] == {"workers-0": ["user_data"]}

    assert list_replaced_nodes(harness) == ["workers-1"]
    assert list_hook_steps(harness, "drain", "join") == [
        *("join workers-2", "drain workers-1", "join workers-1", "drain workers-2")
    ]
    assert min(count_nodes_in_service(harness, WORKERS)) == 2
    assert "workers-1: in service" in text
    assert_nothing_leaked(harness)


@pytest.mark.soak
def test_roll_killed_at_every_step_resumes_from_another_machine(harness, tmp_path_factory):
    command = ("oscluster", "roll", harness.stack, "workers-1", "--unlock")
    original_directory = harness.env.get("TMPDIR")
    for step in STEPS:
        kill_during_step(harness, command, step, "workers-1", peer="workers-0")
        move_locks_to_other_host(harness)
        harness.set_env({"TMPDIR": str(tmp_path_factory.mktemp("machine"))})
    harness.run(*command)
    harness.set_env({"TMPDIR": original_directory})

    assert list_replaced_nodes(harness) == ["workers-1"]
    new_id = harness.get_server_snapshots()["workers-1"]["id"]
    assert {call.server_id for call in read_hook_calls(harness, "join")} == {new_id}
    assert list_hook_nodes(harness, "passed-join") == ["workers-1"]
    assert read_hook_calls(harness, "passed-ready")[-1].server_id == new_id
    assert_nothing_leaked(harness)


def move_locks_to_other_host(harness):
    """Rewrite the roll's lock and Pulumi's, as if another host had left them."""
    for path in (harness.directory / "state/.pulumi/locks").rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"username": "ann", "hostname": "other-host"}))
        path.with_suffix(".json.attrs").unlink(missing_ok=True)
    for port in harness.list_neutron_resources("ports"):
        tags = [f"{tag.rpartition(':')[0]}:ann@other-host" if ":lock:" in tag else tag for tag in port["tags"]]
        harness.cloud.network.put(f"/ports/{port['id']}/tags", json={"tags": tags}).raise_for_status()


@pytest.mark.soak
def test_surge_roll_killed_at_every_step_of_the_surge_node_leaks_nothing(harness):
    command = ("oscluster", "roll", harness.stack, "workers-0")
    with harness.edit_temporarily(SURGE):
        for step in ("create", "join", "ready", "drain"):
            kill_during_step(harness, command, step, "workers-2")
            assert len(harness.list_servers()) == 3
        harness.run(*command)

    assert list_replaced_nodes(harness) == ["workers-0"]
    assert list_hook_steps(harness, "passed-drain", "passed-join") == [
        *("passed-join workers-2", "passed-drain workers-0", "passed-join workers-0", "passed-drain workers-2")
    ]
    assert min(count_nodes_in_service(harness, WORKERS)) == 2
    assert_nothing_leaked(harness)


@pytest.mark.soak
def test_terminated_roll_saves_the_outputs_and_update_removes_its_surge_node(harness):
    with harness.edit_temporarily(SURGE):
        with (
            inject_hook_fault(harness, "hang-join-workers-0"),
            harness.run_then_kill("oscluster", "roll", harness.stack, *WORKERS) as roll,
        ):
            wait_until(lambda: "workers-0" in list_hook_nodes(harness, "join"), 600)
            roll.send_signal(signal.SIGTERM)
            assert roll.wait(600) == 1
        server_ids = {name: server["id"] for name, server in harness.get_servers_by_name().items()}
        assert {name: node["id"] for name, node in harness.get_outputs()["nodes"].items()} == server_ids
        assert server_ids.keys() == {*WORKERS, "workers-2"}

        clear_hook_log(harness)
        harness.up()

    assert list_hook_steps(harness) == ["join workers-0", "ready workers-0", "drain workers-2"]
    assert list_replaced_nodes(harness) == ["workers-0"]
    assert_nothing_leaked(harness)


@pytest.mark.soak
def test_surge_node_stays_while_limit_leaves_a_drained_node(harness):
    for port in harness.list_neutron_resources("ports"):
        if port["device_owner"].startswith("compute:"):
            harness.cloud.network.put(f"/ports/{port['id']}/tags/oscluster:roll:started:{port['device_id']}")
    with harness.edit_temporarily(SURGE):
        harness.run_oscluster("roll", harness.stack, "--limit", "1")
        assert list_hook_nodes(harness, "drain") == ["workers-0"]
        harness.run_oscluster("roll", harness.stack)
    assert list_hook_nodes(harness, "drain") == [*WORKERS, "workers-2"]
    assert_nothing_leaked(harness)
