import io
import subprocess
import sys

import pytest

from oscluster.cli.output import apply_style
from tests.support.edits import DROP
from tests.support.stack_files import edit_workers, write_stack_file


def test_validate_prints_one_line_per_stack(oscluster, tmp_path):
    write_stack_file(tmp_path / "stacks/a.yaml")
    write_stack_file(tmp_path / "stacks/b.yaml", edit_workers(count=1))
    assert oscluster("validate").out.splitlines() == [
        "stacks/a.yaml: valid, 7 nodes in 2 pools, 1 network",
        "stacks/b.yaml: valid, 4 nodes in 2 pools, 1 network",
    ]


def test_validate_continues_after_invalid_file_and_exits_1(oscluster, tmp_path):
    write_stack_file(tmp_path / "stacks/bad.yaml", edit_workers(count="many", flavour="big"))
    write_stack_file(tmp_path / "stacks/good.yaml")
    result = oscluster("validate", "bad", "goood", "stacks/good.yaml", code=1)
    assert all(text in result.err for text in ("'many' is not an integer", "`flavor`?", "Did you mean `good`?"))
    assert result.out.startswith("stacks/good.yaml: valid")


def test_planner_error_fails_validation(oscluster, tmp_path):
    path = write_stack_file(tmp_path / "a.yaml", edit_workers(user_data="x" * 60_000))
    assert "Nova's limit" in oscluster("validate", path, code=1).err


def test_unreachable_cluster_prints_warning(oscluster, tmp_path):
    path = write_stack_file(tmp_path / "a.yaml", {"ssh": DROP})
    assert "the nodes are unreachable" in oscluster("validate", path).err


def test_validate_without_stack_files_fails(oscluster):
    assert "no stack file" in oscluster("validate", code=1).err


@pytest.mark.parametrize(
    ("is_terminal", "no_color", "expect_color"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_style_requires_terminal_and_unset_no_color(monkeypatch, is_terminal, no_color, expect_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    assert apply_style("x", "bold red", stream) == ("\x1b[1;31mx\x1b[0m" if expect_color else "x")


def test_offline_commands_import_no_sdk_or_rich(tmp_path):
    path = str(write_stack_file(tmp_path / "a.yaml"))
    commands = [["validate", path], ["show", path], ["diff", path, path], ["schema"]]
    script = f"""
import sys
from oscluster.cli import app
for command in {commands}:
    app(command, result_action="return_value")
assert not {{"pulumi", "pulumi_openstack", "openstack", "rich"}} & sys.modules.keys()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "a: No change" in result.stdout
