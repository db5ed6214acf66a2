"""The diagnostics that a conversion reports beside the stack file."""

from collections.abc import Iterable
from typing import Literal

from oscluster.errors import Diagnostic, SourceLocation

type NoteKind = Literal["omitted", "assumed", "missing", "unchanged"]


class NoteCollector:
    """Collects notes without duplicates."""

    def __init__(self) -> None:
        self._kinds_by_note: dict[Diagnostic, NoteKind] = {}

    def add_note(self, kind: NoteKind, message: str, location: SourceLocation, hint: str = "") -> None:
        self._kinds_by_note[Diagnostic(f"{kind}: {message}", hint, location)] = kind

    def add_omission(self, message: str, location: SourceLocation, hint: str = "") -> None:
        """Report a value that is in the source and not in the stack file."""
        self.add_note("omitted", message, location, hint)

    def add_assumption(self, message: str, location: SourceLocation, hint: str = "") -> None:
        """Report a value that is in the stack file and not in the source."""
        self.add_note("assumed", message, location, hint)

    def list_notes(self) -> list[Diagnostic]:
        """Return the notes sorted by file and line. Notes on the stack file require action, so they come last."""
        return sorted(
            self._kinds_by_note, key=lambda note: (not note.location.file, note.location.file, note.location.line)
        )

    def list_omissions(self) -> list[Diagnostic]:
        return [note for note in self.list_notes() if self._kinds_by_note[note] == "omitted"]


def format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
