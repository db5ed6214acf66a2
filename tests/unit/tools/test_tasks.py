"""The make targets, run as processes against a fake sandbox and a fake Pulumi that log their calls."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tools import CHECKOUT

DRIVER = """
import contextlib, os, pathlib, runpy, tools
tools.VENV_BIN = pathlib.Path("bin").absolute()
from tools import guests, programs, tasks

class Sandbox:
    has_guests = False

    def __init__(self, root=".sandbox"):
        self.root = pathlib.Path(root).absolute()
        self.running = self.root.exists()

    def env(self):
        return {"OS_CLOUD": "sandbox", "PULUMI_BACKEND_URL": "file://sandbox"}

    def down(self):
        os.system(f"echo oscluster sandbox down {self.root.name.partition('oscluster-')[0]} >> calls")

    @contextlib.contextmanager
    def enter_namespace(self):
        os.system("echo enter namespace >> calls")
        yield
        os.system("echo leave namespace >> calls")

tasks.Sandbox = Sandbox
tasks.install_pulumi = lambda: None
tasks.INSTALL_PULUMI = ["true"]
tasks.preflight.diagnose_requirements = lambda: os.environ.get("UNMET_REQUIREMENTS", "").splitlines()
guests.install_system_packages = lambda: os.system("echo apt-get >> calls")
guests.wait_for_boot = lambda sandbox, server_id: os.system(f"echo wait for {server_id} >> calls")
tasks.PYTEST = ["pytest"]
programs.ensure_programs = lambda bench: []
runpy.run_module("tools")
"""
FAKE_PROGRAMS = {
    "oscluster": """
        echo "oscluster $*" >> calls
        root=${OSCLUSTER_SANDBOX:-.sandbox}
        mkdir -p "$root/log" && touch "$root/clouds.yaml" && echo "started" > "$root/log/nova.log"
    """,
    "pulumi": """
        echo "pulumi $1 on $OS_CLOUD $PULUMI_BACKEND_URL" >> calls
        case "$1 $2" in
          "stack output") echo '{"masters_ips": ["192.0.2.1"], "workers_ips": ["192.0.2.2", "192.0.2.3"],
                                 "nodes": {"masters-0": {"id": "server-1"}}}' ;;
          "stack ls") echo '[{"name": "dev", "resourceCount": 9}]' ;;
          destroy*) eval "$FAKE_SCRIPT" ;;
        esac""",
    "pytest": 'env > pytest.env; eval "$FAKE_SCRIPT"',
}
DOWN_CALLS = ["oscluster sandbox down .sandbox-guests", "oscluster sandbox down .sandbox"]
PRODUCTION_VARIABLES = dict.fromkeys(
    ["OS_CLOUD", "OS_AUTH_URL", "OS_CLIENT_CONFIG_FILE", "PULUMI_BACKEND_URL", "AWS_PROFILE", "PGHOST"], "production"
)


@pytest.fixture
def start_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bin").mkdir()
    for name, script in FAKE_PROGRAMS.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)

    def start_target(target, **variables):
        env = {
            "PATH": os.defpath,
            "PYTHONPATH": str(CHECKOUT),
            "TMPDIR": str(tmp_path),
            **PRODUCTION_VARIABLES,
            **variables,
        }
        return subprocess.Popen([sys.executable, "-c", DRIVER, target], env=env, stdout=subprocess.PIPE, text=True)

    return start_target


@pytest.fixture
def run_target(start_target):
    def run_target(target, **variables):
        process = start_target(target, **variables)
        output, _ = process.communicate()
        return process.returncode, output

    return run_target


def read_calls():
    return Path("calls").read_text().splitlines()


def test_up_uses_only_the_sandbox_and_prints_addresses(run_target):
    status, output = run_target("up")
    assert status == 0
    assert "Masters: 192.0.2.1\nWorkers: 192.0.2.2 192.0.2.3\n" in output
    assert {call.partition(" on ")[2] for call in read_calls() if "pulumi" in call} == {"sandbox file://sandbox"}


def test_guests_runs_pulumi_and_ssh_in_namespace_of_separate_sandbox(run_target):
    status, output = run_target("guests")
    assert status == 0
    assert f"export OSCLUSTER_SANDBOX={Path('.sandbox-guests').absolute()}\n" in output
    assert [call.partition(" on ")[0].partition(" -- ")[0] for call in read_calls()] == [
        *("apt-get", "oscluster sandbox up --with guests", "enter namespace"),
        *("pulumi stack", "pulumi up", "pulumi stack", "wait for server-1"),
        *("oscluster ssh dev masters-0", "leave namespace"),
    ]
    assert not Path(".sandbox").exists()


@pytest.mark.parametrize("target", ["test", "e2e", "soak"])
def test_test_targets_do_not_inherit_cloud_variables(run_target, target):
    assert run_target(target)[0] == 0
    assert "production" not in Path("pytest.env").read_text()


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("target", ["up", "guests"])
def test_down_stops_sandboxes_even_if_destroy_fails(run_target, target, status):
    run_target(target)
    assert run_target("down", FAKE_SCRIPT=f"exit {status}")[0] == status
    assert "pulumi destroy on sandbox file://sandbox" in read_calls()
    assert read_calls()[-2:] == DOWN_CALLS


def test_down_without_sandbox_starts_nothing(run_target):
    assert run_target("down")[0] == 0
    assert read_calls() == DOWN_CALLS


@pytest.mark.parametrize("status", [0, 1])
def test_e2e_stops_and_removes_temporary_sandbox(run_target, status):
    assert run_target("e2e", FAKE_SCRIPT=f"exit {status}", OSCLUSTER_TEST_SANDBOX="not-running")[0] == status
    started_options = sorted(call.split()[3] for call in read_calls()[:2])
    assert started_options == ["--with=guests", "--with=magnum"]
    assert read_calls()[2:] == ["oscluster sandbox down"] * 2
    assert not list(Path().glob("oscluster-*"))


@pytest.mark.parametrize(("status", "expected_logs"), [(0, []), (1, ["started\n"] * 2)])
def test_e2e_saves_service_logs_only_on_failure(run_target, status, expected_logs):
    run_target("e2e", FAKE_SCRIPT=f"exit {status}")
    assert [log.read_text() for log in Path().glob("build/oscluster-*/nova.log")] == expected_logs


def test_e2e_starts_no_guests_if_requirements_are_unmet(run_target):
    assert run_target("e2e", UNMET_REQUIREMENTS="Guests require root.")[0] == 0
    assert not [call for call in read_calls() if "guests" in call]


def test_e2e_leaves_existing_sandboxes_running(run_target):
    run_target("up")
    assert run_target("e2e", OSCLUSTER_TEST_SANDBOX=".sandbox", OSCLUSTER_TEST_GUEST_SANDBOX=".sandbox")[0] == 0
    assert f"OSCLUSTER_TEST_SANDBOX={Path('.sandbox').absolute()}\n" in Path("pytest.env").read_text()
    assert not [call for call in read_calls() if "down" in call]


# Pulumi puts each plugin in a separate process group.
@pytest.mark.parametrize("group_statement", ["pass", "os.setpgrp()"])
def test_terminated_e2e_kills_all_descendants(start_target, group_statement):
    child = f"import os, time; {group_statement}; print('started', flush=True); time.sleep(90)"
    process = start_target("e2e", FAKE_SCRIPT=f'"{sys.executable}" -c "{child}" & wait')
    assert process.stdout.readline() == "started\n"
    process.terminate()
    process.communicate(timeout=60)  # The child holds the pipe open until it exits.
    assert process.returncode == 128 + signal.SIGTERM
    assert read_calls()[-1] == "oscluster sandbox down"
