"""Select the nodes to remove or replace, and reject removals that the stack file does not request explicitly."""

from collections import defaultdict
from collections.abc import Mapping

from oscluster.formatting import format_node_ranges
from oscluster.plan.context import PlanContext
from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.state.record import ServerRecord

_EXPLICIT_REMOVAL_ROLES = {*QUORUM_ROLES, "bastion"}


def select_replaced_nodes(context: PlanContext, roll_server_ids: Mapping[str, str]) -> set[str]:
    """Return the nodes whose current server ID matches their `replace` key or `roll_server_ids`.

    A replacement changes the ID, so each request applies once, and reverting it has no effect.
    """
    replaced = set()
    for name, node in context.spec.nodes.items():
        previous = context.record.nodes.get(name)
        if previous and previous.server and (node.replace or name in roll_server_ids):
            if roll_server_ids.get(name) == previous.server.id or _matches_server(node.replace, previous.server):
                replaced.add(name)
            elif node.replace and previous.server.id:
                message = f"{node.replace} is not the server of {name}, which is {previous.server.id}"
                context.add_warning(
                    ("nodes", name, "replace"), message, "The `replace` key has no effect, and can be deleted."
                )
    return replaced


def _matches_server(replace_request: str | None, server: ServerRecord) -> bool:
    """Return whether `replace_request` is a prefix of the ID of `server`. Offline, any changed request matches."""
    if not replace_request:
        return False
    if server.id:
        return server.id.replace("-", "").startswith(replace_request.replace("-", ""))
    return replace_request[:8] != (server.replace_request or "")[:8]


def select_removed_nodes(context: PlanContext) -> list[str]:
    """Return the recorded nodes that the spec no longer has, sorted by pool and index."""
    spec, nodes = context.spec, context.record.nodes
    removed_nodes = sorted(nodes.keys() - spec.nodes.keys(), key=lambda name: (nodes[name].pool, nodes[name].index))
    implicit_removals = defaultdict(list)
    for name in removed_nodes:
        if not nodes[name].is_surge and not spec.is_absent(nodes[name].pool, nodes[name].index):
            implicit_removals[nodes[name].pool].append(name)
    for pool, names in implicit_removals.items():
        if pool in spec.pools:
            _check_lower_count(context, pool, names)
        else:
            message = f"the pool {pool} is no longer in the file, so {format_node_ranges(names)} would be deleted"
            hint = f"Restore its lines, or write `{pool}: {{state: absent}}` under `pools` to delete it."
            if spec.pools.keys() - {node.pool for node in nodes.values()}:
                hint += f"\nIf you renamed it, write `renamed_from: {pool}` under its new name."
            context.add_error(("pools",), message, hint)
    return removed_nodes


def _check_lower_count(context: PlanContext, pool: str, names: list[str]) -> None:
    spec, nodes, path = context.spec, context.record.nodes, ("pools", pool, "count")
    absent_entries = ", ".join(f"`{name}: {{state: absent}}`" for name in names[:3]) + (
        " and so on" if names[3:] else ""
    )
    hint = f"Restore `count`, or write {absent_entries} under `nodes`."
    prefix = f"a count of {spec.pools[pool].count} would delete"
    max_remove = spec.pools[pool].max_remove
    max_remove = 1 if max_remove is None and spec.file.protect else max_remove
    if recreated_nodes := [name for name, node in spec.nodes.items() if node.pool == pool and name not in nodes]:
        message = (
            f"{format_node_ranges(recreated_nodes)} would be recreated, and {format_node_ranges(names)} "
            "would be deleted to match `count`"
        )
        context.add_error(
            path, message, f"Restore `{recreated_nodes[0]}: {{state: absent}}` under `nodes`, or raise `count`."
        )
    elif roles := _EXPLICIT_REMOVAL_ROLES & {spec.get_role(pool), *(nodes[name].role for name in names)}:
        context.add_error(
            path,
            f"{prefix} {format_node_ranges(names)}, but removing {min(roles)} nodes requires `state: absent`",
            hint,
        )
    elif stateful_nodes := [name for name in names if nodes[name].volumes]:
        context.add_error(
            path,
            f"{prefix} {format_node_ranges(stateful_nodes)}, "
            "but removing nodes with data volumes requires `state: absent`",
            hint,
        )
    elif max_remove is not None and len(names) > max_remove:
        message = f"{prefix} {len(names)} nodes ({format_node_ranges(names)}), but `max_remove` is {max_remove}"
        context.add_error(path, message, f"{hint} Or raise `max_remove`.")
