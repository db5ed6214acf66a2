"""Substitute placeholders such as `%index%`. Any other `%` is literal, and substitution is not recursive."""

import re
from collections.abc import Mapping
from functools import lru_cache

_PLACEHOLDER = re.compile(r"%(cluster|pool|role|index|node|(?:address|endpoint|volume|var|secret):[\w.-]+)%")


@lru_cache(maxsize=1024)
def _split_template(template: str) -> tuple[str, ...]:
    """Return the segments of `template`: literal text at even indexes, placeholder names at odd indexes."""
    return tuple(_PLACEHOLDER.split(template))


@lru_cache(maxsize=1024)
def find_placeholders(template: str) -> tuple[str, ...]:
    """Return the distinct placeholder names in `template`."""
    return tuple(dict.fromkeys(_split_template(template)[1::2]))


def _substitute_segments(template: str, values: Mapping[str, str]) -> list[str]:
    segments = list(_split_template(template))
    segments[1::2] = [values.get(name, f"%{name}%") for name in segments[1::2]]
    return segments


def fill_placeholders(template: str, values: Mapping[str, str]) -> str:
    return "".join(_substitute_segments(template, values)) if "%" in template else template


def get_filled_length(template: str, values: Mapping[str, str]) -> int:
    """Return the length of `template` after substitution, without building the string, which may be very large."""
    return sum(map(len, _substitute_segments(template, values)))
