"""The managed attributes of trunks. Other programs' subports, such as Kuryr's, are neither compared nor removed."""

from oscluster.plan.drift.common import ADMIN_STATE, DESCRIPTION, NAME, TAGS
from oscluster.plan.drift.comparison import Attribute, Comparison, Difference
from oscluster.plan.drift.model import ApiRequest
from oscluster.plan.inventory import ResourceKind


def _compare_subports(comparison: Comparison) -> Difference | None:
    snapshot, subports = comparison.snapshot, comparison.resource.inputs.get("subPorts") or ()
    # A deleted port is a drift of its own.
    expected = {
        subport["portId"]: int(subport["segmentationId"])
        for subport in subports
        if subport["portId"] in snapshot.node_ports and not snapshot.is_deleted(ResourceKind.PORT, subport["portId"])
    }
    actual = {subport["port_id"]: subport["segmentation_id"] for subport in comparison.live["sub_ports"]}
    if not (differing := [port_id for port_id, vlan_id in expected.items() if actual.get(port_id) != vlan_id]):
        return None
    bodies = {
        "remove_subports": [{"port_id": port_id} for port_id in differing if port_id in actual],
        "add_subports": [
            {"port_id": port_id, "segmentation_type": "vlan", "segmentation_id": expected[port_id]}
            for port_id in differing
        ],
    }
    requests = tuple(
        ApiRequest("PUT", comparison.service, f"{comparison.path}/{action}", {"sub_ports": body})
        for action, body in bodies.items()
        if body
    )
    return Difference(expected, actual, requests)


# Neutron rejects a change of the subports while the trunk is disabled.
TRUNK_ATTRIBUTES = (ADMIN_STATE, NAME, DESCRIPTION, TAGS, Attribute("sub_ports", _compare_subports))
