"""Load a stack file into a validated `Spec`, or raise all of its errors together."""

import re
from collections.abc import Callable
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.spec.parsing.document import LocatedMap
from oscluster.spec.parsing.files import FileReader
from oscluster.spec.parsing.layers import LayerLoader
from oscluster.spec.parsing.tree import merge_trees
from oscluster.spec.stack import Spec
from oscluster.spec.validation.cross_field import check_cross_field_rules
from oscluster.spec.validation.field_errors import MAX_DIAGNOSTICS, truncate_diagnostics, validate_fields

_KEY_PAIR_KEYS = ("public_key", "existing_keypair")


def load_spec(
    path: Path, name: str | None = None, root: Path | None = None, before_read: Callable[[Path], None] | None = None
) -> Spec:
    """Load the stack file at `path` for the stack `name`, which defaults to the file's stem.

    With `root`, no file outside that directory is read. `before_read` is called with each path before it is read.
    """
    return _load_stack(path, name or path.stem, FileReader(root, before_read), join_location=None)


def _load_stack(path: Path, stack: str, reader: FileReader, join_location: SourceLocation | None) -> Spec:
    loader = LayerLoader(reader)
    tree = loader.load_file(path, join_location or SourceLocation())
    owner = None
    if isinstance(raw_path := tree.get("join"), str):
        if join_location:
            message = "the stack that `join` names also sets `join`"
            raise OsclusterError(Diagnostic(message, "Join the stack that owns the networks.", join_location))
        location = tree.locations["join"]
        owner_path = reader.resolve_path(location, raw_path if Path(raw_path).suffix else f"{raw_path}.yaml")
        owner = _load_stack(owner_path, owner_path.stem, reader, location)
        tree = merge_trees(_get_inherited_settings(owner.tree, tree), tree)
    stack_file, diagnostics, invalid_paths = validate_fields(tree, str(path), confined=reader.root is not None)
    name = stack_file.name or re.sub(r"[^A-Za-z0-9_.-]+", "-", stack).strip("-_.")[:50] or "cluster"
    spec = Spec(name=name, file=stack_file, path=path, tree=tree, owner=owner)
    if diagnostics := check_cross_field_rules(spec, invalid_paths, _merge_diagnostics(loader.diagnostics, diagnostics)):
        raise OsclusterError(*diagnostics)
    return spec


def _merge_diagnostics(layer_errors: list[Diagnostic], field_errors: list[Diagnostic]) -> list[Diagnostic]:
    """Prefer `layer_errors` at each location: `defaults.state` is also an unknown key, but they give the reason."""
    reported_locations = {diagnostic.location for diagnostic in layer_errors}
    diagnostics = layer_errors + [error for error in field_errors if error.location not in reported_locations]
    if len(diagnostics) > MAX_DIAGNOSTICS:
        raise OsclusterError(*truncate_diagnostics(diagnostics))
    return diagnostics


def _get_inherited_settings(owner: LocatedMap, joining_stack: LocatedMap) -> LocatedMap:
    """Return the `external_network` and `ssh` settings that `joining_stack` inherits from `owner`.

    `ssh.allow_from` is omitted, since the owner's firewall already has those rules.
    """
    inherited = LocatedMap()
    if "external_network" in owner:
        inherited.set_entry("external_network", owner["external_network"], owner.locations["external_network"])
    if "ssh" in owner:
        joining_ssh = joining_stack.get("ssh")
        has_key = isinstance(joining_ssh, LocatedMap) and any(key in joining_ssh for key in _KEY_PAIR_KEYS)
        inherited.set_entry("ssh", ssh := LocatedMap(), owner.locations["ssh"])
        for key in owner["ssh"].keys() - {"allow_from", *(_KEY_PAIR_KEYS if has_key else ())}:
            ssh.set_entry(key, owner["ssh"][key], owner["ssh"].locations[key])
    return inherited
