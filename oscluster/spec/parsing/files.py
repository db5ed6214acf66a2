"""Read the files that a stack file references: templates, user data and public keys."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.redaction import REDACTED, contains_private_key, may_be_secret
from oscluster.spec.parsing.document import MAX_FILE_BYTES
from oscluster.spec.parsing.file_text import FileText

_MAX_PATH_LENGTH = 200


def format_path(path: Path, location: SourceLocation) -> str:
    """Return `path` for a message, redacted if it may be a URL with credentials or a file's content."""
    if contains_private_key(str(path)):
        return "(a private key, not a path)"
    relative_path = os.path.relpath(path, Path(location.file).parent)
    if location.file and (may_be_secret(relative_path) or re.search(r"[@=\n]|: ", relative_path)):
        return REDACTED
    return repr(str(path)[:_MAX_PATH_LENGTH])


@dataclass
class FileReader:
    """A reader that is confined to `root`, if set, since the stack file may come from an untrusted pull request."""

    root: Path | None = None
    before_read: Callable[[Path], None] | None = None
    """Called with each allowed path before it is read, so that a missing file can be fetched from git."""
    _text_cache: dict[Path, str] = field(default_factory=dict)

    def resolve_path(self, location: SourceLocation, raw_path: str) -> Path:
        """Return `raw_path` resolved against the directory of the file at `location`."""
        expanded_path = os.path.expanduser(raw_path.replace("\0", ""))  # noqa: PTH111 (Path.expanduser raises for `~nobody`)
        return Path(os.path.normpath(Path(location.file).parent / expanded_path))

    def is_readable(self, path: Path) -> bool:
        if self.root is None:
            return True
        real_path, root = Path(os.path.realpath(path)), self.root.resolve()
        # A CI job's token is stored under `.git`.
        return real_path.is_relative_to(root) and ".git" not in real_path.relative_to(root).parts

    def read_bytes(self, path: Path, location: SourceLocation) -> bytes:
        self._check_file(path, location)
        return path.read_bytes()

    def read_text(self, path: Path, location: SourceLocation) -> str:
        if path not in self._text_cache:
            self._check_file(path, location)
            try:
                self._text_cache[path] = FileText(path.read_bytes().decode())
            except UnicodeDecodeError:
                message = f"{format_path(path, location)} is not UTF-8 text"
                raise OsclusterError(Diagnostic(message, "Save it as UTF-8.", location)) from None
        return self._text_cache[path]

    def _check_file(self, path: Path, location: SourceLocation) -> None:
        formatted_path = format_path(path, location)
        if not self.is_readable(path):
            raise OsclusterError(
                Diagnostic(f"{formatted_path} is outside the repository", "Move the file into it.", location)
            )
        if self.before_read:
            self.before_read(path)
        if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113 (Path.is_file can raise)
            hint = "A path is relative to the file that contains it." if location.file else "Check the name."
            raise OsclusterError(Diagnostic(f"there is no readable file {formatted_path}", hint, location))
        if path.stat().st_size > MAX_FILE_BYTES:
            raise OsclusterError(
                Diagnostic(f"{formatted_path} is larger than {MAX_FILE_BYTES >> 20} MiB", "Reduce its size.", location)
            )
