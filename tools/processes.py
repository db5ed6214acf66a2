"""Subprocess helpers that leave no process running after the caller exits."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

type Command = Sequence[str | Path]
type Environment = Mapping[str, str]

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
CLEANUP_TIMEOUT_SECONDS = 30


def install_signal_handlers() -> None:
    """Raise SystemExit on the first of `STOP_SIGNALS`, and ignore later ones so that cleanup completes."""

    def handle_signal(signal_number: int, _frame: object) -> None:
        for stop_signal in STOP_SIGNALS:
            signal.signal(stop_signal, lambda *_: None)
        raise SystemExit(128 + signal_number)

    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, handle_signal)


@contextmanager
def run_in_background(*commands: Command, env: Environment | None = None) -> Iterator[None]:
    """Run `commands` concurrently with the block, and wait for them when it exits."""
    with ExitStack() as stack:
        processes = []
        with _defer_signals():  # A signal must not arrive between Popen and the callback's registration.
            for command in commands:
                # The only inheritable descriptor is the lock of a cache entry that is being built.
                processes.append(subprocess.Popen(command, env=env, start_new_session=True, close_fds=False))
                stack.callback(_stop_session, processes[-1])
        yield
        for process in processes:
            if process.wait():
                raise subprocess.CalledProcessError(process.returncode, process.args)


def run_commands(*commands: Command, env: Environment | None = None) -> None:
    """Run `commands` concurrently, and raise CalledProcessError if one fails."""
    with run_in_background(*commands, env=env):
        pass


def capture_output(command: Command, env: Environment | None = None) -> str:
    """Run `command` and return its standard output."""
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def _stop_session(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        # pytest tears down its fixtures, and Pulumi saves its state, on SIGINT but not on SIGTERM.
        os.killpg(process.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(CLEANUP_TIMEOUT_SECONDS)
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError):
            if os.getsid(pid) == process.pid:  # Each Pulumi plugin has a separate process group.
                os.kill(pid, signal.SIGKILL)
    process.wait()


@contextmanager
def _defer_signals() -> Iterator[None]:
    """Defer `STOP_SIGNALS` until the block exits. Use handlers, because children would inherit a signal mask."""
    received: list[int] = []
    handlers = {
        stop_signal: signal.signal(stop_signal, lambda signal_number, _: received.append(signal_number))
        for stop_signal in STOP_SIGNALS
    }
    try:
        yield
    finally:
        for stop_signal, handler in handlers.items():
            signal.signal(stop_signal, handler)
        for signal_number in received:
            signal.raise_signal(signal_number)
