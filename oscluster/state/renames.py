"""Present a stack's record under the new names of its renamed pools.

The engine moves resources to their new URNs one by one, so a failed update leaves both names in the state.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from oscluster import naming
from oscluster.spec.models.pools import split_node_name
from oscluster.state.firewall_rules import NETWORK_SEPARATOR, SecurityGroupRule, get_rule_suffix, read_rule
from oscluster.state.record import NodeRecord, ServerOrigin, StackRecord
from oscluster.state.record_inputs import NodeRecordInput
from oscluster.state.resources import StateResource

type PoolRenames = Mapping[str, str]
"""The new name of each pool, by its old name."""


def rename_node(name: str, renames: PoolRenames) -> str:
    pool, index = split_node_name(name)
    return f"{renames[pool]}-{index}" if pool in renames else name


def rename_group(name: str, renames: PoolRenames) -> str:
    """Return the new name of the security group of a pool or node, and any other `name` unchanged."""
    group, separator, network = name.partition(NETWORK_SEPARATOR)
    kind, hyphen, owner = group.partition("-")
    owner = rename_node(owner, renames) if kind == "node" else renames.get(owner, owner)
    return kind + hyphen + owner + separator + network


def apply_former_pool_names(cluster: StateResource) -> dict[str, tuple[str, ...]]:
    """Rename the resources that a failed update left under a former name, and return each pool's former names."""
    pools = cluster.get_components_by_name(naming.SERVER_GROUP)
    former_names = {name: tuple(pool.record_input.get("former_names", ())) for name, pool in pools.items()}
    if renames := {old: name for name, names in former_names.items() for old in names if old not in pools}:
        rename_resources(cluster, renames)
    return {name: names for name, names in former_names.items() if names}


def read_server_origin(node: StateResource) -> ServerOrigin | None:
    stored_input: NodeRecordInput = node.inputs[naming.RECORD_INPUT]
    origin = ServerOrigin(*stored_input["origin"]) if "origin" in stored_input else None
    if node.name != node.stored_name and (server := node.get_existing_child("Instance")):
        return _get_server_origin(origin, split_node_name(stored_input["name"])[0], server.id)
    return origin


def _get_server_origin(origin: ServerOrigin | None, old_pool: str, server_id: str) -> ServerOrigin:
    """Return the origin of `server_id` after a rename of `old_pool`. It keeps the `origin` of an earlier rename."""
    return origin if origin and origin.server_id == server_id else ServerOrigin(old_pool, server_id)


def rename_record(record: StackRecord, renames: PoolRenames) -> StackRecord:
    if not renames:
        return record
    cluster = _copy_tree(record.cluster) if record.cluster else None
    if cluster:
        rename_resources(cluster, renames)
    by_urn = {resource.entry["urn"]: resource for resource in _iterate_tree(cluster)}
    former_names = {pool: names for pool, names in record.former_pool_names.items() if pool not in renames}
    former_names |= {new: (*record.former_pool_names.get(old, ()), old) for old, new in renames.items()}
    return replace(
        record,
        cluster=cluster,
        resources=tuple(by_urn[resource.entry["urn"]] for resource in record.resources),
        former_pool_names=former_names,
        nodes={rename_node(name, renames): _rename_node_record(node, renames) for name, node in record.nodes.items()},
        server_group_keys=frozenset((renames.get(pool, pool), key) for pool, key in record.server_group_keys),
        server_group_ids={
            (renames.get(pool, pool), key): group_id for (pool, key), group_id in record.server_group_ids.items()
        },
        security_groups=frozenset(rename_group(group, renames) for group in record.security_groups),
        security_group_ids={rename_group(group, renames): each for group, each in record.security_group_ids.items()},
        rules=frozenset(_rename_rule(rule, renames) for rule in record.rules),
        dropped_volumes=tuple(each._replace(node=rename_node(each.node, renames)) for each in record.dropped_volumes),
    )


def rename_resources(cluster: StateResource, renames: PoolRenames) -> None:
    """Set the names under `cluster` to those that the program declares after `renames`. The URNs stay."""
    old_prefixes = "|".join(re.escape(naming.get_component_name(cluster.name, old)) for old in renames)
    old_owner_pattern = re.compile(rf"(?:{old_prefixes})(?:-[0-9]+)?(?=\.|$)")
    for old_name, pool in cluster.get_components_by_name(naming.SERVER_GROUP).items():
        if (name := renames.get(old_name, old_name)) not in renames.values():
            continue
        pool.set_name(naming.get_component_name(cluster.name, name), name)
        for node_name, node in pool.get_components_by_name(naming.NODE).items():
            node_name = f"{name}-{split_node_name(node_name)[1]}"
            node.set_name(naming.get_component_name(cluster.name, node_name), node_name)
        for resource in _iterate_tree(pool):
            for child in resource.children:
                if child.kind != naming.NODE and (match := old_owner_pattern.match(child.name)):
                    child.set_name(resource.name + child.name[match.end() :])
    for firewall in cluster.get_children(naming.FIREWALL):
        for suffix, group in firewall.get_children_by_suffix("SecGroup").items():
            group.set_name(naming.get_child_name(firewall.name, rename_group(suffix, renames)))
        for suffix, resource in firewall.get_children_by_suffix("SecGroupRule").items():
            rule = read_rule(suffix, resource.inputs)
            if (renamed_rule := _rename_rule(rule, renames)) != rule:
                resource.set_name(naming.get_child_name(firewall.name, get_rule_suffix(renamed_rule)))


def list_renamed_resources(record: StackRecord) -> list[StateResource]:
    """Return the resources whose URN does not have their current name yet."""
    if not record.former_pool_names:
        return []
    return [resource for resource in _iterate_tree(record.cluster) if resource.name != resource.stored_name]


def _rename_node_record(node: NodeRecord, renames: PoolRenames) -> NodeRecord:
    if node.pool not in renames:
        return node
    origin = _get_server_origin(node.origin, node.pool, node.server.id) if node.server else None
    return replace(node, pool=renames[node.pool], origin=origin)


def _rename_rule(rule: SecurityGroupRule, renames: PoolRenames) -> SecurityGroupRule:
    return rule._replace(group=rename_group(rule.group, renames), remote_group=rename_group(rule.remote_group, renames))


def _iterate_tree(resource: StateResource | None) -> Iterator[StateResource]:
    if resource:
        yield resource
        for child in resource.children:
            yield from _iterate_tree(child)


def _copy_tree(resource: StateResource, parent: StateResource | None = None) -> StateResource:
    copy = replace(resource, parent=parent)
    copy.children = [_copy_tree(child, copy) for child in resource.children]
    return copy
