"""Heat's intrinsic functions that depend only on their arguments."""

import json
import math
from functools import partial
from itertools import product
from typing import Any

from oscluster.convert.common.source_map import (
    BOOLEAN_VALUES,
    SourceMap,
    Unresolved,
    get_nested_value,
    has_secret_name,
)
from oscluster.convert.heat.budget import CHARACTERS_PER_STEP, StepBudget, walk_values
from oscluster.errors import SourceLocation
from oscluster.redaction import contains_secret

PURE_FUNCTIONS = {"and", "contains", "equals", "list_concat", "list_join", "map_merge", "not", "or", "repeat"}
PURE_FUNCTIONS |= {"str_replace", "str_replace_strict", "str_split"}
UNSUPPORTED_FUNCTIONS = {"digest", "filter", "get_file", "list_concat_unique", "make_url", "map_replace"}
UNSUPPORTED_FUNCTIONS |= {"resource_facade", "str_replace_vstrict", "yaql", "Fn::Base64", "Fn::GetAtt"}
UNSUPPORTED_FUNCTIONS |= {"Fn::Join", "Fn::Select", "Fn::FindInMap", "Fn::Replace", "Fn::Split"}


def parse_boolean(value: object) -> bool | None:
    return BOOLEAN_VALUES.get(value.lower()) if isinstance(value, str) else None


def substitute_strings(
    value: Any,
    replacements: dict[str, str],
    budget: StepBudget,
    location: SourceLocation,
    *,
    include_keys: bool = False,
) -> Any:
    """Return `value` with `replacements` applied to every nested string, and to map keys if `include_keys` is true."""
    budget.consume_steps(2, location)
    if isinstance(value, str):
        return _replace_substrings(
            value, sorted(replacements.items(), key=lambda pair: -len(pair[0])), budget, location
        )
    substitute_item = partial(
        substitute_strings, replacements=replacements, budget=budget, location=location, include_keys=include_keys
    )
    if isinstance(value, list):
        return list(map(substitute_item, value))
    if isinstance(value, SourceMap):
        return value.map_entries(substitute_item, substitute_item if include_keys else str)
    return value


def call_pure_function(name: str, arguments: Any, budget: StepBudget, location: SourceLocation) -> Any:
    """Return the result of the function `name` for the evaluated `arguments`, or `Unresolved` with the reason."""
    # These three only rearrange their arguments, so unresolved items pass through.
    match name, arguments:
        case "list_concat", [*lists] if all(isinstance(items, list | None) for items in lists):
            return [*(items or []) for items in lists]
        case "map_merge", [SourceMap() as first, *others] if all(isinstance(other, SourceMap) for other in others):
            merged = SourceMap(first.notes, first.location)
            for source_map in arguments:
                merged.merge_entries(source_map)
            return merged
        case "repeat", {"for_each": dict(loops), "template": template} if all(map(_is_string_list, loops.values())):
            is_zipped = parse_boolean(arguments.get("permutations")) is False
            budget.consume_steps(0 if is_zipped else math.prod(map(len, loops.values())), location)
            combinations = zip(*loops.values(), strict=False) if is_zipped else product(*loops.values())
            bindings = (dict(zip(loops, combination, strict=True)) for combination in combinations)
            return [substitute_strings(template, binding, budget, location, include_keys=True) for binding in bindings]
    if unresolved := next((value for value in walk_values(arguments) if isinstance(value, Unresolved)), None):
        return unresolved
    match name, arguments:
        case "equals", [left, right]:
            return _format_value(left == right or parse_boolean(left) is parse_boolean(right) is not None)
        case "contains", [item, list(items)]:
            return _format_value(item in items)
        case "not", _ if parse_boolean(arguments) is not None:
            return _format_value(not parse_boolean(arguments))
        case "and" | "or", [*conditions] if None not in map(parse_boolean, conditions):
            return _format_value((all if name == "and" else any)(map(parse_boolean, conditions)))
        case "list_join", [str(separator), *lists] if all(map(_is_string_list, lists)):
            strings = [*items for items in lists]
            budget.consume_steps(len(separator) * len(strings) // CHARACTERS_PER_STEP, location)
            return separator.join(strings)
        case "str_split", [str(separator), str(text), *index] if separator:
            if contains_secret(text):  # Its substrings would no longer be recognizable as secrets.
                return Unresolved("the argument of `str_split` contains a secret")
            return get_nested_value(text.split(separator), index)
        case "str_replace" | "str_replace_strict", {"template": str(template), "params": dict(params)}:
            if any(key in template and has_secret_name(key.strip("$%{}_"), value) for key, value in params.items()):
                return Unresolved(f"a parameter of `{name}` is a secret")
            if all(isinstance(value, str | list | dict | None) for value in walk_values(params)):
                replacements = {key: _format_value(value) for key, value in params.items()}
                return substitute_strings(template, replacements, budget, location)
    return Unresolved(f"`{name}` cannot be evaluated with these arguments")


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _format_value(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _replace_substrings(
    text: str, replacements: list[tuple[str, str]], budget: StepBudget, location: SourceLocation
) -> str:
    """Apply `replacements` to `text` in order. As in Heat, inserted text is not searched again."""
    budget.consume_steps(len(replacements) * (1 + len(text) // (CHARACTERS_PER_STEP * 100)), location)
    for index, (old, new) in enumerate(replacements):
        if old and old in text:
            parts = text.split(old)
            budget.consume_steps(len(parts) * (2 + len(new) // CHARACTERS_PER_STEP), location)
            return new.join(_replace_substrings(part, replacements[index + 1 :], budget, location) for part in parts)
    return text
