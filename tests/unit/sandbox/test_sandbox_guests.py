"""The checks that run before a sandbox with guests changes anything, and `sandbox exec` without guests."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from oscluster.errors import OsclusterError
from oscluster.sandbox import Sandbox
from oscluster.sandbox.daemon.guests import linux
from oscluster.sandbox.guests import images, preflight


@pytest.fixture
def programs_directory(tmp_path_factory, monkeypatch):
    """Simulate a host that meets every requirement, and return the directory of its programs."""
    directory = tmp_path_factory.mktemp("bin")
    for program in preflight.PACKAGES_BY_PROGRAM:
        (directory / program).touch(0o755)
    monkeypatch.setattr(linux, "SYSTEM_PATH", str(directory))
    monkeypatch.setattr(linux, "find_cgroup_root", lambda: directory)
    monkeypatch.setattr(preflight, "DEVICES", [os.devnull])
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(release="6.1.0-18-amd64"))
    assert preflight.diagnose_requirements() == []
    return directory


def get_startup_error(root):
    with pytest.raises(OsclusterError) as error:
        Sandbox(root).up(["guests"])
    return str(error.value)


def test_up_names_every_unmet_requirement_and_writes_nothing(programs_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(release="5.4.0-200-generic"))
    monkeypatch.setattr(linux, "find_cgroup_root", lambda: tmp_path / "missing")
    monkeypatch.setattr(preflight, "DEVICES", ["/dev/missing"])
    for program in ("mmdebstrap", "systemd-nspawn"):
        (programs_directory / program).unlink()
    message = get_startup_error(tmp_path / "box")
    for expected in ("root", "/dev/missing", "cgroup2", "5.14", "apt-get install mmdebstrap systemd-container"):
        assert expected in message
    assert not list(tmp_path.iterdir())


def test_up_requires_linux(programs_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert get_startup_error(tmp_path / "box").startswith("Guests require Linux, and this is darwin.")
    assert not list(tmp_path.iterdir())


def test_up_does_not_add_guests_to_existing_sandbox(programs_directory, stopped_sandbox):
    assert "was created without guests" in get_startup_error(stopped_sandbox.root)
    assert not stopped_sandbox.has_guests


def test_stopped_sandbox_has_no_namespace_to_enter(programs_directory, stopped_sandbox):
    stopped_sandbox.guest_layout.directory.mkdir()
    with pytest.raises(OsclusterError, match="is not running"):
        stopped_sandbox.enter_namespace()


def test_kernel_object_names_depend_on_resolved_directory(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "one")
    one, link, two = (Sandbox(tmp_path / name).guest_layout.name for name in ("one", "link", "two"))
    assert one == link != two


def test_images_use_debian_mirrors_of_host(tmp_path, monkeypatch):
    (tmp_path / "apt-get").write_text(
        "#!/bin/sh\necho http://mirror.example/debian/; echo http://mirror.example/debian/"
    )
    (tmp_path / "unshare").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/arguments; exit 1')
    for program in tmp_path.iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(OsclusterError, match="mmdebstrap"):
        images.ensure_guest_image(lambda *_: None)
    assert (tmp_path / "arguments").read_text().endswith("/root http://mirror.example/debian/\n")


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_output"),
    [
        (["sh", "-c", "echo $OS_CLOUD $OS_PASSWORD; exit 7"], 7, "sandbox\n"),
        ([], 2, "COMMAND is missing. For a shell, run: oscluster sandbox exec bash\n"),
        (["echo", "a", "--version", "-h"], 0, "a --version -h\n"),
        (["--", "echo", "a", "--help", "--cloud", "b", "--", "-c"], 0, "a --help --cloud b -- -c\n"),
        (["echo", "a", "--help", "--cloud", "b", "--", "-c"], 0, "a --help --cloud b -- -c\n"),
        (["sh", "-c", "yes | head -n 1"], 0, "y\n"),
        (["missing-program"], 1, "Cannot run `missing-program`: No such file or directory\n"),
    ],
)
def test_exec_runs_command_with_sandbox_environment(stopped_sandbox, arguments, expected_status, expected_output):
    command = [Path(sys.executable).with_name("oscluster"), "sandbox", "exec", *arguments]
    env = os.environ | {"OS_PASSWORD": "production"}
    result = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (result.returncode, result.stdout) == (expected_status, expected_output)
