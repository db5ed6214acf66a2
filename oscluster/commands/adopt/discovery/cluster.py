"""Assemble the stack file of a running cluster, and the mapping from its resources to the cloud's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.dns import discover_dns
from oscluster.commands.adopt.discovery.endpoints import discover_endpoints
from oscluster.commands.adopt.discovery.firewall import discover_firewall
from oscluster.commands.adopt.discovery.members import list_members
from oscluster.commands.adopt.discovery.networks import discover_networks
from oscluster.commands.adopt.discovery.nodes import (
    describe_key,
    describe_node,
    list_allowed_addresses,
    list_inventory_groups,
)
from oscluster.commands.adopt.discovery.pools import extract_common_metadata, factor_pool
from oscluster.commands.adopt.discovery.unused_resources import report_unused_resources
from oscluster.commands.adopt.discovery.user_data import describe_user_data
from oscluster.commands.adopt.discovery.volumes import discover_volumes
from oscluster.convert.common import pools as converted_pools
from oscluster.convert.common.stack_config import StackConfig, drop_empty_values
from oscluster.convert.defaults import extract_defaults
from oscluster.convert.document import Document
from oscluster.errors import OsclusterError
from oscluster.operations.importer.mapping import ClusterMapping, NodeMapping
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.spec.models.pools import infer_role


@dataclass(frozen=True, kw_only=True)
class DiscoveredCluster:
    document: Document
    """The stack file."""
    mapping: ClusterMapping


def discover_cluster(context: DiscoveryContext) -> DiscoveredCluster:
    """Describe the source's servers. `context` receives the nodes, and a note for whatever the file omits."""
    context.members = list_members(context)
    _raise_errors(context)
    roles = {pool: _choose_role(context, pool, members) for pool, members in context.members_by_pool.items()}
    networks = discover_networks(context)
    endpoints = discover_endpoints(context, networks)
    dns = discover_dns(context, endpoints)
    endpoint_port_ids = {endpoint.port["id"] for endpoint in endpoints.values()}
    bastion_pools = {pool for pool, role in roles.items() if role == "bastion"}
    firewall = discover_firewall(context, networks.names, endpoint_port_ids, bastion_pools)
    volumes = {member: discover_volumes(context, member) for member in context.members}
    server_groups = _find_server_groups(context)
    virtual_ips = {ip["ip_address"] for endpoint in endpoints.values() for ip in endpoint.port["fixed_ips"]}
    user_data = describe_user_data(context)
    stack: Document = networks.document | {
        "ssh": drop_empty_values({**describe_key(context), "allow_from": list(firewall.ssh_sources)}),
        "pools": {},
        "endpoints": {name: each.entry | dns.endpoint_entries.get(name, {}) for name, each in endpoints.items()},
        **({"dns_records": dns.settings} if dns.settings else {}),
        "nodes": {},
    }
    for pool, members in context.members_by_pool.items():
        is_etcd_implied = roles[pool] == "etcd" or (roles[pool] == "master" and "etcd" not in roles.values())
        allowed_addresses = list_allowed_addresses(context, members, virtual_ips)
        nodes = {
            member.index: drop_empty_values(
                describe_node(context, member, networks, server_groups.get(member.server["id"]))
                | volumes[member].settings
                | firewall.node_settings[member.name]
                | {
                    "allowed_addresses": allowed_addresses,
                    "groups": list_inventory_groups(member, is_etcd_implied=is_etcd_implied),
                    "user_data": user_data.get(member.name),
                }
            )
            for member in members
        }
        settings, overrides = factor_pool(nodes, f"{context.cluster_name}-{pool}-%index%")
        stack["pools"][pool] = (
            {"role": roles[pool], "count": len(nodes)} | settings | firewall.pool_settings.get(pool, {})
        )
        for index in range(max(nodes) + 1):
            if entry := overrides.get(index, {"state": "absent"}):
                stack["nodes"][f"{pool}-{index}"] = entry
    _raise_errors(context)
    report_unused_resources(context, endpoint_port_ids, networks.managed_ids.values())
    owned_ids = {
        *firewall.owned_group_ids,
        *dns.owned_ids,
        *(each.owned_root_id for each in volumes.values() if each.owned_root_id),
        *filter(context.source.owns, endpoint_port_ids),
        *(
            group["id"]
            for group in {each["id"]: each for each in server_groups.values()}.values()
            if _is_exclusive(context, group)
        ),
    }
    mapping = ClusterMapping(
        nodes={
            member.name: NodeMapping(
                server_id=member.server["id"],
                port_ids={networks.names[port["network_id"]]: port["id"] for port in member.ports},
                volume_ids=volumes[member].data_volume_ids,
            )
            for member in context.members
        },
        network_ids=networks.managed_ids,
        router_id=networks.router_id,
        endpoint_ids={name: endpoint.id for name, endpoint in endpoints.items()},
        owned_ids=frozenset(owned_ids),
    )
    document = extract_defaults(cast(StackConfig, stack))
    extract_common_metadata(document)
    return DiscoveredCluster(document=document, mapping=mapping)


def _raise_errors(context: DiscoveryContext) -> None:
    if context.errors:
        raise OsclusterError(*context.errors)


def _choose_role(context: DiscoveryContext, pool: str, members: Sequence[Member]) -> str:
    if context.file:
        return context.file.get_role(pool)
    hostname_roles = Counter(converted_pools.infer_role(pool, member.server["name"]) for member in members)
    role = infer_role(pool) or hostname_roles.most_common(1)[0][0]
    if role == "other":
        context.add_warning(f"no name implies a role for {pool}; only the roles master and etcd get quorum checks")
    return role


def _find_server_groups(context: DiscoveryContext) -> Mapping[str, ApiFields]:
    """Return the server group by server ID, for the cluster's servers."""
    groups = context.live[ResourceKind.SERVER_GROUP].values()
    return {server_id: group for group in groups for server_id in group["members"] if server_id in context.server_ids}


def _is_exclusive(context: DiscoveryContext, server_group: ApiFields) -> bool:
    return context.owns(server_group) and context.server_ids.issuperset(server_group["members"])
