"""Group the servers of a Heat stack into pools."""

import re
from collections import Counter, defaultdict

from oscluster.convert.common.pools import add_pool, build_pool, infer_role, split_shared_settings
from oscluster.convert.common.stack_config import MissingValue, PoolConfig, StackConfig, normalize_name
from oscluster.convert.heat.egress import read_pool_egress
from oscluster.convert.heat.ports import PortReader
from oscluster.convert.heat.resource_index import get_descriptive_name
from oscluster.convert.heat.server_groups import find_shared_server_group, report_regrouped_servers
from oscluster.convert.heat.servers import ServerReader
from oscluster.convert.heat.stack import GROUP_TYPES, Resource

type ServersByPool = dict[str, list[Resource]]


def add_pools(stack: StackConfig, servers: list[Resource], reader: ServerReader) -> ServersByPool:
    servers_by_pool = _group_servers(servers)
    for name, members in servers_by_pool.items():
        _add_server_pool(stack, name, members, reader)
    _add_dependencies(stack["pools"], servers_by_pool)
    report_regrouped_servers(servers_by_pool)
    return servers_by_pool


def _group_servers(servers: list[Resource]) -> ServersByPool:
    """Return one pool per Heat group, and one per set of standalone servers that differ by a numeric suffix."""
    servers_by_path: dict[tuple[str, ...], list[Resource]] = defaultdict(list)
    for server in servers:
        names = [ancestor.name for ancestor in server.lineage]
        servers_by_path[tuple(names if _list_groups(server) else map(_strip_numeric_suffix, names))].append(server)
    group_paths = {_get_group_path(server) for server in servers} - {()}
    group_name_counts = Counter(path[-1] for path in group_paths)
    servers_by_pool: ServersByPool = {}
    for members in servers_by_path.values():
        if path := _get_group_path(members[0]):
            name = "-".join(path) if group_name_counts[path[-1]] > 1 else path[-1]
        else:
            name = get_descriptive_name(members[0])
            name = _strip_numeric_suffix(name) if len(members) > 1 else name
        name = f"{name}-{members[0].name}" if normalize_name(name) in servers_by_pool else name
        for pool_name, pool_members in _split_by_server_group(name, members):
            servers_by_pool[normalize_name(pool_name, servers_by_pool)] = pool_members
    return servers_by_pool


def _split_by_server_group(name: str, servers: list[Resource]) -> list[tuple[str, list[Resource]]]:
    """Return the name and members of one pool for each server group of `servers`."""
    servers_by_group: dict[Resource | None, list[Resource]] = defaultdict(list)
    for server in servers:
        servers_by_group[find_shared_server_group(server)].append(server)
    return [
        (f"{name}-{group.name}" if group and len(servers_by_group) > 1 else name, members)
        for group, members in servers_by_group.items()
    ]


def _add_server_pool(stack: StackConfig, name: str, servers: list[Resource], reader: ServerReader) -> None:
    groups = list(dict.fromkeys([*_list_groups(server) for server in servers]))
    servers = [server for server in servers if server.is_created] or servers[:1]
    first_server = servers[0]
    configs = [*[reader.read_server(server)] * max(server.instance_count, 1) for server in servers]
    is_entire_group = len(groups) == 1 and len(configs) == (groups[0].group_size or 1)
    removed_indexes = groups[0].removed_indexes if is_entire_group else set()
    indexes = [index for index in range(len(configs) + len(removed_indexes)) if index not in removed_indexes]
    nodes = dict(zip(indexes, configs, strict=False))
    shared_settings, node_overrides = split_shared_settings(nodes)
    if not first_server.is_created:
        node_overrides = {}
    is_count_missing = any(group.group_size is None for group in groups)
    count = MissingValue(len(servers)) if is_count_missing else sum(server.instance_count for server in servers)
    role_values = [ancestor.properties.get(key) for ancestor in first_server.lineage for key in ("node_type", "role")]
    role = infer_role(
        name, *(value for value in role_values if isinstance(value, str)), *reversed(_get_group_path(first_server))
    )
    pool = build_pool(role, count, shared_settings)
    port_reader = PortReader(reader.resources, reader.networks)
    if (egress := read_pool_egress(reader.resources, list(map(port_reader.list_security_groups, servers)))) is not None:
        pool["egress"] = egress
    for group in groups:
        reader.resources.consume_properties(group).mark_read("index_var", "resource_def", "resource")
        if group.launch_configuration:
            reader.resources.consume_properties(group.launch_configuration)
        policy = group.definition.get_map("update_policy").get_map("batch_create")
        if "max_batch_size" in policy:
            batch_size = group.scope.evaluate_value(policy).get_integer("max_batch_size")
            if batch_size is not None:
                pool["batch_size"] = batch_size
    if any("networks" not in config for config in configs):
        message = "the server is attached to every network in the stack file"
        first_server.properties.notes.add_assumption(message, first_server.location)
    for index in removed_indexes:
        node_overrides[index] = {"state": "absent"}
    add_pool(stack, name, pool, node_overrides)


def _add_dependencies(pools: dict[str, PoolConfig], servers_by_pool: ServersByPool) -> None:
    """Convert `depends_on` between resources that contain servers to `after` in `pools`."""
    pool_names_by_resource: dict[Resource | None, list[str]] = defaultdict(list)
    for name, servers in servers_by_pool.items():
        for resource in {*server.lineage for server in servers}:
            pool_names_by_resource[resource].append(name)
    for name, servers in servers_by_pool.items():
        dependency_names = [
            *pool_names_by_resource[ancestor.scope.resources.get(resource_name)]
            for ancestor in servers[0].lineage
            for resource_name in ancestor.definition.get_strings("depends_on")
        ]
        if after := [dependency for dependency in dict.fromkeys(dependency_names) if dependency != name]:
            pools[name]["after"] = after


def _list_groups(server: Resource) -> list[Resource]:
    return [ancestor for ancestor in server.lineage if ancestor.type_name in GROUP_TYPES]


def _get_group_path(server: Resource) -> tuple[str, ...]:
    """Return the distinct names in the lineage of the innermost Heat group of `server`, outermost first."""
    groups = _list_groups(server)
    return tuple(dict.fromkeys(ancestor.name for ancestor in groups[-1].lineage)) if groups else ()


def _strip_numeric_suffix(name: str) -> str:
    return re.sub(r"(?<=[^\d_-])[_-]?\d+$", "", name)
