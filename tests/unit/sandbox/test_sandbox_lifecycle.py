import subprocess
import sys
from pathlib import Path

import pytest

from oscluster.errors import OsclusterError
from oscluster.sandbox import Sandbox, processes, runtime


def test_default_root_is_in_nearest_pulumi_project(tmp_path, monkeypatch):
    (tmp_path / "stacks").mkdir()
    monkeypatch.chdir(tmp_path / "stacks")
    monkeypatch.delenv("OSCLUSTER_SANDBOX", raising=False)
    assert Sandbox().root == tmp_path / "stacks/.sandbox"
    (tmp_path / "Pulumi.yaml").touch()
    assert Sandbox().root == tmp_path / ".sandbox"
    monkeypatch.setenv("OSCLUSTER_SANDBOX", "other")
    assert Sandbox().root == tmp_path / "stacks/other"


@pytest.mark.parametrize("name", ["clouds.yaml", "ports.json", "run/nova.pid"])
def test_up_and_down_do_not_modify_non_sandbox_directory(tmp_path, name):
    (user_file := tmp_path / name).parent.mkdir(exist_ok=True)
    user_file.write_text("mine")
    Sandbox(tmp_path).down()
    assert {file: file.read_text() for file in tmp_path.rglob("*") if file.is_file()} == {user_file: "mine"}
    with pytest.raises(OsclusterError, match="not empty"):
        Sandbox(tmp_path).up()
    assert {file: file.read_text() for file in tmp_path.rglob("*") if file.is_file()} == {user_file: "mine"}


@pytest.mark.parametrize(
    ("directory", "extra", "expected_message"), [("a$b", [], "as a variable"), ("box", ["swift"], "heat, magnum")]
)
def test_up_rejects_invalid_arguments_before_writing(tmp_path, directory, extra, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        Sandbox(tmp_path / directory).up(extra)
    assert not list(tmp_path.iterdir())


def test_missing_sandbox_error_suggests_up(tmp_path):
    sandbox = Sandbox(tmp_path / "none")
    sandbox.down()
    assert not sandbox.running
    for method in (sandbox.env, sandbox.set, sandbox.requests, lambda: sandbox.add_project("mine")):
        with pytest.raises(OsclusterError, match="oscluster sandbox up"):
            method()
    assert not list(tmp_path.iterdir())


def test_down_kills_service_but_not_process_with_reused_pid(stopped_sandbox):
    sleep_script = "import time; time.sleep(60)"
    (stopped_sandbox.root / "daemon").mkdir()
    (stopped_sandbox.root / "daemon/serve.py").write_text(sleep_script)
    service_process = processes.spawn_process(stopped_sandbox.root, Path(sys.prefix), "nova", "serve")
    unrelated_process = subprocess.Popen([sys.executable, "-c", sleep_script], start_new_session=True)
    try:
        (stopped_sandbox.root / "run/glance.pid").write_text(str(unrelated_process.pid))
        assert stopped_sandbox.services == ["nova"]
        stopped_sandbox.down()
        assert (service_process.wait(), stopped_sandbox.services) == (-9, [])
    finally:
        unrelated_process.terminate()
    assert unrelated_process.wait() == -15


def test_listener_uses_preferred_port_unless_in_use():
    with processes.create_listener(0) as first:
        port = first.getsockname()[1]
        with processes.create_listener(port) as second:
            assert second.getsockname()[1] != port
    with processes.create_listener(port) as reopened:
        assert reopened.getsockname() == ("127.0.0.1", port)


def test_lock_file_contains_direct_requirements():
    direct_requirements = runtime.LOCK_FILE.with_suffix(".in").read_text().splitlines()
    assert set(direct_requirements) <= set(runtime.LOCK_FILE.read_text().splitlines())
