import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from oscluster import cli

CLI_COMMAND = [sys.executable, "-c", "from oscluster.cli import main; main()"]


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["oscluster", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, capsys.readouterr().out

    return run_cli


def test_help_lists_all_commands_without_importing_them():
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); " + CLI_COMMAND[-1]
    process = subprocess.run([*CLI_COMMAND[:-1], script, "--help"], capture_output=True, text=True, check=True)
    assert all(summary[:12] in process.stdout for _, summary in cli.COMMANDS.values())
    assert "\x1b" not in process.stdout
    modules = process.stderr.split()
    assert [name for name in modules if name.startswith(("oscluster.cli.", "pydantic", "pulumi", "openstack"))] == []


@pytest.mark.parametrize("name", sorted(cli.COMMANDS.keys() - {"sandbox"}))
def test_command_help_has_example(run_cli, name):
    exit_code, text = run_cli(name, "--help")
    assert exit_code == 0
    assert f"oscluster {name}" in text.partition("\n")[2]


def test_version_option_prints_package_version(run_cli):
    assert run_cli("--version") == (0, version("oscluster") + "\n")


def test_bash_completes_commands_and_choices(run_cli):
    script = run_cli("completion", "bash")[1]
    query = 'COMP_WORDS=(oscluster {}); COMP_CWORD={}; $(complete -p oscluster | grep -o "_[a-z_]*"); echo $COMPREPLY\n'
    bash_input = script + query.format("exp", 1) + query.format("export kub", 2)
    assert subprocess.run(["bash"], input=bash_input, capture_output=True, text=True).stdout.split() == [
        "export",
        "kubespray",
    ]


def test_unreadable_file_error_is_one_line(run_cli, tmp_path):
    exit_code, _ = run_cli("init", str(tmp_path / "new"), "--public-key", str(tmp_path))
    assert exit_code == f"{tmp_path}: Is a directory"


def test_keyboard_interrupt_exits_130_without_output(run_cli, monkeypatch):
    def raise_interrupt(arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(cli, "app", raise_interrupt)
    assert run_cli("validate") == (130, "")


def test_closed_stdout_pipe_exits_141_without_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([*CLI_COMMAND, "schema"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (141, b"")
