"""A node's ports: those attached to its existing server, and those that a new server would use."""

from collections.abc import Mapping
from dataclasses import replace

from oscluster.plan.checks.network_policy import check_address_pairs_allowed, check_fixed_address_allowed
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.addresses import AddressPlanner
from oscluster.plan.resources.firewall import list_port_groups
from oscluster.plan.resources.plans import EndpointPlan, FirewallPlan, NetworkPlan, PortPlan
from oscluster.plan.resources.port_options import (
    has_port_security,
    plan_option_changes,
    plan_port_options,
    warn_if_peers_drop_traffic,
)
from oscluster.plan.resources.port_security import get_pair_keys, merge_foreign_entries
from oscluster.plan.resources.trunks import plan_trunks
from oscluster.spec import NodeSpec
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.firewall_rules import CLUSTER_GROUP
from oscluster.state.record import NodeRecord, PortOwnership, ServerRecord


class PortPlanner:
    """Plans the ports of nodes. Nodes with the same settings share one `PortPlan` per network."""

    def __init__(
        self,
        context: PlanContext,
        addresses: AddressPlanner,
        firewall: FirewallPlan,
        endpoints: Mapping[str, EndpointPlan],
    ) -> None:
        self.context, self.addresses, self.firewall, self.endpoints = context, addresses, firewall, endpoints
        self._plan_cache: dict[tuple[int, str, bool], PortPlan] = {}
        for network in addresses.networks.values():
            warn_if_peers_drop_traffic(context, network)

    def plan_node_ports(self, node: NodeSpec, existing_server: ServerRecord | None) -> dict[str, PortPlan]:
        """Return a port for each network and subport of `node` or of `existing_server`, by network name."""
        attached_networks = existing_server.networks if existing_server else ()
        if previous := self.context.record.nodes.get(node.name):
            self._check_network_changes(node, previous, attached_networks)
        trunks = plan_trunks(self.context, node, self.addresses.networks, attached_networks)
        subport_networks = [network for trunk in trunks.values() for network in trunk.vlan_ids]
        ports = {}
        for name in dict.fromkeys([*node.networks, *attached_networks, *subport_networks]):
            if not (network := self.addresses.networks.get(name)):
                continue  # The network's removal is already reported as an error.
            previous_port = previous.ports.get(name) if previous else None
            cache_key = (id(node.settings), name, not previous_port)
            if not (port := self._plan_cache.get(cache_key)):
                port = self._plan_cache[cache_key] = self._plan_port(node, network, is_new=not previous_port)
            if previous_port:
                port = plan_option_changes(self.context, node, network, port, previous_port)
                port = merge_foreign_entries(self.context, network, port, previous_port, node)
            if address := node.addresses.get(name):
                path = ("nodes", node.name, "addresses", name)
                if not previous_port:
                    check_fixed_address_allowed(self.context, path, network)
                port = replace(port, address=self.addresses.plan_fixed_address(path, name, address, previous_port))
            ports[name] = replace(port, trunk=trunks[name]) if name in trunks else port
        return ports

    def _check_network_changes(self, node: NodeSpec, previous: NodeRecord, attached_networks: tuple[str, ...]) -> None:
        context, new_first = self.context, node.networks[0]
        old_first = previous.server.networks[0] if previous.server else next(iter(previous.ports), new_first)
        if old_first != new_first and (previous.server or previous.floating_ip):
            message = f"the first network of a live node cannot change from {old_first} to {new_first}"
            hint = f"List {old_first} first. To migrate, add a pool on {new_first}, then mark this one `state: absent`."
            context.add_error((*node.path, "networks"), message, hint)
        existing_trunks = (previous.trunks.get(name) for name in attached_networks if name not in node.networks)
        for network in [*attached_networks, *(name for trunk in existing_trunks if trunk for name in trunk.vlan_ids)]:
            if network in context.spec.file.networks and network not in context.spec.networks:
                message = f"servers of {node.pool} still have ports on {network}"
                hint = f"First remove {network} from the pool's `networks`, and replace its nodes: `oscluster roll`."
                context.add_error(("networks", network, "state"), message, hint)

    def _plan_port(self, node: NodeSpec, network: NetworkPlan, *, is_new: bool) -> PortPlan:
        plan = plan_port_options(self.context, node, network, is_new=is_new)
        if not has_port_security(node, network):
            return plan
        plan = replace(
            plan,
            groups=list_port_groups(self.context.spec, self.firewall, node, network.name),
            existing_group_ids=self._resolve_existing_groups(node),
            allowed_addresses=tuple(dict.fromkeys(map(str, node.settings.allowed_addresses))),
            virtual_ips=tuple(
                name
                for name, endpoint in self.endpoints.items()
                if not endpoint.balancer and node.pool in endpoint.pools and endpoint.network == network.name
            ),
        )
        check_address_pairs_allowed(self.context, node.path, network, plan)
        return replace(plan, ownership=PortOwnership(managed_pairs=get_pair_keys(plan)))

    def _resolve_existing_groups(self, node: NodeSpec) -> tuple[str, ...]:
        """Return the IDs of the `security_groups` of `node`, and of the joined stack's cluster group."""
        groups_path: KeyPath = (*node.path, "security_groups")
        references = [(name, groups_path) for name in node.settings.security_groups]
        if owner := self.context.spec.owner:
            references.append((f"{owner.name}-{CLUSTER_GROUP}", ("join",)))
        groups = (self.context.resolve_existing(ResourceKind.SECURITY_GROUP, name, path) for name, path in references)
        return tuple(sorted({group.id for group in groups}))
