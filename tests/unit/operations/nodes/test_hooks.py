import os
import subprocess
import sys
from dataclasses import replace

import pytest

from oscluster.errors import OsclusterError, SourceLocation
from oscluster.operations.nodes import hooks
from oscluster.operations.nodes.hooks import Hook, run_hooks
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.plan import make_plan
from oscluster.spec import load_spec
from tests.support.lifecycle import create_hook_runner
from tests.support.live_clusters import make_cloud
from tests.support.stacks import BASE


@pytest.fixture
def make_hook(tmp_path, monkeypatch):
    monkeypatch.setattr(hooks, "_RETRY_SECONDS", 0.01)
    location = SourceLocation(str(tmp_path / "lab.yaml"), 7)
    return lambda name, command, timeout=60: Hook(
        name=name, node="workers-0", command=command, location=location, timeout=timeout, environment={}
    )


def test_hook_does_not_inherit_the_decrypted_config_of_the_program(make_hook, monkeypatch, tmp_path):
    for name in ("PULUMI_CONFIG", "PULUMI_CONFIG_PASSPHRASE"):
        monkeypatch.setenv(name, "value")
    run_hooks([make_hook("drain", 'echo "$PULUMI_CONFIG,$PULUMI_CONFIG_PASSPHRASE" > variables')])
    assert (tmp_path / "variables").read_text() == ",value\n"


def test_hook_runs_in_directory_of_its_file_with_node_variables(tmp_path):
    cloud, command = make_cloud(), "env | grep ^OSCLUSTER_ > variables"
    (tmp_path / "base").mkdir()
    (tmp_path / "base/hooks.yaml").write_text(f"defaults: {{roll: {{drain: '{command}'}}}}")
    (tmp_path / "lab.yaml").write_text(f"extends: base/hooks.yaml\n{BASE}")
    plan = make_plan(load_spec(tmp_path / "lab.yaml"), cloud.record, cloud.plan().inventory)

    with create_hook_runner(LiveCluster(plan), cloud) as runner:
        run_hooks(runner.build_hooks("drain", ["workers-1"]))

    variables = dict(
        line.removeprefix("OSCLUSTER_").split("=", 1) for line in (tmp_path / "base/variables").read_text().splitlines()
    )
    first_peer, address, last_peer = (
        cloud.record.nodes[f"workers-{index}"].ports["main"].address for index in range(3)
    )
    expected = {"NODE": "workers-1", "HOSTNAME": "lab-workers-1", "ROLE": "worker", "INDEX": "1", "FLOATING_IP": ""}
    expected |= {"SERVER_ID": cloud.get_server_id("workers-1"), "ADDRESS": address, "ADDRESS_MAIN": address}
    assert variables.items() >= (expected | {"PEERS": f"{first_peer} {last_peer}"}).items()


def test_ready_hook_is_retried_until_it_succeeds(make_hook, tmp_path):
    run_hooks([make_hook("ready", "echo >> attempts; test $(wc -l < attempts) = 3")])
    assert (tmp_path / "attempts").read_text() == "\n" * 3


def test_failed_drain_is_not_retried_and_names_the_skip_variable(make_hook, tmp_path, monkeypatch):
    monkeypatch.setenv("OSCLUSTER_SKIP_HOOKS", "masters-0")
    with pytest.raises(OsclusterError, match=r"lab\.yaml:7: `drain` failed with exit code 3 for workers-0") as error:
        run_hooks([make_hook("drain", "echo >> attempts; exit 3")])
    assert str(error.value).endswith("OSCLUSTER_SKIP_HOOKS=masters-0,workers-0")
    assert (tmp_path / "attempts").read_text() == "\n"


def test_first_ready_failure_is_raised_and_cancels_other_hooks(make_hook):
    slow_hook = replace(make_hook("ready", "sleep 600", 600), node="workers-1")
    with pytest.raises(OsclusterError, match="did not pass within 0 s for workers-0"):
        run_hooks([slow_hook, make_hook("ready", "false", 0)])


def test_timeout_kills_hook_and_its_children(make_hook, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(OsclusterError, match="`join` did not pass within 1 s"):
        run_hooks([make_hook("join", "(sleep 5; echo survived) > fifo & wait", 1)])
    os.set_blocking(reader, True)
    with os.fdopen(reader) as fifo:
        assert fifo.read() == ""


def test_hook_is_killed_when_the_roll_process_is_killed(tmp_path):
    script = (
        "from oscluster.operations.nodes.hooks import Hook, run_hooks\n"
        "from oscluster.errors import SourceLocation\n"
        "run_hooks([Hook(name='drain', node='workers-0', command='sleep 1; echo started; sleep 5; echo survived', "
        "location=SourceLocation('a'), timeout=60, environment={})])"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as roll:
        assert roll.stdout.readline() == "started\n"
        roll.kill()
        assert roll.stdout.read() == ""
