"""`oscluster heal` on 1 master and 3 workers. The tests run in order."""

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.hook_faults import HOOKS, clear_hook_log, create_fault_files, read_hook_log
from tests.e2e.hook_log import kill_during_step


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    pools = {"masters": {"count": 1}, "workers": {"count": 3}}
    harness.write_file({"defaults": {"roll": HOOKS | {"timeout": 2}}, "pools": pools})
    harness.up()
    return harness


def get_server_id(harness, node):
    return harness.get_servers_by_name()[node]["id"]


def fail_hooks(harness, nodes, hooks=("ready",)):
    return create_fault_files(
        harness, *(f"fail-{hook}-{get_server_id(harness, node)}" for node in nodes for hook in hooks)
    )


def run_heal(harness, expected_exit_code=0):
    result = harness.run_oscluster("heal", harness.stack, "--yes", expect_success=None)
    assert result.returncode == expected_exit_code, result.text
    return result.text


def list_server_actions(harness):
    """Return Nova's actions on each server since its creation, latest first. The access log also has reads by POST."""
    return {
        name: [each.action for each in harness.cloud.compute.server_actions(server["id"]) if each.action != "create"]
        for name, server in harness.get_servers_by_name().items()
    }


@pytest.mark.soak
def test_heal_does_nothing_if_over_40_percent_of_a_pool_fails(harness):
    with fail_hooks(harness, ["workers-0", "workers-1"]):
        assert "2 of 3 nodes of workers look failed" in run_heal(harness, 3)
    assert not any(list_server_actions(harness).values())


def test_reboot_heals_failed_server_and_never_replaces_running_master_or_starts_stopped_server(harness):
    snapshots = harness.get_server_snapshots()
    harness.admin.compute.reset_server_state(snapshots["workers-0"]["id"], "error")
    harness.cloud.compute.stop_server(snapshots["workers-2"]["id"])
    wait_until(lambda: harness.get_servers_by_name()["workers-2"]["status"] == "SHUTOFF")
    with fail_hooks(harness, ["masters-0"]):
        assert "masters-0 is not ready, and is not replaced" in run_heal(harness, 3)
    assert list_server_actions(harness) == {
        "masters-0": ["reboot"],
        "workers-0": ["reboot", "resetState"],
        "workers-1": [],
        "workers-2": ["stop"],
    }
    statuses = {name: server["status"] for name, server in harness.get_servers_by_name().items()}
    assert statuses == {"masters-0": "ACTIVE", "workers-0": "ACTIVE", "workers-1": "ACTIVE", "workers-2": "SHUTOFF"}


def test_node_that_stays_unready_is_replaced_despite_failed_drain_and_stopped_peer(harness):
    snapshots = harness.get_server_snapshots()
    with fail_hooks(harness, ["workers-1"], ["ready", "drain"]):
        output = run_heal(harness)
    assert output.index("workers-1: reboot\n") < output.index("workers-1: replace\n")
    harness.assert_only_replaced(snapshots, "workers-1")


@pytest.mark.soak
def test_heal_deploys_no_pending_edit(harness):
    snapshots = harness.get_server_snapshots()
    with harness.edit_temporarily({"ssh": {"allow_from": "198.51.100.0/24"}}), fail_hooks(harness, ["workers-1"]):
        assert "would also apply changes that are not deployed" in run_heal(harness, 1)
    assert harness.get_server_snapshots() == snapshots


@pytest.mark.soak
@pytest.mark.parametrize("hook", ["drain", "join"])
def test_heal_resumes_after_kill_in_hook(harness, hook):
    snapshots = harness.get_server_snapshots()
    clear_hook_log(harness)
    with fail_hooks(harness, ["workers-1"]):
        with (
            create_fault_files(harness, f"hang-{hook}"),
            harness.run_then_kill("oscluster", "heal", harness.stack, "--yes"),
        ):
            wait_until(lambda: f"{hook} workers-1 ACTIVE" in read_hook_log(harness))
        server_id = get_server_id(harness, "workers-1")
        run_heal(harness)
    harness.assert_only_replaced(snapshots, "workers-1")
    assert (get_server_id(harness, "workers-1") == server_id) == (hook == "join")
    assert read_hook_log(harness)[-2:] == ["join workers-1 ACTIVE", "ready workers-1 ACTIVE"]


@pytest.mark.soak
def test_heal_resumes_after_kill_in_the_deletion_and_the_boot(harness):
    snapshots = harness.get_server_snapshots()
    with fail_hooks(harness, ["workers-1"]):
        for step in ("delete", "create"):
            kill_during_step(harness, ("oscluster", "heal", harness.stack, "--yes"), step, "workers-1")
            wait_until(lambda: not any(server["OS-EXT-STS:task_state"] for server in harness.list_servers()))
        run_heal(harness)
    harness.assert_only_replaced(snapshots, "workers-1")
    assert read_hook_log(harness)[-2:] == ["join workers-1 ACTIVE", "ready workers-1 ACTIVE"]


@pytest.mark.soak
@pytest.mark.parametrize("is_refreshed", [False, True])
def test_deleted_server_is_replaced(harness, is_refreshed):
    snapshots = harness.get_server_snapshots()
    harness.cloud.delete_server(snapshots["workers-0"]["id"], wait=True)
    if is_refreshed:
        harness.refresh()
    run_heal(harness)
    harness.assert_only_replaced(snapshots, "workers-0")


@pytest.mark.soak
def test_healed_stack_has_nothing_to_heal_and_an_empty_preview(harness):
    assert run_heal(harness) == "Nothing to heal.\n"
    harness.assert_empty_preview()
