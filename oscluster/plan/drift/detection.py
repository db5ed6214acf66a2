"""Compare the stored inputs of each resource of the `Cluster` with the inventory, as its registry entry specifies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from oscluster.plan.drift.comparison import Comparison, Difference, StackSnapshot
from oscluster.plan.drift.model import ABSENT, EXISTENCE, FIX_HINT, PRESENT, Correction, CorrectionKind, Drift
from oscluster.plan.drift.servers import LOST_VOLUME_HINT
from oscluster.plan.inventory import CloudInventory, ResourceKind
from oscluster.plan.resource_types import RESOURCE_TYPES, ResourceType
from oscluster.state.record import StackRecord
from oscluster.state.resources import StateResource


def get_inventory_requests(record: StackRecord) -> dict[ResourceKind, set[str]]:
    """Return the lists that `detect_drift` reads, each with the IDs to confirm if the list omits them."""
    requests: dict[ResourceKind, set[str]] = defaultdict(set)
    for resource_type, resource in _iterate_resources(record):
        if kind := resource_type.inventory_kind:
            requests[kind].add(resource.id)
        elif resource.kind == "VolumeAttach":
            requests[ResourceKind.VOLUME].add(resource.inputs["volumeId"])
    for volume in record.dropped_volumes:
        requests[ResourceKind.VOLUME].add(volume.id)
    return dict(requests)


def detect_drift(record: StackRecord, inventory: CloudInventory) -> tuple[Drift, ...]:
    """Return the differences in dependency order. A list that `inventory` lacks is not compared."""
    snapshot = StackSnapshot(record, inventory)
    drifts = [drift for each in _iterate_resources(record) for drift in _compare_resource(snapshot, *each)]
    return (*_propagate_losses(record, drifts), *_find_dropped_volumes(snapshot))


def _propagate_losses(record: StackRecord, drifts: Iterable[Drift]) -> Iterator[Drift]:
    """Yield `drifts`, without the correction of a deleted resource whose inputs refer to a lost one."""
    inputs_by_urn = {resource.entry["urn"]: resource.inputs for resource in record.resources}
    hints_by_lost_id: dict[str, str] = {}
    for drift in drifts:
        hint = None
        if drift.has_correction(CorrectionKind.RECREATE):
            inputs = inputs_by_urn[drift.urn].values()
            hint = next((text for lost_id, text in hints_by_lost_id.items() if lost_id in inputs), None)
        if hint or (drift.attribute == EXISTENCE and not drift.correction):
            hints_by_lost_id[drift.id] = hint or drift.hint
        yield replace(drift, correction=None, hint=hint) if hint else drift


def _iterate_resources(record: StackRecord) -> Iterator[tuple[ResourceType, StateResource]]:
    for pulumi_class, resource_type in RESOURCE_TYPES.items():
        if resource_type.is_compared:
            yield from ((resource_type, each) for each in record.resources if each.kind == pulumi_class)


def _compare_resource(snapshot: StackSnapshot, resource_type: ResourceType, resource: StateResource) -> Iterator[Drift]:
    kind, listing = resource_type.inventory_kind, resource_type.listing
    if (kind and snapshot.is_deleted(kind, resource.id)) or resource_type.is_deleted(snapshot, resource):
        correction = None if resource_type.loss_hint else Correction(CorrectionKind.RECREATE)
        difference = Difference(PRESENT, ABSENT, hint=resource_type.loss_hint or FIX_HINT)
        yield _build_drift(resource_type, resource, EXISTENCE, difference, correction)
        return
    live = (snapshot.find_object(kind, resource.id) if kind else resource_type.find_embedded(snapshot, resource)) or {}
    path = listing.get_object_path(resource.id)
    comparison = Comparison(snapshot, resource, live, listing.service, path, listing.object_key)
    if resource_type.is_transferred(comparison):
        return
    for field, compare in resource_type.attributes:
        if (field in live or field == EXISTENCE) and (found := compare(comparison)):
            correction = Correction(CorrectionKind.UPDATE, found.requests) if found.requests else None
            yield _build_drift(resource_type, resource, field, found, correction)
    yield from resource_type.find_unmanaged(comparison)


def _build_drift(
    resource_type: ResourceType,
    resource: StateResource,
    attribute: str,
    difference: Difference,
    correction: Correction | None,
) -> Drift:
    return Drift(
        resource_type=resource_type.noun,
        name=resource.name,
        id=resource.id,
        urn=resource.entry["urn"],
        attribute=attribute,
        expected=difference.expected,
        actual=difference.actual,
        correction=correction,
        hint=difference.hint,
    )


def _find_dropped_volumes(snapshot: StackSnapshot) -> Iterator[Drift]:
    for volume in snapshot.record.dropped_volumes:
        if snapshot.is_deleted(ResourceKind.VOLUME, volume.id):
            yield Drift(
                resource_type=RESOURCE_TYPES["Volume"].noun,
                name=volume.name,
                id=volume.id,
                urn="",
                attribute=EXISTENCE,
                expected=PRESENT,
                actual=ABSENT,
                correction=None,
                hint=LOST_VOLUME_HINT,
            )
