"""The managed attributes of Magnum's clusters, and of the node groups that the inventory embeds in them."""

from oscluster.plan.drift.comparison import ApiFields, Attribute, Comparison, Difference, StackSnapshot
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.magnum.health import REFRESH_HINT, format_resize_hint
from oscluster.plan.magnum.node_groups import get_default_group_size
from oscluster.plan.magnum.plans import DEFAULT_WORKERS, NodeCountPlan
from oscluster.state.magnum_reader import read_node_group
from oscluster.state.resources import StateResource


def find_node_group(snapshot: StackSnapshot, group: StateResource) -> ApiFields | None:
    cluster_id, _, group_id = group.id.partition("/")
    cluster = snapshot.find_object(ResourceKind.MAGNUM_CLUSTER, cluster_id) or {}
    return next((live for live in cluster.get("nodegroups", ()) if live["uuid"] == group_id), None)


def is_node_group_deleted(snapshot: StackSnapshot, group: StateResource) -> bool:
    cluster_id = group.id.partition("/")[0]
    if "nodegroups" not in (snapshot.find_object(ResourceKind.MAGNUM_CLUSTER, cluster_id) or {}):
        return snapshot.is_deleted(ResourceKind.MAGNUM_CLUSTER, cluster_id)
    return find_node_group(snapshot, group) is None


def _compare_count(size: NodeCountPlan, group: ApiFields) -> Difference | None:
    """Return the difference without a correction: a resize creates or deletes servers."""
    count = group["node_count"]
    if count == size.count or (size.autoscaled and size.allows_count(count)) or group["status"].endswith("IN_PROGRESS"):
        return None
    return Difference(size.count, count, hint=format_resize_hint(size.count, count))


def _compare_default_group_count(comparison: Comparison) -> Difference | None:
    expected = comparison.resource.get_managed_input("nodeCount")
    groups = {group["name"]: group for group in comparison.live.get("nodegroups", ())}
    if expected is None or DEFAULT_WORKERS not in groups:
        return None
    size = get_default_group_size(int(expected), comparison.live.get("labels") or {})
    return _compare_count(size, groups[DEFAULT_WORKERS])


def _compare_group_count(comparison: Comparison) -> Difference | None:
    assert comparison.resource.parent
    stored = read_node_group(comparison.resource.parent, comparison.resource).size
    size = NodeCountPlan(
        count=stored.desired_count, min_count=stored.min_count, max_count=stored.max_count, autoscaled=stored.has_bounds
    )
    return _compare_count(size, comparison.live)


def _compare_template(comparison: Comparison) -> Difference | None:
    expected, actual = comparison.resource.inputs["clusterTemplateId"], comparison.live["cluster_template_id"]
    is_current = expected == actual or comparison.live["status"].endswith("IN_PROGRESS")
    return None if is_current else Difference(expected, actual, hint=REFRESH_HINT)


CLUSTER_ATTRIBUTES = (
    Attribute("cluster_template_id", _compare_template),
    Attribute("node_count", _compare_default_group_count),
)
NODE_GROUP_ATTRIBUTES = (Attribute("node_count", _compare_group_count),)
