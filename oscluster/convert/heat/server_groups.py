"""Convert Nova server groups. A stack file has one server group per pool."""

from collections import defaultdict
from collections.abc import Mapping

from oscluster.convert.common.pools import report_split_server_group
from oscluster.convert.common.stack_config import NodeConfig
from oscluster.convert.heat.resource_index import ResourceIndex
from oscluster.convert.heat.stack import Resource

SERVER_GROUP_TYPE = "OS::Nova::ServerGroup"


def find_shared_server_group(server: Resource) -> Resource | None:
    """Return the template's server group of `server`, unless each member of its Heat group creates its own."""
    hints = server.properties.get("scheduler_hints")
    group = hints.get("group") if isinstance(hints, dict) else None
    if not isinstance(group, Resource) or group.type_name != SERVER_GROUP_TYPE:
        return None
    members = [ancestor for ancestor in server.lineage if ancestor.member_index is not None]
    return None if members and members[-1] in group.lineage else group


def read_scheduling(resources: ResourceIndex, server: Resource) -> NodeConfig:
    """Return the `affinity`, `max_server_per_host` and `scheduler_hints` of `server`."""
    hints = server.properties.get_map("scheduler_hints")
    group = resources.consume_referenced_properties(hints, "group", SERVER_GROUP_TYPE)
    if group is None:
        entries = hints.get_string_entries()
        return NodeConfig(affinity="none" if "group" in entries else None, scheduler_hints=entries)
    other_hints = hints.map_entries(lambda value: value)
    del other_hints["group"]
    group.mark_read("name")
    config = NodeConfig(
        affinity=next(iter(group.get_strings("policies")), "anti-affinity"),
        scheduler_hints=other_hints.get_string_entries(),
    )
    if not find_shared_server_group(server):
        group.notes.add_omission("a separate server group for each member of a Heat group", group.location)
        config["affinity"] = "none"
    elif config["affinity"] == "anti-affinity":
        rules = group.get_map("rules")
        config["max_server_per_host"] = rules.get_integer("max_server_per_host")
        rules.report_unread_keys("a server group's rules")
    return config


def report_regrouped_servers(servers_by_pool: Mapping[str, list[Resource]]) -> None:
    """Report each server group whose members are not exactly the nodes of one pool."""
    pool_names_by_group: dict[Resource, list[str]] = defaultdict(list)
    for name, servers in servers_by_pool.items():
        if group := find_shared_server_group(servers[0]):
            pool_names_by_group[group].append(name)
    for group, pool_names in pool_names_by_group.items():
        notes = group.properties.notes
        report_split_server_group(pool_names, group.location, notes)
        if group.instance_count > 1:
            notes.add_assumption(f"one server group instead of {group.instance_count}", group.location)
