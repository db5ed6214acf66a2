"""Reject the record sets that Designate would reject, or whose names belong to foreign records."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from oscluster.errors import Diagnostic
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.ownership import has_ownership_tag
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.dns_record import RecordSetKey, RecordSetRecord

RECORD_SETS_QUOTA, RECORDS_QUOTA, MINIMUM_TTL = "DNS record sets", "DNS records", "minimum DNS TTL"
_ADDRESS_TYPES = ("A", "AAAA", "CNAME")
_ZONE_PATH = ("dns_records", "zone")


def check_record_sets(
    context: PlanContext,
    zone: CloudResource,
    desired: Mapping[RecordSetKey, RecordSetRecord],
    paths: Mapping[RecordSetKey, KeyPath],
) -> None:
    """Check the record sets of `desired` that the update creates or changes. `paths` has the key that causes each."""
    previous = context.record.record_sets
    listed = context.list_resources(ResourceKind.RECORD_SET, zone.name) or ()
    live = [each for each in listed if each.attributes["zone_id"] == zone.id]
    orphaned_keys = _check_orphans(context, live)
    new_keys = [key for key in desired if key not in previous or previous[key].zone_id != zone.id]
    new_keys = [key for key in new_keys if key not in orphaned_keys]
    if changed := [record_set for key, record_set in desired.items() if previous.get(key) != record_set]:
        context.request_quotas(RECORD_SETS_QUOTA)
        _check_ttl(context, changed[0].ttl)
    if zone.attributes.get("type") == "SECONDARY":
        context.add_error(_ZONE_PATH, f"{zone.name} is a secondary zone, which is read-only", "Use a primary zone.")
    _check_child_zones(context, zone, new_keys)
    _check_conflicts(context, live, {key: paths[key] for key in new_keys})
    # A shared zone has the quota of its owner, which other projects cannot read.
    if new_keys and zone.attributes.get("project_id") == context.inventory.project:
        _check_quota(context, zone, live, len(new_keys))


def _check_orphans(context: PlanContext, live: Sequence[CloudResource]) -> set[RecordSetKey]:
    """Report and return the record sets that have the stack's ownership tag, but are not in its state."""
    record = context.record
    orphans = [
        each
        for each in live
        if record.id and each.id not in record.ids and has_ownership_tag(each.attributes, record.id)
    ]
    keys = {RecordSetKey(each.name, each.attributes["type"]) for each in orphans}
    if keys:
        others = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
        message = f"an earlier run did not finish, and the state lacks the DNS record set {min(keys)}{others}"
        hint = "Unless that run is still in progress, import them with `oscluster repair STACK`."
        context.diagnostics.append(Diagnostic(message, hint))
    return keys


def _check_ttl(context: PlanContext, ttl: int) -> None:
    if (minimum := context.inventory.quotas.get(MINIMUM_TTL)) and ttl < minimum.limit:
        message = f"the TTL {ttl} is below the cloud's minimum of {minimum.limit}"
        context.add_quota_error(("dns_records", "ttl"), message, f"Write `ttl: {minimum.limit}`.")


def _check_child_zones(context: PlanContext, zone: CloudResource, keys: Sequence[RecordSetKey]) -> None:
    for other in context.list_resources(ResourceKind.DNS_ZONE) or ():
        is_child = other.name.endswith(f".{zone.name}") and other.attributes["pool_id"] == zone.attributes.get(
            "pool_id"
        )
        if is_child and (names := [key.name for key in keys if f".{key.name}".endswith(f".{other.name}")]):
            message = f"{names[0]} belongs to the zone {other.name}, not to {zone.name}"
            context.add_error(_ZONE_PATH, message, f"Write `zone: {other.name}`, or change the name.")


def _check_conflicts(
    context: PlanContext, live: Sequence[CloudResource], paths: Mapping[RecordSetKey, KeyPath]
) -> None:
    """Reject a new record set if its name has an address record of any type that the state lacks."""
    unmanaged = defaultdict(list)
    for each in live:
        if each.attributes["type"] in _ADDRESS_TYPES and each.id not in context.record.ids:
            unmanaged[each.name.lower()].append(each)
    for key, path in paths.items():
        for each in unmanaged.pop(key.name, ()):
            if not (context.record.id and has_ownership_tag(each.attributes, context.record.id)):
                command = f"openstack recordset delete {each.id.replace('/', ' ')}"
                message = f"the {each.attributes['type']} record {each.name} exists, and this stack did not create it"
                context.add_error(path, message, f"Choose another name or zone. If it is unused, run: {command}")


def _check_quota(context: PlanContext, zone: CloudResource, live: Sequence[CloudResource], new_count: int) -> None:
    """Check the per-zone quotas. The one for records excludes the SOA and NS records that Designate manages."""
    record_count = sum(
        len(each.attributes["records"])
        for each in live
        if not (each.name == zone.name and each.attributes["type"] in ("SOA", "NS"))
    )
    for name, used in ((RECORD_SETS_QUOTA, len(live)), (RECORDS_QUOTA, record_count)):
        if (quota := context.inventory.quotas.get(name)) and used + new_count > quota.limit:
            message = f"this change adds {new_count} {name} to {zone.name}, which has {used} of at most {quota.limit}"
            hint = "Raise the quota, use another zone, or write `node_addresses: none`."
            context.add_quota_error(_ZONE_PATH, message, hint)
            return
