"""Omit the drift of the resources that a plan deletes or replaces anyway."""

from collections.abc import Collection, Iterable

from oscluster.plan.drift.model import Drift
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.state.adoption import SOURCE_GROUPS
from oscluster.state.record import StackRecord


def omit_removed(
    drifts: Iterable[Drift], previous: StackRecord, after: StackRecord, replaced_nodes: Collection[str]
) -> tuple[Drift, ...]:
    """Return the `drifts` of the resources of `previous` that `after` still has."""
    if not (drifts := tuple(drifts)):
        return ()
    declared_names = {kind: set(each.list_names(previous.name or "", after)) for kind, each in RESOURCE_TYPES.items()}
    # A record does not list the groups that an adoption imported from its source.
    managed = (each for each in previous.resources if each.parent and each.parent.kind != SOURCE_GROUPS)
    removed = [
        resource
        for resource in managed
        if resource.name not in declared_names.get(resource.kind, ())
        or RESOURCE_TYPES[resource.kind].is_replaced(resource, after, replaced_nodes)
    ]
    urns = {resource.entry["urn"] for resource in removed}
    # An unmanaged rule has the name of its group, and neither it nor a dropped volume has a URN.
    names = {resource.name for resource in removed if resource.kind == "SecGroup"} | {
        volume.name
        for volume in previous.dropped_volumes
        if volume.node not in after.nodes or volume.key not in after.nodes[volume.node].volumes
    }
    return tuple(drift for drift in drifts if (drift.urn not in urns if drift.urn else drift.name not in names))
