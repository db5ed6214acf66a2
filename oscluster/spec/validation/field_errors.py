"""Validate a tree against the model, and translate pydantic's errors into diagnostics."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from oscluster.errors import Diagnostic, OsclusterError, sort_diagnostics
from oscluster.formatting import suggest_names
from oscluster.spec.models.stack_file import StackFile
from oscluster.spec.parsing.document import LocatedList, LocatedMap
from oscluster.spec.parsing.error_values import format_key_at, format_value_at
from oscluster.spec.parsing.tree import KeyPath, get_location, walk_path

MAX_DIAGNOSTICS = 100

_MAP_ERROR = ("is not a map", "Write `key: value` lines, indented below it, with a space after each colon.")
_INTEGER_ERROR = ("is not an integer", "Write digits only, with no unit.")
_MESSAGES_BY_ERROR_TYPE = {
    "bool_parsing": ("is neither true nor false", "Write true or false."),
    "bool_type": ("is neither true nor false", "Write true or false."),
    "dict_type": _MAP_ERROR,
    "model_type": _MAP_ERROR,
    "int_parsing": _INTEGER_ERROR,
    "int_parsing_size": _INTEGER_ERROR,
    "int_type": _INTEGER_ERROR,
    "string_type": ("is not a single value", "Write one value; put it in quotes if it has brackets or `: `."),
    "greater_than_equal": ("is too small", "Write {ge} or more."),
    "less_than_equal": ("is too large", "Write {le} or less."),
}


def validate_fields(tree: LocatedMap, file: str, confined: bool) -> tuple[StackFile, list[Diagnostic], set[KeyPath]]:
    """Return the model of `tree`, the diagnostics, and the paths of the invalid values.

    Invalid values are removed from `tree`, so that the cross-field rules can report their errors in the same run.
    """
    diagnostics: dict[Diagnostic, None] = {}
    invalid_paths: set[KeyPath] = set()
    while True:
        try:
            return StackFile.model_validate(tree, context={"confined": confined}), list(diagnostics), invalid_paths
        except ValidationError as validation_error:
            errors = validation_error.errors(include_url=False)
        for error in sorted(errors, key=lambda error: error["type"] == "missing"):
            if error["type"] != "missing" or error["loc"] not in invalid_paths:
                diagnostics[_make_diagnostic(error, tree, file)] = None
            if len(diagnostics) > MAX_DIAGNOSTICS:
                raise OsclusterError(*truncate_diagnostics(diagnostics))
            invalid_paths |= {error["loc"], *_guess_intended_paths(error)}
        if not (entries := [entry for error in errors if (entry := _find_entry_to_remove(tree, error["loc"]))]):
            raise OsclusterError(*diagnostics)
        for container, key in entries:
            container.pop(key, None)


def truncate_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return a summary and the first `MAX_DIAGNOSTICS`. Suggesting names for thousands of errors would take minutes."""
    retained = sort_diagnostics(diagnostics)[:MAX_DIAGNOSTICS]
    return [Diagnostic(f"there are more than {MAX_DIAGNOSTICS} errors", "Fix these, and rerun the command."), *retained]


def _guess_intended_paths(error: ErrorDetails) -> list[KeyPath]:
    """Return the path of the key that `error` misspells, if any, so that it is not also reported as missing."""
    *parent_path, unknown_key = error["loc"]
    known_keys = _list_model_keys(tuple(parent_path)) if error["type"] == "extra_forbidden" else []
    return [(*parent_path, key) for key in get_close_matches(str(unknown_key), known_keys, n=1)]


def _find_entry_to_remove(tree: LocatedMap, path: KeyPath) -> tuple[LocatedMap, str] | None:
    """Return the map and key to remove for `path`. A list is removed entirely, so that no index shifts."""
    entry = None
    for container, key in walk_path(tree, path):
        if isinstance(container, LocatedList):
            break
        entry = container, key
    return entry


def _make_diagnostic(error: ErrorDetails, tree: LocatedMap, file: str) -> Diagnostic:
    path, error_type, context = error["loc"], error["type"], error.get("ctx", {})
    location = get_location(tree, path, file)
    if error_type == "extra_forbidden":
        hint = suggest_names(str(path[-1]), _list_model_keys(path[:-1]))
        return Diagnostic(f"unknown key {format_key_at(location, path[-1])}", hint, location)
    if error_type == "missing":
        return Diagnostic(f"`{path[-1]}` is missing", "Add it.", location)
    if error_type == "value_error":
        message, _, hint = str(context["error"]).partition("\n")
    elif error_type == "literal_error":
        allowed_values = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message, hint = "is not one of the allowed values", suggest_names(str(error["input"]), allowed_values)
    elif error_type == "too_long":
        limit = f"{context['max_length']:,}"
        message = f"has {len(error['input']):,} entries, which exceeds the limit of {limit}"
        hint = f"Keep at most {limit}."
    else:
        message, hint = _MESSAGES_BY_ERROR_TYPE.get(error_type, ("is not valid", "{reason}."))
        hint = hint.format(**context, reason=error["msg"])
    subject = format_key_at(location, path[-2]) if path[-1:] == ("[key]",) else format_value_at(path, error["input"])
    return Diagnostic(f"{subject} {message}", hint, location)


def _list_model_keys(path: KeyPath) -> list[str]:
    annotation: Any = StackFile
    for key in path:
        annotation = _unwrap_annotation(annotation)
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            annotation = annotation.model_fields[str(key)].annotation
        else:
            annotation = get_args(annotation)[get_origin(annotation) is dict]
    return list(_unwrap_annotation(annotation).model_fields)


def _unwrap_annotation(annotation: Any) -> Any:
    while get_origin(annotation) in (Annotated, Union):
        annotation = get_args(annotation)[0]
    return annotation
