"""Encryption of the values in a user's free-text map that may be secrets."""

from collections.abc import Mapping

import pulumi

from oscluster.redaction import is_secret, is_secret_name

type StringInputs = Mapping[str, pulumi.Input[str]]


def mark_secret_values(entries: StringInputs) -> dict[str, pulumi.Input[str]]:
    """Return `entries` with each secret value as a secret Output. The other values stay readable in the state."""
    return {
        key: pulumi.Output.secret(value) if is_secret_name(key) or is_secret(key, value) else value
        for key, value in entries.items()
    }


def may_contain_secret(entries: StringInputs) -> bool:
    """Return whether a value of `entries` is a secret, or an Output, which may resolve to one."""
    return any(not isinstance(value, str) or is_secret(key, value) for key, value in entries.items())
