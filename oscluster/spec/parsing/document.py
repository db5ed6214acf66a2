"""Parse YAML into a tree of strings that records the source location of each value.

Scalars are not converted, so that the model receives flavor `4`, label `1.10` and zone `no` verbatim.
"""

from collections.abc import Iterator
from typing import Any, NoReturn

import yaml

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.formatting import format_value
from oscluster.redaction import contains_private_key
from oscluster.spec.parsing.error_values import format_key, format_value_at
from oscluster.spec.parsing.limits import SECTION_LIMITS, parse_events_within_limits
from oscluster.spec.parsing.syntax import diagnose_pasted_text, diagnose_syntax_error

MAX_FILE_BYTES = 4 * 1024 * 1024
_MAX_KEY_PATH_LENGTH = 200


class _NotAMapError(OsclusterError):
    pass


BLANK = sentinel("BLANK")
"""The value of a key with nothing after the colon, as when a section's entries are commented out."""
_NULL_SCALARS = {"": BLANK, "~": None, "null": None, "Null": None, "NULL": None}


class LocatedMap(dict[str, Any]):
    __slots__ = ("alias_locations", "locations")

    def __init__(self) -> None:
        self.locations: dict[str, SourceLocation] = {}
        self.alias_locations: dict[str, SourceLocation] = {}
        """The location of the alias, for each key whose value comes from one."""

    def set_entry(self, key: str, value: object, location: SourceLocation) -> None:
        self[key] = value
        self.locations[key] = location


class LocatedList(list[Any]):
    __slots__ = ("locations",)

    def __init__(self) -> None:
        self.locations: dict[int, SourceLocation] = {}


def parse_document(data: bytes, file: str) -> tuple[LocatedMap, list[Diagnostic]]:
    """Return the top-level map of `data`, and a diagnostic for each duplicate key."""
    if len(data) > MAX_FILE_BYTES:
        raise OsclusterError(
            Diagnostic(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", "Reduce its size.", SourceLocation(file))
        )
    builder = TreeBuilder(parse_events_within_limits(data, file, SECTION_LIMITS), file)
    try:
        return builder.build_document(), builder.diagnostics
    except _NotAMapError as error:
        raise OsclusterError(diagnose_pasted_text(data, file) or error.diagnostics[0]) from None
    except yaml.MarkedYAMLError as error:
        raise OsclusterError(diagnose_syntax_error(error, data, file)) from None
    except yaml.YAMLError as error:
        reason = getattr(error, "reason", "unreadable")
        location = SourceLocation(file, data.count(b"\n", 0, getattr(error, "position", 0)) + 1)
        message = f"the file is not text in a supported encoding: {reason}"
        raise OsclusterError(Diagnostic(message, "Save it as UTF-8.", location)) from None


class TreeBuilder:
    """A builder of trees from `events`, whose depth and aliases `parse_events_within_limits` has already bounded."""

    def __init__(self, events: Iterator[Any], file: str) -> None:
        self.events = events
        self.file = file
        self.diagnostics: list[Diagnostic] = []
        self.anchors: dict[str, object] = {}
        self.current_path = ""

    def build_document(self) -> LocatedMap:
        document: LocatedMap | None = None
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self.build_value(event, "")
            if value is BLANK or value is None:
                continue
            if document is not None:
                self.raise_error(event, "a second YAML document starts here", "Remove the `---` line above it.")
            if not isinstance(value, LocatedMap):
                hint = "Start with keys such as `defaults:` and `pools:`."
                raise _NotAMapError(Diagnostic("the file is not a YAML map", hint, self.get_location(event)))
            document = value
        return LocatedMap() if document is None else document

    def get_location(self, event: Any, path: str = "") -> SourceLocation:
        return SourceLocation(self.file, event.start_mark.line + 1, path)

    def raise_error(self, event: Any, message: str, hint: str, path: str = "") -> NoReturn:
        raise OsclusterError(Diagnostic(message, hint, self.get_location(event, path)))

    def build_value(self, event: Any, path: str) -> object:
        self.current_path = path
        if isinstance(event, yaml.AliasEvent):
            return self.resolve_alias(event)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            tag = format_value_at(path.split("."), event.tag, "that starts with `!`")
            self.raise_error(event, f"the tag {tag} is not supported", "Remove it, or quote the value.", path)
        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _NULL_SCALARS.get(event.value, event.value)
        else:
            value = (self.build_map if isinstance(event, yaml.MappingStartEvent) else self.build_list)(path)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def resolve_alias(self, event: Any) -> object:
        if event.anchor not in self.anchors:
            hint = "Define the anchor before the alias, and not around it. If the `*` is text, put the value in quotes."
            alias = format_value_at(self.current_path.split("."), f"*{event.anchor}", "that starts with `*`").strip("'")
            self.raise_error(event, f"the alias {alias} has no anchor before it", hint, self.current_path)
        return self.anchors[event.anchor]

    def build_list(self, path: str) -> LocatedList:
        items = LocatedList()
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.locations[len(items)] = self.get_location(event, path)
            items.append(self.build_value(event, path))
        return items

    def build_map(self, path: str) -> LocatedMap:
        entries = LocatedMap()
        merge_sources: list[tuple[LocatedMap, SourceLocation]] = []
        while not isinstance(key_event := next(self.events), yaml.MappingEndEvent):
            name, event = self.parse_key(key_event), next(self.events)
            key_text = format_key(name, has_value=getattr(event, "value", None) != "")
            location = self.get_location(key_event, (f"{path}.{key_text}" if path else key_text)[:_MAX_KEY_PATH_LENGTH])
            value = self.build_value(event, path if name == "<<" else location.key)
            if name == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, LocatedMap):
                        self.raise_error(event, "`<<` requires a map or a list of maps", "Write `<<: *anchor`.")
                    merge_sources.append((source, location))
            elif name in entries:
                first_line = entries.locations[name].line
                message = f"the key {format_value(key_text)} is repeated: it is also on line {first_line}"
                self.diagnostics.append(Diagnostic(message, "Remove the duplicate.", location))
            else:
                entries.set_entry(name, value, location)
                if isinstance(event, yaml.AliasEvent):
                    entries.alias_locations[name] = location
        for source, location in merge_sources:
            for name in [name for name in source if name not in entries]:
                entries.set_entry(name, source[name], source.locations[name])
                entries.alias_locations[name] = location
        return entries

    def parse_key(self, event: Any) -> str:
        name = self.resolve_alias(event) if isinstance(event, yaml.AliasEvent) else getattr(event, "value", None)
        if not isinstance(name, str):
            self.raise_error(event, "a key must be plain text", "If the braces or brackets are text, use quotes.")
        if contains_private_key(name):
            self.raise_error(
                event, "the file contains a private key", "Remove it, and use the public key (the .pub file)."
            )
        if event.anchor:
            self.anchors[event.anchor] = name
        return name
