"""Apply `renamed_from`: select the renames that are pending, and compare servers under their original pool name."""

from dataclasses import replace

from oscluster.formatting import format_value
from oscluster.plan.context import PlanContext
from oscluster.spec import NodeSpec, Spec
from oscluster.spec.parsing.placeholders import fill_placeholders
from oscluster.state.record import NodeRecord, StackRecord
from oscluster.state.renames import PoolRenames, list_renamed_resources


def select_pending_renames(spec: Spec, record: StackRecord) -> PoolRenames:
    """Return the renames whose old pool is in `record`, and whose new pool is not."""
    recorded_pools = _list_recorded_pools(record)
    return {
        pool.renamed_from: name
        for name, pool in spec.file.pools.items()
        if pool.renamed_from in recorded_pools and name not in recorded_pools
    }


def check_renames(context: PlanContext) -> None:
    """Check the spec against the record, to which the pending renames have been applied."""
    spec, record = context.spec, context.record
    recorded_pools = _list_recorded_pools(record)
    for name, pool in spec.file.pools.items():
        if pool.renamed_from in recorded_pools:
            message = f"the stack has both {pool.renamed_from} and {name}, and `renamed_from` cannot merge pools"
            context.add_error(("pools", name, "renamed_from"), message, "Choose a name that no pool has.")
    reused_names = spec.pools.keys() & {old for names in record.former_pool_names.values() for old in names}
    if (new_pools := sorted(reused_names - recorded_pools)) and list_renamed_resources(record):
        message = f"the pool name {new_pools[0]} is not free until the update that renames its old pool has finished"
        context.add_error(("pools", new_pools[0]), message, "Run `pulumi up` without this pool first.")
    old_hostnames = {node.server.hostname: name for name, node in record.nodes.items() if node.origin and node.server}
    for name, node in spec.nodes.items() if old_hostnames else ():
        if name not in record.nodes and (owner := old_hostnames.get(node.hostname)):
            message = f"the host name {format_value(node.hostname)} of {name} is still in use by the server of {owner}"
            context.add_error((*node.path, "hostname"), message, f"Change `hostname`, or first replace {owner}.")


def list_former_pool_names(context: PlanContext) -> dict[str, tuple[str, ...]]:
    """Return the former names of the spec's pools, except those that a pool has again."""
    pools = context.spec.pools
    return {
        pool: unused_names
        for pool, names in context.record.former_pool_names.items()
        if pool in pools and (unused_names := tuple(name for name in names if name not in pools))
    }


def get_original_node(node: NodeSpec, previous: NodeRecord | None) -> NodeSpec | None:
    """Return `node` with the placeholders of the pool name that its server was created with, if that name differs."""
    if not (previous and previous.server and previous.origin and previous.origin.server_id == previous.server.id):
        return None
    pool = previous.origin.pool
    values = {**node.placeholder_values, "pool": pool, "node": f"{pool}-{node.index}"}
    return replace(node, placeholder_values=values, hostname=fill_placeholders(node.settings.hostname, values))


def _list_recorded_pools(record: StackRecord) -> set[str]:
    return {node.pool for node in record.nodes.values()} | {pool for pool, _ in record.server_group_keys}
