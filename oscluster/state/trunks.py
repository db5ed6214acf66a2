"""The record of a node's trunks."""

from collections.abc import Mapping
from dataclasses import dataclass

from oscluster.state.resources import StateResource


@dataclass(frozen=True, slots=True)
class TrunkRecord:
    vlan_ids: Mapping[str, int]
    """The VLAN ID of each managed subport, by network."""
    id: str = ""
    foreign_port_ids: frozenset[str] = frozenset()
    """The subports of other programs that the provider has read."""


def read_trunks(node: StateResource) -> dict[str, TrunkRecord]:
    """Return the trunks by the network of their parent port."""
    networks = {port.id: network for network, port in node.get_children_by_suffix("Port").items()}
    trunks = {}
    for network, trunk in node.get_children_by_suffix("Trunk").items():
        subports = [subport for subport in trunk.inputs.get("subPorts") or () if subport["portId"] in networks]
        vlan_ids = {networks[subport["portId"]]: int(subport["segmentationId"]) for subport in subports}
        read_port_ids = frozenset(subport["portId"] for subport in trunk.outputs.get("subPorts") or ())
        trunks[network] = TrunkRecord(vlan_ids, trunk.id, read_port_ids.difference(networks))
    return trunks
