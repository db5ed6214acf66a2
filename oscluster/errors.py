"""Diagnostics, and the exception that reports them to the user."""

from collections.abc import Iterable
from dataclasses import dataclass

from oscluster.formatting import escape_control_characters


@dataclass(frozen=True, order=True)
class SourceLocation:
    file: str = ""
    line: int = 0
    key: str = ""

    def __str__(self) -> str:
        position = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, (position, self.key)))


@dataclass(frozen=True)
class Diagnostic:
    message: str
    hint: str = ""
    location: SourceLocation = SourceLocation()

    def __str__(self) -> str:
        summary = ": ".join(filter(None, (str(self.location), self.message)))
        return "\n    ".join(map(escape_control_characters, [summary, *self.hint.splitlines()]))


def sort_diagnostics(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """Return `diagnostics` without duplicates, sorted by file and line."""
    return tuple(sorted(dict.fromkeys(diagnostics), key=lambda diagnostic: diagnostic.location))


class OsclusterError(Exception):
    """An error with one or more `diagnostics`, which is printed without a traceback."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        self.diagnostics = sort_diagnostics(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))
