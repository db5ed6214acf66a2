"""Size limits of a YAML file, enforced in one pass that builds no tree, so that an oversized file fails fast."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation

MAX_DEPTH = 32
MAX_VALUES = 250_000
MAX_FILES = 32
MAX_POOLS = 2_000
MAX_NODE_ENTRIES = 40_000
MAX_INGRESS_RULES = 2_000
MAX_ENTRIES_PER_SECTION = 100

type _KeyPath = tuple[str, ...]

# The maximum entry count, by the last keys of a section's path.
SECTION_LIMITS: Mapping[_KeyPath, int] = {
    ("extends",): MAX_FILES,
    ("pools",): MAX_POOLS,
    ("nodes",): MAX_NODE_ENTRIES,
    **dict.fromkeys([("ingress",), ("ingress", "ports"), ("ingress", "allow_from")], MAX_INGRESS_RULES),
    **dict.fromkeys([("egress",), ("egress", "ports"), ("egress", "allow_to")], MAX_INGRESS_RULES),
    **dict.fromkeys(
        [("networks",), ("endpoints",), ("ports",), ("volumes",), ("scheduler_hints",)], MAX_ENTRIES_PER_SECTION
    ),
}
# The model validates shorter sections, and reports them together with the file's other errors.
_LENGTH_CHECK_INTERVAL = 2_000
_CHARACTERS_PER_VALUE = 100


def parse_events_within_limits(
    data: bytes, file: str, section_limits: Mapping[_KeyPath, int] | None = None
) -> Iterator[Any]:
    """Return the parser events of `data`, or raise if it exceeds a global limit or one of `section_limits`."""
    # The consumer of the events gets the same error, or an earlier one.
    with suppress(yaml.YAMLError):
        _SizeCounter(data, file, section_limits or {}).count_documents()
    return iter(yaml.CSafeLoader(data).get_event, None)


class _SizeCounter:
    def __init__(self, data: bytes, file: str, section_limits: Mapping[_KeyPath, int]) -> None:
        self.events: Iterator[Any] = iter(yaml.CSafeLoader(data).get_event, None)
        self.file, self.section_limits = file, section_limits
        self.value_count = 0
        self.anchors: dict[str, tuple[int, int]] = {}
        """The value count and height of each anchor's value."""

    def count_documents(self) -> None:
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                self.count_value(event, (), 0)

    def count_value(self, event: Any, path: _KeyPath, depth: int) -> int:
        """Add the value that starts at `event` to `value_count`, and return its height: the levels nested in it."""
        initial_count, event_type = self.value_count, type(event)
        if event_type is AliasEvent:
            added_count, height = self.anchors.get(event.anchor, (0, 0))
        else:
            added_count, height = 1 + len(event.value) // _CHARACTERS_PER_VALUE if event_type is ScalarEvent else 1, 0
        self.value_count += added_count
        if depth + height > MAX_DEPTH:
            self.raise_error(event, f"values are nested more than {MAX_DEPTH} deep", "Flatten them.")
        if self.value_count > MAX_VALUES:
            message = f"the file has more than {MAX_VALUES:,} values, once its aliases are expanded"
            self.raise_error(event, message, "Set shared settings once, under `defaults` or the pool.")
        if event_type is MappingStartEvent or event_type is SequenceStartEvent:
            height = self.count_entries(event, path, depth + 1)
        if event.anchor and event_type is not AliasEvent:
            self.anchors[event.anchor] = self.value_count - initial_count, height
        return height

    def count_entries(self, start_event: Any, path: _KeyPath, depth: int) -> int:
        is_map, events, height = type(start_event) is MappingStartEvent, self.events, 0
        end_type = MappingEndEvent if is_map else SequenceEndEvent
        for entry_count, first_event in enumerate(events):
            if type(first_event) is end_type:
                break
            if entry_count and not entry_count % _LENGTH_CHECK_INTERVAL:
                self.check_section_length(start_event, path, entry_count + 1)
            if is_map and (first_event.anchor or type(first_event) is not ScalarEvent):
                self.count_value(first_event, path, depth)
            event = next(events) if is_map else first_event
            # Fast path for short scalars: the first entry has checked the depth, so the others are only counted.
            is_short_text = type(event) is ScalarEvent and len(event.value) < _CHARACTERS_PER_VALUE
            if is_short_text and entry_count and not event.anchor and self.value_count < MAX_VALUES:
                self.value_count += 1
            else:
                child_path = (*path, getattr(first_event, "value", "")) if is_map else path
                height = max(height, 1 + self.count_value(event, child_path, depth))
        return height

    def check_section_length(self, start_event: Any, path: _KeyPath, entry_count: int) -> None:
        limit = self.section_limits.get(path[-2:]) or self.section_limits.get(path[-1:])
        if limit and entry_count > limit:
            message = f"`{path[-1]}` has at least {entry_count:,} entries, which exceeds the limit of {limit:,}"
            self.raise_error(start_event, message, f"Keep at most {limit:,}.")

    def raise_error(self, event: Any, message: str, hint: str) -> NoReturn:
        raise OsclusterError(Diagnostic(message, hint, SourceLocation(self.file, event.start_mark.line + 1)))
