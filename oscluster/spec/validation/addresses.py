"""Validate fixed addresses, exclusively assigned resources and subnet capacity."""

from collections import Counter
from collections.abc import Iterator
from ipaddress import IPv4Address

from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector


def check_addresses(spec: Spec, collector: DiagnosticCollector) -> None:
    fixed_addresses = list(list_fixed_addresses(spec))
    for path, name, address in fixed_addresses:
        if (cidr := spec.networks[name].cidr) and not cidr[1] <= address <= cidr[-2]:
            collector.add_error(path, f"{address} is outside {cidr}", f"Choose from {cidr[2]} to {cidr[-2]}.")
        elif address == spec.get_gateway(name):
            collector.add_error(path, f"{address} is the gateway of {name}", "Choose another address.")
    owners: dict[object, KeyPath] = {}
    for path, scope, value in [*fixed_addresses, *_iter_exclusive_resources(spec)]:
        if (owner := owners.setdefault((scope, value), path)) != path:
            collector.add_error(path, f"{value} is also assigned to {owner[1]}", "Assign it only once.")
    _check_subnet_capacity(spec, collector, fixed_addresses)


def list_fixed_addresses(spec: Spec) -> Iterator[tuple[KeyPath, str, IPv4Address]]:
    """Yield the key path, network name and address of each fixed address in `spec`."""
    for node in spec.distinct_nodes:
        for network, address in node.addresses.items():
            if network in spec.networks:
                yield ("nodes", node.name, "addresses", network), network, address
    for name, network in _get_endpoint_networks(spec).items():
        if endpoint_address := spec.endpoints[name].address:
            yield ("endpoints", name, "address"), network, endpoint_address


def _get_endpoint_networks(spec: Spec) -> dict[str, str]:
    networks = {
        name: spec.get_endpoint_network(endpoint)
        for name, endpoint in spec.endpoints.items()
        if endpoint.pools and endpoint.pools[0] in spec.pools and spec.get_network_names(spec.pools[endpoint.pools[0]])
    }
    return {name: network for name, network in networks.items() if network in spec.networks}


def _iter_exclusive_resources(spec: Spec) -> Iterator[tuple[KeyPath, str, object]]:
    for node in spec.distinct_nodes:
        if isinstance(node.settings.floating_ip, IPv4Address):
            yield (*node.path, "floating_ip"), "floating IPs", node.settings.floating_ip
        for name, volume in node.settings.volumes.items():
            if volume.existing and volume.state == "present":
                yield (*node.path, "volumes", name, "existing"), "existing volumes", volume.existing
    for name, endpoint in spec.endpoints.items():
        if isinstance(endpoint.floating_ip, IPv4Address):
            yield ("endpoints", name, "floating_ip"), "floating IPs", endpoint.floating_ip


def _check_subnet_capacity(
    spec: Spec, collector: DiagnosticCollector, fixed_addresses: list[tuple[KeyPath, str, IPv4Address]]
) -> None:
    port_counts = Counter(
        network for node in spec.nodes.values() for network in node.networks + node.settings.subport_networks
    )
    port_counts.update(_get_endpoint_networks(spec).values())
    for name, network in spec.networks.items():
        if not (cidr := network.cidr) or (not spec.file.networks and collector.has_invalid_value((), "networks")):
            continue
        pools = [(pool.start, pool.end) for pool in network.allocation_pools]
        if any(start > end for start, end in pools):
            continue  # `check_networks` reports it.
        capacity = sum(int(end) - int(start) + 1 for start, end in pools) if pools else cidr.num_addresses - 3
        if pools:
            addresses = [address for _, network_name, address in fixed_addresses if network_name == name]
            capacity += sum(not any(start <= address <= end for start, end in pools) for address in addresses)
        capacity -= network.dhcp  # Neutron's DHCP or metadata port
        if port_counts[name] > capacity:
            prefix_length = 32 - (port_counts[name] + 8).bit_length()
            hint = "Widen `allocation_pools`." if pools else f"Set networks.{name}.cidr to a /{prefix_length} or wider."
            message = f"{port_counts[name]} nodes and endpoints are on {name}, but {cidr} has addresses for {capacity}"
            error_path: KeyPath = ("networks", name, "cidr") if name in spec.file.networks else ("pools",)
            collector.add_error(error_path, message, hint)
