"""Extend a spec with the temporary nodes of a roll."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count, islice

from oscluster.errors import OsclusterError
from oscluster.spec.models.node_limit import NodeLimit
from oscluster.spec.models.pools import NodeEntry, split_node_name
from oscluster.spec.stack import Spec
from oscluster.spec.validation.cross_field import check_cross_field_rules


def get_max_surge(spec: Spec, pool: str) -> int:
    settings = spec.pools[pool]
    return settings.roll.max_surge.resolve_count(settings.count or 0, round_up=True)


def list_free_node_names(spec: Spec, pool: str, name_count: int) -> list[str]:
    """Return the names of the next `name_count` nodes that a higher `count` would add to `pool`."""
    names = (f"{pool}-{index}" for index in count() if not spec.is_absent(pool, index))
    return list(islice((name for name in names if name not in spec.nodes), max(name_count, 0)))


def add_surge_nodes(spec: Spec, names: Collection[str]) -> Spec:
    """Return `spec` with the nodes `names`, except those that the file has, marks absent, or has no pool for."""
    pools, entries = dict(spec.file.pools), dict(spec.file.nodes)
    for pool_name, pool in spec.pools.items():
        pool_indexes = (index for pool, index in map(split_node_name, names) if pool == pool_name)
        indexes = {
            index
            for index in pool_indexes
            if not spec.is_absent(pool_name, index) and f"{pool_name}-{index}" not in spec.nodes
        }
        if not indexes:
            continue
        for index in set(range(max(indexes))) - indexes:
            if (name := f"{pool_name}-{index}") not in spec.nodes:
                entries.setdefault(name, NodeEntry.model_construct(state="absent"))
        # A percentage refers to the file's count.
        limits = {
            "max_unavailable": NodeLimit(pool.roll.max_unavailable.resolve_count(pool.count or 0)),
            "max_surge": NodeLimit(get_max_surge(spec, pool_name)),
        }
        pools[pool_name] = pool.model_copy(
            update={"count": (pool.count or 0) + len(indexes), "roll": pool.roll.model_copy(update=limits)}
        )
    if pools == spec.file.pools:
        return spec
    extended_spec = replace(spec, file=spec.file.model_copy(update={"pools": pools, "nodes": entries}))
    if errors := check_cross_field_rules(extended_spec, set(), []):
        raise OsclusterError(*(replace(error, message=f"with `max_surge`, {error.message}") for error in errors))
    return extended_spec
