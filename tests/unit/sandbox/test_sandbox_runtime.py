"""Selection of the sandbox's interpreter, with fake Python, uv and micromamba executables."""

import os
import shlex

import pytest

from oscluster.errors import OsclusterError
from oscluster.sandbox.interpreter import ensure_interpreter
from oscluster.sandbox.progress import ignore_progress
from oscluster.sandbox.runtime import ensure_runtime


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nPATH={os.defpath}\n{body}\n")
    path.chmod(0o755)
    return path


def write_python(directory, version="3.14.1"):
    return write_script(directory / "python3.14", f'echo "$0"; echo {shlex.quote(version)}')


@pytest.fixture(autouse=True)
def isolate_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", os.pathsep.join(str(tmp_path / name) for name in ("first", "second")))
    monkeypatch.setattr("uv.find_uv_bin", lambda: str(tmp_path / "uv"))
    write_script(tmp_path / "uv", f'echo "$1 $2" >> {tmp_path}/uv.log; echo "network is unreachable"; exit 1')


@pytest.mark.parametrize("script", ["exit 127", "echo $0; echo 3.15.0", "echo $0; echo 3.14.0 free-threading build"])
def test_unusable_executable_on_path_is_skipped(tmp_path, script):
    write_script(tmp_path / "first/python3.14", script)
    expected_path = write_python(tmp_path / "second")
    assert ensure_interpreter(ignore_progress).path == expected_path


def test_pyenv_shim_ignores_project_version(tmp_path, monkeypatch):
    monkeypatch.setenv("PYENV_VERSION", "3.15")
    write_script(tmp_path / "first/python3.14", '[ "$PYENV_VERSION" = 3.14 ] && echo /real/python && echo 3.14.1')
    assert str(ensure_interpreter(ignore_progress).path) == "/real/python"


def test_uv_download_is_preferred_to_micromamba(tmp_path):
    expected_path = write_python(tmp_path / "managed")
    marker = tmp_path / "downloaded"
    write_script(tmp_path / "uv", f"[ $2 = install ] && touch {marker}; [ -e {marker} ] && echo {expected_path}")
    write_script(tmp_path / "first/micromamba", f"touch {tmp_path}/micromamba.log")
    assert ensure_interpreter(ignore_progress).path == expected_path
    assert not (tmp_path / "micromamba.log").exists()


def test_micromamba_installs_once_if_uv_download_fails(tmp_path):
    write_python(tmp_path / "package")
    write_script(tmp_path / "first/micromamba", f'mkdir "$5" && cp -r {tmp_path}/package "$5/bin"')
    interpreter = ensure_interpreter(ignore_progress)
    assert interpreter.path.is_relative_to(tmp_path / "cache")
    assert ensure_interpreter(ignore_progress) == interpreter
    assert (tmp_path / "uv.log").read_text().count("python install") == 1


def test_missing_interpreter_error_has_cause_and_hint():
    with pytest.raises(
        OsclusterError, match=r"(?s)requires Python 3\.14.*network is unreachable.*Put `python3\.14` on PATH"
    ):
        ensure_interpreter(ignore_progress)


def test_runtime_is_keyed_by_interpreter_path_and_version(tmp_path):
    write_script(tmp_path / "uv", "true")
    runtimes = []
    for directory, version in [("second", "3.14.1"), ("second", "3.14.1"), ("second", "3.14.2"), ("first", "3.14.2")]:
        write_python(tmp_path / directory, version)
        runtimes.append(ensure_runtime(ignore_progress))
    assert runtimes[0] == runtimes[1]
    assert len(set(runtimes)) == 3


def test_installer_output_is_reported_and_project_variables_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_CONSTRAINT", "project.txt")
    monkeypatch.setenv("UV_DEFAULT_INDEX", "mirror")
    write_python(tmp_path / "first")
    write_script(tmp_path / "uv", 'echo "$1 index=$UV_DEFAULT_INDEX constraint=$UV_CONSTRAINT" >&2')
    statuses = []
    ensure_runtime(lambda _step, status: statuses.append(status))
    assert statuses[-2:] == ["pip index=mirror constraint=", "ready"]
