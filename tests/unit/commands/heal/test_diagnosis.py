from dataclasses import replace

import pytest

from oscluster.commands.heal.diagnosis import Diagnosis
from oscluster.operations.nodes.live_cluster import LiveCluster
from tests.support.cloud import FakeCloud
from tests.support.live_clusters import set_checkpoint


def diagnose(statuses, unready=(), worker_count=5, **attributes):
    cloud = FakeCloud({"pools": {"workers": {"count": worker_count}}})
    for node, status in statuses.items():
        if status == "GONE":
            cloud.delete("server", cloud.get_server_id(node))
        else:
            cloud.set_status(node, status, **attributes)
    return Diagnosis(LiveCluster(cloud.plan()), {node: node not in unready for node in cloud.record.nodes})


def list_actions(diagnosis, node):
    skip_reasons = {"reboot": diagnosis.get_reboot_skip_reason, "replace": diagnosis.get_replacement_skip_reason}
    return [action for action, get_skip_reason in skip_reasons.items() if not get_skip_reason(node)]


@pytest.mark.parametrize(
    "status", ["SHUTOFF", "PAUSED", "SUSPENDED", "RESCUE", "SHELVED", "BUILD", "UNKNOWN", "RESIZE"]
)
def test_stopped_busy_or_unreachable_server_is_not_failed(status):
    assert diagnose({"workers-0": status}, unready=["workers-0"]).failed_nodes == []


@pytest.mark.parametrize(
    ("node", "statuses", "expected_actions"),
    [
        ("workers-0", {}, ["reboot", "replace"]),
        ("workers-0", {"workers-0": "GONE"}, ["replace"]),
        ("masters-0", {}, ["reboot"]),
        ("masters-0", {"masters-0": "MIGRATING"}, ["reboot"]),
        ("masters-0", {"masters-0": "ERROR"}, ["reboot", "replace"]),
        ("masters-0", {"masters-1": "SHUTOFF"}, []),
        ("masters-0", {"masters-0": "ERROR", "masters-1": "SHUTOFF"}, ["reboot"]),
    ],
)
def test_actions_depend_on_role_status_and_quorum(node, statuses, expected_actions):
    diagnosis = diagnose(statuses, unready=[node])
    assert (diagnosis.failed_nodes, list_actions(diagnosis, node)) == ([node], expected_actions)


def test_running_node_is_not_replaced_if_its_reboot_was_rejected_or_no_node_is_ready():
    diagnosis = diagnose({}, unready=["workers-0"])
    assert list_actions(replace(diagnosis, reboot_errors={"workers-0": "503"}), "workers-0") == ["reboot"]
    assert list_actions(replace(diagnosis, readiness={"workers-0": False}), "workers-0") == ["reboot"]


def test_locked_server_gets_no_action():
    assert list_actions(diagnose({"workers-0": "ERROR"}, locked=True), "workers-0") == []


@pytest.mark.parametrize(
    ("failed_count", "worker_count", "exceeds_limit"), [(1, 1, 0), (2, 5, 0), (2, 4, 1), (3, 5, 1)]
)
def test_failure_limit_is_exceeded_with_several_nodes_and_over_40_percent(failed_count, worker_count, exceeds_limit):
    diagnosis = diagnose({"workers-0": "ERROR"}, [f"workers-{index}" for index in range(1, failed_count)], worker_count)
    assert len(list(diagnosis.find_failed_pools())) == exceeds_limit


def test_stopped_server_is_reported_only_if_its_replacement_has_started():
    cloud = FakeCloud({"pools": {"workers": {"count": 2}}})
    for node in ("workers-0", "workers-1"):
        cloud.set_status(node, "SHUTOFF")
    set_checkpoint(cloud, "workers-1", f"started:{cloud.get_server_id('workers-1')}")
    (error,) = Diagnosis(LiveCluster(cloud.plan()), {}).find_interrupted_shutdowns()
    assert error.message.startswith("workers-1 is SHUTOFF")
