"""Format a rejected key or value of a stack file for an error message."""

import re
from collections.abc import Sequence
from functools import lru_cache

from oscluster.errors import SourceLocation
from oscluster.formatting import format_rejected_value, format_value
from oscluster.redaction import REDACTED, is_plain_value, is_secret_name, redact_key

# A value at or below one of these keys is free text, so even an ordinary word may be a password.
_FREE_TEXT_KEYS = {
    *("metadata", "labels", "vars", "scheduler_hints", "user_data", "public_key", "more_keys"),
    *("drain", "join", "ready", "http_proxy", "https_proxy", "discovery_url"),
}
_SHORT_WORDS = re.compile(r"[a-z_]{1,11}(-[0-9]{1,9})?")


def format_value_at(path: Sequence[str | int], value: object, fallback: str = "the value") -> str:
    """Return the rejected `value` at `path` in quotes, or `fallback` if it may be a secret."""
    if not _FREE_TEXT_KEYS.isdisjoint(path) or any(is_secret_name(str(key)) for key in path[-1:]):
        return fallback
    return format_rejected_value(value, fallback)


def format_key_at(location: SourceLocation, key: object) -> str:
    """Return `key` in quotes, unless `format_key` redacted it in its `location`."""
    return REDACTED if location.key.endswith(REDACTED) else format_value(key)


@lru_cache(maxsize=1024)
def format_key(key: str, has_value: bool = True) -> str:
    """Return `key` without any part that may be a secret.

    A key without a value is often a mistyped pair (`{name:value}`), or the rest of a value that has a comma.
    """
    if has_value and _SHORT_WORDS.fullmatch(key):
        return key  # Fast path: this function runs for every key, and nearly all match.
    redacted = redact_key(key, has_value and not re.match(r"[\w.-]+=", key))
    return redacted if has_value or is_plain_value(key) or redacted != key else REDACTED
