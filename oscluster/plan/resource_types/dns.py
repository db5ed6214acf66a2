"""Designate's record sets."""

from collections.abc import Collection, Iterator

from oscluster import naming
from oscluster.plan.drift import designate
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.plan import Plan
from oscluster.plan.resource_types.creation import Creation
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import PredictedStep, ResourceType
from oscluster.state.dns_record import RecordSetKey
from oscluster.state.record import StackRecord
from oscluster.state.record_inputs import DnsRecordInput
from oscluster.state.resources import StateResource


def _has_new_zone(resource: StateResource, after: StackRecord, _: Collection[str]) -> bool:
    record_set = after.record_sets.get(RecordSetKey(resource.inputs["name"], resource.inputs["type"]))
    return record_set is not None and record_set.zone_id != resource.inputs["zoneId"]


def _predict_replacements(plan: Plan) -> Iterator[PredictedStep]:
    for key, previous in plan.previous_record.record_sets.items():
        if plan.next_record.record_sets.get(key, previous).zone_id != previous.zone_id:
            yield "replace", naming.get_child_name(plan.name, key)


def _list_import_targets(context: ImportContext) -> Iterator[ImportTarget]:
    """Yield the target of each orphaned record set. Without DNS, this sends no request."""
    for component in context.list_state_resources(naming.DNS_RECORDS):
        record_input: DnsRecordInput = component.record_input
        if not record_input:
            continue
        zone = {"zoneId": record_input["zone_id"]}
        for orphan in context.find_orphans("RecordSet", zone).values():
            key = RecordSetKey(orphan["name"], orphan["type"])
            yield ImportTarget(component, naming.get_child_name(component.name, key), zone | key._asdict())


TYPES = (
    ResourceType(
        pulumi_class="RecordSet",
        noun="DNS record set",
        kind=ResourceKind.RECORD_SET,
        listing=Listing(service="dns", path="zones/{zoneId}/recordsets", is_wrapped=False),
        id_format="{zoneId}/{id}",
        has_ownership_tag=True,
        match_fields={"name": "name", "type": "type"},
        import_module="dns",
        attributes=designate.RECORD_SET_ATTRIBUTES,
        list_names=lambda cluster, record: (naming.get_child_name(cluster, key) for key in record.record_sets),
        list_import_targets=_list_import_targets,
        creation=Creation("name type records ttl description"),
        is_replaced=_has_new_zone,
        predict_steps=_predict_replacements,
    ),
)
