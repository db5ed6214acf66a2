"""Describe the load balancers and virtual IPs in front of the pools."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from ipaddress import IPv4Address, ip_network

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.live_cloud import is_kubernetes_service
from oscluster.commands.adopt.discovery.load_balancers import InexpressibleError, describe_load_balancer
from oscluster.commands.adopt.discovery.networks import DiscoveredNetworks
from oscluster.commands.adopt.discovery.nodes import describe_floating_ip, find_static_address
from oscluster.convert.document import Document
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind

type _Candidate = tuple[ApiFields, ApiFields, Document]
"""A load balancer or a virtual IP, the port with its address, and its entry without addresses."""


@dataclass(frozen=True, kw_only=True)
class DiscoveredEndpoint:
    id: str
    """Of the load balancer, or of a virtual IP's port."""
    port: ApiFields
    entry: Document


def discover_endpoints(context: DiscoveryContext, networks: DiscoveredNetworks) -> dict[str, DiscoveredEndpoint]:
    """Return the endpoints by name."""
    endpoints: dict[str, DiscoveredEndpoint] = {}
    for resource, port, entry in (*_iter_load_balancers(context, networks), *_iter_virtual_ips(context, networks)):
        name = _name_endpoint(context, resource, entry, endpoints.keys())
        endpoints[name] = DiscoveredEndpoint(
            id=resource["id"], port=port, entry=entry | _describe_addresses(context, networks, name, port, entry)
        )
    return endpoints


def _iter_load_balancers(context: DiscoveryContext, networks: DiscoveredNetworks) -> Iterator[_Candidate]:
    for balancer in context.live[ResourceKind.LOAD_BALANCER].values():
        network_id = balancer["vip_network_id"]
        is_network_managed = network_id in networks.managed_ids.values()
        try:
            if is_kubernetes_service(balancer):
                raise InexpressibleError("Kubernetes manages it")
            if not context.owns(balancer):
                raise InexpressibleError("the source did not create it")
            if network_id not in networks.names:
                raise InexpressibleError("its address is on a network that no node uses")
            entry = describe_load_balancer(context, balancer, is_network_managed=is_network_managed)
        except InexpressibleError as error:
            # The project's other load balancers may be unrelated to this cluster.
            if is_network_managed or balancer["id"] in (context.source.owned_ids or ()):
                context.add_omission(f"{context.format_resource(ResourceKind.LOAD_BALANCER, balancer['id'])}: {error}")
        else:
            fixed_ip = {"ip_address": balancer["vip_address"], "subnet_id": balancer["vip_subnet_id"]}
            yield balancer, {"id": balancer["vip_port_id"], "network_id": network_id, "fixed_ips": [fixed_ip]}, entry


def _iter_virtual_ips(context: DiscoveryContext, networks: DiscoveredNetworks) -> Iterator[_Candidate]:
    balancer_port_ids = {each["vip_port_id"] for each in context.live[ResourceKind.LOAD_BALANCER].values()}
    for port in context.live.ports_by_device.get("", ()):
        is_unattached = not port["device_owner"] and port["id"] not in balancer_port_ids
        if is_unattached and port["network_id"] in networks.names and context.owns(port):
            if pool := _find_virtual_ip_pool(context, port):
                yield port, port, {"pool": pool, "via": "virtual_ip"}
            elif port["network_id"] in networks.managed_ids.values():
                context.add_omission(f"the port {port['id']} is not attached, and is not the virtual IP of one pool")


def _find_virtual_ip_pool(context: DiscoveryContext, port: ApiFields) -> str | None:
    """Return the pool whose nodes, and no others, have the address of `port` as an address pair."""
    addresses = {ip_network(ip["ip_address"]) for ip in port["fixed_ips"] if "." in ip["ip_address"]}
    paired_members = [
        member
        for member in context.members
        if any(
            ip_network(pair["ip_address"], strict=False) in addresses
            for each in member.ports
            if each["network_id"] == port["network_id"]
            for pair in each["allowed_address_pairs"]
        )
    ]
    pool = paired_members[0].pool if paired_members else None
    return pool if pool and paired_members == context.members_by_pool[pool] else None


def _name_endpoint(context: DiscoveryContext, resource: ApiFields, entry: Document, used_names: Set[str]) -> str:
    """Return the name of the file's endpoint with the same kind, pool and a common port, or a new name."""
    ports = {int(str(mapping).partition(":")[0]) for mapping in _wrap_in_list(entry.get("ports", []))}
    for name, endpoint in context.file.endpoints.items() if context.file else ():
        has_port = not ports or ports & {mapping.port for mapping in endpoint.ports}
        has_pool = set(endpoint.pools) & set(_wrap_in_list(entry["pool"]))
        if name not in used_names and has_port and has_pool and endpoint.via == entry.get("via", "load_balancer"):
            return name
    return context.derive_name(resource, "api" if 6443 in ports else _wrap_in_list(entry["pool"])[0], used_names)


def _wrap_in_list[Item](value: Item | list[Item]) -> list[Item]:
    return value if isinstance(value, list) else [value]


def _describe_addresses(
    context: DiscoveryContext, networks: DiscoveredNetworks, name: str, port: ApiFields, entry: Document
) -> Document:
    file_endpoint = context.file.endpoints.get(name) if context.file else None
    is_reserved = bool(file_endpoint and isinstance(file_endpoint.floating_ip, IPv4Address))
    members: Sequence[Member] = [*context.members_by_pool[pool] for pool in _wrap_in_list(entry["pool"])]
    settings: Document = {}
    if any(member.ports[0]["network_id"] != port["network_id"] for member in members):
        settings["network"] = networks.names[port["network_id"]]
    if address := find_static_address(context, port):
        settings["address"] = address
    floating_ip = describe_floating_ip(context, port, is_reserved=is_reserved)
    # By default, an endpoint has a floating IP if its pool does.
    if floating_ip or any(member.ports[0]["id"] in context.live.floating_ips_by_port for member in members):
        settings["floating_ip"] = floating_ip or False
    return settings
