"""Read the ports, floating IPs and data volumes of a node or an endpoint from the state."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from oscluster import naming
from oscluster.state.exported_state import StateEntry
from oscluster.state.record import DroppedVolume, FloatingIpRecord, PortInputs, PortOwnership, PortRecord, VolumeRecord
from oscluster.state.record_inputs import NodeRecordInput, PortOwnershipInput
from oscluster.state.resources import StateResource


def read_port(port: StateResource, ownership: PortOwnershipInput | None = None) -> PortRecord:
    """Return the record of `port`. Without `ownership`, every group, pair and tag in its inputs is managed."""
    address = next((ip for ip in port.outputs.get("allFixedIps") or () if ":" not in ip), None)
    pairs = port.inputs.get("allowedAddressPairs") or ()
    pair_addresses = frozenset(pair["ipAddress"] for pair in pairs if not pair.get("macAddress"))
    inputs = PortInputs(
        frozenset(port.inputs.get("securityGroupIds") or ()),
        pair_addresses,
        port.outputs.get("macAddress", ""),
        PortOwnership(
            tuple(ownership["foreign_group_ids"]),
            tuple(ownership["managed_pairs"]),
            tuple(ownership.get("foreign_tags", ())),
        )
        if ownership
        else PortOwnership(managed_pairs=tuple(sorted(pair_addresses))),
        frozenset(port.inputs.get("tags") or ()),
    )
    vnic_type = (port.inputs.get("binding") or {}).get("vnicType")
    return PortRecord(address, port.id, inputs, vnic_type, port.inputs.get("portSecurityEnabled"))


def read_node_ports(node: StateResource) -> dict[str, PortRecord]:
    """Return the ports by network, the floating IP's first: without a server, it identifies the first network."""
    floating_ip = node.get_child("FloatingIp") or node.get_child("FloatingIpAssociate")
    bound_port_id = floating_ip.inputs.get("portId") if floating_ip else None
    ports = sorted(node.get_children_by_suffix("Port").items(), key=lambda entry: entry[1].id != bound_port_id)
    record_input: NodeRecordInput = node.record_input
    return {network: read_port(port, record_input.get("ports", {}).get(network)) for network, port in ports}


def read_floating_ip(owner: StateResource) -> FloatingIpRecord | None:
    allocation, association = owner.get_child("FloatingIp"), owner.get_child("FloatingIpAssociate")
    unbinds = any(resource and not _is_retained(resource) for resource in (allocation, association))
    record = FloatingIpRecord(unbinds_on_delete=unbinds, has_association=association is not None)
    if allocation:
        address = allocation.outputs.get("address")
        return replace(record, address=address, retained=_is_retained(allocation), id=allocation.id)
    if association:
        return replace(record, address=association.inputs["floatingIp"], is_existing=True, id=association.id)
    return None


def read_volume(volume: StateResource, attached: bool) -> VolumeRecord:
    volume_type, zone = volume.outputs.get("volumeType"), volume.outputs.get("availabilityZone")
    size_gb = int(volume.inputs["size"])
    return VolumeRecord(size_gb, volume_type, zone, attached=attached, id=volume.id, retained=_is_retained(volume))


def read_dropped_volumes(nodes: Mapping[str, StateResource], entries: Iterable[StateEntry]) -> Iterator[DroppedVolume]:
    """Yield the volumes of `nodes` that only the stack output `nodes` has: a refresh does not update it."""
    outputs = next((entry.get("outputs") for entry in entries if entry["type"] == "pulumi:pulumi:Stack"), None) or {}
    # The user's program may export any value as `nodes`.
    node_outputs = outputs["nodes"] if isinstance(outputs.get("nodes"), dict) else {}
    for name, node in nodes.items():
        keys = {*node.get_children_by_suffix("Volume"), *node.get_children_by_suffix("VolumeAttach")}
        if isinstance(output := node_outputs.get(name), dict):
            for key, volume in (output.get("volumes") or {}).items():
                if key not in keys and volume.get("id"):
                    yield DroppedVolume(name, key, naming.get_child_name(node.name, key), volume["id"])


def _is_retained(resource: StateResource) -> bool:
    return bool(resource.entry.get("retainOnDelete"))
