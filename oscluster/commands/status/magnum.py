"""Build and render the Magnum section of `oscluster status`."""

from collections.abc import Iterator

from oscluster.commands.status.report_types import MagnumClusterStatus, MagnumReport, NodeGroupStatus
from oscluster.plan import Plan
from oscluster.plan.api_objects import MagnumCluster
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.magnum.health import get_live_node_groups
from oscluster.review.review import format_count
from oscluster.review.sections.magnum import review_magnum_changes

_SUFFIXES_BY_SEVERITY = ("FAILED", "IN_PROGRESS")


def build_magnum_report(plan: Plan) -> MagnumReport:
    live_clusters = {cluster.id: cluster for cluster in plan.inventory.listings.get(ResourceKind.MAGNUM_CLUSTER, ())}
    clusters = {name: MagnumClusterStatus(id=None, status="UNBUILT") for name in plan.magnum.clusters}
    for name, record in plan.previous_record.magnum.clusters.items():
        cluster = live_clusters.get(record.id)
        clusters[name] = _summarize_cluster(cluster) if cluster else MagnumClusterStatus(id=record.id, status="GONE")
    return MagnumReport(
        clusters=clusters,
        faults=[fault.message for fault in plan.magnum.faults],
        changes=[f"{finding.symbol} {finding.text}" for finding in review_magnum_changes(plan)],
    )


def _summarize_cluster(cluster: CloudResource[MagnumCluster]) -> MagnumClusterStatus:
    """Return a summary whose status is the most severe among `cluster` and its node groups."""
    groups = get_live_node_groups(cluster)
    statuses = [cluster.attributes["status"], *(group["status"] for group in groups.values())]
    severe_statuses = (status for suffix in _SUFFIXES_BY_SEVERITY for status in statuses if status.endswith(suffix))
    return MagnumClusterStatus(
        id=cluster.id,
        status=next(severe_statuses, statuses[0]),
        health=cluster.attributes.get("health_status"),
        api_address=cluster.attributes.get("api_address"),
        masters=sum(group["node_count"] for group in groups.values() if group["role"] == "master"),
        workers=sum(group["node_count"] for group in groups.values() if group["role"] != "master"),
        node_groups={
            name: NodeGroupStatus(count=group["node_count"], status=group["status"]) for name, group in groups.items()
        },
    )


def render_magnum_status(report: MagnumReport) -> Iterator[str]:
    for name, cluster in report["clusters"].items():
        groups = cluster.get("node_groups", {})
        sizes = (
            [format_count(cluster["masters"], "master"), format_count(cluster["workers"], "worker")] if groups else []
        )
        fields = (cluster["status"], cluster.get("health"), *sizes, cluster.get("api_address"))
        yield f"{name}: {', '.join(filter(None, fields))}"
        for group_name, group in groups.items():
            yield f"    {group_name}: {format_count(group['count'], 'node')}, {group['status']}"
    yield from report["faults"]
