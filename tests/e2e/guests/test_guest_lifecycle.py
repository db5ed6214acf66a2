"""Start and stop of a second sandbox with guests, while the tests' own one is running."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from oscluster.sandbox import Sandbox, processes
from oscluster.sandbox.daemon.guests.linux import THREAD_NAMESPACE, enter_namespace, run_command
from tests.e2e.guests.harness import GuestHarness
from tests.e2e.guests.probes import Probe, assert_connectivity
from tests.e2e.harness import wait_until

OSCLUSTER = Path(sys.executable).with_name("oscluster")


def list_kernel_objects(sandbox):
    """Return the processes, namespaces, mounts and loop devices that mention `sandbox`, by kind."""
    markers = (str(sandbox.root), sandbox.guest_layout.name)
    descriptions = {
        "processes": [
            f"{process.info} {_read_process_file(process.pid, 'cgroup')}"
            for process in psutil.process_iter(["pid", "cmdline", "cwd", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE
        ],
        "namespaces": run_command("ip", "netns", "list").splitlines(),
        "mounts": Path("/proc/self/mounts").read_text().splitlines(),
        "loop devices": run_command("losetup", "--list").splitlines(),
        "directories": [str(path) for path in (*Path("/run").iterdir(), *sandbox.guest_layout.cgroup.parent.iterdir())],
    }
    objects = {
        kind: [line for line in lines if any(marker in line for marker in markers)]
        for kind, lines in descriptions.items()
    }
    return {kind: lines for kind, lines in objects.items() if lines}


def _read_process_file(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def run_sandbox_command(sandbox, *arguments):
    env = os.environ | {"OSCLUSTER_SANDBOX": str(sandbox.root)}
    return subprocess.run([OSCLUSTER, "sandbox", *arguments], env=env, capture_output=True, text=True)


@pytest.fixture
def second_sandbox(sandbox, tmp_path):
    yield (second_sandbox := Sandbox(tmp_path / "it's a box, with: characters"))
    second_sandbox.down()
    assert sandbox.running


def test_namespaces_have_no_link_or_route_to_host(sandbox):
    links = run_command("ip", "-oneline", "link").splitlines()
    assert [link for link in links if f"link-netns {sandbox.guest_layout.switch_namespace.name}" not in link] == links[
        :1
    ]
    assert "loopback" in links[0]
    assert run_command("ip", "route", "show", "default") == run_command("ip", "-6", "route", "show", "default") == ""
    with enter_namespace(sandbox.guest_layout.switch_namespace):
        assert run_command("ip", "route") == ""


def test_exec_enters_namespace_and_env_requires_it(sandbox):
    script = "readlink /proc/self/ns/net; echo $OS_CLOUD; oscluster sandbox env > /dev/null && exit 7"
    expected_lines = [str(THREAD_NAMESPACE.readlink()), "sandbox"]
    with enter_namespace(sandbox.guest_layout.switch_namespace):
        result = run_sandbox_command(sandbox, "exec", "sh", "-c", script)
        assert (result.returncode, result.stdout.splitlines()) == (7, expected_lines)
        assert "Run: oscluster sandbox exec bash" in run_sandbox_command(sandbox, "env").stderr


@pytest.mark.parametrize("is_directory_deleted", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_down_cleans_up_after_killed_up(second_sandbox, is_directory_deleted):
    env = os.environ | {"OSCLUSTER_SANDBOX": str(second_sandbox.root)}
    with subprocess.Popen([OSCLUSTER, "sandbox", "up", "--with", "guests"], env=env) as process:
        wait_until(lambda: "neutron" in second_sandbox.services)
        process.kill()
    assert {"processes", "namespaces", "mounts", "directories"} <= list_kernel_objects(second_sandbox).keys()
    if is_directory_deleted:
        second_sandbox.root.rename(deleted_root := second_sandbox.root.with_name("deleted"))
        shutil.rmtree(deleted_root, ignore_errors=True)
    assert run_sandbox_command(second_sandbox, "down").returncode == 0
    assert list_kernel_objects(second_sandbox) == {}


@pytest.mark.soak
def test_guests_persist_over_down_and_kill_and_leave_nothing(second_sandbox, tmp_path):
    second_sandbox.up(["guests"])
    (directory := tmp_path / "project").mkdir()
    with second_sandbox.enter_namespace():
        harness = GuestHarness(second_sandbox, directory)
        harness.write_file({"pools": {"workers": {"count": 1, "floating_ip": True, "volumes": {"a": {"size_gb": 1}}}}})
        harness.up()
        harness.wait_for_boot()
        node = harness.get_outputs()["nodes"]["workers-0"]
        device = node["volumes"]["a"]["device"]
        harness.run_on_node("workers-0", f"mkfs.ext4 -q {device}; mount {device} /mnt; echo kept > /mnt/file")
    assert len(list_kernel_objects(second_sandbox)) == 5
    second_sandbox.down()
    assert list_kernel_objects(second_sandbox) == {}

    second_sandbox.up()
    with second_sandbox.enter_namespace():
        del harness.cloud  # Its connections are in the previous namespace.
        harness.wait_for_boot()
        assert_connectivity(allowed=[Probe(harness.operator, node["floating_ip"], 22)])
        assert harness.run_on_node("workers-0", f"mount {device} /mnt; cat /mnt/file").stdout == "kept\n"
    for name in ("nova", "ovs-vswitchd", "dnsmasq"):
        os.kill(processes.read_pid(second_sandbox.root, name), signal.SIGKILL)
    wait_until(lambda: not second_sandbox.running)
    second_sandbox.down()
    assert list_kernel_objects(second_sandbox) == {}
