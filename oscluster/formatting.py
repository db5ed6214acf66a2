"""Format user values and node names for messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import groupby

from oscluster.redaction import REDACTED, contains_private_key, is_plain_value, may_be_secret


def escape_control_characters(text: str) -> str:
    """Return `text` as one line with its control characters escaped, so that it is safe to print to a terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def to_camel_case(name: str) -> str:
    first_word, *other_words = name.split("_")
    return first_word + "".join(map(str.title, other_words))


def to_snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name)


def get_code_delimiter(text: str, min_length: int) -> str:
    """Return a run of at least `min_length` backticks that is longer than any in `text`, which then cannot end it."""
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def suggest_names(unknown_name: str, known_names: Iterable[str], max_count: int = 30) -> str:
    """Return a hint with the closest match to `unknown_name`, and up to `max_count` of `known_names`."""
    names = sorted(set(known_names))
    if not names:
        return "There are no valid values."
    close_matches = get_close_matches(unknown_name, names, n=1)
    name_list = ", ".join(names[:max_count]) + (f" and {len(names) - max_count} more" if names[max_count:] else "")
    return (f"Did you mean `{close_matches[0]}`? " if close_matches else "") + f"Choose from: {name_list}."


def format_value(value: object, max_length: int = 60) -> str:
    """Return `value` for a message: quoted, truncated to `max_length`, and redacted if it may be a secret."""
    if isinstance(value, dict | list | tuple):
        return "the map" if isinstance(value, dict) else "the list"
    text = str(value)
    if contains_private_key(text):
        return "a private key"
    if may_be_secret(text):
        return REDACTED
    return repr(text if len(text) <= max_length else text[:max_length] + "...")


def format_node_ranges(nodes: Iterable[str], max_count: int = 12) -> str:
    """Return the names in `nodes` as up to `max_count` ranges, such as `workers-0..39, workers-41`."""
    indexes_by_pool: dict[str, list[int]] = {}
    for node in nodes:
        pool, _, index = node.rpartition("-")
        indexes_by_pool.setdefault(pool, []).append(int(index))
    ranges = []
    for pool, indexes in indexes_by_pool.items():
        for _, pairs in groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0]):
            consecutive = [pair[1] for pair in pairs]
            if len(consecutive) > 2:
                ranges.append(f"{pool}-{consecutive[0]}..{consecutive[-1]}")
            else:
                ranges += [f"{pool}-{index}" for index in consecutive]
    return ", ".join(ranges[:max_count]) + (" and more" if ranges[max_count:] else "")


def format_rejected_value(value: object, fallback: str = "the value") -> str:
    """Return an invalid `value` for a message, or `fallback` unless it is a number, an address or a name."""
    if isinstance(value, str) and not is_plain_value(value) and not contains_private_key(value):
        return fallback
    return format_value(value)
