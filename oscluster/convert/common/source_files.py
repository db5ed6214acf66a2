"""Read source files. YAML has the limits of a stack file, but the last of duplicate keys applies, as in the tools."""

from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, override

import yaml

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_map import SourceMap, Unresolved
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.spec.parsing.document import BLANK, TreeBuilder
from oscluster.spec.parsing.files import FileReader
from oscluster.spec.parsing.limits import parse_events_within_limits
from oscluster.spec.parsing.syntax import diagnose_syntax_error


def read_text(path: Path) -> str:
    """Return the text of the file at `path`, decoded with YAML's encoding detection."""
    data = FileReader().read_bytes(path, SourceLocation())
    try:
        return TextIOWrapper(BytesIO(data), yaml.reader.Reader(data).encoding).read().removeprefix("\ufeff")
    except yaml.YAMLError:
        raise _make_encoding_error(str(path)) from None


def read_yaml(path: Path, notes: NoteCollector) -> Any:
    return parse_yaml(FileReader().read_bytes(path, SourceLocation()), str(path), notes)


def read_yaml_map(path: Path, notes: NoteCollector) -> SourceMap:
    location = SourceLocation(str(path))
    document = read_yaml(path, notes) or SourceMap(notes, location)
    if not isinstance(document, SourceMap):
        raise OsclusterError(Diagnostic("the file is not a YAML map", "Check that the path is correct.", location))
    return document


def parse_yaml(data: bytes, file_name: str, notes: NoteCollector) -> Any:
    """Parse the single YAML document in `data`. Maps are `SourceMap`, and scalars are strings."""
    try:
        return _SourceBuilder(parse_events_within_limits(data, file_name), file_name, notes).build_single_document()
    except yaml.MarkedYAMLError as error:
        raise OsclusterError(diagnose_syntax_error(error, data, file_name)) from None
    except yaml.YAMLError:
        raise _make_encoding_error(file_name) from None


def _make_encoding_error(file_name: str) -> OsclusterError:
    message = "the file has an unsupported encoding, or contains a control character"
    return OsclusterError(Diagnostic(message, "Save it as UTF-8.", SourceLocation(file_name)))


class _SourceBuilder(TreeBuilder):
    def __init__(self, events: Iterator[Any], file_name: str, notes: NoteCollector) -> None:
        super().__init__(events, file_name)
        self._notes = notes

    def build_single_document(self) -> object:
        root_events = (event for event in self.events if isinstance(event, yaml.NodeEvent))
        documents = [(event, value) for event in root_events if (value := self.build_value(event, "")) is not None]
        if len(documents) > 1:
            self.raise_error(
                documents[1][0], "a second YAML document starts here", "Put each document in a separate file."
            )
        return documents[0][1] if documents else None

    @override
    def build_value(self, event: Any, path: str) -> object:
        tag = getattr(event, "tag", None) or ""
        if tag.startswith("!"):
            event.tag = None
        value = super().build_value(event, path)
        if tag.startswith("!") and tag not in ("!", "!unsafe"):
            # The tag is not named: an unquoted password that starts with `!` is parsed as one.
            value = Unresolved("the value has a YAML tag, such as !vault")
            if event.anchor:
                self.anchors[event.anchor] = value
        return None if value is BLANK else value

    @override
    def resolve_alias(self, event: Any) -> object:
        value = super().resolve_alias(event)
        return None if value is BLANK else value

    @override
    def build_map(self, path: str) -> Any:
        source_map = SourceMap(self._notes, SourceLocation(self.file))
        merge_sources: list[object] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.parse_key(event)
            location = SourceLocation(self.file, event.start_mark.line + 1, key)
            if not source_map:
                source_map.location = SourceLocation(self.file, location.line)
            value = self.build_value(next(self.events), key)
            if key == "<<":
                merge_sources += value if isinstance(value, list) else [value]
            else:
                source_map.add_parsed_entry(key, value, location)
        for merge_source in merge_sources:
            if not isinstance(merge_source, SourceMap):
                self.raise_error(event, "`<<` requires a map or a list of maps", "Write `<<: *anchor`.")
            for key, value in merge_source.items():
                if key not in source_map:
                    source_map.set_entry(key, value, merge_source.get_location(key))
        return source_map
