"""The script .ci/run, with fake `make`, `uv` and `oscluster` executables that log their calls."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from tools import CHECKOUT

FAKE_MAKE = """
echo "make $1" >> calls
if [ "$1" = up ]; then
  mkdir "$OSCLUSTER_SANDBOX"
  echo $$ > up.pid
  eval "$UP_SCRIPT"
fi
until [ "$1" = venv ] || [ -s up.pid ]; do sleep 0.01; done
[ "$1" != "$FAILING_TARGET" ]
"""
PRINT_ADDRESSES = "echo 'Masters: 192.0.2.1'; echo 'Workers: 192.0.2.2'"


@pytest.fixture
def run_ci(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CHECKOUT / ".ci", ".ci")
    (bin_directory := tmp_path / ".venv/bin").mkdir(parents=True)
    for name, script in {
        "make": FAKE_MAKE,
        "uv": "",
        "oscluster": 'echo "oscluster $*" >> calls',
        "id": "echo ${USER_ID:-0}",
    }.items():
        (bin_directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (bin_directory / name).chmod(0o755)

    def run_script(**variables):
        env = {"PATH": f"{bin_directory}:{os.defpath}", "TMPDIR": str(tmp_path), "UP_SCRIPT": PRINT_ADDRESSES}
        result = subprocess.run([".ci/run"], env=env | variables, capture_output=True, timeout=60)
        return result.returncode, Path("calls").read_text().splitlines()

    return run_script


@pytest.mark.parametrize(("user_id", "expected_setup_count"), [("0", 1), ("1000", 0)])
def test_ci_runs_readme_commands_and_then_e2e(run_ci, user_id, expected_setup_count):
    status, calls = run_ci(USER_ID=user_id)
    assert status == 0
    assert calls[:-2].count("make guest-setup") == expected_setup_count
    calls = [call for call in calls if call != "make guest-setup"]
    assert set(calls[1:4]) == {"make up", "make lint", "make test"}
    assert calls[4:] == ["make down", "make e2e", "oscluster sandbox down"]


@pytest.mark.parametrize("target", ["up", "lint", "test", "guest-setup", "down", "e2e"])
def test_ci_fails_and_stops_sandbox_if_target_fails(run_ci, target):
    status, calls = run_ci(FAILING_TARGET=target)
    assert (status, calls[-1]) == (1, "oscluster sandbox down")


def test_ci_fails_if_up_prints_no_addresses(run_ci):
    assert run_ci(UP_SCRIPT="echo 'Masters: '")[0] == 1


def test_ci_failure_terminates_running_up(run_ci):
    assert run_ci(FAILING_TARGET="lint", UP_SCRIPT="exec sleep 90")[0] == 1
    assert not psutil.pid_exists(int(Path("up.pid").read_text()))
