"""Build the entries of the stack outputs, whose resolved types are in `oscluster.export.output_types`."""

from collections.abc import Mapping
from typing import cast

import pulumi

from oscluster.export.logins import get_original_user, infer_ssh_user
from oscluster.export.output_types import NodeOutput, VolumeOutput
from oscluster.plan.api_objects import Image, Server
from oscluster.plan.inventory import CloudResource
from oscluster.plan.magnum.plans import ClusterPlan
from oscluster.plan.resources.plans import EndpointPlan, NodePlan
from oscluster.plan.resources.user_data import format_device_path
from oscluster.state.record import ServerRecord

from ..endpoint import Endpoint
from ..magnum_cluster import MagnumCluster
from ..network import Network
from ..node import Node
from ..port import select_primary_address
from ..secret_values import mark_secret_values

# Each value stays a separate Output, so that an unknown or secret one does not hide the others.
type UnresolvedEntry = dict[str, object]


async def resolve_node_output(
    node: Node,
    plan: NodePlan,
    images: Mapping[str, Image],
    dns_name: str | None,
    booted_server: CloudResource[Server] | None = None,
) -> NodeOutput | None:
    """Return the entry of `node` in the output `nodes`, or None if it is unknown in a preview. `images` is by ID.

    With `booted_server`, do not wait for the provider to report that server.
    """
    if booted_server:
        server_id: str | None = booted_server.id
        zone, image_name = booted_server.attributes.get("OS-EXT-AZ:availability_zone"), None
    else:
        server_id = await node.server_id.future()
        zone, image_name = await node.server.availability_zone.future(), await node.server.image_name.future()
    fixed_ips = {network: await port.all_fixed_ips.future() for network, port in node.ports.items()}
    floating_ip = await node.floating_ip.future() if node.floating_ip is not None else None
    volume_ids = {key: await volume_id.future() for key, volume_id in node.volume_ids.items()}
    is_floating_ip_unknown = node.floating_ip is not None and not floating_ip
    if not server_id or None in (*fixed_ips.values(), *volume_ids.values()) or is_floating_ip_unknown:
        return None
    # `pulumi up --replace` can create a server that is not in the plan.
    server = plan.existing_server if plan.existing_server and plan.existing_server.id == server_id else plan.server
    image = images.get(server.image if isinstance(server, ServerRecord) else server.image_id, {})
    # The inventory has only the images that the file names. Those of one cloud usually have the same bus.
    disk_bus = (image or images.get(plan.server.image_id, {})).get("hw_disk_bus", "")
    subport_networks = [network for port in plan.ports.values() if port.trunk for network in port.trunk.vlan_ids]
    addresses = {network: fixed_ips[network] or [] for network in (*server.networks, *subport_networks)}
    return {
        "id": server_id,
        "hostname": server.hostname or node.name,
        "dns_name": dns_name,
        "pool": plan.pool,
        "index": plan.index,
        "role": plan.role,
        "zone": zone or plan.server.zone,
        "labels": cast(dict[str, str], mark_secret_values(plan.labels)),
        "taints": list(plan.taints),
        "groups": list(plan.groups),
        "ssh_user": plan.ssh_user
        or get_original_user(image)
        or infer_ssh_user(image_name)
        or infer_ssh_user(plan.image_name),
        "address": select_primary_address(addresses[server.networks[0]]),
        "addresses": {network: select_primary_address(ips) for network, ips in addresses.items()},
        "ipv6_addresses": {network: ip for network, ips in addresses.items() for ip in ips if ":" in ip},
        "floating_ip": floating_ip,
        "volumes": {key: _build_volume_output(volume_id or "", disk_bus) for key, volume_id in volume_ids.items()},
    }


def _build_volume_output(volume_id: str, disk_bus: str) -> VolumeOutput:
    return {"id": volume_id, "device": format_device_path(volume_id, disk_bus)}


def build_network_output(network: Network) -> UnresolvedEntry:
    """Return a `NetworkOutput`, with the first subnet of each IP version."""
    entry: UnresolvedEntry = {"id": network.network_id, "name": network.args.existing_name, "mtu": network.mtu}
    for subnet in network.subnets:
        prefix = "ipv6_" if subnet.ip_version == 6 else ""
        entry.setdefault(f"{prefix}subnet_id", subnet.id)
        entry.setdefault(f"{prefix}cidr", subnet.cidr)
    return entry


def build_endpoint_output(endpoint: Endpoint, plan: EndpointPlan, dns_name: str | None) -> UnresolvedEntry:
    """Return an `EndpointOutput`."""
    ports = [mapping.port for mapping in plan.ports]
    entry: UnresolvedEntry = {"address": endpoint.address, "public_address": endpoint.public_address, "ports": ports}
    entry |= {
        "dns_name": dns_name,
        "pools": list(plan.pools),
        "member_ports": [mapping.member_port for mapping in plan.ports],
        "provider": plan.balancer.provider if plan.balancer else None,
    }
    if plan.scheme:
        address = endpoint.address if endpoint.public_address is None else endpoint.public_address
        host = dns_name if dns_name and not dns_name.startswith("*") else address
        entry["url"] = pulumi.Output.concat(plan.scheme, "://", host, f":{ports[0]}" if ports else "")
    return entry


def build_magnum_output(cluster: MagnumCluster, plan: ClusterPlan) -> UnresolvedEntry:
    """Return a `MagnumClusterOutput`."""
    return {
        "id": cluster.cluster_id,
        "name": cluster.name,
        "template_id": cluster.template_id,
        "status": plan.status,
        "api_address": cluster.api_address,
        "master_addresses": cluster.master_addresses,
        "node_addresses": cluster.node_addresses,
        "node_groups": cluster.node_group_ids,
        "kubeconfig": cluster.kubeconfig,
    }
