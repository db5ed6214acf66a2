from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import pulumi
from pulumi_openstack import compute

from oscluster import naming
from oscluster.state.record import ServerGroupKey

from .args import Args, Managed
from .component import Component
from .node import Node
from .node_args import NodeArgs
from .port import select_primary_address

Policy = Literal["soft-anti-affinity", "anti-affinity", "soft-affinity", "affinity"]


@dataclass(frozen=True, kw_only=True)
class ManagedServerGroup(Managed):
    """The planner's settings for a pool. Each node's `managed` field selects its group and boot dependencies."""

    server_group_keys: Sequence[ServerGroupKey]
    declared_nodes: Mapping[str, Node]
    """The nodes of the preceding pools, by logical name."""


@dataclass(frozen=True, kw_only=True)
class ServerGroupArgs(Args):
    """The arguments of a `ServerGroup`. Either `node` or `nodes` is required."""

    node: NodeArgs | None = None
    """The arguments of every node."""
    count: int | None = None
    """The number of copies of `node`, with indexes from 0. Lowering it deletes the highest indexes. Default: 1."""
    nodes: Mapping[int, NodeArgs] | None = None
    """The arguments by index, for nodes that differ or indexes with gaps."""
    zones: Sequence[pulumi.Input[str]] = ()
    """Availability zones, assigned round-robin by index to nodes without a `zone`. Default: Nova selects them."""
    policy: Policy | None = "soft-anti-affinity"
    """`anti-affinity` or `affinity`, which boot sequentially; their `soft-` variants; or None for no Nova group."""
    max_servers_per_host: int | None = None
    """The limit for `anti-affinity`. Default: 1."""
    managed: ManagedServerGroup | None = None

    def get_nodes(self) -> Mapping[int, NodeArgs]:
        if self.node:
            return dict.fromkeys(range(1 if self.count is None else self.count), self.node)
        return self.nodes or {}

    def _validate(self) -> None:
        if (self.node is None) == (self.nodes is None):
            raise ValueError("ServerGroupArgs requires exactly one of node and nodes")
        if self.nodes is not None:
            self._check_exclusive("count", "nodes")
            if not isinstance(self.nodes, Mapping) or not all(type(key) is int and key >= 0 for key in self.nodes):
                self._reject("nodes", "must be a mapping with non-negative integer keys")
        self._check_integer("count", 0, allow_output=False)
        self._check_items("node" if self.node else "nodes", self.get_nodes().values(), NodeArgs)
        self._check_lists("zones")
        self._check_choice("policy", (*get_args(Policy), None))
        self._check_integer("max_servers_per_host", 1, allow_output=False)
        if self.max_servers_per_host and self.policy != "anti-affinity":
            self._reject("max_servers_per_host", "requires policy 'anti-affinity'")
        if self.policy == "affinity" and len(self.zones) > 1:
            self._reject("zones", "must have at most one zone with policy 'affinity'")
        if self.policy and any(node.server_group_id for node in self.get_nodes().values()):
            self._reject("policy", "must be None if a node has a server_group_id")
        if self.node and (self.count or 0) > 1 and (parameters := _list_unique_parameters(self.node)):
            self._reject("count", f"must be at most 1 if node has {parameters[0]}; use nodes instead")


class ServerGroup(Component):
    """Nodes named `<name>-<index>`, and the Nova server group that schedules them. Existing servers never move."""

    addresses: pulumi.Output[list[str]]
    """The fixed address of each node's primary port, ordered by index."""
    nodes: dict[int, Node]
    """The nodes by index."""

    def __init__(self, name: str, args: ServerGroupArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.SERVER_GROUP, name, args.managed, opts)
        self.nodes = {}
        if args.managed:
            self._declare_managed_nodes(args.get_nodes(), args.managed)
        else:
            self._declare_nodes(args)
        fixed_ips = pulumi.Output.all(*(self.nodes[index].primary_port.all_fixed_ips for index in sorted(self.nodes)))
        self.addresses = fixed_ips.apply(lambda ports: [select_primary_address(addresses) for addresses in ports])
        self.register_attributes("addresses")

    def _declare_nodes(self, args: ServerGroupArgs) -> None:
        key = ServerGroupKey(args.policy, args.max_servers_per_host or 0) if args.policy else None
        group_id = self._declare_group(key) if key else None
        previous_servers: list[pulumi.Resource] = []
        for index, node_args in sorted(args.get_nodes().items()):
            zone = node_args.zone or (args.zones[index % len(args.zones)] if args.zones else None)
            node_args = replace(
                node_args,
                zone=zone,
                server_group_id=group_id or node_args.server_group_id,
                boot_after=[*node_args.boot_after, *previous_servers],
            )
            node = self._declare_node(index, node_args)
            # Concurrent boots race in Nova's scheduler, which violates a hard policy.
            if key and key.is_hard:
                previous_servers = [node.server]

    def _declare_managed_nodes(self, nodes: Mapping[int, NodeArgs], managed: ManagedServerGroup) -> None:
        group_ids = {key: self._declare_group(key) for key in managed.server_group_keys}
        declared_nodes = ChainMap({}, dict(managed.declared_nodes))
        for index, node_args in nodes.items():
            assert node_args.managed
            key = node_args.managed.server_group_key
            servers = [declared_nodes[name].server for name in node_args.managed.boot_dependencies]
            node_args = replace(node_args, server_group_id=group_ids[key] if key else None, boot_after=servers)
            node = self._declare_node(index, node_args)
            declared_nodes[node.name] = node

    def _declare_node(self, index: int, args: NodeArgs) -> Node:
        self.nodes[index] = Node(naming.get_component_name(self.name, str(index)), args, self.get_child_options())
        return self.nodes[index]

    def _declare_group(self, key: ServerGroupKey) -> pulumi.Output[str]:
        """Declare a group with `key` in its logical name, since a server joins a group only at boot."""
        rules = compute.ServerGroupRulesArgs(max_server_per_host=key.per_host) if key.per_host else None
        return compute.ServerGroup(
            naming.get_child_name(self.name, key),
            name=naming.get_child_name(self.name, key.number) if key.number else self.name,
            policies=key.policy,
            rules=rules,
            opts=self.get_child_options(ignore_changes=["name", "policies", "rules"]),
        ).id


def _list_unique_parameters(node: NodeArgs) -> list[str]:
    """Return the parameters set in `node` whose value two nodes cannot share."""
    values = {"hostname": node.hostname, "floating_ip.address": node.floating_ip and node.floating_ip.address}
    values |= {f"ports[{key!r}].address": port.address for key, port in node.ports.items()}
    values |= {f"volumes[{key!r}].existing_id": volume.existing_id for key, volume in node.volumes.items()}
    return [parameter for parameter, value in values.items() if value]
