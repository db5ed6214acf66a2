"""The base class of the components' arguments, and its validation helpers."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from inspect import isawaitable
from typing import NoReturn

import pulumi

from oscluster.naming import OwnershipTags
from oscluster.state.record_inputs import RecordInput

_KEY_PATTERN = re.compile(r"[\w.-]+")


@dataclass(frozen=True, kw_only=True)
class Managed:
    """The settings that only `Cluster` passes, because they come from the planner."""

    ownership_tags: OwnershipTags = field(default_factory=OwnershipTags)
    record: RecordInput | None = None
    retained_description: str | None = None
    """Replaces the ownership tag of a volume or floating IP that outlives the stack."""


def is_deferred(value: object) -> bool:
    """Return whether `value` is an Output or an awaitable, whose value is not available yet."""
    return isinstance(value, pulumi.Output) or isawaitable(value)


class Args:
    """Arguments that are validated on construction. Each `_check_*` method takes the name of a field."""

    def __post_init__(self) -> None:
        # The planner has validated managed arguments, and a deployed stack must not fail a second set of rules.
        if getattr(self, "managed", None) is None:
            self._validate()

    def _validate(self) -> None:
        raise NotImplementedError

    def _reject(self, parameter: str, requirement: str) -> NoReturn:
        value = getattr(self, parameter)
        text = "an Output" if is_deferred(value) else repr(value)
        raise ValueError(f"{type(self).__name__}.{parameter} {requirement}; got {text}")

    def _check_required(self, *parameters: str) -> None:
        for parameter in parameters:
            value = getattr(self, parameter)
            if not (is_deferred(value) or (value and isinstance(value, str))):
                self._reject(parameter, "must be a non-empty string or an Output")

    def _check_exclusive(self, parameter: str, *others: str) -> None:
        """Reject each of `others` that is set together with `parameter`."""
        if self._is_set(parameter):
            for other in filter(self._is_set, others):
                self._reject(other, f"cannot be combined with {parameter}")

    def _is_set(self, parameter: str) -> bool:
        return getattr(self, parameter) not in (None, (), [], {})

    def _check_integer(self, parameter: str, minimum: int, *, allow_output: bool = True) -> None:
        value = getattr(self, parameter)
        if value is None or (allow_output and is_deferred(value)):
            return
        if type(value) is not int or value < minimum:
            self._reject(parameter, f"must be an integer of at least {minimum}")

    def _check_choice(self, parameter: str, choices: Collection[object]) -> None:
        if getattr(self, parameter) not in choices:
            self._reject(parameter, f"must be one of {', '.join(map(repr, choices))}")

    def _check_lists(self, *parameters: str) -> None:
        for parameter in parameters:
            if not isinstance(getattr(self, parameter), list | tuple):
                self._reject(parameter, "must be a list")

    def _check_items(self, parameter: str, items: Iterable[object], item_type: type) -> None:
        if not all(isinstance(item, item_type) for item in items):
            self._reject(parameter, f"must contain only {item_type.__name__}")

    def _check_keys(self, parameter: str) -> None:
        """Reject a key that cannot be part of a logical name."""
        for key in getattr(self, parameter):
            if not (isinstance(key, str) and _KEY_PATTERN.fullmatch(key)):
                requirement = "keys must consist of letters, digits, '_', '.' and '-'"
                raise ValueError(f"{type(self).__name__}.{parameter} {requirement}; got {key!r}")

    def _check_format(self, parameter: str, parse: Callable[[str], object], description: str) -> None:
        """Reject a value, or an item of a list, for which `parse` raises ValueError."""
        value = getattr(self, parameter)
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is not None and not is_deferred(item):
                try:
                    parse(str(item))
                except ValueError:
                    self._reject(parameter, f"must be {description}")
