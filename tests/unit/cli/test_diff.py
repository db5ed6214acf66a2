import pytest

from tests.support.edits import DROP
from tests.support.stack_files import edit_workers, write_stack_file


def test_json_lists_node_changes_and_both_files_use_the_new_stack_name(oscluster, tmp_path):
    edit = {"nodes": {"workers-1": {"state": "absent"}, "masters-0": {"replace": "3f2a9c1e"}}}
    old, new = (
        write_stack_file(tmp_path / "a.yaml"),
        write_stack_file(tmp_path / "b.yaml", edit, edit_workers(image="debian")),
    )
    assert {
        "added": ["workers-4"],
        "leaving": ["workers-1"],
        "replaced": ["masters-0"],
        "stale": ["workers-0", "workers-2", "workers-3"],
        "problems": [],
    }.items() <= oscluster("diff", old, new, "--format", "json").json().items()


def test_rejected_edit_exits_with_1(oscluster, tmp_path):
    old, new = (
        write_stack_file(tmp_path / "a.yaml"),
        write_stack_file(tmp_path / "b.yaml", {"pools": {"workers": DROP}}),
    )
    output = oscluster("diff", old, new, code=1).out
    assert output.startswith("b: REFUSED: 1 problem")
    assert "workers: {state: absent}" in output


def test_invalid_new_file_is_reported_in_the_review(oscluster, tmp_path):
    old, _ = write_stack_file(tmp_path / "a.yaml"), write_stack_file(tmp_path / "b.yaml", edit_workers(count="x"))
    (diagnostic,) = oscluster("diff", old, "b.yaml", "--format", "json", code=1).json()["problems"]
    assert (diagnostic["file"], diagnostic["key"], diagnostic["line"] > 1) == ("b.yaml", "pools.workers.count", True)


def test_invalid_or_missing_old_file_is_accepted(oscluster, tmp_path):
    old, new = write_stack_file(tmp_path / "a.yaml", edit_workers(count="x")), write_stack_file(tmp_path / "b.yaml")
    assert "not compared" in oscluster("diff", old, new).out.splitlines()[0]
    assert "none.yaml does not exist" in oscluster("diff", "none.yaml", new).out


def test_old_file_outside_repository_has_read_limits_of_new_file(oscluster, tmp_path):
    (tmp_path / "repository/.git").mkdir(parents=True)
    (tmp_path / "boot.sh").write_text("#!/bin/sh")
    content = edit_workers(user_data_file=str(tmp_path / "boot.sh"))
    output = oscluster(
        "diff",
        write_stack_file(tmp_path / "old/a.yaml", content),
        write_stack_file(tmp_path / "repository/a.yaml", content),
    ).out
    assert output.startswith("a: No change")
    assert "outside the repository were not read" in output


def test_single_file_argument_prints_usage(oscluster):
    assert "diff OLD NEW" in oscluster("diff", "a.yaml", code=1).err


@pytest.mark.parametrize(
    ("edit", "careful_code", "data_loss_code"),
    [
        (edit_workers(count=5), 0, 0),
        (edit_workers(count=3), 3, 0),
        ({"pools": {"masters": {"state": "absent"}}}, 3, 3),
        ({"pools": {"workers": DROP}}, 1, 1),
    ],
)
def test_fail_on_sets_the_exit_code_and_still_prints_the_review(
    oscluster, tmp_path, edit, careful_code, data_loss_code
):
    paths = write_stack_file(tmp_path / "a.yaml"), write_stack_file(tmp_path / "b.yaml", edit)
    assert oscluster("diff", *paths, "--fail-on", "careful", code=careful_code).out.startswith("b: ")
    review = oscluster("diff", *paths, "--fail-on", "data-loss", "--format", "json", code=data_loss_code).json()
    assert review["data_loss"] is review["stacks"]["b"]["data_loss"] is (data_loss_code == 3)
