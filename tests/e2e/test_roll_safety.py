"""The safe defaults of `oscluster roll`: required hooks, confirmation, the lock and the canary. Tests run in order."""

import json
import os
import pty
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from oscluster.cloud.client import OpenStackClient
from oscluster.errors import OsclusterError
from oscluster.operations.nodes.roll_lock import RollLock
from oscluster.state.reader import read_record
from tests.e2e.harness import wait_until
from tests.e2e.hook_log import HOOKS, inject_hook_fault, list_hook_nodes, list_port_tags, list_replaced_nodes


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    workers = {"count": 2, "roll": HOOKS | {"max_unavailable": 2}}
    harness.write_file({"pools": {"masters": {"count": 1}, "workers": workers}})
    harness.up()
    harness.initial_snapshots = harness.get_server_snapshots()
    harness.edit_file({"defaults": {"image": "debian-13"}})
    return harness


def list_lock_tags(harness):
    return [tag for tag in list_port_tags(harness) if tag.startswith("oscluster:lock:")]


def roll_in_terminal(harness, terminal_input, *arguments):
    controller_fd, terminal_fd = pty.openpty()
    try:
        os.write(controller_fd, terminal_input)
        command = ["oscluster", "roll", harness.stack, *arguments]
        return subprocess.run(
            command,
            cwd=harness.directory,
            env=harness.env,
            stdin=terminal_fd,
            capture_output=True,
            text=True,
            timeout=600,
        )
    finally:
        os.close(controller_fd)
        os.close(terminal_fd)


def test_master_without_ready_hook_is_rejected_before_any_write(harness):
    with harness.assert_no_writes():
        text = harness.run_oscluster("roll", harness.stack, "--yes", expect_success=False).text
    assert "pool masters (role master) has no `roll.ready` hook" in text
    assert list_hook_nodes(harness, "drain") == []


def test_pending_tags_edit_is_rejected_before_any_write(harness):
    with harness.edit_temporarily({"tags": ["team-a"]}), harness.assert_no_writes():
        assert (
            "would also change `tags`"
            in harness.run_oscluster("roll", harness.stack, "workers-0", expect_success=False).text
        )


@pytest.mark.parametrize("terminal_input", [b"no\n", b"\x04"], ids=["no", "end of file"])
def test_declined_plan_changes_nothing(harness, terminal_input):
    with harness.assert_no_writes():
        result = roll_in_terminal(harness, terminal_input, "--pool", "workers")
    assert result.returncode == 1
    assert "1. workers-0 (image)\n2. workers-1 (image)\nReplace these servers?" in result.stderr
    assert list_hook_nodes(harness, "ready") == []


def test_confirmed_plan_replaces_a_master_with_unquoted_ready_true(harness):
    harness.edit_file({"pools": {"masters": {"roll": {"ready": True}}}})
    assert "ready: true\n" in harness.path.read_text()
    result = roll_in_terminal(harness, b"yes\n", "--pool", "masters")
    assert result.returncode == 0, result.stderr
    assert list_replaced_nodes(harness) == ["masters-0"]
    assert list_lock_tags(harness) == []


