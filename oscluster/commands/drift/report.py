"""Render drift as text, Markdown or JSON data."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

from oscluster.formatting import escape_control_characters, get_code_delimiter
from oscluster.plan.drift.model import Drift
from oscluster.redaction import REDACTED, contains_secret, is_secret, redact_key


class DriftEntry(TypedDict):
    """The keys are public: they appear in the JSON of `oscluster drift` and `oscluster status`."""

    stack: str
    resource_type: str
    name: str
    id: str
    attribute: str
    expected: object
    actual: object
    fixable: bool
    message: str
    hint: str


def serialize_drift(stack: str, drift: Drift) -> DriftEntry:
    drift = replace(drift, expected=_redact(drift.expected), actual=_redact(drift.actual))
    return DriftEntry(
        stack=stack,
        resource_type=drift.resource_type,
        name=drift.name,
        id=drift.id,
        attribute=drift.attribute,
        expected=drift.expected,
        actual=drift.actual,
        fixable=drift.correction is not None,
        message=drift.message,
        hint=re.sub(r"\bSTACK\b", lambda _: shlex.quote(stack), drift.hint),
    )


def _redact(value: object) -> object:
    if isinstance(value, Mapping):
        return {redact_key(key): REDACTED if is_secret(key, item) else _redact(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_redact, value))
    return REDACTED if isinstance(value, str) and contains_secret(value) else value


def render_entries(entries: Sequence[DriftEntry]) -> Iterator[str]:
    """Yield the lines for `entries`. Each hint follows the entries that share it."""
    for hint in dict.fromkeys(entry["hint"] for entry in entries):
        yield from (escape_control_characters(entry["message"]) for entry in entries if entry["hint"] == hint)
        yield from (f"    {escape_control_characters(line)}" for line in hint.splitlines())


def render_text(stack: str, entries: Sequence[DriftEntry]) -> str:
    heading = f"{escape_control_characters(stack)}: {_format_summary(entries)}"
    return "\n".join([heading, *(f"  {line}" for line in render_entries(entries))])


def render_markdown(stack: str, entries: Sequence[DriftEntry]) -> str:
    """Return a section whose variable text is inside code, where mentions, links and HTML are not rendered."""
    name, body = escape_control_characters(stack), "\n".join(render_entries(entries))
    delimiter, fence = get_code_delimiter(name, 1), get_code_delimiter(body, 3)
    heading = f"### {delimiter} {name} {delimiter}: {_format_summary(entries)}"
    return f"{heading}\n\n{fence}text\n{body}\n{fence}" if entries else heading


def _format_summary(entries: Sequence[DriftEntry]) -> str:
    return f"{len(entries)} difference{'s' * (len(entries) > 1)}" if entries else "no drift"
