"""Apply `--set KEY=VALUE` overrides."""

import re

from oscluster.convert.common.notes import NoteCollector, format_names
from oscluster.convert.common.source_files import parse_yaml
from oscluster.convert.document import Document
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.redaction import contains_private_key, contains_secret, may_be_secret
from oscluster.spec.parsing.limits import MAX_DEPTH

type OverrideValue = str | int | bool | list[OverrideValue] | dict[str, OverrideValue] | None

KEYWORD_VALUES = {"true": True, "false": False, "null": None, "~": None}


def apply_override(document: Document, override: str, notes: NoteCollector) -> str:
    """Apply `override`, a `KEY=VALUE` string, to `document`, and return its dotted key."""
    key, separator, raw_value = override.partition("=")
    path = [segment.replace("\\.", ".") for segment in re.split(r"(?<!\\)\.", key.strip())]
    if override.encode(errors="replace").decode() != override:
        raise OsclusterError(
            Diagnostic("a `--set` argument is not valid UTF-8", "Set the terminal's encoding to UTF-8.")
        )
    if not separator or not all(path) or len(path) > MAX_DEPTH:
        raise OsclusterError(Diagnostic("`--set` requires KEY=VALUE", "For example: --set defaults.image=ubuntu-24.04"))
    *parent_path, name = path
    if contains_secret(key) or contains_private_key(raw_value):
        hint = "For `ssh.public_key`, pass the public key (the .pub file)."
        raise OsclusterError(Diagnostic("a `--set` argument contains a private key or a credential", hint))
    value = _parse_value(raw_value, key, notes)
    if _has_secret(name, value):
        hint = "Convert without it, then add it to the stack file."
        raise OsclusterError(
            Diagnostic(
                "the value may be a secret, which `convert` never prints", hint, SourceLocation(key=f"--set {key}")
            )
        )
    parent = document
    for segment in parent_path:
        if not isinstance(parent := parent.setdefault(segment, {}), dict):
            hint = f"Set the entire value of `{segment}`."
            raise OsclusterError(Diagnostic(f"`{segment}` is not a map", hint, SourceLocation(key=f"--set {key}")))
    has_default = isinstance(defaults := document.get("defaults"), dict) and name in defaults
    # Only an explicit null cancels a default for a pool or node.
    if value is not None or (has_default and path[0] in ("pools", "nodes") and len(path) == 3):
        parent[name] = value
    else:
        parent.pop(name, None)
    if parent_path == ["defaults"] and isinstance(pools := document.get("pools"), dict):
        overriding_pools = [pool_name for pool_name, pool in pools.items() if isinstance(pool, dict) and name in pool]
        if overriding_pools:
            message = f"`{name}` of {format_names(overriding_pools)}, which overrides the default"
            hint = f"To change it: --set pools.{overriding_pools[0]}.{name}=VALUE"
            notes.add_note("unchanged", message, SourceLocation(key=key), hint)
    return ".".join(path)


def _has_secret(name: str, value: OverrideValue) -> bool:
    """Return whether `value`, or a value nested in it, is a secret by its content or by its key `name`."""
    if isinstance(value, dict):
        return any(_has_secret(key, item) for key, item in value.items())
    if isinstance(value, list):
        return any(_has_secret(name, item) for item in value)
    if value is None or isinstance(value, bool) or value in ("true", "false"):
        return False
    if isinstance(value, str) and value.startswith(("http://", "https://")) and not may_be_secret(value):
        return False  # A proxy URL without credentials.
    return contains_secret(str(value)) or contains_secret(f"{name}={value}")


def _parse_value(raw_value: str, key: str, notes: NoteCollector) -> OverrideValue:
    if raw_value.startswith(("[", "{")):
        return _convert_to_builtins(parse_yaml(raw_value.encode(), f"--set {key}", notes))
    return int(raw_value) if re.fullmatch(r"0|[1-9][0-9]{0,8}", raw_value) else KEYWORD_VALUES.get(raw_value, raw_value)


def _convert_to_builtins(value: object) -> OverrideValue:
    if isinstance(value, dict):
        return {key: _convert_to_builtins(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_to_builtins(item) for item in value]
    return value if isinstance(value, str) else None
