"""Network namespaces, cgroups and loop devices."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NAMESPACE_DIRECTORY = Path("/run/netns")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
THREAD_NAMESPACE = Path("/proc/thread-self/ns/net")
POLL_SECONDS = 0.02


class CommandError(OSError):
    """A command exited with a non-zero status."""


def run_command(*command: str | Path, directory: Path | None = None) -> str:
    """Run `command` in `directory` without the caller's environment variables, and return its standard output."""
    result = subprocess.run(
        command, cwd=directory, env={"PATH": SYSTEM_PATH}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode:
        command_line = shlex.join(map(str, command))
        raise CommandError(f"`{command_line}` exited with status {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def wait_until(condition: Callable[[], object], timeout_seconds: float) -> bool:
    """Poll `condition`, and return whether it became true within `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


@contextmanager
def enter_namespace(namespace: Path) -> Iterator[None]:
    """Run the block in the network `namespace`. The sockets, threads and processes that it creates stay there."""
    with THREAD_NAMESPACE.open() as previous, namespace.open() as target:
        os.setns(target, os.CLONE_NEWNET)
        try:
            yield
        finally:
            os.setns(previous, os.CLONE_NEWNET)


def is_in_namespace(namespace: Path) -> bool:
    """Return whether the calling thread is in the network `namespace`."""
    return namespace.exists() and namespace.samefile(THREAD_NAMESPACE)


def find_cgroup_root() -> Path:
    """Return the mount point of the cgroup v2 hierarchy."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, mount_point, filesystem, *_ = line.split()
        if filesystem == "cgroup2":
            return Path(mount_point)
    raise FileNotFoundError("no cgroup2 file system is mounted")


def is_populated(cgroup: Path) -> bool:
    """Return whether `cgroup` or a descendant has a process."""
    with suppress(FileNotFoundError):
        return "populated 1" in (cgroup / "cgroup.events").read_text()
    return False


def delete_cgroup(cgroup: Path) -> None:
    """Kill the processes of `cgroup` and its descendants, and delete them all."""
    while is_populated(cgroup):
        (cgroup / "cgroup.kill").write_text("1")
        time.sleep(POLL_SECONDS)
    for directory, _, _ in cgroup.walk(top_down=False):
        directory.rmdir()


def detach_loop_devices(path: Path) -> None:
    """Detach the loop devices of the file `path`, or of the files in the directory `path`, even if deleted."""
    for attribute in Path("/sys/block").glob("loop*/loop/backing_file"):
        with suppress(OSError):  # The device can be detached concurrently.
            if Path(attribute.read_text().removesuffix("\n").removesuffix(" (deleted)")).is_relative_to(path):
                run_command("losetup", "--detach", f"/dev/{attribute.parent.parent.name}")
