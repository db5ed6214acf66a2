"""Build pools. A list of individual nodes becomes the settings of a pool, plus overrides for each node."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import cycle
from typing import cast

from oscluster.convert.common.notes import NoteCollector, format_names
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import MissingValue, NodeConfig, PoolConfig, StackConfig
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.spec.stack import MAX_NODES

type NodesByIndex = dict[int, NodeConfig]

ROLE_PATTERNS = {
    "bastion": "bastion|jump",
    "etcd": "etcd",
    "master": "master|control",
    "worker": "worker|compute|minion|agent|slave",
}


def check_node_count(node_count: int, location: SourceLocation) -> int:
    """Return `node_count`, or raise an error if it exceeds `MAX_NODES`."""
    if node_count > MAX_NODES:
        message = f"{node_count:,} nodes exceed the limit of {MAX_NODES:,} per stack"
        raise OsclusterError(Diagnostic(message, "Reduce the count.", location))
    return node_count


def infer_role(*names: str) -> str:
    """Return the role of the first of `names` that matches one of `ROLE_PATTERNS`."""
    for name in names:
        for role, pattern in ROLE_PATTERNS.items():
            if re.search(pattern, name, re.IGNORECASE):
                return role
    return "worker" if any(re.search(r"(^|[_-])nodes?$", name) for name in names) else "other"


def read_removed_indexes(source: SourceMap, key: str) -> set[int]:
    """Return the node indexes in the removal policies at `key`. Heat and TripleO use the same format."""
    entries = [*policy.get_strings("resource_list") for policy in source.get_maps(key)]
    indexes = [entry for entry in entries if re.fullmatch(r"[0-9]{1,9}", entry)]
    if len(indexes) < len(entries):
        source.notes.add_omission("the removal of a node by ID instead of by index", source.get_location(key))
    return set(map(int, indexes))


def report_split_server_group(pool_names: list[str], location: SourceLocation, notes: NoteCollector) -> None:
    """Report that the server group at `location` is split, if its members are in several `pool_names`."""
    if len(pool_names) > 1:
        message = f"the policy between the pools {format_names(pool_names)}: each pool has its own server group"
        notes.add_omission(message, location)


def build_pool(role: str, count: int | MissingValue, *layers: NodeConfig) -> PoolConfig:
    """Return a pool with the settings in `layers`, where a later layer overrides an earlier one."""
    return cast(PoolConfig, {"role": role, "count": count} | {**layer for layer in layers})


def add_pool(stack: StackConfig, name: str, pool: PoolConfig, node_overrides: NodesByIndex | None = None) -> None:
    stack.setdefault("pools", {})[name] = pool
    for index, node in sorted((node_overrides or {}).items()):
        if node:
            stack.setdefault("nodes", {})[f"{name}-{index}"] = node


def split_shared_settings(nodes: NodesByIndex) -> tuple[NodeConfig, NodesByIndex]:
    """Return the settings that `nodes` share, and the remaining settings of each node."""
    shared: dict[str, object] = {}
    for key in dict.fromkeys([*node for node in nodes.values()]):
        if (value := _find_shared_value(key, {index: node.get(key) for index, node in nodes.items()})) is not None:
            shared[key] = value
    overrides = {
        index: {key: value for key, value in node.items() if value != _substitute_index(shared.get(key), index)}
        for index, node in nodes.items()
    }
    pool_settings, node_overrides = cast(NodeConfig, shared), cast(NodesByIndex, overrides)
    # The planner assigns zones round-robin, and pinning only some nodes would shift the others.
    zones = pool_settings.get("zones", [])
    if len(zones) > 1 and all(node["zones"] == [zone] for node, zone in zip(nodes.values(), cycle(zones))):
        for node in node_overrides.values():
            del node["zones"]
    return pool_settings, node_overrides


def _find_shared_value(key: str, values: Mapping[int, object]) -> object:
    """Return the pool's value for `key`, given the `values` by node index, or None if there is none."""
    if key == "addresses" or None in values.values():
        return None
    if key == "hostname" and len(values) == 1:
        [(index, hostname)] = values.items()
        return find_hostname_template(index, str(hostname))
    if key in ("hostname", "metadata", "scheduler_hints"):
        return _find_index_template(values)
    if key == "floating_ip":
        return all(values.values()) or None
    value_counts = Counter(map(repr, values.values()))
    if len(value_counts) > 1 and key == "zones":
        return list(dict.fromkeys([*cast(list[str], zones) for zones in values.values()]))
    most_common = max(values.values(), key=lambda value: value_counts[repr(value)])
    return most_common if len(value_counts) == 1 or isinstance(most_common, str) else None


def _find_index_template(values: Mapping[int, object]) -> object:
    """Return a value, with `%index%` where required, that expands to each of `values`, or None."""
    last_index = max(values)
    last_value = values[last_index]
    if isinstance(last_value, dict):
        maps = cast(Mapping[int, dict[str, object]], values)
        templates = {key: _find_index_template({index: maps[index].get(key) for index in maps}) for key in last_value}
        return {key: template for key, template in templates.items() if template is not None} or None
    if isinstance(last_value, str):
        for max_splits in (0, 1, -1):
            template = "%index%".join(last_value.rsplit(str(last_index), max_splits))
            if all(_substitute_index(template, index) == value for index, value in values.items()):
                return template
    return None


def find_hostname_template(index: int, hostname: str) -> str | None:
    """Return `hostname` with `%index%` for its last number, if that is `index`. Otherwise it cannot name more nodes."""
    template, match_count = re.subn(rf"(?<![0-9]){index}(?![0-9])(?=[^0-9]*$)", "%index%", hostname)
    return template if match_count else None


def _substitute_index(value: object, index: int) -> object:
    if isinstance(value, dict):
        return {key: _substitute_index(item, index) for key, item in value.items()}
    return value.replace("%index%", str(index)) if isinstance(value, str) else value
