"""Translate YAML syntax errors into diagnostics that name the likely cause."""

import re
from contextlib import suppress

import yaml

from oscluster.errors import Diagnostic, SourceLocation
from oscluster.redaction import contains_private_key

_PASTE_ARTIFACTS = (
    ("(^ *|:)\u00a0", "a no-break space", "Replace it with an ASCII space."),
    ("^```", "a Markdown fence", "Remove the lines that start with ```."),
)


def _decode_text(data: bytes) -> str:
    with suppress(yaml.YAMLError):
        return str(yaml.reader.Reader(data).buffer)
    return ""


def diagnose_pasted_text(data: bytes, file: str) -> Diagnostic | None:
    """Return a diagnostic for a copy-and-paste artifact in `data`, which the parser would report at another line."""
    text = _decode_text(data)
    for pattern, description, hint in _PASTE_ARTIFACTS:
        if match := re.search(pattern, text, re.MULTILINE):
            return Diagnostic(
                f"this line has {description}", hint, SourceLocation(file, text.count("\n", 0, match.start()) + 1)
            )
    return None


def diagnose_syntax_error(error: yaml.MarkedYAMLError, data: bytes, file: str) -> Diagnostic:
    mark = error.problem_mark
    line_index, column = (mark.line, mark.column) if mark else (0, 0)
    text = _decode_text(data)
    line = "".join(text.splitlines()[line_index : line_index + 1])
    location = SourceLocation(file, line_index + 1)
    if "\t" in line[: column + 1] or line.lstrip(" ").startswith("\t"):
        return Diagnostic(
            "this line is indented with a tab", "Indent with spaces: YAML allows no tabs there.", location
        )
    if diagnostic := diagnose_pasted_text(data, file):
        return diagnostic
    if contains_private_key(text):
        return Diagnostic(
            "the file contains a private key", "Remove it, and use the public key (the .pub file).", location
        )
    if line[column : column + 1] in {"%", "@", "`"}:
        return Diagnostic(
            f"a value cannot start with {line[column]!r} unless it is quoted", "Put it in quotes.", location
        )
    context = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
    hint = "Check the indentation, quotes and brackets."
    return Diagnostic(f"this is not valid YAML: {error.problem}{context}", hint, location)
