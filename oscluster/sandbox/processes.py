"""Service processes. Each holds a lock on its PID file, so a reused PID is never signalled."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError

DAEMON_PACKAGE = "daemon"


def create_listener(preferred_port: int) -> socket.socket:
    """Listen on `preferred_port`, or on a free port if it is in use.

    The service inherits the socket, so the port stays reserved and early clients wait in the backlog.
    """
    try:
        return socket.create_server(("127.0.0.1", preferred_port), backlog=1024)
    except OSError:
        return socket.create_server(("127.0.0.1", 0), backlog=1024)


def spawn_process(root: Path, runtime: Path, service: str, module: str, *descriptors: int) -> subprocess.Popen[bytes]:
    """Run the daemon's `module` for `service` with the Python of `runtime`, passing it the file `descriptors`."""
    command = [str(runtime / "bin/python"), "-m", f"{DAEMON_PACKAGE}.{module}", service, *map(str, descriptors)]
    return spawn_command(root, service, command, {"PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}, *descriptors)


def spawn_command(
    root: Path, service: str, command: Sequence[str | Path], variables: Mapping[str, str], *descriptors: int
) -> subprocess.Popen[bytes]:
    """Run `command` as `service` with the environment `variables`, passing it the file `descriptors`."""
    # A service must not inherit the caller's proxies, credentials or Python settings.
    environment = {"PATH": os.defpath, "HOME": str(root), **variables}
    with _get_pid_path(root, service).open("w") as pid_file, _get_log_path(root, service).open("a") as log:
        fcntl.flock(pid_file, fcntl.LOCK_EX)
        process = subprocess.Popen(
            command,
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=(pid_file.fileno(), *descriptors),
            start_new_session=True,
        )
        pid_file.write(str(process.pid))
    return process


def is_running(root: Path, service: str) -> bool:
    """Return whether a process holds the lock on the PID file of `service`."""
    try:
        with _get_pid_path(root, service).open() as pid_file:
            fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def read_pid(root: Path, service: str) -> int:
    """Return the PID of `service`, which must be running."""
    return int(_get_pid_path(root, service).read_text())


def stop_service(root: Path, service: str) -> None:
    """Kill `service` and wait for it to exit. Its state is in SQLite, which is crash-safe."""
    if is_running(root, service):
        with _get_pid_path(root, service).open() as pid_file:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(read_pid(root, service), signal.SIGKILL)
            fcntl.flock(pid_file, fcntl.LOCK_SH)
    _get_pid_path(root, service).unlink(missing_ok=True)


def build_startup_error(root: Path, service: str) -> OsclusterError:
    """Return an error with the last lines of the log of `service`."""
    log_path = _get_log_path(root, service)
    last_lines = "\n".join(log_path.read_text(errors="replace").splitlines()[-15:])
    return OsclusterError(Diagnostic(f"The sandbox's {service} did not start. {log_path} ends with:", last_lines))


def _get_pid_path(root: Path, service: str) -> Path:
    return root / "run" / f"{service}.pid"


def _get_log_path(root: Path, service: str) -> Path:
    return root / "log" / f"{service}.log"
