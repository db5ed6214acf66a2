"""Read a `NodeRecord` from the `Node` component in Pulumi's state."""

from collections.abc import Mapping

from oscluster.naming import DIGESTS_KEY, NETWORKS_KEY
from oscluster.spec.models.pools import split_node_name
from oscluster.state.attachments import read_floating_ip, read_node_ports, read_volume
from oscluster.state.digests import parse_digests
from oscluster.state.record import NodeRecord, ServerGroupKey, ServerRecord, VolumeRecord
from oscluster.state.record_inputs import NodeRecordInput
from oscluster.state.renames import read_server_origin
from oscluster.state.resources import StateResource
from oscluster.state.trunks import read_trunks

type _ServerGroupsById = Mapping[tuple[str, str], ServerGroupKey]
"""The key of each server group, by pool and ID: adopted pools can share a group."""


def read_node(component: StateResource, server_groups: _ServerGroupsById, is_exported: bool) -> NodeRecord:
    record_input: NodeRecordInput = component.record_input
    pool, index = split_node_name(record_input["name"])
    instance, server = component.get_child("Instance"), component.get_existing_child("Instance")
    zone = (
        instance.inputs.get("availabilityZoneHints") or instance.outputs.get("availabilityZone") if instance else None
    )
    return NodeRecord(
        pool=pool,
        index=index,
        role=record_input["role"],
        server=_read_server(server, pool, server_groups) if server else None,
        generation=int(instance.entry["replacementTrigger"]) if instance else 1,
        zone=zone,
        ports=read_node_ports(component),
        trunks=read_trunks(component),
        floating_ip=read_floating_ip(component),
        volumes=_read_volumes(component, instance),
        origin=(origin := read_server_origin(component)),
        # After a failed rename, the outputs have the node under its old name.
        is_exported=is_exported or origin is not None,
        is_surge=record_input.get("surge", False),
    )


def _read_volumes(node: StateResource, instance: StateResource | None) -> dict[str, VolumeRecord]:
    attachments = node.get_children_by_suffix("VolumeAttach")
    # When a replacement fails to boot, the old server's attachments are still in the state.
    attached_names = {
        name
        for name, attachment in attachments.items()
        if instance
        and attachment.inputs["instanceId"] == instance.id
        and not attachment.entry.get("pendingReplacement")
    }
    volumes = {
        name: VolumeRecord(is_existing=True, attached=name in attached_names, id=attachment.inputs["volumeId"])
        for name, attachment in attachments.items()
    }
    managed_volumes = node.get_children_by_suffix("Volume")
    return volumes | {name: read_volume(volume, name in attached_names) for name, volume in managed_volumes.items()}


def _read_server(instance: StateResource, pool: str, server_groups: _ServerGroupsById) -> ServerRecord:
    inputs = instance.inputs
    (hints,) = inputs.get("schedulerHints") or [{}]
    (root_device,) = inputs.get("blockDevices") or [{}]
    return ServerRecord(
        digests=parse_digests(inputs["metadata"].get(DIGESTS_KEY, "")),
        hostname=inputs["name"],
        networks=tuple(inputs["metadata"][NETWORKS_KEY].split(",")),
        image=root_device.get("uuid") or inputs.get("imageId", ""),
        flavor=inputs.get("flavorId", ""),
        root_gb=int(root_device.get("volumeSize", 0)),
        server_group_key=server_groups.get((pool, hints.get("group", ""))),
        id=instance.id,
        power_state=inputs.get("powerState", "active"),
        stops_before_delete=bool(instance.outputs.get("stopBeforeDestroy")),
        metadata_keys=frozenset(inputs["metadata"]),
        tags=frozenset(inputs.get("tags") or ()),
    )
