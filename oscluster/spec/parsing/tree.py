"""Merge and search document trees."""

from collections.abc import Iterator, Sequence
from typing import Any

from oscluster.errors import SourceLocation
from oscluster.spec.parsing.document import BLANK, LocatedList, LocatedMap

type KeyPath = tuple[str | int, ...]

# In these sections a key with a blank value declares a resource, so it is kept, unlike a blank setting.
_RESOURCE_SECTIONS = {"pools", "networks", "volumes", "endpoints", "templates", "clusters", "node_groups"}
_FREE_TEXT_SECTIONS = {"labels", "metadata", "vars"}


def merge_trees(base: LocatedMap, override: LocatedMap) -> LocatedMap:
    """Return `override` merged over `base`: maps merge, and lists and scalars replace.

    A null is kept, so that it also unsets the key in the layers that are merged later.
    """
    merged = LocatedMap()
    merged.update(base)
    merged.locations.update(base.locations)
    for key, value in override.items():
        previous = base.get(key)
        if value is BLANK and (isinstance(previous, LocatedMap) or previous is BLANK):
            continue
        if isinstance(previous, LocatedMap) and isinstance(value, LocatedMap):
            value = merge_trees(previous, value)
        merged.set_entry(key, None if value is BLANK and key in base else value, override.locations[key])
    return merged


def remove_unset_keys(value: Any, key: str = "") -> Any:
    """Return `value`, which is stored under `key`, without its null and blank entries."""
    if isinstance(value, LocatedList):
        items = LocatedList()
        for index, item in enumerate(value):
            if item is not None and item is not BLANK:
                items.locations[len(items)] = value.locations[index]
                items.append(remove_unset_keys(item))
        return items
    if not isinstance(value, LocatedMap):
        return value
    entries = LocatedMap()
    entries.locations = value.locations
    for name, entry in value.items():
        if entry is BLANK:
            entry = LocatedMap() if key in _RESOURCE_SECTIONS else "" if key in _FREE_TEXT_SECTIONS else None
        if entry is not None:
            entries[name] = entry if isinstance(entry, str) else remove_unset_keys(entry, name)
    return entries


def count_values(value: object) -> int:
    """Return the number of values in the tree `value`. A long string counts as several."""
    if isinstance(value, LocatedMap | LocatedList):
        return 1 + sum(map(count_values, value.values() if isinstance(value, LocatedMap) else value))
    return 1 + len(value) // 10_000 if isinstance(value, str) else 1


def find_maps(
    tree: object, pattern: Sequence[str], alias: SourceLocation | None = None
) -> Iterator[tuple[LocatedMap, SourceLocation | None]]:
    """Yield each map whose path matches `pattern` (`*` is any key), with the location of the first alias on it."""
    if not isinstance(tree, LocatedMap):
        return
    if not pattern:
        yield tree, alias
        return
    for key in tree if pattern[0] == "*" else pattern[:1]:
        yield from find_maps(tree.get(key), pattern[1:], alias or tree.alias_locations.get(key))


def walk_path(tree: Any, path: KeyPath) -> Iterator[tuple[Any, Any]]:
    """Yield each container and key along `path`, up to the first key that `tree` lacks."""
    for key in path:
        if isinstance(tree, LocatedMap) and key == 0:
            continue  # A single value in place of a list.
        if not (
            key in tree if isinstance(tree, LocatedMap) else isinstance(tree, LocatedList) and key in range(len(tree))
        ):
            return
        yield tree, key
        tree = tree[key]


def get_location(tree: LocatedMap, path: KeyPath, file: str) -> SourceLocation:
    """Return the location of the value at `path` or, if it is missing, of its nearest ancestor."""
    location = SourceLocation(file, 1)
    for container, key in walk_path(tree, path):
        location = container.locations[key]
    return location
