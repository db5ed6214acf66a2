"""Keep a load balancer from sending traffic to a node whose firewall drops it.

The engine deletes rules last, but would create a rule, update the members and update a port's groups concurrently.
"""

from collections import defaultdict
from functools import cached_property

import pulumi

from oscluster import naming
from oscluster.engine.delays import add_delay, list_failed_resources
from oscluster.plan import Plan


class MemberOrder:
    """A transformation for the `Cluster`: new rules come first, then members, then the ports of former members."""

    def __init__(self, plan: Plan) -> None:
        self._rules: list[pulumi.CustomResource] = []
        self._members: list[pulumi.CustomResource] = []
        """Only those of `_shrinking_members`."""
        stored_addresses = {
            each.name: {member["address"] for member in each.inputs.get("members") or ()}
            for each in plan.previous_record.resources
            if each.kind == "Members"
        }
        has_new_rules = not set(plan.firewall.rules) <= set(plan.previous_record.rules)
        self._delayed_members = stored_addresses.keys() if has_new_rules else frozenset()
        self._shrinking_members, self._delayed_ports = _find_former_members(plan, stored_addresses)

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        kind = args.type_.rpartition(":")[2]
        if not isinstance(args.resource, pulumi.CustomResource):
            return None
        if kind == "SecGroupRule":
            self._rules.append(args.resource)
        elif kind == "Port" and args.name in self._delayed_ports:
            return add_delay(args, self._failed_members)
        elif kind == "Members":
            if args.name in self._shrinking_members:
                self._members.append(args.resource)
            if args.name in self._delayed_members:
                return add_delay(args, self._failed_rules)
        return None

    @cached_property
    def _failed_rules(self) -> pulumi.Output[list[pulumi.Resource]]:
        return pulumi.Output.from_input(list_failed_resources(self._rules))

    @cached_property
    def _failed_members(self) -> pulumi.Output[list[pulumi.Resource]]:
        return pulumi.Output.from_input(list_failed_resources(self._members))


def _find_former_members(plan: Plan, stored_addresses: dict[str, set[str]]) -> tuple[set[str], set[str]]:
    """Return the logical names of the `Members` that lose a node whose groups change, and of those nodes' ports."""
    members_names: set[str] = set()
    networks_by_node = defaultdict(set)
    awaited_pools: set[str] = set()
    for endpoint in plan.endpoints.values():
        parent = naming.get_component_name(plan.name, endpoint.name)
        for mapping in endpoint.ports:
            name = naming.get_child_name(parent, endpoint.protocol, mapping.port)
            for node in plan.nodes.values() if name in stored_addresses else ():
                port = node.ports.get(endpoint.network)
                if node.pool in endpoint.pools or not port or port.is_new or not port.writes_groups:
                    continue
                if plan.previous_record.nodes[node.name].ports[endpoint.network].address in stored_addresses[name]:
                    members_names.add(name)
                    networks_by_node[node.name].add(endpoint.network)
                    awaited_pools.update(endpoint.pools)
    # `Members` wait for the ports of `awaited_pools`, and those for other new ports, so a delay would be a deadlock.
    nodes = (plan.nodes[name] for name in networks_by_node)
    return members_names, {
        naming.get_child_name(naming.get_component_name(plan.name, node.name), network)
        for node in nodes
        if node.pool not in awaited_pools and not any(port.is_new for port in node.ports.values())
        for network in networks_by_node[node.name]
    }
