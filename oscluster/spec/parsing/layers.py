"""Merge a stack file's layers into one tree: templates, then `defaults`, pools and node entries."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.formatting import format_rejected_value, format_value
from oscluster.redaction import REDACTED
from oscluster.spec.models.pools import Defaults, Settings, split_node_name
from oscluster.spec.parsing.document import BLANK, LocatedMap, parse_document
from oscluster.spec.parsing.files import FileReader, format_path
from oscluster.spec.parsing.limits import MAX_FILES, MAX_NODE_ENTRIES
from oscluster.spec.parsing.tree import count_values, find_maps, merge_trees, remove_unset_keys
from oscluster.spec.stack import MAX_NODES

MAX_INHERITED_VALUES = 1_000_000

_SETTINGS_PATHS = (("defaults",), ("pools", "*"), ("nodes", "*"))
_DELETABLE_PATHS = (
    *_SETTINGS_PATHS,
    *((*settings, "volumes", "*") for settings in _SETTINGS_PATHS),
    ("networks", "*"),
    ("endpoints", "*"),
    ("magnum", "*", "*"),
    ("magnum", "clusters", "*", "node_groups", "*"),
)


@dataclass
class LayerLoader:
    reader: FileReader
    diagnostics: list[Diagnostic] = field(default_factory=list)
    file_count: int = 0

    def load_file(self, path: Path, referenced_at: SourceLocation) -> LocatedMap:
        """Return the merged tree of the file at `path`, which the key at `referenced_at` references."""
        tree = self._load_with_templates(path, referenced_at, ())
        defaults, pools, nodes = (tree.get(key) for key in ("defaults", "pools", "nodes"))
        if isinstance(nodes, LocatedMap) and len(nodes) > MAX_NODE_ENTRIES:
            message = f"`nodes` has {len(nodes):,} entries, which exceeds the limit of {MAX_NODE_ENTRIES:,}"
            raise OsclusterError(
                Diagnostic(message, "Remove the entries that no longer have an effect.", tree.locations["nodes"])
            )
        if isinstance(pools, LocatedMap):
            tree["pools"] = _merge_entries(pools, dict.fromkeys(pools, _select_model_keys(defaults, Defaults)))
            _check_node_count(tree["pools"])
        if isinstance(pools, LocatedMap) and isinstance(nodes, LocatedMap):
            settings = {name: _select_model_keys(pool, Settings) for name, pool in tree["pools"].items()}
            no_settings = LocatedMap()
            tree["nodes"] = _merge_entries(
                nodes, {name: settings.get(split_node_name(name)[0], no_settings) for name in nodes}
            )
        merged_tree: LocatedMap = remove_unset_keys(tree)
        return merged_tree

    def _load_with_templates(
        self, path: Path, referenced_at: SourceLocation, ancestors: tuple[Path, ...]
    ) -> LocatedMap:
        data = self.reader.read_bytes(path, referenced_at)
        self.file_count += 1
        if path.resolve() in ancestors:
            message = f"{format_path(path, referenced_at)} extends itself"
            raise OsclusterError(Diagnostic(message, "Remove the cycle in `extends`.", referenced_at))
        if self.file_count > MAX_FILES:
            raise OsclusterError(
                Diagnostic(f"`extends` includes more than {MAX_FILES} files", "Merge some of the files.", referenced_at)
            )
        tree, duplicate_key_errors = parse_document(data, str(path))
        self.diagnostics += duplicate_key_errors
        self._check_inherited_deletions(tree, inherited=bool(ancestors))
        self._read_referenced_files(tree)
        extends = tree.pop("extends", None)
        base = LocatedMap()
        for raw_path in extends if isinstance(extends, list) else [extends]:
            if raw_path in (None, BLANK):
                continue
            location = tree.locations["extends"]
            if not isinstance(raw_path, str):
                message = "the value of `extends` is not a file path"
                raise OsclusterError(Diagnostic(message, "Write a path, or a list of paths.", location))
            template = self._load_with_templates(
                self.reader.resolve_path(location, raw_path), location, (*ancestors, path.resolve())
            )
            base = merge_trees(base, template)
        return merge_trees(base, tree)

    def _check_inherited_deletions(self, tree: LocatedMap, inherited: bool) -> None:
        """Report each key of `tree` that deletes a resource and applies through `extends`, `defaults` or an alias."""
        for pattern in _DELETABLE_PATHS:
            for entry, entry_alias in find_maps(tree, pattern):
                for key in [key for key in ("state", "replace", "floating_ip") if _is_deletion(key, entry.get(key))]:
                    alias = entry_alias or entry.alias_locations.get(key)
                    sources = {"`extends`": inherited, "`defaults`": pattern[0] == "defaults", "an alias": alias}
                    if source := next((source for source, applies in sources.items() if applies), None):
                        value = format_rejected_value(entry[key], REDACTED)
                        message = f"`{key}` with the value {value} is inherited through {source}"
                        hint = "It deletes a resource, so set it in the stack file itself, under the resource's name."
                        self.diagnostics.append(Diagnostic(message, hint, alias or entry.locations[key]))

    def _read_referenced_files(self, tree: LocatedMap) -> None:
        for pattern in _SETTINGS_PATHS:
            for settings, _ in find_maps(tree, pattern):
                self._resolve_exclusive_keys(settings, "user_data", "user_data_file")
        for ssh, _ in find_maps(tree, ["ssh"]):
            self._resolve_exclusive_keys(ssh, "public_key", "public_key_file", "existing_keypair")

    def _resolve_exclusive_keys(self, entry: LocatedMap, inline_key: str, file_key: str, *other_keys: str) -> None:
        """Make the key that `entry` sets override its alternatives in earlier layers, and inline `file_key`."""
        set_keys = [key for key in (inline_key, file_key, *other_keys) if entry.get(key) not in (None, BLANK)]
        if len(set_keys) > 1:
            message = f"`{set_keys[0]}` and `{set_keys[1]}` are both set"
            self.diagnostics.append(Diagnostic(message, "Keep one of them.", entry.locations[set_keys[1]]))
        if set_keys:
            for key in {inline_key, *other_keys} - set(set_keys):
                entry.set_entry(key, None, entry.locations[set_keys[0]])
        elif file_key in entry:
            entry.set_entry(inline_key, None, entry.locations[file_key])
        if isinstance(raw_path := entry.get(file_key), str):
            location = entry.locations[file_key]
            path = self.reader.resolve_path(location, raw_path)
            del entry[file_key]
            try:
                is_readable = self.reader.is_readable(path)
                text = self.reader.read_text(path, location) if is_readable else format_unread_placeholder(raw_path)
                entry.set_entry(inline_key, text, location)
            except OsclusterError as error:
                self.diagnostics += error.diagnostics


def format_unread_placeholder(raw_path: str) -> str:
    """Return the placeholder for a file outside the repository, such as a public key, so that a review can proceed."""
    return f"unread {raw_path}"


def _check_node_count(pools: LocatedMap) -> None:
    """Raise if `pools` exceed `MAX_NODES`. Runs before model validation, which takes a second at that size."""
    counts, int_adapter = {}, TypeAdapter(int)
    for name, pool in pools.items():
        if isinstance(pool, LocatedMap) and pool.get("state") != "absent":
            with suppress(ValidationError):
                counts[name] = max(int_adapter.validate_python(pool.get("count")), 0)
    if sum(counts.values()) > MAX_NODES:
        largest_pool = max(counts, key=lambda name: counts[name])
        message = (
            f"with `count` {format_value(counts[largest_pool])}, the stack exceeds the limit of {MAX_NODES:,} nodes"
        )
        hint = "Lower `count`, or split the cluster into stacks with `join`."
        raise OsclusterError(Diagnostic(message, hint, pools[largest_pool].locations["count"]))


def _is_deletion(key: str, value: object) -> bool:
    return isinstance(value, str) and (key != "floating_ip" or value.strip() == "absent")


def _select_model_keys(entry: object, model: type[Settings]) -> LocatedMap:
    selected = LocatedMap()
    if isinstance(entry, LocatedMap):
        for key in [key for key in entry if key in model.model_fields]:
            selected.set_entry(key, entry[key], entry.locations[key])
    return selected


def _merge_entries(entries: LocatedMap, bases: dict[str, LocatedMap]) -> LocatedMap:
    """Return each of `entries` merged over the map with the same name in `bases`."""
    value_counts = {key: count_values(layer) for key, layer in {id(layer): layer for layer in bases.values()}.items()}
    if sum(value_counts[id(layer)] for layer in bases.values()) > MAX_INHERITED_VALUES:
        message = f"these {len(entries):,} entries inherit more than {MAX_INHERITED_VALUES:,} values in total"
        raise OsclusterError(
            Diagnostic(
                message, "Use fewer entries, or fewer inherited settings.", entries.locations[next(iter(entries))]
            )
        )
    merged = LocatedMap()
    for name, entry in entries.items():
        entry = LocatedMap() if entry is BLANK else entry
        merged.set_entry(
            name, merge_trees(bases[name], entry) if isinstance(entry, LocatedMap) else entry, entries.locations[name]
        )
    return merged
