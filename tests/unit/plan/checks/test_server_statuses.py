"""Every Nova status has a defined result, which the manual lists."""

import re
from dataclasses import replace

import pytest

from oscluster.errors import OsclusterError
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.peers import check_peers_running
from oscluster.plan.checks.blocked_edits import list_blocked_edits, list_inactive_nodes
from oscluster.plan.checks.health import SERVER_STATUSES
from tests.support.cloud import FakeCloud, replace_node
from tests.support.stacks import ROOT, assert_accepted, get_rejection, get_warnings

# The values of `_STATE_MAP` in nova/api/openstack/common.py, and UNKNOWN for an unreachable cell.
RUNNING = ["ACTIVE", "MIGRATING", "PASSWORD"]
STOPPED = ["SHUTOFF", "PAUSED", "SUSPENDED", "RESCUE", "SHELVED", "SHELVED_OFFLOADED"]
TRANSITIONAL = ["REBOOT", "HARD_REBOOT", "REBUILD", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE"]
FAILED = ["BUILD", "ERROR", "UNKNOWN", "SOFT_DELETED", "DELETED"]
ALL_STATUSES = [*RUNNING, *STOPPED, *TRANSITIONAL, *FAILED]
UPDATABLE = ["ACTIVE", "SHUTOFF", "PAUSED"]
NODE = "masters-0"


def deploy(status, power_state="active"):
    cloud = FakeCloud("pools: {workers: null, masters: {volumes: {data: {size_gb: 10}}}}")
    cloud.set_status(NODE, status)
    server = replace(cloud.record.nodes[NODE].server, power_state=power_state)
    cloud.record = replace_node(cloud.record, NODE, server=server)
    return cloud


def test_code_and_manual_list_every_status():
    assert sorted(SERVER_STATUSES) == sorted(ALL_STATUSES)
    section = (ROOT / "docs/changing.md").read_text().partition("## Server statuses")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]
    documented = {
        status: (state, updates == "yes", refresh == "yes")
        for statuses, state, updates, refresh in rows
        for status in re.findall(r"\w+", statuses)
    }
    assert documented == {
        status: (rule.state, rule.accepts_updates, rule.can_refresh) for status, rule in SERVER_STATUSES.items()
    }


@pytest.mark.parametrize("status", [*ALL_STATUSES, "VENDOR_STATUS"])
def test_status_is_running_reported_or_a_fault(status):
    plan = assert_accepted(deploy(status).plan())
    is_inactive = status not in RUNNING + FAILED
    assert list(plan.faults) == ([NODE] if status in FAILED else [])
    assert list_inactive_nodes(plan) == ({NODE: status} if is_inactive else {})
    assert (f"not running: {NODE} ({status})" in get_warnings(plan)) == is_inactive
    assert (list_blocked_edits(plan), plan.stale_nodes) == ({}, {})
    assert LiveCluster(plan).is_running(NODE) == (status in RUNNING)


@pytest.mark.parametrize("status", ALL_STATUSES[len(RUNNING) :])
def test_peer_that_is_not_running_blocks_roll_and_replacement(status):
    cloud = deploy(status)
    with pytest.raises(OsclusterError, match=f"{NODE} is {status}"):
        check_peers_running(LiveCluster(cloud.plan()), ["masters-1"], "lab")
    assert "quorum requires 2" in get_rejection(cloud.plan(cloud.make_replace_edit("masters-1")))


@pytest.mark.parametrize("status", [*RUNNING, *STOPPED, *TRANSITIONAL])
def test_edit_is_applied_or_named(status):
    edit = "{tags: [a], pools: {masters: {metadata: {team: a}, volumes: {data: {size_gb: 20}, logs: {size_gb: 1}}}}}"
    plan = assert_accepted(deploy(status).plan(edit))
    volumes = plan.nodes[NODE].volumes
    if status in UPDATABLE:
        assert (list_blocked_edits(plan), volumes["data"].size_gb, volumes["logs"].attach) == ({}, 20, True)
    else:
        assert (volumes["data"].size_gb, volumes["logs"].attach) == (10, False)
        assert list_blocked_edits(plan)[NODE].message == (
            f"{NODE} is {status}, so the update cannot change its metadata (team), or change its tags, "
            "or grow the volume data, or attach the volume logs"
        )


@pytest.mark.parametrize("status", ["SUSPENDED", "RESCUE", "REBOOT", "ERROR"])
def test_detach_that_nova_would_reject_is_rejected(status):
    edit = "pools: {masters: {volumes: {data: {state: absent}}}}"
    cloud = deploy(status)
    assert f"{NODE} is {status}, so the volume data cannot be detached" in get_rejection(cloud.plan(edit))
    assert_accepted(cloud.plan(edit, cloud.make_replace_edit(NODE)))


@pytest.mark.parametrize("status", ALL_STATUSES)
def test_server_stored_as_stopped_is_never_started(status):
    assert deploy(status, power_state="shutoff").plan().nodes[NODE].server.keeps_power_state


def test_server_stored_as_shelved_is_not_unshelved():
    assert "would unshelve its server" in get_rejection(deploy("SHELVED", power_state="shelved").plan())


def test_removal_of_metadata_and_tags_is_named_but_foreign_entries_are_not():
    cloud = deploy("SUSPENDED")
    cloud.set_status(NODE, "SUSPENDED", metadata={"team": "a", "foreign": "b"}, tags=["a"])
    assert list_blocked_edits(cloud.plan()) == {}
    server = replace(cloud.record.nodes[NODE].server, metadata_keys=frozenset({"team"}), tags=frozenset({"a"}))
    cloud.record = replace_node(cloud.record, NODE, server=server)
    assert list_blocked_edits(cloud.plan())[NODE].message.endswith("change its metadata (team), or change its tags")
