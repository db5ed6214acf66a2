"""Locking and atomic updates for files that several processes share."""

import fcntl
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@contextmanager
def lock_path(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[int]:
    """Hold the exclusive lock of `path` and yield its file descriptor. Call `on_wait` if the lock is contended."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock_file, fcntl.LOCK_EX)
        yield lock_file.fileno()


@dataclass(frozen=True)
class JsonFile[T]:
    """A file with a JSON object whose values have type `T`."""

    path: Path

    def read(self) -> dict[str, T]:
        """Return the object, which is empty if the file does not exist."""
        return json.loads(self.path.read_bytes()) if self.path.exists() else {}

    @contextmanager
    def edit(self) -> Iterator[dict[str, T]]:
        """Yield the object under a lock, then replace the file atomically, so that readers need no lock."""
        with lock_path(self.path):
            content = self.read()
            yield content
            temporary_path = self.path.with_name(f".{self.path.name}.new")
            temporary_path.write_text(json.dumps(content, indent=2) + "\n")
            temporary_path.replace(self.path)
