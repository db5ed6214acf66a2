"""Collect diagnostics, omitting those that an already reported invalid value causes."""

from collections.abc import Collection

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value, suggest_names
from oscluster.spec.models.pools import split_node_name
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.field_errors import MAX_DIAGNOSTICS, truncate_diagnostics


class DiagnosticCollector:
    def __init__(self, spec: Spec, invalid_paths: set[KeyPath], previous: list[Diagnostic]) -> None:
        self.spec = spec
        self.diagnostics = dict.fromkeys(previous)
        self._invalid_paths = invalid_paths
        self._invalid_prefixes = {prefix for path in invalid_paths for prefix in _list_prefixes(path)}

    def add_error(self, path: KeyPath, message: str, hint: str) -> None:
        self.diagnostics[Diagnostic(message, hint, self.spec.get_location(*path))] = None
        if len(self.diagnostics) > MAX_DIAGNOSTICS:
            raise OsclusterError(*truncate_diagnostics(self.diagnostics))

    def has_invalid_value(self, path: KeyPath, *keys: str) -> bool:
        """Return whether an invalid value was removed at, below or above one of `keys` at `path`, in any layer."""
        return any(
            (*layer, key) in self._invalid_prefixes or not self._invalid_paths.isdisjoint(_list_prefixes(layer))
            for layer in _list_layer_paths(path)
            for key in keys
        )

    def require_key(self, path: KeyPath, key: str, hint: str, *alternative_keys: str) -> None:
        """Report that `key` is missing at `path`, unless it, `state` or one of `alternative_keys` was invalid."""
        if not self.has_invalid_value(path, key, "state", *alternative_keys):
            self.add_error(path, f"`{key}` is missing", hint)

    def check_reference(self, path: KeyPath, kind: str, name: str, known_names: Collection[str]) -> bool:
        """Return whether `name` is in `known_names`, and report an error at `path` if it is not."""
        if name not in known_names:
            if name in getattr(self.spec.file, f"{kind}s"):
                self.add_error(path, f"the {kind} {format_value(name)} is absent", "Remove this reference to it.")
            elif not self.has_invalid_value((f"{kind}s",), name):
                self.add_error(
                    path, f"there is no {kind} {format_value(name)} in the file", suggest_names(name, known_names)
                )
        return name in known_names


def _list_prefixes(path: KeyPath) -> list[KeyPath]:
    return [path[:length] for length in range(1, len(path) + 1)]


def _list_layer_paths(path: KeyPath) -> list[KeyPath]:
    """Return `path`, and the corresponding paths in the pool and `defaults` that it inherits from."""
    match path:
        case ("nodes", str(node), *rest):
            return [path, *_list_layer_paths(("pools", split_node_name(node)[0], *rest))]
        case ("pools", _, *rest):
            return [path, ("defaults", *rest)]
    return [path]
