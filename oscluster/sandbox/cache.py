"""Per-user cache of environments and builds, shared by the sandbox and the make targets."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from platformdirs import user_cache_path

from oscluster.sandbox.files import lock_path
from oscluster.sandbox.progress import READY, ProgressCallback, ignore_progress

# Python and conda environments are not relocatable, so a marker file replaces the usual atomic rename.
COMPLETION_MARKER = ".complete"


def get_cache_root() -> Path:
    """Return the directory that contains all cache entries."""
    return user_cache_path("oscluster", ensure_exists=True)


def get_entry_path(name: str, inputs: Iterable[str]) -> Path:
    """Return the directory of the entry `name` for `inputs`, whether or not it exists."""
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:12]
    return get_cache_root() / f"{name}-{digest}"


def is_complete(entry_path: Path) -> bool:
    """Return whether the build of `entry_path` has finished."""
    return (entry_path / COMPLETION_MARKER).exists()


def ensure_cached(
    name: str, inputs: Iterable[str], build: Callable[[Path], None], report: ProgressCallback = ignore_progress
) -> Path:
    """Return the directory that `build` populated for `inputs`, calling `build` unless an earlier call completed.

    After an interruption `build` starts in an empty directory, and resumes from the caches of uv, conda or Go.
    """
    entry_path = get_entry_path(name, inputs)
    if is_complete(entry_path):
        return entry_path
    with lock_path(entry_path, lambda: report(name, "waiting for another process to install it")) as descriptor:
        if not is_complete(entry_path):
            # An installer started with `close_fds=False` keeps the lock if it outlives this process.
            os.set_inheritable(descriptor, True)
            report(name, f"installing in {entry_path}")
            shutil.rmtree(entry_path, ignore_errors=True)
            entry_path.mkdir()
            build(entry_path)
            (entry_path / COMPLETION_MARKER).touch()
    report(name, READY)
    return entry_path
