"""The managed attributes of DNS record sets."""

from oscluster.plan.drift.common import DESCRIPTION, define_input
from oscluster.plan.drift.comparison import Attribute, Comparison, Difference


def _compare_records(comparison: Comparison) -> Difference | None:
    expected, actual = sorted(comparison.resource.inputs.get("records") or ()), sorted(comparison.live["records"])
    if not expected or expected == actual:
        return None
    return Difference(expected, actual, (comparison.build_update(records=expected),))


def _compare_status(comparison: Comparison) -> Difference | None:
    if comparison.live["status"] != "ERROR":
        return None
    hint = "Designate could not update the zone's name servers. If that persists, ask the cloud's operator."
    return Difference("ACTIVE", "ERROR", hint=hint)


RECORD_SET_ATTRIBUTES = (
    DESCRIPTION,
    define_input("ttl", "ttl", int),
    Attribute("records", _compare_records),
    Attribute("status", _compare_status),
)
