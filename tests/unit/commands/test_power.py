import pytest

from oscluster.commands.power import plan_stages, select_server_ids, split_stage
from oscluster.errors import OsclusterError
from oscluster.operations import power
from oscluster.operations.power import RUNNING, SHELVED, STOPPED, set_power_state
from tests.support.cloud import FakeCloud


@pytest.fixture(scope="module")
def record():
    pools = {"masters": {"count": 1}, "etcd": {"count": 1}, "workers": {"count": 2, "affinity": "anti-affinity"}}
    return FakeCloud({"pools": pools}).record


@pytest.mark.parametrize(
    ("target", "status", "expected"),
    [
        (STOPPED, "ACTIVE", [["workers-0", "workers-1"], ["masters-0"], ["etcd-0"]]),
        (SHELVED, "SHUTOFF", [["workers-0", "workers-1"], ["masters-0"], ["etcd-0"]]),
        (RUNNING, "SHUTOFF", [["etcd-0"], ["masters-0"], ["workers-0", "workers-1"]]),
        (STOPPED, "SHELVED_OFFLOADED", []),
    ],
)
def test_stages_are_ordered_by_role(record, target, status, expected):
    assert plan_stages(record, {node: {"status": status} for node in select_server_ids(record, ())}, target) == expected


@pytest.mark.parametrize(("status", "batch_count"), [("SHELVED_OFFLOADED", 2), ("SHUTOFF", 1)])
def test_members_of_a_hard_server_group_unshelve_sequentially(record, status, batch_count):
    servers = {node: {"status": status} for node in select_server_ids(record, ["workers"])}
    assert len(list(split_stage(record, servers, list(servers)))) == batch_count


def test_unknown_pool_is_rejected(record):
    with pytest.raises(OsclusterError, match="Did you mean `workers`"):
        select_server_ids(record, ["worker"])


def test_failed_server_and_reverted_action_are_errors_and_are_not_retried(monkeypatch):
    statuses, actions = {"a-0": "ERROR", "a-1": "SHELVED_OFFLOADED"}, []
    monkeypatch.setattr(power, "POLL_SECONDS", 0)
    monkeypatch.setattr(power, "fetch_servers", lambda _, ids: {node: {"status": statuses[node]} for node in ids})
    monkeypatch.setattr(power, "send_server_action", lambda _, *arguments: actions.append(arguments))
    failures = set_power_state(None, {"a-0": "id-0", "a-1": "id-1"}, RUNNING, lambda _: None)
    assert [failure.message for failure in failures] == [
        "cannot start a-0: its server is ERROR",
        "cannot start a-1: its server is SHELVED_OFFLOADED",
    ]
    assert actions == [("id-1", "unshelve")]
