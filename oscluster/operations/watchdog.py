"""Clean-up that also runs after `kill -9`."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def run_if_interrupted(*command: str) -> Iterator[None]:
    """Run `command` in a separate session if the block raises, or if this process is killed in it."""
    watchdog_command = ["/bin/sh", "-c", 'read line || "$@"', "watchdog", *command]
    with subprocess.Popen(
        watchdog_command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as watchdog:
        yield
        watchdog.communicate(b"\n")
