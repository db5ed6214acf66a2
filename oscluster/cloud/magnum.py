"""Read Magnum's clusters with their node groups."""

from collections.abc import Collection
from contextlib import suppress

from oscluster.cloud.client import NonRetryableError, OpenStackClient
from oscluster.plan.api_objects import MagnumCluster, MagnumNodeGroup
from oscluster.plan.inventory import CloudResource
from oscluster.plan.magnum.plans import DETAIL_PREFIX

_SERVICE = "container-infra"


def list_clusters(cloud: OpenStackClient, requested_ids: Collection[str]) -> list[CloudResource[MagnumCluster]]:
    """Return all clusters. Those in `requested_ids` include `nodegroups`, which takes one request per cluster."""
    clusters: list[MagnumCluster] = cloud.list(_SERVICE, "clusters/detail", "clusters")
    for cluster in clusters:
        if DETAIL_PREFIX + cluster["uuid"] in requested_ids:
            cluster |= cloud.get(_SERVICE, f"clusters/{cluster['uuid']}")
        if cluster["uuid"] in requested_ids:
            cluster["nodegroups"] = _list_node_groups(cloud, cluster["uuid"], requested_ids)
    return [CloudResource(cluster["uuid"], cluster["name"] or "", cluster) for cluster in clusters]


def read_cluster(cloud: OpenStackClient, cluster_id: str) -> CloudResource[MagnumCluster]:
    cluster: MagnumCluster = cloud.get(_SERVICE, f"clusters/{cluster_id}")
    cluster["nodegroups"] = _list_node_groups(cloud, cluster_id)
    return CloudResource(cluster_id, cluster["name"], cluster)


def resize_default_workers(cloud: OpenStackClient, cluster_id: str, node_count: int) -> None:
    cloud.request("POST", _SERVICE, f"clusters/{cluster_id}/actions/resize", {"node_count": node_count})


def _list_node_groups(
    cloud: OpenStackClient, cluster_id: str, requested_ids: Collection[str] = ()
) -> list[MagnumNodeGroup]:
    path = f"clusters/{cluster_id}/nodegroups"
    groups: list[MagnumNodeGroup] = cloud.list(_SERVICE, path, "nodegroups")
    for group in groups:
        if requested_ids and DETAIL_PREFIX + group["uuid"] in requested_ids:
            group |= cloud.get(_SERVICE, f"{path}/{group['uuid']}")
        elif group["status"].endswith("FAILED"):
            with suppress(NonRetryableError):  # the list omits `status_reason`
                group |= cloud.get(_SERVICE, f"{path}/{group['uuid']}")
    return groups
