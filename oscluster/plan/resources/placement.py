"""The zones, server groups and boot order of a pool's nodes. An existing node keeps its zone and group."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import count

from oscluster.plan.checks.health import find_server
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.spec import NodeSpec
from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.state.record import ServerGroupKey

GROUP_MEMBERS_QUOTA = "members of a server group"


def get_current_zone(context: PlanContext, node_name: str) -> str | None:
    """Return the zone that Nova shows for the node's server, or else the recorded zone, as for a shelved server."""
    if not (node := context.record.nodes.get(node_name)):
        return None
    server = find_server(context, node.server)
    return (server.attributes.get("OS-EXT-AZ:availability_zone") if server else None) or node.zone


def choose_zones(
    context: PlanContext, nodes: Sequence[NodeSpec], nodes_to_create: Collection[str]
) -> dict[str, str | None]:
    """Return the zone in which a new server for each of `nodes` would be created."""
    zones: dict[str, str | None] = {}
    node_counts: Counter[str | None] = Counter()
    unassigned = []
    for node in nodes:
        current_zone = get_current_zone(context, node.name)
        if not node.settings.zones:
            zones[node.name] = None
        elif current_zone in node.settings.zones:
            zones[node.name] = current_zone
        else:
            unassigned.append(node)
        if node.name in context.record.nodes and (node.name not in nodes_to_create or zones.get(node.name)):
            node_counts[current_zone] += 1
    # Assign `nodes_to_create` before stale nodes, and within each set the nodes with the fewest zones first.
    for node in sorted(unassigned, key=lambda node: (node.name not in nodes_to_create, len(node.settings.zones))):
        zones[node.name] = zone = min(node.settings.zones, key=node_counts.__getitem__)
        node_counts[zone] += 1
    return zones


def choose_server_groups(
    context: PlanContext, nodes: Sequence[NodeSpec], nodes_to_create: Collection[str]
) -> dict[str, ServerGroupKey | None]:
    """Return the server group of each of `nodes`, which belong to one pool.

    A full group with a soft policy overflows into another. A hard policy holds only within one group, so it cannot.
    """
    pool, quota = nodes[0].pool, context.inventory.quotas.get(GROUP_MEMBERS_QUOTA)
    # Removed nodes still count, because deletes run last.
    recorded_keys = {
        name: node.server.server_group_key
        for name, node in context.record.nodes.items()
        if node.pool == pool and node.server
    }
    recorded_counts = Counter(recorded_keys.values())
    # An adopted group can also have members in other pools, or outside the stack.
    for used_key in filter(None, recorded_counts):
        recorded_counts[used_key] = max(recorded_counts[used_key], _count_cloud_members(context, pool, used_key))
    member_counts = recorded_counts.copy()
    group_keys: dict[str, ServerGroupKey | None] = {}
    for node in nodes:
        key, recorded_key = _get_first_group_key(node), recorded_keys.get(node.name)
        if key and recorded_key and (key.policy, key.per_host) == (recorded_key.policy, recorded_key.per_host):
            group_keys[node.name] = recorded_key
            continue
        if key and quota and not key.is_hard and node.name in nodes_to_create:
            candidates = (key._replace(number=number) for number in count())
            key = next(candidate for candidate in candidates if member_counts[candidate] < max(quota.limit, 1))
        group_keys[node.name] = key
        member_counts[key] += node.name in nodes_to_create
    for key, member_count in member_counts.items():
        if quota and key and key.is_hard and member_count > max(quota.limit, recorded_counts[key]):
            message = f"{pool} requires {member_count} {GROUP_MEMBERS_QUOTA}, but the cloud allows {quota.limit}"
            hint = "A hard policy requires one server group. Use `affinity: soft-anti-affinity`, or request more quota."
            context.add_quota_error(("pools", pool, "count"), message, hint)
    return group_keys


def _count_cloud_members(context: PlanContext, pool: str, key: ServerGroupKey) -> int:
    if not (group_id := context.record.server_group_ids.get((pool, key))):
        return 0
    group = (context.get_resources_by_id(ResourceKind.SERVER_GROUP) or {}).get(group_id)
    return len(group.attributes.get("members", ())) if group else 0


def _get_first_group_key(node: NodeSpec) -> ServerGroupKey | None:
    settings = node.settings
    per_host = settings.max_server_per_host or 1
    return None if settings.affinity == "none" else ServerGroupKey(settings.affinity, per_host if per_host > 1 else 0)


def compute_boot_dependencies(
    context: PlanContext,
    new_nodes: Sequence[NodeSpec],
    group_keys: Mapping[str, ServerGroupKey | None],
    zones: Mapping[str, str | None],
    pool_dependencies: tuple[str, ...],
) -> dict[str, tuple[str, ...]]:
    """Return the nodes that must boot before each of `new_nodes`; by default, `pool_dependencies`.

    Nova can violate a group's policy for concurrent boots, so hard groups and quorum roles boot sequentially per zone.
    """
    dependencies = {}
    last_nodes: dict[tuple[ServerGroupKey, str | None], str] = {}
    for index, node in enumerate(new_nodes):
        batch_size, key, zone = context.spec.pools[node.pool].batch_size, group_keys[node.name], zones[node.name]
        predecessors = [new_nodes[index - batch_size].name] if batch_size and index >= batch_size else []
        if key and (key.is_hard or node.role in QUORUM_ROLES):
            if (key, zone) in last_nodes:
                predecessors.append(last_nodes[key, zone])
            last_nodes[key, zone] = node.name
        dependencies[node.name] = tuple(dict.fromkeys(predecessors)) or pool_dependencies
    return dependencies
