"""List Designate's record sets and limits."""

from collections.abc import Collection
from contextlib import suppress

from oscluster.cloud.client import NotFoundError, OpenStackClient
from oscluster.plan.checks.dns import MINIMUM_TTL, RECORD_SETS_QUOTA, RECORDS_QUOTA
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import CloudResource, Quota

LIMIT_FIELDS = {RECORD_SETS_QUOTA: "max_zone_recordsets", RECORDS_QUOTA: "max_zone_records", MINIMUM_TTL: "min_ttl"}


def list_record_sets(cloud: OpenStackClient, names: Collection[str]) -> list[CloudResource]:
    """Return all record sets of the zones in `names`, which has zone names, and IDs of the form `ZONE/RECORD_SET`."""
    ids = {name for name in names if "/" in name}
    zone_ids = {id_.partition("/")[0] for id_ in ids}
    for zone_name in set(names) - ids:
        zone_ids.update(zone["id"] for zone in cloud.list("dns", "zones", "zones", name=zone_name))
    objects: dict[str, ApiFields] = {}
    for zone_id in sorted(zone_ids):
        path = f"zones/{zone_id}/recordsets"
        with suppress(NotFoundError):
            objects |= {f"{zone_id}/{each['id']}": each for each in cloud.list("dns", path, "recordsets", limit="max")}
            for id_ in sorted(id_ for id_ in ids - objects.keys() if id_.startswith(zone_id)):
                with suppress(NotFoundError):
                    objects[id_] = cloud.get("dns", f"{path}/{id_.partition('/')[2]}")
    return [CloudResource(id_, attributes["name"], attributes) for id_, attributes in objects.items()]


def fetch_dns_limits(cloud: OpenStackClient) -> dict[str, Quota]:
    limits = cloud.get("dns", "limits")
    return {name: Quota(int(limits[field])) for name, field in LIMIT_FIELDS.items() if limits.get(field) is not None}
