"""List the differences between a stack file and the cluster to adopt that an update would correct."""

from collections.abc import Iterator
from ipaddress import ip_network
from typing import cast

from oscluster.errors import Diagnostic
from oscluster.formatting import format_value, to_snake_case
from oscluster.operations.importer.adopted_record import MISMATCH_HINT
from oscluster.operations.importer.adopted_state import AdoptedState
from oscluster.operations.importer.state_repair import describe_resource
from oscluster.plan import Plan
from oscluster.plan.drift.model import CorrectionKind, Drift
from oscluster.plan.resource_types import RESOURCE_TYPES

_ADDITIVE_ATTRIBUTES = ("metadata", "tags", "allowed_address_pairs")
# An endpoint has one `idle_timeout` for both.
_TIMEOUT_ATTRIBUTES = ("timeout_client_data", "timeout_member_data")


def check_declared_resources(adopted: AdoptedState) -> Iterator[Diagnostic]:
    """Yield an error for each missing resource that adoption must not create, and each differing scalar input."""
    for resource in adopted.missing:
        if is_required_class(resource.kind):
            yield Diagnostic(f"the cloud has no match for {describe_resource(resource)}", MISMATCH_HINT)
    for resource, found in adopted.imported:
        for key in resource.inputs if resource.kind != "SecGroupRule" else ():
            expected, actual = resource.get_managed_input(key), found.attributes.get(field := to_snake_case(key))
            expected = int(expected) if isinstance(expected, float) else expected
            is_different = isinstance(expected, str | int) and type(actual) is type(expected) and actual != expected
            if is_different and field not in _TIMEOUT_ATTRIBUTES:
                subject = f"{describe_resource(resource)} ({found.id})"
                message = f"{subject} has the `{field}` {format_value(actual)}, not {format_value(expected)}"
                yield Diagnostic(message, MISMATCH_HINT)


def is_required_class(pulumi_class: str) -> bool:
    """Return whether a resource of `pulumi_class` must already exist."""
    resource_type = RESOURCE_TYPES[pulumi_class]
    return bool(resource_type.destructive_changes or resource_type.loss_hint or resource_type.must_be_adopted)


def check_adopted_plan(plan: Plan) -> Iterator[Diagnostic]:
    """Yield the errors of `plan`, which was made against the adopted state, and its stale nodes and other drift."""
    yield from (*plan.diagnostics, *plan.faults.values())
    for name, settings in plan.stale_nodes.items():
        for setting in settings:
            location = plan.spec.get_location(*plan.spec.nodes[name].path, setting)
            yield Diagnostic(f"the server of {name} differs from the file in `{setting}`", MISMATCH_HINT, location)
    yield from (Diagnostic(drift.message, MISMATCH_HINT) for drift in plan.drift if not is_additive(drift))


def is_additive(drift: Drift) -> bool:
    """Return whether correcting `drift` only adds a tag or traffic that the file allows, or extends a timeout."""
    if not drift.has_correction(CorrectionKind.UPDATE):
        return False
    if drift.attribute == "ttl":
        return drift.actual is None  # the record set inherits its zone's TTL
    if drift.attribute in _TIMEOUT_ATTRIBUTES:
        return 0 < cast(int, drift.actual or 0) < cast(int, drift.expected)
    if drift.attribute != "allowed_cidrs":
        return drift.attribute in _ADDITIVE_ATTRIBUTES
    expected, actual = (list(map(ip_network, cast(list[str], each))) for each in (drift.expected, drift.actual))
    return all(
        any(
            cidr.version == other.version and cidr.overlaps(other) and cidr.prefixlen >= other.prefixlen
            for other in expected
        )
        for cidr in actual or [ip_network("0.0.0.0/0")]
    )
