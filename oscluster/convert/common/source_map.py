"""A map in a source file, with typed getters. It tracks each key's location, and which keys have been read."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from oscluster.convert.common.notes import NoteCollector, format_names
from oscluster.convert.common.stack_config import EMPTY_VALUES
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.formatting import format_rejected_value
from oscluster.redaction import contains_secret, is_secret_name, may_be_secret

BOOLEAN_VALUES = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
BOOLEAN_VALUES |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)


@dataclass(frozen=True)
class Unresolved:
    """A value that cannot be determined from the source files, or that must not be copied from them."""

    reason: str


class SourceMap(dict[str, Any]):
    """Scalars are unparsed strings. A getter takes alternative `keys`, and reads the first that has a usable value."""

    def __init__(self, notes: NoteCollector, location: SourceLocation) -> None:
        super().__init__()
        self.notes = notes
        self.location = location
        self._key_locations: dict[str, SourceLocation] = {}
        self._read_keys: set[str] = set()

    def set_entry(self, key: str, value: object, location: SourceLocation) -> None:
        self[key] = value
        self._key_locations[key] = location

    def add_parsed_entry(self, key: str, value: object, location: SourceLocation) -> None:
        """Set `key` to `value`, and report a duplicate key. Omit a key that contains a secret."""
        if is_secret_identifier(key):
            self.notes.add_omission("a key that contains a secret", replace(location, key=""))
            return
        if key in self:
            message = f"the previous value, on line {self.get_location(key).line}: the last duplicate key applies"
            self.notes.add_omission(message, location)
        self.set_entry(key, value, location)

    def merge_entries(self, other: SourceMap) -> None:
        for key, value in other.items():
            self.set_entry(key, value, other.get_location(key))

    def map_entries(self, map_value: Callable[[Any], object], map_key: Callable[[str], str] = str) -> SourceMap:
        result = SourceMap(self.notes, self.location)
        for key, value in self.items():
            result.set_entry(map_key(key), map_value(value), self.get_location(key))
        return result

    def get_location(self, key: str) -> SourceLocation:
        return self._key_locations.get(key) or replace(self.location, key=key)

    def mark_read(self, *keys: str) -> None:
        """Exclude `keys` from `report_unread_keys`."""
        self._read_keys.update(keys)

    def find_entry(self, *keys: str) -> tuple[str, Any]:
        """Return the first of `keys` that has a usable value, and that value; otherwise the first key and None."""
        self.mark_read(*keys)
        for key in keys:
            if self.check_usable(key, self.get(key)):
                return key, self[key]
        return keys[0], None

    def get_value(self, *keys: str) -> Any:
        return self.find_entry(*keys)[1]

    def get_string(self, *keys: str) -> str | None:
        key, value = self.find_entry(*keys)
        if value is None or isinstance(value, str):
            return value and value.strip()
        if isinstance(value, list | dict):
            raise self._make_type_error(key, value, "a scalar")
        self.notes.add_omission("the value references a resource that the source creates", self.get_location(key))
        return None

    def get_integer(self, *keys: str) -> int | None:
        key, value = self.find_entry(*keys)
        if value is None:
            return None
        if isinstance(value, str) and (match := re.fullmatch(r"\s*\+?([0-9]{1,18})(\.0+)?\s*", value)):
            return int(match[1])
        raise self._make_type_error(key, value, "a non-negative integer")

    def get_boolean(self, *keys: str) -> bool | None:
        key, value = self.find_entry(*keys)
        if value is None:
            return None
        if isinstance(value, str) and value.strip().lower() in BOOLEAN_VALUES:
            return BOOLEAN_VALUES[value.strip().lower()]
        raise self._make_type_error(key, value, "true or false")

    def get_map(self, *keys: str) -> SourceMap:
        key, value = self.find_entry(*keys)
        if isinstance(value, SourceMap):
            return value
        if value:
            raise self._make_type_error(key, value, "a map")
        return SourceMap(self.notes, self.get_location(key))

    def get_list(self, *keys: str) -> list[object]:
        """Return the usable items of a list. Any other value counts as a list of one item."""
        key, value = self.find_entry(*keys)
        items = value if isinstance(value, list) else [value] if value else []
        return [item for item in items if self.check_usable(key, item)]

    def get_strings(self, key: str) -> list[str]:
        return [item.strip() for item in self._get_typed_list(key, str, "a list of scalars")]

    def get_maps(self, key: str) -> list[SourceMap]:
        return self._get_typed_list(key, SourceMap, "a list of maps")

    def get_string_entries(self) -> dict[str, str]:
        """Return the entries of a free-form map, such as labels or metadata, without secrets and nested values."""
        entries = {}
        for key, value in self.items():
            if is_secret_identifier(key):  # `repeat` can generate a key that the parser has not checked.
                self.notes.add_omission("a key that contains a secret", replace(self.location, key=""))
            elif has_secret_name(key, value):
                self.notes.add_omission("the key's name indicates a secret", self.get_location(key))
            elif isinstance(value, str) and may_be_secret(value):
                self.notes.add_omission("the value may be a secret", self.get_location(key))
            elif not isinstance(value, str | Unresolved | None):
                self.notes.add_omission("the value is not a scalar", self.get_location(key))
            elif (text := self.get_string(key)) is not None:
                entries[key] = text
        return entries

    def report_unread_keys(self, owner: str = "") -> None:
        """Add one note per file for the non-empty keys that no getter has read. `owner` describes this map."""
        keys_by_file: dict[str, list[str]] = defaultdict(list)
        for key, value in self.items():
            if key not in self._read_keys and value not in EMPTY_VALUES:
                keys_by_file[self.get_location(key).file].append(key)
        for keys in keys_by_file.values():
            message = format_names(keys) + (f" of {owner}" if owner else "")
            self.notes.add_omission(message, replace(self.get_location(keys[0]), key=""))

    def check_usable(self, key: str, value: object) -> bool:
        """Return whether `value` can be copied to the stack file. Report an unresolved or secret value at `key`."""
        if isinstance(value, Unresolved):
            self.notes.add_omission(value.reason, self.get_location(key))
        elif isinstance(value, str) and _is_secret_setting(key, value):
            self.notes.add_omission("the value contains a secret", self.get_location(key))
        else:
            return value not in (None, "")
        return False

    def _get_typed_list[Item](self, key: str, item_type: type[Item], expected: str) -> list[Item]:
        items = []
        for item in self.get_list(key):
            if not isinstance(item, item_type):
                raise self._make_type_error(key, item, expected)
            items.append(item)
        return items

    def _make_type_error(self, key: str, value: object, expected: str) -> OsclusterError:
        if is_secret_name(key):
            actual = "the value"
        else:
            actual = format_rejected_value(value) if isinstance(value, str | list | dict) else "the resource"
        return OsclusterError(
            Diagnostic(f"{actual} is not {expected}", f"Set it to {expected}.", self.get_location(key))
        )


def has_secret_name(key: str, value: object) -> bool:
    """Return whether `key` names a secret. A boolean `value`, as in `use_token: true`, is never one."""
    return is_secret_name(key) and value not in ("true", "false", "True", "False")


@lru_cache(maxsize=1024)  # The members of a Heat group repeat the same settings.
def _is_secret_setting(key: str, value: str) -> bool:
    """Return whether `value` is a secret. Unless `key` names one, a random-looking value is an ID or public key."""
    return may_be_secret(value) if is_secret_name(key) else contains_secret(value)


@lru_cache(maxsize=1024)
def is_secret_identifier(identifier: str) -> bool:
    """Return whether a key or type contains a secret. The `::` in `Site::Token::Node` is not an assignment."""
    return contains_secret(identifier.replace("::", "."))


def get_nested_value(value: Any, path: list[Any]) -> Any:
    """Return the item of `value` at `path`, a list of keys and indexes, or `Unresolved`."""
    for segment in path:
        match value, segment:
            case (Unresolved() as unresolved, _) | (_, Unresolved() as unresolved):
                return unresolved
            case dict(), str() if segment in value:
                if has_secret_name(segment, value[segment]):
                    return Unresolved(f"key `{segment}` is a secret")
                value = value[segment]
            case list(), str() if segment.isdecimal() and len(segment) < 10 and int(segment) < len(value):
                value = value[int(segment)]
            case _:
                return Unresolved("the referenced key or index does not exist")
    return value
