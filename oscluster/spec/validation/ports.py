"""Validate `ports`. An entry for a network that the node is not on has no effect, so that `defaults` can have it."""

from collections import Counter

from oscluster.spec.models.pools import NodeEntry, Settings
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.validation.collector import DiagnosticCollector


def check_ports(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    spec = collector.spec
    attached_networks, subport_counts = spec.get_network_names(settings), Counter(settings.subport_networks)
    for network, port in settings.ports.items():
        port_path = (*path, "ports", network)
        if not collector.check_reference(port_path, "network", network, spec.networks):
            continue
        if network in subport_counts and port.vnic_type:
            message = f"`vnic_type` cannot be set on {network}, which is a subport"
            collector.add_error((*port_path, "vnic_type"), message, "Set it on the trunk's parent port.")
        if port.trunk is None:
            continue
        if network not in attached_networks and not collector.has_invalid_value(path, "networks"):
            message = f"the trunk's parent network {network} is not attached to the node"
            hint = f"List {network} in `networks`. A subport cannot have a trunk of its own."
            collector.add_error((*port_path, "trunk"), message, hint)
        networks_by_vlan: dict[int, str] = {}
        for subport, vlan_id in port.trunk.items():
            subport_path = (*port_path, "trunk", subport)
            if not collector.check_reference(subport_path, "network", subport, spec.networks):
                continue
            if subport in attached_networks or subport_counts[subport] > 1:
                hint = f"A node has one port on each network: list {subport} in `networks` or in one `trunk`."
                collector.add_error(subport_path, f"the node would have two ports on {subport}", hint)
            if isinstance(settings, NodeEntry) and subport in settings.addresses and network not in settings.addresses:
                # Ports without a fixed address wait for those with one, and a subport waits for its parent.
                message = f"a fixed address on the subport {subport} requires one on its parent {network}"
                collector.add_error((*path, "addresses", subport), message, f"Add the node's address on {network}.")
            if (other := networks_by_vlan.setdefault(vlan_id, subport)) != subport:
                message = f"the VLAN ID {vlan_id} is also assigned to {other}"
                collector.add_error(subport_path, message, "Use a different ID for each subport of a trunk.")
