"""Fetch the lists and quotas that the planner requested, concurrently."""

from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from oscluster.cloud.client import NonRetryableError, OpenStackClient
from oscluster.cloud.listings import LISTERS
from oscluster.cloud.quotas import QUOTA_SOURCES
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan.inventory import CloudInventory, CloudResource, ResourceKind

_MAX_CONCURRENCY = 8
# Without these, a name would be sent in place of an ID, or a failed server would go undetected.
_REQUIRED_KINDS = {
    ResourceKind.SERVER,
    ResourceKind.PORT,
    ResourceKind.FLAVOR,
    ResourceKind.IMAGE,
    ResourceKind.NETWORK,
    ResourceKind.EXTERNAL_NETWORK,
}


def fetch_inventory(
    cloud: OpenStackClient, requests: Mapping[ResourceKind, Collection[str]], quota_names: Collection[str] = ()
) -> CloudInventory:
    """Return the kinds in `requests`, and the quotas of each service that reports one of `quota_names`."""
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as executor:
        listings: dict[str, Future[list[CloudResource]]] = {
            kind: executor.submit(LISTERS[kind], cloud, names) for kind, names in requests.items()
        }
        quotas = {
            label: executor.submit(source.fetch, cloud)
            for label, source in QUOTA_SOURCES.items()
            if any(name in quota_names for name in source.quota_names)
        }
    denied = [key for key, future in (listings | quotas).items() if isinstance(future.exception(), NonRetryableError)]
    if missing_kinds := sorted(_REQUIRED_KINDS.intersection(denied)):
        hint = "Use the credentials of a member of the project, in a region that has Nova, Neutron and Glance."
        raise OsclusterError(Diagnostic(f"cannot list {missing_kinds[0]}s with these credentials", hint))
    return CloudInventory(
        project=cloud.project_id,
        region=cloud.region,
        listings={kind: future.result() for kind, future in listings.items() if kind not in denied},
        quotas={
            name: quota
            for label, future in quotas.items()
            if label not in denied
            for name, quota in future.result().items()
            if quota.limit >= 0
        },
        services=cloud.services,
        skipped=tuple(key if key in quotas else f"{key}s" for key in denied),
    )
