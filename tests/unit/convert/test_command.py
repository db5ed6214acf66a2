import pytest

from oscluster.cli import app
from oscluster.errors import OsclusterError


def test_command_prints_stack_file_to_stdout_and_notes_to_stderr(heat_template, capsys):
    app(["convert", "heat", str(heat_template), "--set", "name=a", "--set", "tags=b"], result_action="return_value")
    stdout, stderr = capsys.readouterr()
    assert "name: a" in stdout and "tags: b" in stdout and "missing:" not in stdout
    assert "defaults.image: missing:" in stderr


def test_command_prints_invalid_stack_file_and_fails(heat_template, capsys):
    with pytest.raises(OsclusterError, match="Did you mean `image`"):
        app(["convert", "heat", str(heat_template), "--set", "defaults.imgae=x"])
    assert "imgae: x" in capsys.readouterr().out
