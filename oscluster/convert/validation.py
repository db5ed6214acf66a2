"""Validate the converted stack file with the spec's rules, so that no reader repeats them."""

import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.document import Document, index_entries
from oscluster.convert.writer import render_yaml
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.spec import load_spec

# Never matches a node, network, volume or count. An error inside a `section` removes that entire section.
OPTIONAL_KEY_PATTERN = re.compile(
    r"name|ssh\..+|endpoints\.[^.]+\.address|networks\.[^.]+\.(gateway|dns|mtu)"
    r"|(?P<section>networks\.[^.]+\.(ipv6|allocation_pools))(\..+)?"
    r"|magnum\..+\.(labels\..+|timeout|docker_volume_size_gb)"
    r"|(defaults|(pools|nodes)\.[^.]+)\.((addresses|metadata|labels|scheduler_hints)\..+"
    r"|hostname|after|groups|affinity|ssh_user|batch_size|allowed_addresses|ingress)"
)
# Paths are relative to the stack file, whose directory is unknown here, so their errors are ignored.
PATH_KEY_PATTERN = re.compile(r"extends|join|.+_file")


def remove_invalid_optional_values(
    document: Document, overridden_keys: list[str], notes: NoteCollector
) -> list[Diagnostic]:
    """Remove each invalid optional value that is not under one of `overridden_keys`; return the remaining errors."""
    while True:
        errors, entries = _validate_document(document), index_entries(document)
        is_modified = False
        for error in errors:
            key = error.location.key
            is_overridden = any(f"{key}.".startswith(f"{overridden_key}.") for overridden_key in overridden_keys)
            if not is_overridden and (match := OPTIONAL_KEY_PATTERN.fullmatch(key)):
                key = match["section"] or key
                if (entry := entries.get(key)) and entry.parent.pop(entry.name, None) is not None:
                    notes.add_omission(error.message, SourceLocation(key=key))
                    is_modified = True
        if not is_modified:
            return errors


def _validate_document(document: Document) -> list[Diagnostic]:
    with TemporaryDirectory() as directory:
        path = Path(directory, "cluster.yaml")
        # The newline replaces the header comment, so that line numbers match the printed file.
        path.write_text("\n" + render_yaml(document), encoding="utf-8")
        try:
            load_spec(path)
        except OsclusterError as exception:
            errors = [error for error in exception.diagnostics if not PATH_KEY_PATTERN.fullmatch(error.location.key)]
            return [replace(error, location=replace(error.location, file="the stack file")) for error in errors]
    return []
