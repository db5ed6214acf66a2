"""Read a project's Pulumi program without running it."""

import ast
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from oscluster.spec.parsing.document import MAX_FILE_BYTES
from oscluster.spec.parsing.files import FileReader


def read_program_files(project: Path, fetch: Callable[[Path], None] | None = None) -> dict[Path, bytes]:
    """Return the content of `__main__.py` in `project`, and of the project's modules that it imports transitively.

    The working directory is the repository's root. `fetch` is called with each path before it is read.
    """
    contents, reader = {}, FileReader(Path())
    pending_paths, visited_paths = [project / "__main__.py"], set()
    while pending_paths:
        if (path := pending_paths.pop()) in visited_paths:
            continue
        visited_paths.add(path)
        if fetch:
            fetch(path)
        if reader.is_readable(path) and os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
            with suppress(OSError), path.open("rb") as stream:
                contents[path] = stream.read(MAX_FILE_BYTES)
            # A module that cannot be parsed is still compared.
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                pending_paths += _iterate_imported_paths(project, path, ast.parse(contents.get(path, b"")))
    return contents


def _iterate_imported_paths(project: Path, path: Path, module: ast.Module) -> Iterator[Path]:
    """Yield each path that an import of `module`, the file `path`, can resolve to. oscluster itself is omitted."""
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            directory, names = project, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(path.parents):
            directory = path.parents[node.level - 1] if node.level else project
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names if name.partition(".")[0] != "oscluster"):
            for length in range(1, len(parts) + 1):
                yield directory.joinpath(*parts[: length - 1], f"{parts[length - 1]}.py")
                yield directory.joinpath(*parts[:length], "__init__.py")
