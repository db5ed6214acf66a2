"""Plan node groups, and decide whether the stack file or the autoscaler controls each node count."""

from collections.abc import Mapping
from dataclasses import replace

from oscluster.plan import api_objects
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource
from oscluster.plan.magnum.health import REFRESH_HINT, get_live_node_groups
from oscluster.plan.magnum.labels import get_labels_to_encrypt
from oscluster.plan.magnum.plans import NodeCountPlan, NodeGroupPlan
from oscluster.plan.magnum.settings import (
    check_immutable_settings,
    check_names,
    check_still_declared,
    reject_unread,
    report_missing_resource,
    serialize_settings,
)
from oscluster.spec.models.magnum import MagnumCluster, NodeGroup, filter_present
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.magnum_record import ClusterRecord, NodeGroupRecord, SizeRecord

_KIND = "node group"


def plan_node_groups(
    context: PlanContext,
    path: KeyPath,
    cluster: MagnumCluster,
    previous: ClusterRecord | None,
    live: CloudResource[api_objects.MagnumCluster] | None,
) -> dict[str, NodeGroupPlan]:
    path, recorded = (*path, "node_groups"), previous.groups if previous else {}
    check_still_declared(context, path, _KIND, recorded, cluster.node_groups)
    return {
        name: _plan_node_group(context, (*path, name), group, recorded.get(name), live)
        for name, group in filter_present(cluster.node_groups).items()
    }


def _plan_node_group(
    context: PlanContext,
    path: KeyPath,
    group: NodeGroup,
    previous: NodeGroupRecord | None,
    cluster: CloudResource[api_objects.MagnumCluster] | None,
) -> NodeGroupPlan:
    name, has_bounds = str(path[-1]), group.min_count is not None or group.max_count is not None
    size = NodeCountPlan(
        count=group.count or 0, min_count=group.min_count or 0, max_count=group.max_count, autoscaled=has_bounds
    )
    immutable_settings = serialize_settings(context, group.get_settings("count", "min_count", "max_count"))
    live = get_live_node_groups(cluster).get(name)
    if not previous:
        check_names(context, path, group.get_settings())
        if live:
            hint = "Choose another name, or delete that node group with `openstack coe nodegroup delete`."
            context.add_error(path, f"the cluster has a node group {name} that is not in the stack's state", hint)
        return NodeGroupPlan(name=name, settings=group, size=size, immutable_settings=immutable_settings)
    check_immutable_settings(context, path, _KIND, previous.immutable_settings, immutable_settings)
    if cluster and not (live and live["uuid"] == previous.id):
        report_missing_resource(context, path, _KIND, previous.id)
    elif previous.is_unread:
        reject_unread(context, path, _KIND, previous.id, live)
    size = plan_resize(context, (*path, "count"), size, previous.size, live["node_count"] if live else None)
    if previous.size.has_bounds and not has_bounds:
        check_autoscaling_removal(context, (*path, "count"), size, previous.size)
    changes_bounds = (size.min_count, size.max_count) != (previous.size.min_count, previous.size.max_count)
    if changes_bounds and not size.allows_count(size.current_count or 0):
        # The provider sends the bounds before the count, and Magnum validates them against the old count.
        hint = "Change `count` and run `pulumi up`, then narrow the bounds and run it again."
        bound = "min_count" if (size.current_count or 0) < size.min_count else "max_count"
        context.add_error(
            (*path, bound), f"{name} has {size.current_count} nodes, which is outside its new bounds", hint
        )
    return NodeGroupPlan(
        name=name,
        settings=group,
        size=size,
        immutable_settings=immutable_settings,
        labels_to_encrypt=get_labels_to_encrypt(context, path, previous.id, live),
    )


def check_autoscaling_removal(context: PlanContext, path: KeyPath, size: NodeCountPlan, previous: SizeRecord) -> None:
    """Reject an edit that ends autoscaling if the unchanged count at `path` would then delete nodes."""
    if size.count == previous.desired_count and size.count < (size.current_count or 0):
        message = f"without autoscaling, {path[-2]} would shrink from {size.current_count} nodes to {size.count}"
        context.add_error(path, message, f"Write `{path[-1]}: {size.current_count}`. A later edit can lower it.")


def get_default_group_size(count: int, labels: Mapping[str, object]) -> NodeCountPlan:
    """Return the size of the default node group, whose autoscaling bounds are in the cluster's `labels`."""
    texts = (str(labels.get(key, "")) for key in ("min_node_count", "max_node_count"))
    min_count, max_count = (int(text) if text.isdecimal() else None for text in texts)
    autoscaled = str(labels.get("auto_scaling_enabled", max_count is not None)).lower() in ("true", "yes", "on", "1")
    return (
        NodeCountPlan(count=count, min_count=min_count or 0, max_count=max_count, autoscaled=True)
        if autoscaled
        else NodeCountPlan(count=count)
    )


def plan_resize(
    context: PlanContext, path: KeyPath, desired: NodeCountPlan, previous: SizeRecord, live_count: int | None
) -> NodeCountPlan:
    current_count, name = previous.stored_count if live_count is None else live_count, path[-2]
    is_count_unchanged = desired.count == previous.desired_count
    size = replace(
        desired,
        current_count=current_count,
        ignores_count=desired.autoscaled and is_count_unchanged and desired.allows_count(current_count),
    )
    if size.is_resized and size.count == previous.stored_count:
        context.add_warning(path, f"{name} has {current_count} nodes, but the state records {size.count}", REFRESH_HINT)
    elif size.is_resized and size.count < current_count:
        message = f"{name} shrinks from {current_count} to {size.count}, and Magnum selects the nodes to delete"
        hint = "The provider cannot select them. To do so, first run `openstack coe cluster resize --nodes-to-remove`."
        context.add_warning(path, message, hint)
    return size
