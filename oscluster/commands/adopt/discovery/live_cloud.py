"""The project's resources, from one list request per type."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from oscluster.cloud.client import NonRetryableError, OpenStackClient
from oscluster.cloud.inventory import fetch_inventory
from oscluster.cloud.listings import fetch_objects
from oscluster.commands.adopt.sources.model import Source
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resource_types import RESOURCE_TYPES

_MAX_CONCURRENCY = 8
# The inventory requests only the fields that the planner reads, and these lists need all.
_UNFILTERED_TYPES = {ResourceKind.PORT: "Port", ResourceKind.SECURITY_GROUP: "SecGroup"}
_INVENTORY_KINDS = (
    ResourceKind.DNS_ZONE,
    *(ResourceKind.SERVER, ResourceKind.SERVER_GROUP, ResourceKind.FLAVOR, ResourceKind.ZONE, ResourceKind.KEY_PAIR),
    *(ResourceKind.NETWORK, ResourceKind.SUBNET, ResourceKind.ROUTER, ResourceKind.ROUTER_PORT),
    *(ResourceKind.FLOATING_IP, ResourceKind.VOLUME, ResourceKind.DEFAULT_VOLUME_TYPE, ResourceKind.LOAD_BALANCER),
    *(ResourceKind.LISTENER, ResourceKind.LOAD_BALANCER_POOL, ResourceKind.HEALTH_MONITOR),
)

type Objects = Mapping[str, ApiFields]
"""API objects by ID."""


@dataclass(frozen=True)
class LiveCloud:
    project_id: str
    listings: Mapping[str, Objects]
    """By `ResourceKind`."""
    shared_ids: Set[str] = frozenset()
    """The networks and security groups that an RBAC policy shares with another project, whose ports are not listed."""

    def __getitem__(self, kind: ResourceKind) -> Objects:
        return self.listings.get(kind, {})

    @cached_property
    def ports_by_device(self) -> Mapping[str, Sequence[ApiFields]]:
        return _group_objects(self[ResourceKind.PORT].values(), "device_id")

    @cached_property
    def floating_ips_by_port(self) -> Mapping[str, Sequence[ApiFields]]:
        return _group_objects(self[ResourceKind.FLOATING_IP].values(), "port_id")

    def get_reference(self, kind: ResourceKind, resource_id: str) -> str:
        """Return the name of `resource_id` if that identifies it in a stack file, and otherwise the ID."""
        name = self[kind].get(resource_id, {}).get("name")
        return str(name) if name and name.isprintable() and self.find_ids(kind, name) == [resource_id] else resource_id

    def find_ids(self, kind: ResourceKind, name_or_id: str) -> list[str]:
        if name_or_id in self[kind]:
            return [name_or_id]
        return [each["id"] for each in self._objects_by_name.get(kind, {}).get(name_or_id, ())]

    @cached_property
    def _objects_by_name(self) -> Mapping[str, Mapping[str, Sequence[ApiFields]]]:
        return {kind: _group_objects(objects.values(), "name") for kind, objects in self.listings.items()}


def _group_objects(objects: Iterable[ApiFields], field: str) -> dict[str, list[ApiFields]]:
    groups = defaultdict(list)
    for each in objects:
        groups[each.get(field) or ""].append(each)
    return dict(groups)


def fetch_live_cloud(cloud: OpenStackClient) -> LiveCloud:
    """Return every list whose request does not depend on the cluster."""
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as executor:
        unfiltered = {
            kind: executor.submit(_fetch_all_fields, cloud, pulumi_class)
            for kind, pulumi_class in _UNFILTERED_TYPES.items()
        }
        shared_ids = executor.submit(_fetch_shared_ids, cloud)
        listings = _fetch_listings(cloud, dict.fromkeys(_INVENTORY_KINDS, ()))
    listings |= {kind: future.result() for kind, future in unfiltered.items()}
    live = LiveCloud(cloud.project_id, listings, shared_ids.result())
    _check_cells(cloud, live)
    return live


def _fetch_shared_ids(cloud: OpenStackClient) -> set[str]:
    try:
        policies = cloud.list("network", "rbac-policies", "rbac_policies", project_id=cloud.project_id)
    except NonRetryableError:
        return set()  # the cloud lets no member share an object
    return {policy["object_id"] for policy in policies if policy["target_tenant"] != cloud.project_id}


def _check_cells(cloud: OpenStackClient, live: LiveCloud) -> None:
    """Raise an error if Nova omits a server or its details: it may be a node, or share a resource with one."""
    servers = live[ResourceKind.SERVER]
    ports = live[ResourceKind.PORT].values()
    device_ids = {port["device_id"] for port in ports if port["device_owner"].startswith("compute:")}
    if unlisted_ids := device_ids - {*servers, ""}:
        servers = _fetch_listings(cloud, {ResourceKind.SERVER: unlisted_ids})[ResourceKind.SERVER]
    if server_id := next((id_ for id_, server in servers.items() if "metadata" not in server), None):
        raise OsclusterError(Diagnostic(f"Nova cannot reach the cell of the server {server_id}", "Try again later."))


def fetch_details(cloud: OpenStackClient, live: LiveCloud, source: Source, image_names: Set[str]) -> LiveCloud:
    """Return `live` with the images and load balancer members of `source`, and the images in `image_names`."""
    image_ids = {get_image_id(live, live[ResourceKind.SERVER][server.id]) for server in source.servers} - {""}
    pool_ids = {
        pool["id"]
        for balancer in live[ResourceKind.LOAD_BALANCER].values()
        if source.owns(balancer["id"]) and not is_kubernetes_service(balancer)
        for pool in balancer["pools"]
    }
    requests = {ResourceKind.IMAGE: image_ids, ResourceKind.POOL_MEMBERS: pool_ids}
    if zone_names := {zone["name"] for zone in live[ResourceKind.DNS_ZONE].values()}:
        requests[ResourceKind.RECORD_SET] = zone_names
    listings = _fetch_listings(cloud, requests)
    # A name is usable only if no other image has it.
    names = {image["name"] for id_, image in listings[ResourceKind.IMAGE].items() if id_ in image_ids and image["name"]}
    if names := names | image_names:
        listings |= _fetch_listings(cloud, {ResourceKind.IMAGE: names})
    return replace(live, listings={**live.listings, **listings})


def _fetch_listings(cloud: OpenStackClient, requests: Mapping[ResourceKind, Iterable[str]]) -> dict[str, Objects]:
    inventory = fetch_inventory(cloud, {kind: set(names) for kind, names in requests.items()})
    return {
        kind: {each.id: {"id": each.id, "name": each.name, **each.attributes} for each in resources}
        for kind, resources in inventory.listings.items()
    }


def _fetch_all_fields(cloud: OpenStackClient, pulumi_class: str) -> Objects:
    listing = RESOURCE_TYPES[pulumi_class].listing
    scope = {"project_id": cloud.project_id} if listing.is_project_scoped else {}
    return {each["id"]: each for each in fetch_objects(cloud, listing, **scope)}


def list_volumes(live: LiveCloud, server: ApiFields) -> list[ApiFields]:
    """Return the volumes of `server`, in the order of their devices."""
    volume_ids = [each["id"] for each in server.get("os-extended-volumes:volumes_attached", ())]
    volumes = [live[ResourceKind.VOLUME][id_] for id_ in volume_ids if id_ in live[ResourceKind.VOLUME]]
    return sorted(volumes, key=lambda volume: (len(_get_device(volume, server)), _get_device(volume, server)))


def _get_device(volume: ApiFields, server: ApiFields) -> str:
    devices = (each["device"] for each in volume["attachments"] if each["server_id"] == server["id"])
    return str(next(devices, None) or "/dev/unknown")


def find_root_volume(live: LiveCloud, server: ApiFields) -> ApiFields | None:
    """Return the volume that `server` boots from. Nova shows the root device only to administrators."""
    volumes = list_volumes(live, server)
    bootable = [volume for volume in volumes if volume.get("bootable") != "false"]
    # Each bus has its own series, such as /dev/vda and /dev/sda.
    first = next((volume for volume in bootable if _get_device(volume, server).endswith("da")), None)
    if server["image"]:
        # Nova also stores an image that was passed beside a root volume, as older Kubespray modules do.
        return first if first and first.get("volume_image_metadata") else None
    is_complete = len(volumes) == len(server["os-extended-volumes:volumes_attached"])
    return first or (next(iter(bootable or volumes), None) if is_complete else None)


def get_image_id(live: LiveCloud, server: ApiFields) -> str:
    """Return the image that `server` or its root volume was created from, or an empty string."""
    if root_volume := find_root_volume(live, server):
        return str((root_volume.get("volume_image_metadata") or {}).get("image_id", ""))
    return str(server["image"]["id"]) if server["image"] else ""


def is_kubernetes_service(balancer: ApiFields) -> bool:
    """Return whether the Kubernetes cloud controller manages the load balancer."""
    return str(balancer["name"]).startswith("kube_service_")