def test_only_one_of_several_concurrent_clients_acquires_the_lock(harness, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", harness.env["OS_CLIENT_CONFIG_FILE"])
    record, client_count = read_record(harness.export_state()), 3
    locks = [RollLock(OpenStackClient({"cloud": harness.project.cloud}), record) for _ in range(client_count)]
    barrier = threading.Barrier(client_count, timeout=180)

    def try_acquire(lock):
        barrier.wait()
        try:
            with lock.acquire():
                barrier.wait()
                return True
        except OsclusterError:
            barrier.wait()
            return False

    with ThreadPoolExecutor(client_count) as executor:
        assert sum(executor.map(try_acquire, locks)) == 1
    assert list_lock_tags(harness) == []


def test_second_roll_is_rejected_while_the_first_runs_a_hook(harness, tmp_path):
    remote_env = {"TMPDIR": str(tmp_path)}
    with inject_hook_fault(harness, "hang-drain-workers-0"), harness.run_then_kill("oscluster", "roll", harness.stack):
        wait_until(lambda: list_hook_nodes(harness, "drain"), 600)
        with harness.assert_no_writes():
            local_text = harness.run_oscluster(
                "roll", harness.stack, "masters-0", "--unlock", expect_success=False
            ).text
            remote_text = harness.run_oscluster("roll", harness.stack, expect_success=False, env=remote_env).text
    assert "locked by the roll of" in local_text
    assert "--unlock" in remote_text
    assert list_hook_nodes(harness, "drain") == ["workers-0"]
    assert len(list_lock_tags(harness)) == 1


@pytest.mark.soak
def test_lock_is_shown_by_status_and_ignored_by_pulumi(harness):
    report = json.loads(harness.run_oscluster("status", harness.stack, "--format", "json").stdout)[harness.stack]
    assert len(report["roll_locks"]) == 1
    harness.assert_empty_preview(refresh=True)
    assert len(list_lock_tags(harness)) == 1


def test_failing_image_affects_one_node_in_roll_resumed_from_another_machine(harness, tmp_path):
    harness.sandbox.set(harness.project, fail_boot=["*-workers-*"])
    harness.set_env({"TMPDIR": str(tmp_path)})
    result = roll_in_terminal(harness, b"", "--yes", "--unlock")
    harness.set_env({"TMPDIR": os.environ.get("TMPDIR")})
    harness.sandbox.set(harness.project, fail_boot=[])

    assert result.returncode == 1
    servers = harness.get_servers_by_name()
    assert servers["workers-0"]["status"] == "ERROR", result.stderr
    assert (servers["workers-1"]["id"], servers["workers-1"]["status"]) == (
        harness.initial_snapshots["workers-1"]["id"],
        "ACTIVE",
    )
    assert list_lock_tags(harness) == []


@pytest.mark.soak
def test_roll_stops_before_the_replacement_when_its_lock_is_removed(harness, tmp_path):
    snapshots, drain_count = harness.get_server_snapshots(), len(list_hook_nodes(harness, "drain"))
    hang_path = harness.path.with_name("hang-drain-workers-0")
    hang_path.touch()
    with harness.run_then_kill("oscluster", "roll", harness.stack) as roll:
        wait_until(lambda: len(list_hook_nodes(harness, "drain")) > drain_count, 600)
        harness.run_oscluster("roll", harness.stack, "--forget", "--unlock", env={"TMPDIR": str(tmp_path)})
        hang_path.unlink()
        assert roll.wait(600) == 1
    assert "the lock of this roll was removed" in (harness.directory / "killed.log").read_text()
    assert harness.get_server_snapshots() == snapshots


@pytest.mark.soak
def test_lock_of_a_killed_roll_does_not_block_destroy(harness):
    drain_count = len(list_hook_nodes(harness, "drain"))
    with (
        inject_hook_fault(harness, "hang-drain-workers-0"),
        harness.run_then_kill("oscluster", "roll", harness.stack, "workers-0"),
    ):
        wait_until(lambda: len(list_hook_nodes(harness, "drain")) > drain_count, 600)
    assert len(list_lock_tags(harness)) == 1
    harness.destroy()
    assert harness.list_all_resources() == {}


@pytest.mark.soak
def test_roll_does_not_delete_a_volume_that_was_removed_from_the_program(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1, "roll": HOOKS}}})
    program_path = harness.directory / "__main__.py"
    program = program_path.read_text()
    declaration = "import pulumi_openstack; pulumi_openstack.blockstorage.Volume('backup', size=1)"
    program_path.write_text(program.replace("    cluster = ", f"    {declaration}\n    cluster = "))
    harness.up()
    inventory = harness.list_all_resources()
    program_path.write_text(program)

    assert (
        "would also delete Volume backup"
        in harness.run_oscluster("roll", harness.stack, "workers-0", expect_success=False).text
    )
    assert harness.list_all_resources() == inventory
    assert list_hook_nodes(harness, "drain") == []
