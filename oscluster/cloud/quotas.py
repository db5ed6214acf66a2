"""Fetch quota limits and usage with requests that need only the member role."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.designate import LIMIT_FIELDS, fetch_dns_limits
from oscluster.plan.checks.replacement_quota import METADATA_ITEMS, VOLUME_SIZE
from oscluster.plan.inventory import Quota
from oscluster.plan.resources.placement import GROUP_MEMBERS_QUOTA

# By quota name, the API's fields for the limit and the usage.
_COMPUTE_FIELDS = {
    "servers": ("maxTotalInstances", "totalInstancesUsed"),
    "cores": ("maxTotalCores", "totalCoresUsed"),
    "RAM (MB)": ("maxTotalRAMSize", "totalRAMUsed"),
    "server groups": ("maxServerGroups", "totalServerGroupsUsed"),
    GROUP_MEMBERS_QUOTA: ("maxServerGroupMembers", ""),
    METADATA_ITEMS: ("maxServerMeta", ""),
}
_VOLUME_FIELDS = {
    "volumes": ("maxTotalVolumes", "totalVolumesUsed"),
    "gigabytes": ("maxTotalVolumeGigabytes", "totalGigabytesUsed"),
}
_NETWORK_FIELDS = {
    "networks": "network",
    "subnets": "subnet",
    "routers": "router",
    "ports": "port",
    "trunks": "trunk",
    "floating IPs": "floatingip",
    "security groups": "security_group",
    "rules": "security_group_rule",
}
_LOAD_BALANCER_FIELDS = {
    "load balancers": "load_balancer",
    "listeners": "listener",
    "listener pools": "pool",
    "pool members": "member",
    "health monitors": "health_monitor",
}


def _fetch_limits(service: str, fields: Mapping[str, tuple[str, str]], cloud: OpenStackClient) -> dict[str, Quota]:
    limits = cloud.get(service, "limits")["limits"]["absolute"]
    return {
        name: Quota(limits[limit_field], limits.get(usage_field, 0))
        for name, (limit_field, usage_field) in fields.items()
        if limit_field in limits
    }


def _fetch_network_quotas(cloud: OpenStackClient) -> dict[str, Quota]:
    details = cloud.get("network", f"quotas/{cloud.project_id}/details")["quota"]
    quotas = {name: details[key] for name, key in _NETWORK_FIELDS.items() if key in details}
    return {name: Quota(quota["limit"], quota["used"] + quota["reserved"]) for name, quota in quotas.items()}


def _fetch_volume_type_quotas(cloud: OpenStackClient) -> dict[str, Quota]:
    """Return the per-type quotas and the maximum volume size, which Cinder's `limits` omits."""
    quota_set = cloud.get("block-storage", f"os-quota-sets/{cloud.project_id}", usage="true")["quota_set"]
    quotas = {}
    for key, quota in quota_set.items():
        resource, _, volume_type = key.partition("_")
        if resource in _VOLUME_FIELDS and volume_type:
            quotas[f"{resource} of type {volume_type}"] = Quota(quota["limit"], quota["in_use"] + quota["reserved"])
        elif key == "per_volume_gigabytes":
            quotas[VOLUME_SIZE] = Quota(quota["limit"])
    return quotas


def _fetch_load_balancer_quotas(cloud: OpenStackClient) -> dict[str, Quota]:
    """Return Octavia's quotas. Its API reports no usage, so that is counted from two lists, if there is a limit."""
    quota = cloud.get("load-balancer", f"lbaas/quotas/{cloud.project_id}")["quota"]
    limits = {name: quota[key] for name, key in _LOAD_BALANCER_FIELDS.items() if quota.get(key) not in (None, -1)}
    if not limits:
        return {}
    balancers, pools = (
        cloud.list("load-balancer", f"lbaas/{key}", key, project_id=cloud.project_id)
        for key in ("loadbalancers", "pools")
    )
    usage = {
        "load balancers": len(balancers),
        "listeners": sum(len(balancer["listeners"]) for balancer in balancers),
        "listener pools": len(pools),
        "pool members": sum(len(pool["members"]) for pool in pools),
        "health monitors": sum(bool(pool.get("healthmonitor_id")) for pool in pools),
    }
    return {name: Quota(limit, usage[name]) for name, limit in limits.items()}


def _fetch_magnum_quotas(cloud: OpenStackClient) -> dict[str, Quota]:
    limit = cloud.get("container-infra", f"quotas/{cloud.project_id}/Cluster")["hard_limit"]
    clusters = cloud.list("container-infra", "clusters", "clusters")
    # An administrator's list has the clusters of all projects.
    used = sum(cluster.get("project_id", cloud.project_id) == cloud.project_id for cluster in clusters)
    return {"Magnum clusters": Quota(limit, used)}


class QuotaSource(NamedTuple):
    quota_names: Collection[str]
    fetch: Callable[[OpenStackClient], dict[str, Quota]]


QUOTA_SOURCES = {
    "compute quota": QuotaSource(_COMPUTE_FIELDS, partial(_fetch_limits, "compute", _COMPUTE_FIELDS)),
    "network quota": QuotaSource(_NETWORK_FIELDS, _fetch_network_quotas),
    "volume quota": QuotaSource(_VOLUME_FIELDS, partial(_fetch_limits, "block-storage", _VOLUME_FIELDS)),
    "volume type quota": QuotaSource([VOLUME_SIZE], _fetch_volume_type_quotas),
    "load balancer quota": QuotaSource(_LOAD_BALANCER_FIELDS, _fetch_load_balancer_quotas),
    "DNS quota": QuotaSource(LIMIT_FIELDS, fetch_dns_limits),
    "Magnum quota": QuotaSource(["Magnum clusters"], _fetch_magnum_quotas),
}
