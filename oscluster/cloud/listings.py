"""List each `ResourceKind` for the inventory. The number of requests does not depend on the number of nodes."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from oscluster.cloud.client import NonRetryableError, NotFoundError, OpenStackClient
from oscluster.cloud.designate import list_record_sets
from oscluster.cloud.magnum import list_clusters
from oscluster.errors import OsclusterError
from oscluster.plan.api_objects import Image, Server
from oscluster.plan.checks.health import UNKNOWN_STATUS
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resource_types import RESOURCE_TYPES, Listing

type Lister = Callable[[OpenStackClient, Collection[str]], list[CloudResource]]
"""Takes the names or IDs that the planner looked up, which most listers ignore."""

_UUID_PATTERN = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_ROUTER_PORT_OWNERS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)

# Kinds that a stack refers to but never creates.
_READ_ONLY_LISTINGS = {
    ResourceKind.FLAVOR: Listing(service="compute", path="flavors/detail"),
    ResourceKind.EXTERNAL_NETWORK: Listing(service="network", path="networks", query={"router:external": "true"}),
    ResourceKind.ROUTER_PORT: Listing(service="network", path="ports", query={"device_owner": _ROUTER_PORT_OWNERS}),
    ResourceKind.DNS_ZONE: Listing(service="dns", path="zones", query={"limit": "max"}),
    ResourceKind.NETWORK_EXTENSION: Listing(service="network", path="extensions", id_field="alias"),
    ResourceKind.SUBNET_POOL: Listing(service="network", path="subnetpools"),
    ResourceKind.VOLUME_TYPE: Listing(service="block-storage", path="types", key="volume_types"),
    ResourceKind.LOAD_BALANCER_PROVIDER: Listing(service="load-balancer", path="lbaas/providers", id_field="name"),
    ResourceKind.LOAD_BALANCER_FLAVOR: Listing(service="load-balancer", path="lbaas/flavors"),
    ResourceKind.LOAD_BALANCER_ZONE: Listing(
        service="load-balancer", path="lbaas/availabilityzones", key="availability_zones", id_field="name"
    ),
}


def fetch_objects(cloud: OpenStackClient, listing: Listing, **query: object) -> list[Any]:
    """Return the API objects of `listing` that match `query`."""
    objects = cloud.list(listing.service, listing.path, listing.response_key, **query)
    # Nova wraps each key pair in an object of its own.
    return [wrapper["keypair"] for wrapper in objects] if listing.key == "keypairs" else objects


def _list_resources(listing: Listing, cloud: OpenStackClient, _: Collection[str]) -> list[CloudResource]:
    scope = {"project_id": cloud.project_id} if listing.is_project_scoped else {}
    return [
        CloudResource(attributes[listing.id_field], attributes[listing.name_field] or "", attributes)
        for attributes in fetch_objects(cloud, listing, **listing.query, **scope)
    ]


def _list_managed_resources(listing: Listing, cloud: OpenStackClient, names: Collection[str]) -> list[CloudResource]:
    """Return the objects of `listing`, and each ID in `names` that the list omits and that is not a 404."""
    resources = _list_resources(listing, cloud, names)
    for object_id in sorted(set(filter(_UUID_PATTERN.fullmatch, names)) - {resource.id for resource in resources}):
        with suppress(NotFoundError):
            response = cloud.get(listing.service, listing.get_object_path(object_id))
            # Magnum does not wrap the object.
            attributes = response.get(listing.object_key, response)
            resources.append(CloudResource(object_id, attributes[listing.name_field] or "", attributes))
    return [resource for resource in resources if resource.attributes.get("provisioning_status") != "DELETED"]


def _list_pool_members(cloud: OpenStackClient, pool_ids: Collection[str]) -> list[CloudResource]:
    """Return one resource with the field `members` for each of `pool_ids` that exists."""
    listing, resources = RESOURCE_TYPES["Members"].listing, []
    for pool_id in sorted(pool_ids):
        with suppress(NotFoundError):
            members = fetch_objects(cloud, replace(listing, path=listing.path.format(poolId=pool_id)))
            resources.append(CloudResource(pool_id, "", {"members": members}))
    return resources


def _list_available_zones(service: str, cloud: OpenStackClient, _: Collection[str]) -> list[CloudResource]:
    zones = cloud.list(service, "os-availability-zone", "availabilityZoneInfo")
    return [CloudResource(zone["zoneName"], zone["zoneName"], zone) for zone in zones if zone["zoneState"]["available"]]


def _list_network_zones(cloud: OpenStackClient, _: Collection[str]) -> list[CloudResource]:
    zones = cloud.list("network", "availability_zones", "availability_zones")
    return [CloudResource(name, name) for name in {zone["name"] for zone in zones}]


def _list_images(cloud: OpenStackClient, names: Collection[str]) -> list[CloudResource[Image]]:
    """Return only the images in `names`, because a public cloud has thousands.

    If one is missing or `names` is empty, return all images, so that the caller can suggest some.
    """
    images: list[Any] = []
    for image_id in filter(_UUID_PATTERN.fullmatch, names):
        with suppress(NonRetryableError):
            images.append(cloud.get("image", f"images/{image_id}"))
    quoted_names = [
        f'"{name}"' for name in sorted(names) if not _UUID_PATTERN.fullmatch(name) and not {'"', "\\"} & set(name)
    ]
    if quoted_names:
        name_filter = "in:" + ",".join(quoted_names)
        images += cloud.list("image", "images", "images", name=name_filter)
        # Any project can publish a community image, so one never takes the name of an image in the default list.
        if missing_names := set(names) - {image[key] for image in images for key in ("id", "name")}:
            community_images = cloud.list("image", "images", "images", name=name_filter, visibility="community")
            images += [image for image in community_images if image["name"] in missing_names]
    if not names or set(names) - {image[key] for image in images for key in ("id", "name")}:
        images += cloud.list("image", "images", "images", limit=1000)
    # A deactivated or unfinished image must not make the name of an active one ambiguous.
    active_names = {image["name"] for image in images if image["status"] == "active"}
    images = [
        image
        for image in images
        if image["status"] == "active" or image["name"] not in active_names or image["id"] in names
    ]
    return list({image["id"]: CloudResource(image["id"], image["name"] or "", image) for image in images}.values())


def _list_servers(cloud: OpenStackClient, server_ids: Collection[str]) -> list[CloudResource[Server]]:
    """Return the project's servers, and each of `server_ids` that Nova does not confirm as deleted.

    Nova's list omits the servers of an unreachable cell, or has partial records for them, and still returns 200.
    """
    listing = RESOURCE_TYPES["Instance"].listing
    servers: dict[str, Server] = {server["id"]: server for server in fetch_objects(cloud, listing)}
    is_reachable = True
    for server_id in sorted(set(server_ids) - servers.keys()):
        servers[server_id] = {"id": server_id, "status": UNKNOWN_STATUS}
        try:
            if is_reachable:
                servers[server_id] = cloud.get("compute", f"servers/{server_id}")["server"]
        except NotFoundError:
            del servers[server_id]
        except OsclusterError:
            # Each further request would take as long to fail.
            is_reachable = False
    return [
        CloudResource(server["id"], server.get("name") or "", server)
        for server in servers.values()
        # A soft-deleted server still has its ports, and can be restored.
        if server["status"] != "DELETED" and (server["status"] != "SOFT_DELETED" or server["id"] in server_ids)
    ]


def _list_default_volume_type(cloud: OpenStackClient, _: Collection[str]) -> list[CloudResource]:
    volume_type = cloud.get("block-storage", "types/default")["volume_type"]
    return [CloudResource(volume_type["id"], volume_type["name"])]


LISTERS: Mapping[ResourceKind, Lister] = {
    **{each.kind: partial(_list_managed_resources, each.listing) for each in RESOURCE_TYPES.values() if each.kind},
    **{kind: partial(_list_resources, listing) for kind, listing in _READ_ONLY_LISTINGS.items()},
    # These kinds need further requests, or a filter.
    ResourceKind.SERVER: _list_servers,
    ResourceKind.POOL_MEMBERS: _list_pool_members,
    ResourceKind.RECORD_SET: list_record_sets,
    ResourceKind.IMAGE: _list_images,
    ResourceKind.ZONE: partial(_list_available_zones, "compute"),
    ResourceKind.VOLUME_ZONE: partial(_list_available_zones, "block-storage"),
    ResourceKind.NETWORK_ZONE: _list_network_zones,
    ResourceKind.DEFAULT_VOLUME_TYPE: _list_default_volume_type,
    ResourceKind.MAGNUM_CLUSTER: list_clusters,
}
