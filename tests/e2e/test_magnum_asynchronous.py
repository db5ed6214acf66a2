"""Magnum starts each operation only after its response. The tests share one stack, and run in order."""

import pytest

from tests.e2e.release import use_release
from tests.e2e.test_magnum import TEMPLATE, MagnumClient

CLUSTERS = {
    "apps": {"template": "k8s", "node_count": 1, "node_groups": {"batch": {"count": 1}}},
    "labeled": {
        "template": "k8s",
        "labels": {"db_pass": "secret"},
        "node_groups": {"gpu": {"count": 1, "max_count": 3, "labels": {"team": "a"}}},
    },
}


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.sandbox.set(harness.project, magnum_delay_seconds=2)
    harness.content = {}
    harness.edit_file({"magnum": {"templates": {"k8s": TEMPLATE}, "clusters": CLUSTERS}})
    return harness


def test_create_succeeds_although_the_first_poll_finds_nothing(harness):
    harness.up()

    requests = [request for request in harness.sandbox.requests(harness.project) if request.service == "magnum"]
    assert any(request.status == 404 for request in requests)
    assert [method for method, path in harness.list_writes() if path.startswith("/v1/clusters")] == ["POST"] * 4
    assert MagnumClient(harness).get_node_counts() == {"default-master": 1, "default-worker": 1, "batch": 1}
    harness.assert_empty_preview()


@pytest.mark.parametrize("node_count", [3, pytest.param(0, marks=pytest.mark.soak)])
def test_node_count_changes_although_the_driver_has_no_cluster_update(harness, node_count):
    magnum = MagnumClient(harness)
    expected_ids = magnum.get_ids()

    magnum.apply_edit(node_count=node_count)

    assert magnum.get_node_counts()["default-worker"] == node_count
    assert magnum.get_cluster()["status"] == "UPDATE_COMPLETE"
    assert magnum.get_ids() == expected_ids
    harness.assert_empty_preview()


@pytest.mark.soak
def test_released_cluster_without_labels_is_not_replaced(create_harness):
    harness = create_harness()
    harness.content = {}
    harness.edit_file({"magnum": {"templates": {"k8s": TEMPLATE}, "clusters": {"apps": CLUSTERS["apps"]}}})
    with use_release(harness):
        harness.up()

    assert MagnumClient(harness).apply_edit() == []
    harness.assert_empty_preview(refresh=True)
