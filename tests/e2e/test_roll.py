"""A roll of 3 masters and 4 workers is killed, is stopped by `ready`, and completes. The tests run in order."""

from collections import Counter

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.hook_log import (
    HOOKS,
    inject_hook_fault,
    list_hook_nodes,
    list_replaced_nodes,
    read_hook_calls,
    record_outages,
)

MASTERS, WORKERS = [f"masters-{index}" for index in range(3)], [f"workers-{index}" for index in range(4)]


def deploy_stale_cluster(harness, pools):
    harness.write_file({"defaults": {"roll": HOOKS}, "pools": pools})
    harness.up()
    harness.initial_snapshots = harness.get_server_snapshots()
    harness.edit_file({"defaults": {"image": "debian-13"}})
    return harness


@pytest.fixture(scope="module")
def harness(create_harness):
    # For the masters, `max_unavailable: 2` exceeds what quorum allows.
    roll = {"max_unavailable": 2}
    harness = deploy_stale_cluster(
        create_harness(),
        {"workers": {"count": 4, "roll": {"max_unavailable": "50%"}}, "masters": {"count": 3, "roll": roll}},
    )
    harness.sandbox.set(harness.project, boot_seconds=2)
    with record_outages(harness) as harness.outages:
        yield harness


def test_masters_are_replaced_first_and_sequentially(harness):
    with inject_hook_fault(harness, "hang-join-masters-1"), harness.run_then_kill("oscluster", "roll", harness.stack):
        wait_until(lambda: "masters-1" in list_hook_nodes(harness, "join"), 600)

    assert list_replaced_nodes(harness) == list_hook_nodes(harness, "drain") == MASTERS[:2]
    assert sorted(list_hook_nodes(harness, "ready")[:2]) == MASTERS[1:]
    assert read_hook_calls(harness, "drain")[0] == (
        "drain",
        "masters-0",
        harness.initial_snapshots["masters-0"]["id"],
        *harness.initial_snapshots["masters-0"]["addresses"],
    )


def test_killed_roll_resumes_and_failing_ready_hook_stops_it(harness):
    joining_server_id = harness.get_server_snapshots()["masters-1"]["id"]
    with (
        harness.edit_temporarily({"pools": {"workers": {"roll": {"timeout": 5}}}}),
        inject_hook_fault(harness, "fail-ready-workers-0-new"),
    ):
        text = harness.run_oscluster("roll", harness.stack, expect_success=False).text

    assert [call.server_id for call in read_hook_calls(harness, "join") if call.node == "masters-1"] == [
        joining_server_id,
        joining_server_id,
    ]
    assert "`ready` did not pass within 5 s for workers-0" in text
    assert "not in service" in text
    assert list_replaced_nodes(harness) == list_hook_nodes(harness, "drain") == MASTERS + WORKERS[:1]
    assert harness.get_outputs()["stale_nodes"].keys() == set(WORKERS[1:])


def test_next_node_starts_while_another_is_not_ready_within_max_unavailable(harness):
    with harness.run_then_kill("oscluster", "roll", harness.stack) as roll:
        with inject_hook_fault(harness, "hang-ready-workers-1-new"):
            wait_until(lambda: "workers-3" in list_hook_nodes(harness, "join") or roll.poll() is not None, 600)
        assert roll.wait(600) == 0
    assert "Rolled workers-0..3" in (harness.directory / "killed.log").read_text()

    assert list_replaced_nodes(harness) == sorted(list_hook_nodes(harness, "drain")) == MASTERS + WORKERS
    assert Counter(list_hook_nodes(harness, "join")) == Counter([*MASTERS, *WORKERS, "masters-1"])
    for name, snapshot in harness.get_server_snapshots().items():
        assert snapshot["addresses"] == harness.initial_snapshots[name]["addresses"]
        assert snapshot["image"] != harness.initial_snapshots[name]["image"]
    assert frozenset().union(*harness.outages) == {*MASTERS, *WORKERS}
    allowed_outages = [*({name} for name in (*MASTERS, WORKERS[0])), *({WORKERS[1], name} for name in WORKERS[2:])]
    assert all(any(outage <= allowed for allowed in allowed_outages) for outage in harness.outages)
    assert not any(port["tags"] for port in harness.list_neutron_resources("ports"))
    harness.assert_empty_preview()


