"""Seeded sequences of edits and faults on the real engine, compared with a model. See docs/testing.md."""

import shutil

import pytest

from tests.e2e.harness import CHECKOUT
from tests.e2e.soak import actions
from tests.e2e.soak.day_two_actions import DAY_TWO_ACTIONS
from tests.e2e.soak.edits import INITIAL_FILE
from tests.e2e.soak.offline import OfflineRunner
from tests.e2e.soak.runner import SoakRunner
from tests.e2e.soak.sequence import run_sequence
from tests.support.edits import DROP, merge_edits

ONE_WORKER = merge_edits(INITIAL_FILE, {"pools": {"masters": {"count": 1}, "workers": {"count": 1}}})


def test_short_sequence_keeps_guarantees(sandbox, tmp_path):
    soak = SoakRunner(sandbox, tmp_path, seed=0)
    soak.build()
    for action in (
        actions.apply_accepted_edit,
        actions.apply_rejected_edit,
        actions.kill_update,
        actions.delete_server_manually,
        actions.apply_rejected_edit,
    ):
        actions.run_action(soak, action)
    assert soak.counts["diff: predicted"] > 0


@pytest.mark.soak
def test_each_day_two_action_keeps_guarantees(sandbox, tmp_path):
    soak = SoakRunner(sandbox, tmp_path, seed=0)
    soak.build(ONE_WORKER)
    for action in DAY_TWO_ACTIONS:
        actions.run_action(soak, action)
    assert len(soak.steps) == 1 + len(DAY_TWO_ACTIONS)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, 11))
def test_long_sequence_keeps_guarantees(sandbox, tmp_path, seed):
    soak = SoakRunner(sandbox, tmp_path, seed)
    run_sequence(soak, 30)
    actions.run_action(soak, actions.destroy)
    assert soak.counts["diff: predicted"] > soak.counts["diff: depends on history"]


@pytest.mark.soak
def test_planner_matches_model_for_5000_steps(tmp_path):
    assert sum(OfflineRunner(seed, tmp_path).run(40)["steps"] for seed in range(125)) == 5000


def change_image(soak):
    soak.apply_file(["change_image"], merge_edits(ONE_WORKER, {"defaults": {"image": "debian-13"}}))


def delete_volume_lines(soak):
    soak.apply_file(["delete_volume_lines"], merge_edits(ONE_WORKER, {"nodes": {"workers-0": {"volumes": DROP}}}))


def delete_server_and_update(soak):
    actions.delete_server(soak, "masters-0")
    soak.apply_file([], ONE_WORKER)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("source", "safeguard", "replacement", "action", "expected_error"),
    [
        ("oscluster/components/server.py", '    "image_id",\n', "", change_image, "guarantee 1: lost the server"),
        (
            "oscluster/engine/node_changes.py",
            "raise OsclusterError(*plan.diagnostics)",
            "pass",
            delete_volume_lines,
            "lost the volume",
        ),
        (
            "oscluster/engine/program.py",
            "atexit.register(",
            "print(",
            delete_server_and_update,
            "guarantee 4: succeeded",
        ),
    ],
    ids=["ignore_changes", "validation", "exit status"],
)
def test_checks_detect_removed_safeguard(sandbox, tmp_path, source, safeguard, replacement, action, expected_error):
    shutil.copytree(CHECKOUT / "oscluster", tmp_path / "product/oscluster")
    shutil.copytree(CHECKOUT / "components", tmp_path / "product/oscluster/components")
    path = tmp_path / "product" / source
    assert path.read_text().count(safeguard) == 1
    path.write_text(path.read_text().replace(safeguard, replacement))
    soak = SoakRunner(sandbox, tmp_path / "project", seed=0)
    soak.env["PYTHONPATH"] = str(tmp_path / "product")
    soak.build(ONE_WORKER)
    with pytest.raises(AssertionError, match=expected_error):
        action(soak)
