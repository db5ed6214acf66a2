"""Distinguish the partial files that stacks extend from stack files."""

from collections.abc import Callable, Collection
from pathlib import Path

from oscluster.errors import OsclusterError, SourceLocation
from oscluster.spec import load_spec
from oscluster.spec.parsing.document import parse_document
from oscluster.spec.parsing.files import FileReader


def find_template_files(
    candidates: Collection[Path],
    stack_files: Collection[Path],
    root: Path,
    before_read: Callable[[Path], None] | None = None,
) -> set[Path]:
    """Return the `candidates` that are invalid by themselves, and that a stack extends directly or indirectly.

    `stack_files` are known to be stacks. No file outside `root` is read.
    """
    reader = FileReader(root)
    candidates_by_target = {path.resolve(): path for path in candidates}
    extended_files = {
        path: {candidates_by_target[each] for each in _read_extends(path, reader) if each in candidates_by_target}
        for path in (*candidates, *stack_files)
    }
    partial_files = {path for path in set().union(*extended_files.values()) if not _is_valid(path, root, before_read)}
    # Files that only extend each other stay stacks, so that their cycle is reported.
    templates: set[Path] = set()
    pending = list(extended_files.keys() - partial_files)
    while pending:
        pending += (found := (extended_files[pending.pop()] & partial_files) - templates)
        templates |= found
    return templates


def _read_extends(path: Path, reader: FileReader) -> list[Path]:
    """Return the resolved paths in the `extends` of the file at `path`. Loading the stack reports any error."""
    try:
        tree, _ = parse_document(reader.read_bytes(path, SourceLocation()), str(path))
    except OsclusterError:
        return []
    extends = tree.get("extends")
    raw_paths = [each for each in (extends if isinstance(extends, list) else [extends]) if isinstance(each, str)]
    return [reader.resolve_path(tree.locations["extends"], raw_path).resolve() for raw_path in raw_paths]


def _is_valid(path: Path, root: Path, before_read: Callable[[Path], None] | None) -> bool:
    try:
        load_spec(path, root=root, before_read=before_read)
    except OsclusterError:
        return False
    return True
