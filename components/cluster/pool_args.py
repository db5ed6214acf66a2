"""Map the plans of pools and nodes to arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

import pulumi

from oscluster import naming
from oscluster.naming import OwnershipTags
from oscluster.plan.resources.plans import RESERVED_DESCRIPTION, NodePlan, PoolPlan, PortPlan, TrunkPlan, VolumePlan
from oscluster.plan.resources.user_data import UserData
from oscluster.state.record_inputs import NodeRecordInput, ServerGroupRecordInput

from ..args import Managed
from ..endpoint import Endpoint
from ..firewall import Firewall
from ..network import Network
from ..node import Node
from ..node_args import AddressGetter, ManagedNode, NodeArgs, RootVolumeArgs, VolumeIds
from ..port import PortArgs
from ..server import encode_user_data
from ..server_group import ManagedServerGroup, ServerGroupArgs
from ..trunk import ManagedTrunk, TrunkArgs
from ..volume import VolumeArgs
from .network_args import build_floating_ip_args, build_managed_port, build_ownership_input


@dataclass(frozen=True, kw_only=True)
class PoolArgsBuilder:
    """Resolves the names in the plan of a pool to the cluster's components."""

    cluster_name: str
    ownership_tags: OwnershipTags
    networks: Mapping[str, Network]
    endpoints: Mapping[str, Endpoint]
    firewall: Firewall | None
    key_name: pulumi.Output[str] | None

    def build_pool_args(self, plan: PoolPlan, declared_nodes: Mapping[str, Node]) -> ServerGroupArgs:
        # New nodes are declared first, so that they boot while the engine diffs the others.
        nodes = sorted(plan.nodes, key=lambda node: node.change == "keep")
        record = ServerGroupRecordInput(name=plan.name)
        if plan.former_names:
            record["former_names"] = list(plan.former_names)
        managed = ManagedServerGroup(
            record=record,
            server_group_keys=plan.server_group_keys,
            declared_nodes={node.name: node for node in declared_nodes.values()},
        )
        return ServerGroupArgs(nodes={node.index: self._build_node_args(node) for node in nodes}, managed=managed)

    def _build_node_args(self, plan: NodePlan) -> NodeArgs:
        server, root_volume = plan.server, plan.server.root_volume
        managed = ManagedNode(
            ownership_tags=self.ownership_tags,
            record=_build_node_record(plan),
            retained_description=RESERVED_DESCRIPTION,
            server_networks=server.networks,
            digests=server.digests,
            frozen=server.rejects_updates,
            writes_networks=bool(plan.existing_server and plan.existing_server.has_new_networks),
            keeps_power_state=server.keeps_power_state,
            render_user_data=partial(self._render_user_data, server.user_data) if server.user_data else None,
            server_group_key=server.server_group_key,
            boot_dependencies=[naming.get_component_name(self.cluster_name, name) for name in plan.boot_dependencies],
        )
        return NodeArgs(
            image_id=server.image_id,
            flavor_id=server.flavor_id,
            ports={network: self._build_port_args(network, port) for network, port in plan.ports.items()},
            trunks={network: _build_trunk_args(port.trunk) for network, port in plan.ports.items() if port.trunk},
            key_name=self.key_name,
            hostname=server.hostname,
            zone=server.zone,
            metadata=server.metadata,
            config_drive=server.config_drive,
            root_volume=RootVolumeArgs(size_gb=root_volume.size_gb, type=root_volume.type) if root_volume else None,
            volumes={key: _build_volume_args(volume) for key, volume in plan.volumes.items()},
            floating_ip=build_floating_ip_args(plan.floating_ip),
            scheduler_hints=server.scheduler_hints,
            generation=server.generation,
            managed=managed,
        )

    def _build_port_args(self, network: str, plan: PortPlan) -> PortArgs:
        group_ids = [self.firewall.group_ids[group] for group in plan.groups] if self.firewall else []
        return PortArgs(
            network=self.networks[network],
            address=plan.address,
            security_group_ids=[*group_ids, *plan.existing_group_ids],
            allowed_addresses=[*plan.allowed_addresses, *(self.endpoints[name].address for name in plan.virtual_ips)],
            port_security=plan.port_security,
            vnic_type=plan.vnic_type,
            managed=build_managed_port(plan),
        )

    def _render_user_data(
        self, user_data: UserData, get_address: AddressGetter, volume_ids: VolumeIds
    ) -> pulumi.Output[str]:
        getters: dict[str, Callable[[str], pulumi.Output[str]]] = {
            "address": get_address,
            "endpoint": lambda name: self.endpoints[name].address,
            "volume": lambda name: volume_ids[name],
        }
        values = {}
        for placeholder in user_data.resource_placeholders:
            kind, _, name = placeholder.partition(":")
            values[placeholder] = getters[kind](name)
        resolved_values = pulumi.Output.from_input(cast(dict[str, str], values))
        return resolved_values.apply(lambda resolved: encode_user_data(user_data.render(resolved)))


def _build_trunk_args(plan: TrunkPlan) -> TrunkArgs:
    managed = ManagedTrunk(writes_subports=plan.writes_subports, foreign_subports=plan.foreign_subports)
    return TrunkArgs(vlan_ids=plan.vlan_ids, managed=managed)


def _build_volume_args(plan: VolumePlan) -> VolumeArgs:
    return VolumeArgs(
        size_gb=plan.size_gb,
        type=plan.type,
        zone=plan.zone,
        existing_id=plan.existing_id,
        attach=plan.attach,
        retain=plan.retained,
        managed=Managed(),
    )


def _build_node_record(plan: NodePlan) -> NodeRecordInput:
    record = NodeRecordInput(name=plan.name, role=plan.role)
    ports = {network: build_ownership_input(port) for network, port in plan.ports.items() if any(port.ownership)}
    if ports:
        record["ports"] = ports
    if plan.origin:
        record["origin"] = list(plan.origin)
    return record
