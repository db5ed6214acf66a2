"""Select the trunks and subports that a stack file can express."""

from collections import Counter
from collections.abc import Mapping, Sequence

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind


def list_subports(context: DiscoveryContext, interfaces: Sequence[ApiFields], node_name: str) -> list[ApiFields]:
    """Return the subports of `interfaces` that become the node's. The others, such as Kuryr's, stay on their trunk."""
    live_ports = context.live[ResourceKind.PORT]
    entries = [*(_list_subport_entries(context, port) or ()) for port in interfaces]
    ports = [live_ports[entry["port_id"]] for entry in entries if entry["port_id"] in live_ports]
    port_counts = Counter(port["network_id"] for port in (*interfaces, *ports))
    vlan_port_ids = {entry["port_id"] for entry in entries if entry["segmentation_type"] == "vlan"}
    subports = [
        port
        for port in ports
        if context.owns(port)
        and port["id"] in vlan_port_ids
        and port["fixed_ips"]
        and port_counts[port["network_id"]] == 1
    ]
    if len(subports) < len(entries):
        context.add_omission("subports that the source did not create, or that share a network", node_name)
    return subports


def describe_trunk(
    context: DiscoveryContext, member: Member, port: ApiFields, network_names: Mapping[str, str]
) -> dict[str, int] | None:
    """Return the `trunk` of `port`, or None unless it has a trunk that the source created."""
    if (entries := _list_subport_entries(context, port)) is None:
        if port.get("trunk_details"):
            context.add_omission("a trunk that the source did not create, which new nodes do not get", member.name)
        return None
    networks = {subport["id"]: network_names[subport["network_id"]] for subport in member.subports}
    return {networks[each["port_id"]]: each["segmentation_id"] for each in entries if each["port_id"] in networks}


def _list_subport_entries(context: DiscoveryContext, port: ApiFields) -> list[ApiFields] | None:
    details = port.get("trunk_details")
    return list(details["sub_ports"]) if details and context.source.owns(details["trunk_id"]) else None
