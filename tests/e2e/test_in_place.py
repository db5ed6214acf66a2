"""`roll.in_place` resizes a server and changes its networks. The tests run in order."""

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.hook_faults import HOOKS, clear_hook_log, create_fault_files, read_hook_log


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    networks = {name: {"cidr": f"10.{index}.0.0/24"} for index, name in enumerate(("main", "old", "new"), 10)}
    roll = HOOKS | {"timeout": 3, "in_place": ["flavor", "networks"]}
    harness.write_file(
        {"networks": networks, "pools": {"workers": {"count": 1, "networks": ["main", "old"], "roll": roll}}}
    )
    harness.up()
    harness.server_id = harness.get_servers_by_name()["workers-0"]["id"]
    return harness


def edit_workers(harness, **settings):
    harness.edit_file({"pools": {"workers": settings}})
    clear_hook_log(harness)


def get_server_state(harness):
    (server,) = harness.list_servers()
    assert server["id"] == harness.server_id
    return server["status"], server["flavor"]["original_name"]


def test_resize_is_reverted_if_ready_fails(harness):
    edit_workers(harness, flavor="m1.medium")
    with create_fault_files(harness, "fail-ready-VERIFY_RESIZE"):
        output = harness.run_oscluster("roll", harness.stack, expect_success=False).text
    assert "in place, keeps its root disk" in output and "the resize of workers-0 was reverted" in output
    assert get_server_state(harness) == ("ACTIVE", "m1.small")


@pytest.mark.soak
def test_roll_resizes_and_changes_networks_of_the_same_server(harness):
    edit_workers(harness, networks=["main", "new"])
    harness.up()
    clear_hook_log(harness)
    harness.run_oscluster("roll", harness.stack)
    assert get_server_state(harness) == ("ACTIVE", "m1.medium")
    outputs = harness.get_outputs()
    addresses = outputs["nodes"]["workers-0"]["addresses"]
    assert (addresses.keys(), outputs["stale_nodes"]) == ({"main", "new"}, {})
    assert harness.get_addresses(harness.server_id) == sorted(addresses.values())
    calls = [f"{hook} workers-0 VERIFY_RESIZE {addresses['new']}" for hook in ("join", "ready")]
    assert read_hook_log(harness) == ["drain workers-0 ACTIVE", *calls]
    assert "trial-workers-0.old" not in {port["name"] for port in harness.list_neutron_resources("ports")}
    harness.assert_empty_preview()


@pytest.mark.soak
def test_new_networks_stay_without_in_place_and_after_refresh(harness):
    with harness.edit_temporarily({"pools": {"workers": {"roll": {"in_place": []}}}}):
        harness.assert_empty_preview(refresh=True)
        assert "Nothing to roll" in harness.run_oscluster("roll", harness.stack, "--dry-run").stdout


@pytest.mark.soak
def test_resize_over_quota_is_rejected_before_drain(harness):
    harness.admin.set_compute_quotas(harness.project.id, cores=2)
    with harness.edit_temporarily({"pools": {"workers": {"flavor": "m1.large"}}}), harness.assert_no_writes():
        assert "requires 2 more cores" in harness.run_oscluster("roll", harness.stack, expect_success=False).stderr
    harness.admin.set_compute_quotas(harness.project.id, cores=-1)


@pytest.mark.soak
def test_resize_survives_kill_in_each_step(harness):
    edit_workers(harness, flavor="m1.large")
    command = ("oscluster", "roll", harness.stack)
    with create_fault_files(harness, "hang-drain"), harness.run_then_kill(*command):
        wait_until(lambda: read_hook_log(harness))
    with create_fault_files(harness, "hang-join"), harness.run_then_kill(*command):
        wait_until(lambda: get_server_state(harness)[0] != "ACTIVE")
    for hook in ("join", "ready"):
        clear_hook_log(harness)
        with create_fault_files(harness, f"hang-{hook}"), harness.run_then_kill(*command):
            wait_until(lambda hook=hook: any(line.startswith(hook) for line in read_hook_log(harness)))
        assert get_server_state(harness) == ("VERIFY_RESIZE", "m1.large")
    harness.run_oscluster("roll", harness.stack)
    assert get_server_state(harness) == ("ACTIVE", "m1.large")
    assert [action.action for action in harness.cloud.compute.server_actions(harness.server_id)].count("resize") == 3
    harness.run_oscluster("status", harness.stack, "--check")
