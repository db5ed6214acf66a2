"""The attributes that several resource types share."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from oscluster.plan.drift.comparison import Attribute, Comparison, Difference
from oscluster.plan.drift.model import ApiRequest


def compare_field(comparison: Comparison, field: str, expected: object) -> Difference | None:
    """Return the difference if `field` is not `expected`, with the update that sets it."""
    actual = comparison.live[field]
    if actual == expected:
        return None
    return Difference(expected, actual, (comparison.build_update(**{field: expected}),))


def define_input(field: str, input_key: str, convert: Callable[[Any], object] = lambda value: value) -> Attribute:
    """Return the attribute `field`, which is managed while the input `input_key` is set and not ignored."""

    def compare(comparison: Comparison) -> Difference | None:
        expected = comparison.resource.get_managed_input(input_key)
        return None if expected in (None, "") else compare_field(comparison, field, convert(expected))

    return Attribute(field, compare)


def _compare_tags(comparison: Comparison) -> Difference | None:
    """Compare only the managed tags. A port's input also has the foreign tags that an update preserved."""
    expected, actual = set(comparison.resource.inputs.get("tags") or ()), sorted(comparison.live["tags"] or ())
    if port := comparison.snapshot.record.ports_by_id.get(comparison.resource.id):
        expected -= set(port.inputs.ownership.foreign_tags)
    if not (missing := sorted(expected.difference(actual))):
        return None
    if comparison.service == "load-balancer":
        return Difference(sorted(expected), actual, (comparison.build_update(tags=actual + missing),))
    paths = (f"{comparison.path}/tags/{quote(tag, safe='')}" for tag in missing)
    return Difference(sorted(expected), actual, tuple(ApiRequest("PUT", comparison.service, path) for path in paths))


NAME = define_input("name", "name")
DESCRIPTION = define_input("description", "description")
TAGS = Attribute("tags", _compare_tags)
ADMIN_STATE = Attribute("admin_state_up", lambda comparison: compare_field(comparison, "admin_state_up", True))
