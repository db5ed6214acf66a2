"""Command lines and subprocess handling for uv and micromamba."""

import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.cache import get_cache_root

type Command = Sequence[str | Path]

ERROR_LINE_COUNT = 15
# These select an interpreter or package versions for the caller's project. Index and proxy settings still apply.
PROJECT_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_PYTHON", "VIRTUAL_ENV")


class InstallerError(OsclusterError):
    """An installer exited with a non-zero status."""


def build_uv_command(*arguments: str | Path) -> Command:
    """Return the command that runs the uv of the `sandbox` extra with `arguments`."""
    try:
        from uv import find_uv_bin
    except ImportError:
        raise OsclusterError(Diagnostic("The sandbox requires uv.", "Run: pip install 'oscluster[sandbox]'")) from None
    return [find_uv_bin(), *arguments]


def build_conda_command(prefix: Path, *arguments: str) -> Command:
    """Return the command that creates a conda-forge environment in `prefix`."""
    channel_options = ["--override-channels", "--channel", "conda-forge"]
    return ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel_options, *arguments]


def run_installer(command: Command, on_line: Callable[[str], None] = lambda _: None) -> list[str]:
    """Run `command` outside the caller's project, pass each output line to `on_line`, and return the lines."""
    lines = []
    with subprocess.Popen(
        command,
        cwd=get_cache_root(),
        env={name: value for name, value in os.environ.items() if name not in PROJECT_VARIABLES},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        close_fds=False,  # Inherit the lock of the cache entry.
    ) as process:
        try:
            for line in filter(None, map(str.strip, process.stdout or ())):
                lines.append(line)
                on_line(line)
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        message = f"`{shlex.join(map(str, command))}` exited with status {process.returncode}."
        raise InstallerError(Diagnostic(message, "\n".join(lines[-ERROR_LINE_COUNT:])))
    return lines
