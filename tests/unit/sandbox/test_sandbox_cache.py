import fcntl
import queue
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from oscluster.sandbox import progress
from oscluster.sandbox.cache import ensure_cached


@pytest.fixture(autouse=True)
def cache_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_entry_is_rebuilt_only_if_inputs_change():
    builds = []
    first, second, changed = (ensure_cached("entry", inputs, builds.append) for inputs in (["a"], ["a"], ["b"]))
    assert first == second != changed
    assert builds == [first, changed]


def test_interrupted_build_restarts_in_empty_directory():
    def interrupt_build(directory):
        (directory / "partial").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ensure_cached("entry", ["a"], interrupt_build)
    directory = ensure_cached("entry", ["a"], lambda directory: (directory / "complete").touch())
    assert [path.name for path in directory.glob("[!.]*")] == ["complete"]


def test_concurrent_callers_wait_for_one_build():
    builds = []
    waiting_callers = threading.Semaphore(0)

    def build(directory):
        builds.append(directory)
        assert all(waiting_callers.acquire(timeout=60) for _ in range(3))

    def report(_step, status):
        if "waiting" in status:
            waiting_callers.release()

    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda _: ensure_cached("entry", ["a"], build, report), range(4)))
    assert results == builds * 4


def test_orphaned_installer_keeps_entry_locked():
    installers = []

    def start_installer(_directory):
        installers.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE, close_fds=False))

    directory = ensure_cached("entry", ["a"], start_installer)
    with directory.with_name(f".{directory.name}.lock").open() as lock_file:
        with installers[0], pytest.raises(BlockingIOError):
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_progress_repeats_latest_status_of_unfinished_steps(monkeypatch):
    lines = queue.SimpleQueue()
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr("sys.stderr.write", lambda line: lines.put(line.partition("] ")[2]))
    with progress.print_progress() as report:
        report("nova", "starting")
        report("glance", progress.READY)
        report("nova", "migrating")
        received = [lines.get(timeout=60)]
        while received.count("nova: migrating\n") < 2:
            received.append(lines.get(timeout=60))
    assert received[0] == "nova: starting\n"
    assert [line for line in received if "glance" in line] == ["glance: ready\n"]
