"""A plain `pulumi up` runs the hooks, and they never block recovery. The tests run in order."""

import json

import pytest

from oscluster.sandbox import RequestFault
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
    record_outages,
)
from tests.e2e.release import use_release

EXPORT_COMMAND = 'oscluster export hosts "$OSCLUSTER_STACK" > exported-hosts'


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 2, "roll": HOOKS | {"timeout": 60}}}})
    harness.up()
    assert read_hook_calls(harness) == []
    return harness


@pytest.fixture
def harness(cluster):
    clear_hook_log(cluster)
    cluster.initial_snapshots = cluster.get_server_snapshots()
    return cluster


def set_count(harness, count):
    harness.edit_file({"pools": {"workers": {"count": count}}})


def add_replace_lines(harness, *nodes):
    harness.edit_file({"nodes": {node: {"replace": harness.initial_snapshots[node]["id"]} for node in nodes}})


def get_server_urn(harness, node):
    entries = harness.export_state()["deployment"]["resources"]
    return next(entry["urn"] for entry in entries if entry["urn"].endswith(f":Instance::{harness.stack}-{node}"))


def assert_no_server_changed(harness):
    assert harness.get_server_snapshots() == harness.initial_snapshots
    assert {server["status"] for server in harness.list_servers()} == {"ACTIVE"}


def test_added_node_joins_and_is_already_exported(harness):
    set_count(harness, 3)
    with harness.edit_temporarily({"pools": {"workers": {"roll": {"join": HOOKS["join"] + EXPORT_COMMAND}}}}):
        harness.up()

    snapshot = harness.get_server_snapshots()["workers-2"]
    assert read_hook_calls(harness) == [
        (hook, "workers-2", snapshot["id"], *snapshot["addresses"]) for hook in ("join", "ready")
    ]
    exported_hosts = harness.path.with_name("exported-hosts").read_text()
    assert "trial-workers-2" in exported_hosts
    assert exported_hosts == harness.run_oscluster("export", "hosts", harness.stack).stdout
    assert list_port_tags(harness) == []


def test_preview_names_the_hooks_and_runs_none(harness):
    with harness.edit_temporarily({"pools": {"workers": {"count": 2}}}), harness.assert_no_writes():
        review = json.loads(harness.run_oscluster("preview", harness.stack, "--format", "json").stdout)
    assert "`drain` will run for workers-2" in json.dumps(review)
    assert read_hook_calls(harness) == []


def test_target_drains_no_node_that_stays(harness):
    with harness.edit_temporarily({"pools": {"workers": {"count": 2}}}):
        add_replace_lines(harness, "workers-1")
        harness.up("--target", get_server_urn(harness, "workers-0"))
    assert read_hook_calls(harness) == []
    assert_no_server_changed(harness)


@pytest.mark.soak
def test_exclude_and_refresh_with_run_program_drain_no_node(harness):
    with harness.edit_temporarily({}):
        add_replace_lines(harness, "workers-1")
        harness.up("--exclude", "**:Node::trial-workers-1", "--exclude-dependents")
        harness.up(env={"PULUMI_OPTION_TARGET": get_server_urn(harness, "workers-0")})
        set_count(harness, 2)
        harness.run_pulumi("refresh", "--yes", "--skip-preview", "--run-program")
    assert read_hook_calls(harness) == []
    assert_no_server_changed(harness)


def test_replacements_respect_max_unavailable(harness):
    with harness.edit_temporarily({}), record_outages(harness) as outages:
        add_replace_lines(harness, "workers-0", "workers-1")
        harness.up()

    assert list_replaced_nodes(harness) == ["workers-0", "workers-1"]
    assert list_hook_steps(harness, "drain", "join") == [
        f"{hook} workers-{index}" for index in (0, 1) for hook in ("drain", "join")
    ]
    assert min(count_nodes_in_service(harness, harness.initial_snapshots)) == 2
    assert max(map(len, outages)) == 1


def test_failed_drain_leaves_the_server_running_until_its_hooks_are_skipped(harness):
    set_count(harness, 2)
    with inject_hook_fault(harness, "fail-drain-workers-2"):
        text = harness.up(expect_success=False)
        assert "`drain` failed with exit code 1 for workers-2" in text
        assert "OSCLUSTER_SKIP_HOOKS=workers-2" in text
        assert_no_server_changed(harness)

        harness.up(env={"OSCLUSTER_SKIP_HOOKS": "workers-2"})
    assert list_hook_steps(harness) == ["drain workers-2"]
    assert harness.get_servers_by_name().keys() == {"workers-0", "workers-1"}


@pytest.mark.soak
def test_failed_drain_does_not_replace_the_server(harness):
    with harness.edit_temporarily({}), inject_hook_fault(harness, "fail-drain-workers-0"):
        add_replace_lines(harness, "workers-0", "workers-1")
        harness.up(expect_success=False)
    assert list_hook_nodes(harness, "drain") == ["workers-0"]
    assert_no_server_changed(harness)


@pytest.mark.soak
def test_replace_option_runs_the_hooks(harness):
    harness.up("--target-replace", get_server_urn(harness, "workers-0"))
    assert list_hook_steps(harness) == ["ready workers-1", "drain workers-0", "join workers-0", "ready workers-0"]
    assert list_replaced_nodes(harness) == ["workers-0"]
    assert list_port_tags(harness) == []


