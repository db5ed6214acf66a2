"""Quota for the create that follows the deletion of a replaced server. `check_quota: false` applies only to a 0."""

from collections import Counter
from collections.abc import Mapping, Sequence

from oscluster.formatting import format_node_ranges
from oscluster.naming import DIGESTS_KEY, NETWORKS_KEY, STACK_ID_KEY
from oscluster.plan.checks.health import find_server
from oscluster.plan.checks.quota import get_flavor_sizes, get_planned_usage, get_released_usage, is_possibly_unenforced
from oscluster.plan.checks.replacements import get_replacement_path
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.plan import ResourcePlans
from oscluster.plan.resources.placement import GROUP_MEMBERS_QUOTA
from oscluster.plan.resources.plans import NodePlan
from oscluster.state.record import StackRecord

METADATA_ITEMS = "metadata items of a server"
VOLUME_SIZE = "gigabytes of a volume"
_HINT = "The old server would be deleted and the new one rejected. Raise the quota or reduce the usage first."
_BOOT_VOLUME_HINT = f"{_HINT}\nCinder deletes the old boot volume asynchronously, so it counts as in use."


def check_replacement_quota(
    context: PlanContext, resources: ResourcePlans, after: StackRecord, required_quota: Counter[str]
) -> set[str]:
    """Reject replacements that can exceed a quota, and return the names of those quotas."""
    nodes = [
        node
        for node in resources.nodes.values()
        if node.change == "replace" and find_server(context, context.record.nodes[node.name].server)
    ]
    if not nodes:
        return set()
    sizes = get_flavor_sizes(context.spec, context.inventory)
    released_usage = {
        node.name: get_released_usage(context, context.record.nodes[node.name].server, sizes) for node in nodes
    }
    new_usage = {node.name: get_planned_usage(after.nodes[node.name].server, sizes) for node in nodes}
    if any(node.server.root_volume for node in nodes):
        required_quota = required_quota + _add_volume_type_usage(context, resources, new_usage)
        context.request_quotas(VOLUME_SIZE)
    exceeded = set()
    for quota_name in sorted({name for usage in new_usage.values() for name in usage}):
        context.request_quotas(quota_name)
        if not (quota := context.inventory.quotas.get(quota_name)):
            continue
        # Worst case: all growth precedes this node's create, and only its own old server is deleted by then.
        peaks = {
            name: quota.used + required_quota[quota_name] - max(released_usage[name][quota_name] - usage[quota_name], 0)
            for name, usage in new_usage.items()
            if usage[quota_name]
        }
        is_volume_quota = quota_name.startswith(("volumes", "gigabytes"))
        if _check_limit(context, quota_name, peaks, _BOOT_VOLUME_HINT if is_volume_quota else _HINT):
            exceeded.add(quota_name)
    metadata_keys = {node.name: {*node.server.metadata, DIGESTS_KEY, NETWORKS_KEY, STACK_ID_KEY} for node in nodes}
    _check_limit(context, METADATA_ITEMS, {name: len(keys) for name, keys in metadata_keys.items()})
    _check_limit(context, VOLUME_SIZE, {name: usage["gigabytes"] for name, usage in new_usage.items()})
    _check_limit(context, GROUP_MEMBERS_QUOTA, _count_group_members(context, resources, nodes))
    return exceeded


def _check_limit(context: PlanContext, quota_name: str, usage_by_node: Mapping[str, int], hint: str = _HINT) -> bool:
    """Add an error for the nodes whose usage exceeds the limit of `quota_name`, and return whether there are any."""
    if not (quota := context.inventory.quotas.get(quota_name)):
        return False
    if names := [name for name, usage in usage_by_node.items() if usage > quota.limit]:
        message = (
            f"cannot replace {format_node_ranges(names)}: the quota for {quota_name} "
            f"is {quota.limit}, and usage would be {max(usage_by_node.values())}"
        )
        if is_possibly_unenforced(quota_name, quota):
            hint += "\nIf the limit is only unset, which Nova's unified limits report as 0, set `check_quota: false`."
            context.add_quota_error(get_replacement_path(context, names[0]), message, hint)
        else:
            context.add_error(get_replacement_path(context, names[0]), message, hint)
    return bool(names)


def _count_group_members(context: PlanContext, resources: ResourcePlans, nodes: Sequence[NodePlan]) -> dict[str, int]:
    """Return, for each of `nodes`, the member count of its server group once this run has created all servers."""
    members: dict[object, set[str]] = {}
    for node in resources.nodes.values():
        if node.change == "keep" or not node.server.server_group_key:
            continue
        key = (node.pool, node.server.server_group_key)
        if key not in members:
            group_id = context.record.server_group_ids.get(key)
            group = (context.get_resources_by_id(ResourceKind.SERVER_GROUP) or {}).get(group_id) if group_id else None
            members[key] = set(group.attributes["members"] if group else ())
        members[key].add(node.name)
        if (previous := context.record.nodes.get(node.name)) and previous.server:
            members[key].discard(previous.server.id)
    return {node.name: len(members.get((node.pool, node.server.server_group_key), ())) for node in nodes}


def _add_volume_type_usage(
    context: PlanContext, resources: ResourcePlans, new_usage: Mapping[str, Counter[str]]
) -> Counter[str]:
    """Add Cinder's per-type quotas for boot volumes to `new_usage`, and return the run's growth of those quotas."""
    default_type = next(
        (volume_type.name for volume_type in context.list_resources(ResourceKind.DEFAULT_VOLUME_TYPE) or ()), None
    )

    def get_usage(volume_type: str | None, size_gb: int, count: int = 1) -> Counter[str]:
        type_name = volume_type or default_type
        return Counter({f"volumes of type {type_name}": count, f"gigabytes of type {type_name}": size_gb})

    growth: Counter[str] = Counter()
    for name, node in resources.nodes.items():
        previous = context.record.nodes.get(name)
        for key, volume in node.volumes.items():
            if previous and (existing := previous.volumes.get(key)):
                growth += get_usage(existing.type, volume.size_gb - existing.size_gb, count=0)
            elif not volume.existing_id:
                growth += get_usage(volume.type, volume.size_gb)
        if node.change != "keep" and (boot_volume := node.server.root_volume):
            usage = get_usage(boot_volume.type, boot_volume.size_gb)
            growth += usage
            if name in new_usage:
                new_usage[name].update(usage)
    return growth