@pytest.fixture(scope="module")
def two_workers(create_harness):
    return deploy_stale_cluster(create_harness(), {"workers": {"count": 2, "volumes": {"data": {"size_gb": 1}}}})


@pytest.mark.soak
def test_roll_rejects_other_deletions_even_if_file_changes_during_roll(two_workers):
    volume_removal = {"pools": {"workers": {"volumes": {"data": {"state": "absent"}}}}}
    with two_workers.assert_no_writes():
        assert (
            "1. workers-0 (image)\n2. workers-1 (image)"
            in two_workers.run_oscluster("roll", two_workers.stack, "--dry-run").text
        )
        with two_workers.edit_temporarily(volume_removal):
            assert (
                "Run `pulumi up` first"
                in two_workers.run_oscluster("roll", two_workers.stack, expect_success=False).text
            )
    assert list_hook_nodes(two_workers, "drain") == []

    hang_path = two_workers.path.with_name("hang-drain-workers-0")
    hang_path.touch()
    with two_workers.run_then_kill("oscluster", "roll", two_workers.stack) as roll:
        wait_until(lambda: list_hook_nodes(two_workers, "drain"), 600)
        with two_workers.edit_temporarily(volume_removal):
            hang_path.unlink()
            assert roll.wait(600) == 1
    assert "would also delete the volume data of workers-0" in (two_workers.directory / "killed.log").read_text()
    assert two_workers.get_server_snapshots() == two_workers.initial_snapshots


@pytest.mark.soak
def test_drained_node_cannot_be_skipped(two_workers):
    assert (
        "stopped at workers-0"
        in two_workers.run_oscluster("roll", two_workers.stack, "workers-1", expect_success=False).text
    )
    assert two_workers.get_server_snapshots() == two_workers.initial_snapshots


@pytest.mark.soak
def test_roll_killed_during_boot_repairs_state_and_resumes(two_workers):
    two_workers.sandbox.set(two_workers.project, boot_seconds=20)
    with two_workers.run_then_kill("oscluster", "roll", two_workers.stack):
        (new_server_id,) = wait_until(
            lambda: [server["id"] for server in two_workers.list_servers() if server["status"] == "BUILD"], 600
        )
    two_workers.sandbox.set(two_workers.project, boot_seconds=0)

    assert "Still to roll: workers-1" in two_workers.run_oscluster("roll", two_workers.stack, "--limit", "1").text

    snapshots = two_workers.get_server_snapshots()
    assert snapshots["workers-0"]["id"] == two_workers.get_outputs()["nodes"]["workers-0"]["id"] == new_server_id
    assert snapshots["workers-0"]["volumes"] == two_workers.initial_snapshots["workers-0"]["volumes"]
    assert [call.server_id for call in read_hook_calls(two_workers, "join")] == [new_server_id]


@pytest.mark.soak
def test_failed_node_blocks_its_pool_and_named_nodes_are_replaced_once(two_workers):
    two_workers.cloud.compute.delete_server(two_workers.get_servers_by_name()["workers-0"]["id"])
    wait_until(lambda: len(two_workers.list_servers()) == 1)
    with two_workers.assert_no_writes():
        assert "workers-0 is GONE" in two_workers.run_oscluster("roll", two_workers.stack, expect_success=False).text

    command = ("roll", two_workers.stack, "workers-1", "workers-0", "--limit", "1")
    two_workers.run_oscluster(*command)
    recreated_server = two_workers.get_server_snapshots()["workers-0"]
    assert list_replaced_nodes(two_workers) == ["workers-0"]
    two_workers.run_oscluster(*command)

    assert list_replaced_nodes(two_workers) == ["workers-0", "workers-1"]
    assert two_workers.get_server_snapshots()["workers-0"] == recreated_server
    assert recreated_server["volumes"] == two_workers.initial_snapshots["workers-0"]["volumes"]
    two_workers.assert_empty_preview()