@pytest.mark.soak
def test_replacement_killed_at_every_step_resumes(harness):
    command = ("pulumi", "up", "--yes", "--skip-preview", "--non-interactive", "--stack", harness.stack)
    with harness.edit_temporarily({}):
        add_replace_lines(harness, "workers-0")
        for step in STEPS:
            kill_during_step(harness, command, step, "workers-0", peer="workers-1")
            harness.run_oscluster("repair", harness.stack, "--yes")
        harness.up()

    harness.assert_only_replaced(harness.initial_snapshots, "workers-0")
    new_id = harness.get_outputs()["nodes"]["workers-0"]["id"]
    assert {call.server_id for call in read_hook_calls(harness, "join")} == {new_id}
    assert list_hook_steps(harness, "passed-drain", "passed-join") == [
        "passed-drain workers-0",
        "passed-join workers-0",
    ]
    assert read_hook_calls(harness, "passed-ready")[-1].server_id == new_id
    assert list_port_tags(harness) == []


@pytest.mark.soak
def test_scale_up_and_scale_down_killed_at_every_step_resume(harness):
    command = ("pulumi", "up", "--yes", "--skip-preview", "--non-interactive", "--stack", harness.stack)
    for count, steps in ((3, ("create", "join", "ready")), (2, ("drain", "delete"))):
        set_count(harness, count)
        for step in steps:
            kill_during_step(harness, command, step, "workers-2")
            harness.run_oscluster("repair", harness.stack, "--yes")
        harness.up()
        assert len(harness.list_servers()) == count
        assert list_port_tags(harness) == []
    # A server whose deletion was interrupted is still in the state, so it is drained again.
    passed_steps = list_hook_steps(harness, "passed-join", "passed-ready", "passed-drain")
    assert passed_steps[:3] == [f"passed-{hook} workers-2" for hook in ("join", "ready", "drain")]
    assert set(passed_steps[3:]) <= {"passed-drain workers-2"}
    assert_no_server_changed(harness)


@pytest.mark.soak
def test_removed_node_is_not_drained_if_a_new_pool_fails_to_boot(harness, sandbox):
    with harness.edit_temporarily({"pools": {"workers": {"count": 1}, "compute": {"count": 1}}}):
        sandbox.set(harness.project, fail_requests=[RequestFault("POST", "*/servers", 403)])
        harness.up(expect_success=False)
        sandbox.set(harness.project, fail_requests=[])
    assert read_hook_calls(harness) == []
    assert_no_server_changed(harness)
    harness.edit_file({"pools": {"compute": {"state": "absent"}}})


@pytest.mark.soak
def test_server_that_up_with_refresh_recreates_gets_its_hooks(harness):
    harness.cloud.delete_server(harness.initial_snapshots["workers-0"]["id"], wait=True)
    harness.up("--refresh")
    assert list_hook_steps(harness) == ["drain workers-0", "join workers-0", "ready workers-0"]
    harness.assert_only_replaced(harness.initial_snapshots, "workers-0")


@pytest.mark.soak
def test_running_node_is_not_replaced_while_its_peer_is_down(harness):
    peer_id = harness.initial_snapshots["workers-1"]["id"]
    harness.cloud.compute.stop_server(peer_id)
    wait_until(lambda: harness.get_servers_by_name()["workers-1"]["status"] == "SHUTOFF")
    with harness.edit_temporarily({}):
        add_replace_lines(harness, "workers-0")
        assert "workers-1 is SHUTOFF" in harness.run_pulumi("preview", expect_success=False).text
        assert "workers-1 is SHUTOFF" in harness.assert_rejected()
    assert read_hook_calls(harness) == []


def test_failed_peer_does_not_stop_the_replacement_of_a_failed_node(harness):
    for snapshot in harness.initial_snapshots.values():
        harness.cloud.compute.delete_server(snapshot["id"])
    wait_until(lambda: not harness.list_servers())
    add_replace_lines(harness, "workers-0")
    with inject_hook_fault(harness, "fail-ready-workers-1"):
        text = harness.up(expect_success=False)

    assert "of workers-1 no longer exists" in text
    assert list_hook_steps(harness) == ["drain workers-0", "join workers-0", "ready workers-0"]
    assert harness.get_servers_by_name()["workers-0"]["status"] == "ACTIVE"


def test_plain_destroy_runs_no_hook(harness):
    set_count(harness, 1)
    harness.destroy()
    assert read_hook_calls(harness) == []
    assert harness.list_all_resources() == {}


@pytest.mark.soak
def test_first_update_after_an_upgrade_drains_and_destroy_with_run_program_does_not(create_harness):
    harness = create_harness()
    harness.write_file({"defaults": {"roll": HOOKS}, "pools": {"workers": {"count": 2}, "compute": {"count": 1}}})
    with use_release(harness):
        harness.up()
    snapshots = harness.get_server_snapshots()

    harness.edit_file({"pools": {"compute": {"state": "absent"}}})
    harness.up()
    assert [call[:3] for call in read_hook_calls(harness)] == [("drain", "compute-0", snapshots["compute-0"]["id"])]
    assert harness.get_servers_by_name().keys() == {"workers-0", "workers-1"}

    set_count(harness, 1)
    harness.run_pulumi("destroy", "--yes", "--skip-preview", "--run-program")
    assert len(read_hook_calls(harness)) == 1
    assert harness.list_all_resources() == {}
