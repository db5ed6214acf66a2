"""Run a pool's `drain`, `join` and `ready` commands."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.operations.nodes.checkpoints import RESUME_HINT
from oscluster.operations.watchdog import run_if_interrupted
from oscluster.plan.hooks import HookName

MAX_CONCURRENCY = 16
SKIP_VARIABLE = "OSCLUSTER_SKIP_HOOKS"
_RETRY_SECONDS = 2
_MAX_OUTPUT_LINES = 10


def read_skipped_nodes() -> list[str]:
    return os.environ.get(SKIP_VARIABLE, "").replace(",", " ").split()


def _read_user_environment() -> dict[str, str]:
    """Omit the variable in which the engine passes the stack's decrypted config to a program."""
    return {name: value for name, value in os.environ.items() if name != "PULUMI_CONFIG"}


@dataclass(frozen=True, kw_only=True)
class Hook:
    name: HookName
    node: str
    command: str
    location: SourceLocation
    timeout: float
    environment: Mapping[str, str]

    def run_command(self, cancelled: Event) -> None:
        """Run `command`, and raise if it fails. `ready` is retried until `timeout`, and prints only if it fails."""
        deadline, output = time.monotonic() + self.timeout, ""
        while True:
            with tempfile.TemporaryFile("w+", errors="replace") as output_file:
                exit_code = self._run_attempt(deadline, cancelled, output_file if self.name == "ready" else None)
                output_file.seek(0)
                output = output_file.read() or output
            if exit_code == 0:
                return
            if self.name != "ready" or cancelled.wait(_RETRY_SECONDS) or time.monotonic() >= deadline:
                break
        is_timeout = exit_code is None or self.name == "ready"
        reason = f"did not pass within {self.timeout:g} s" if is_timeout else f"failed with exit code {exit_code}"
        skipped_nodes = ",".join([*read_skipped_nodes(), self.node])
        skip_hint = f"To skip the hooks of {self.node}, set {SKIP_VARIABLE}={skipped_nodes}"
        hint = "\n".join([*output.splitlines()[-_MAX_OUTPUT_LINES:], RESUME_HINT, skip_hint])
        raise OsclusterError(Diagnostic(f"`{self.name}` {reason} for {self.node}", hint, self.location))

    def _run_attempt(self, deadline: float, cancelled: Event, output_file: IO[str] | None) -> int | None:
        """Return the exit code, or None after killing the process group at `deadline` or on cancellation."""
        try:
            process = subprocess.Popen(
                self.command,
                shell=True,
                cwd=Path(self.location.file).parent,
                env={**_read_user_environment(), **self.environment},
                stdin=subprocess.DEVNULL,
                stdout=output_file,
                stderr=output_file,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise OsclusterError(
                Diagnostic(f"`{self.name}` cannot be started: {error}", location=self.location)
            ) from None
        # No hook may outlive the roll's lock.
        with run_if_interrupted("kill", "-s", "KILL", "--", f"-{process.pid}"):
            while not cancelled.is_set() and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.1)
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return None


def run_hooks(hooks: Sequence[Hook]) -> None:
    """Run `hooks` concurrently, and cancel the rest on the first failure or Ctrl-C."""
    cancelled, errors = Event(), []

    def run_hook(hook: Hook) -> None:
        try:
            if not cancelled.is_set():
                hook.run_command(cancelled)
        except OsclusterError as error:
            errors.append(error)
            cancelled.set()

    with ThreadPoolExecutor(MAX_CONCURRENCY) as executor:
        try:
            list(executor.map(run_hook, hooks))
        finally:
            cancelled.set()
    if errors:
        raise errors[0]
