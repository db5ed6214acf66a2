"""The stack file as an untyped tree, addressed by dotted keys."""

from typing import Any, NamedTuple

type Document = dict[str, Any]
"""Unvalidated: `--set` can put any value at any key."""


class Entry(NamedTuple):
    parent: Document
    name: str


def index_entries(document: Document, prefix: str = "") -> dict[str, Entry]:
    """Return every entry of `document` and of its nested maps, by dotted key."""
    entries = {}
    for name, value in document.items():
        entries[prefix + name] = Entry(document, name)
        if isinstance(value, dict):
            entries |= index_entries(value, f"{prefix}{name}.")
    return entries
