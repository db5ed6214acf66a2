"""Progress of set-up steps. The output is line-based, because concurrent processes share one terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

INTERVAL_SECONDS = 4.0
READY = "ready"

type ProgressCallback = Callable[[str, str], None]
"""Receives the name of a step and its current status. The final status is `READY`."""


def ignore_progress(_step: str, _status: str) -> None:
    """Discard a progress report."""


@contextmanager
def call_periodically(function: Callable[[], None]) -> Iterator[None]:
    """Call `function` every `INTERVAL_SECONDS` in a background thread until the block exits."""
    stopped = threading.Event()

    def run_loop() -> None:
        while not stopped.wait(INTERVAL_SECONDS):
            function()

    thread = threading.Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


@contextmanager
def print_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that prints each step's start and end, and periodically the status of unfinished steps."""
    start_time = time.monotonic()
    pending: dict[str, str] = {}

    def print_line(text: str) -> None:
        sys.stderr.write(f"[{time.monotonic() - start_time:4.0f} s] {text}\n")

    def print_pending() -> None:
        steps_by_status: dict[str, list[str]] = {}
        for step, status in pending.copy().items():
            steps_by_status.setdefault(status, []).append(step)
        if steps_by_status:
            print_line("; ".join(f"{', '.join(steps)}: {status}" for status, steps in steps_by_status.items()))

    def report(step: str, status: str) -> None:
        if status == READY or step not in pending:
            print_line(f"{step}: {status}")
        pending[step] = status
        if status == READY:
            del pending[step]

    with call_periodically(print_pending):
        yield report
