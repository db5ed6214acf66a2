"""Writing the files of a project, with rollback on failure."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation


def write_project(project_directory: Path, files: Mapping[str, str]) -> None:
    """Write `files`, which maps relative paths to text. Write nothing if a path exists or a write fails."""
    text_by_path = {project_directory / name: text for name, text in files.items()}
    new_directories = sorted({parent for path in text_by_path for parent in path.parents if not parent.is_dir()})
    if conflicts := [path for path in (*new_directories, *text_by_path) if path.exists(follow_symlinks=False)]:
        message, hint = "already exists, so nothing was written", "Move it, or choose another directory."
        raise OsclusterError(*(Diagnostic(message, hint, SourceLocation(str(path))) for path in conflicts))
    with ExitStack() as rollback:
        for directory in new_directories:
            # A path with `..` can resolve to a directory that this loop has already created.
            if not directory.is_dir():
                directory.mkdir()
                rollback.callback(directory.rmdir)
        for path, text in text_by_path.items():
            with path.open("x", encoding="utf-8", newline="\n") as file:
                rollback.callback(path.unlink)
                file.write(text)
        rollback.pop_all()
