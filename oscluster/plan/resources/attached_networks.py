"""The networks of servers whose pool has `networks` in `roll.in_place`.

A roll attaches and detaches their ports through Nova. The next plan observes that, and its update records it.
"""

from dataclasses import replace

from oscluster.plan.inventory import CloudInventory, ResourceKind
from oscluster.spec import Spec
from oscluster.state.record import StackRecord


def apply_attached_networks(spec: Spec, record: StackRecord, inventory: CloudInventory) -> StackRecord:
    """Return `record` with each of the file's network changes that the cloud already has."""
    pools = {name for name, pool in spec.pools.items() if "networks" in pool.roll.in_place}
    if not pools or ResourceKind.PORT not in inventory.listings:
        return record
    device_ids = {port.id: port.attributes.get("device_id") for port in inventory.listings[ResourceKind.PORT]}
    nodes = dict(record.nodes)
    for name, node in record.nodes.items():
        if node.pool not in pools or name not in spec.nodes or not (server := node.server):
            continue
        desired = spec.nodes[name].networks
        attached = {network for network, port in node.ports.items() if device_ids.get(port.id) == server.id}
        if server.networks == desired or server.networks[0] != desired[0] or desired[0] not in attached:
            continue
        # A network that the file keeps stays in the record, where a detached port is drift.
        networks = [network for network in desired if network in attached or network in server.networks]
        networks += [network for network in server.networks if network in attached and network not in desired]
        is_complete = tuple(networks) == desired
        nodes[name] = replace(node, server=replace(server, networks=tuple(networks), has_new_networks=is_complete))
    return replace(record, nodes=nodes)
