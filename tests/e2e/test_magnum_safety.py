"""Magnum on the real engine: no failed poll or omitted key deletes nodes, and no label leaks a secret."""

import pytest

from oscluster.sandbox import RequestFault
from tests.e2e.release import use_release
from tests.e2e.test_magnum import TEMPLATE, MagnumClient
from tests.support.edits import DROP

TEMPLATE_LABELS = {"kube_tag": "v1.31.0", "api_key": "canary-1", "registry": "https://canary-2@registry.example"}
LABELED_STACK = {
    "templates": {"k8s": TEMPLATE | {"labels": TEMPLATE_LABELS}},
    "clusters": {
        "apps": {
            "template": "k8s",
            "labels": {"db_pass": "canary-3"},
            "node_groups": {"gpu": {"count": 1, "labels": {"private_key": "canary-4"}}},
        }
    },
}


def write_magnum_stack(harness, magnum_section):
    harness.content = {}
    harness.edit_file({"magnum": magnum_section})


def list_magnum_writes(harness, start_index):
    return [(method, path) for method, path in harness.list_writes()[start_index:] if path.startswith("/v1/cluster")]


def test_released_stack_has_its_secret_labels_encrypted_by_one_up_without_a_write(create_harness):
    harness = create_harness()
    magnum = MagnumClient(harness)
    write_magnum_stack(harness, LABELED_STACK)
    with use_release(harness):
        harness.up()
    assert all(f"canary-{number}" in harness.checkpoint_path.read_text() for number in (1, 2, 3, 4))
    write_count = len(harness.list_writes())

    output = harness.up("--diff")

    assert "canary-" not in harness.checkpoint_path.read_text()
    assert "canary-" not in output
    harness.assert_empty_preview(refresh=True)
    assert "canary-" not in harness.checkpoint_path.read_text()
    assert list_magnum_writes(harness, write_count) == []
    assert magnum.get_cluster()["labels"] == TEMPLATE_LABELS | {"db_pass": "canary-3"}


@pytest.mark.soak
def test_released_cluster_whose_labels_differ_from_the_file_is_not_replaced(create_harness):
    """After an upgrade the provider reads the template's other labels into the cluster's `labels` output."""
    harness = create_harness()
    write_magnum_stack(harness, LABELED_STACK)
    with use_release(harness):
        harness.up()
        MagnumClient(harness).apply_edit(
            {"k8s": {"labels": {"kube_tag": "v1.32.0", "added": "later", "my_token": "canary-5"}}}
        )
    write_count = len(harness.list_writes())

    harness.up("--refresh")

    assert "canary-" not in harness.checkpoint_path.read_text()
    harness.assert_empty_preview(refresh=True)
    assert list_magnum_writes(harness, write_count) == []


class TestNewStack:
    """The tests share one stack, and run in order."""

    @pytest.fixture(scope="class")
    @classmethod
    def harness(cls, create_harness):
        return create_harness()

    def test_failed_poll_is_rejected_until_repair_and_the_cluster_survives(self, harness):
        magnum = MagnumClient(harness)
        write_magnum_stack(harness, LABELED_STACK)
        harness.edit_file({"magnum": {"clusters": {"apps": {"node_count": 3, "labels": DROP, "node_groups": DROP}}}})
        harness.sandbox.set(harness.project, fail_requests=[RequestFault("GET", "/v1/clusters/*-*", 400, times=1)])
        assert "canary-" not in harness.up("--diff", expect_success=False)
        cluster_id = magnum.get_cluster()["uuid"]

        assert "oscluster repair" in harness.assert_rejected()
        assert "Read the Magnum cluster trial-apps" in harness.run_oscluster("repair", "trial", "--yes").text
        harness.up()

        assert magnum.get_cluster()["uuid"] == cluster_id

    def test_omitted_node_count_keeps_the_workers(self, harness):
        magnum = MagnumClient(harness)
        assert magnum.apply_edit(node_count=DROP) == []
        assert magnum.get_node_counts()["default-worker"] == 3

    def test_no_state_file_has_a_secret_label(self, harness):
        state_files = [path for path in (harness.directory / "state").rglob("*") if path.is_file()]
        assert any(b"v1.31.0" in path.read_bytes() for path in state_files)
        assert [path for path in state_files if b"canary-" in path.read_bytes()] == []

    @pytest.mark.soak
    def test_failed_poll_is_rejected_until_repair_and_the_node_group_survives(self, harness):
        magnum = MagnumClient(harness)
        harness.edit_file({"magnum": {"clusters": {"apps": {"node_groups": {"gpu": {"count": 1, "max_count": 5}}}}}})
        harness.sandbox.set(harness.project, fail_requests=[RequestFault("GET", "*/nodegroups/*-*-*-*", 400, times=1)])
        harness.up(expect_success=False)
        expected_ids = magnum.get_ids()

        assert "the wait for the node group gpu" in harness.assert_rejected()
        harness.run_oscluster("repair", "trial", "--yes")
        harness.up()

        assert magnum.get_ids() == expected_ids

    @pytest.mark.soak
    def test_omitted_bounds_do_not_shrink_an_autoscaled_group(self, harness):
        MagnumClient(harness).resize_group("gpu", 4)
        harness.refresh()
        output = harness.assert_rejected(
            {"magnum": {"clusters": {"apps": {"node_groups": {"gpu": {"max_count": DROP}}}}}}
        )
        assert "without autoscaling, gpu would shrink from 4 nodes to 1" in output


@pytest.mark.soak
def test_retried_poll_does_not_replace_the_cluster(create_harness):
    harness = create_harness()
    write_magnum_stack(harness, {"templates": {"k8s": TEMPLATE}, "clusters": {"apps": {"template": "k8s"}}})
    harness.sandbox.set(harness.project, fail_requests=[RequestFault("GET", "/v1/clusters/*-*", 503, times=1)])
    harness.up(expect_success=None)
    harness.run_oscluster("repair", "trial", "--yes")
    harness.up()
    cluster_writes = [method for method, path in harness.list_writes() if path.startswith("/v1/clusters")]
    assert cluster_writes == ["POST"]
