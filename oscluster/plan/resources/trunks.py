"""A node's trunks. Their subports are ports of the node that are not attached to its server."""

from collections.abc import Mapping

from oscluster.plan.checks.network_policy import check_subport_allowed
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.network_ids import find_network_id
from oscluster.plan.resources.plans import NetworkPlan, TrunkPlan
from oscluster.spec import NodeSpec, Spec
from oscluster.state.record import NodeRecord

_MIGRATION_HINT = "To migrate, add a pool with the new settings, then mark this one `state: absent`."


def has_trunks(spec: Spec) -> bool:
    return any(port.trunk is not None for node in spec.distinct_nodes for port in node.settings.ports.values())


def plan_trunks(
    context: PlanContext, node: NodeSpec, networks: Mapping[str, NetworkPlan], attached_networks: tuple[str, ...]
) -> dict[str, TrunkPlan]:
    """Return the trunks of `node` by parent network. `attached_networks` are those of the server that it keeps."""
    previous = context.record.nodes.get(node.name)
    desired: dict[str, Mapping[str, int]] = {
        parent: port.trunk for parent, port in node.settings.ports.items() if port.trunk is not None
    }
    for parent, vlan_ids in desired.items():
        _check_supported(context, node, networks, parent, vlan_ids)
    if not previous:
        return {parent: TrunkPlan(vlan_ids=vlan_ids) for parent, vlan_ids in desired.items()}
    # A server keeps its ports until it is replaced, and so their trunks.
    for parent, trunk in previous.trunks.items():
        if parent in attached_networks and parent not in node.networks:
            desired[parent] = trunk.vlan_ids
    _check_changes(context, node, previous, desired)
    return {parent: _plan_trunk(context, previous, parent, vlan_ids) for parent, vlan_ids in desired.items()}


def _plan_trunk(context: PlanContext, previous: NodeRecord, parent: str, vlan_ids: Mapping[str, int]) -> TrunkPlan:
    if not (trunk := previous.trunks.get(parent)):
        return TrunkPlan(vlan_ids=vlan_ids)
    if trunk.vlan_ids == vlan_ids:
        return TrunkPlan(vlan_ids=vlan_ids, writes_subports=False)
    live = (context.get_resources_by_id(ResourceKind.TRUNK) or {}).get(trunk.id)
    foreign_subports = tuple(
        (subport["port_id"], subport["segmentation_type"], subport["segmentation_id"])
        for subport in (live.attributes["sub_ports"] if live else ())
        # The provider removes and adds the subports that the state has, and Neutron rejects a duplicate.
        if subport["port_id"] in trunk.foreign_port_ids
    )
    return TrunkPlan(vlan_ids=vlan_ids, foreign_subports=foreign_subports)


def _check_supported(
    context: PlanContext, node: NodeSpec, networks: Mapping[str, NetworkPlan], parent: str, vlan_ids: Mapping[str, int]
) -> None:
    path = (*node.path, "ports", parent, "trunk")
    extensions = context.get_resources_by_id(ResourceKind.NETWORK_EXTENSION)
    if extensions is not None and "trunk" not in extensions:
        context.add_error(path, "the cloud's Neutron has no trunk extension", "List the networks in `networks`.")
    previous = context.record.nodes.get(node.name)
    for name in vlan_ids:
        if previous and name in previous.ports:
            continue
        check_subport_allowed(context, (*path, name), networks[name])
        mtu, parent_mtu = _find_mtu(context, networks[name]), _find_mtu(context, networks[parent])
        if mtu and parent_mtu and mtu > parent_mtu:
            message = f"the MTU of the subport's network {name} ({mtu}) exceeds that of {parent} ({parent_mtu})"
            context.add_error((*path, name), message, f"Set `mtu` of {name} to at most {parent_mtu}.")
        elif not mtu and networks[parent].mtu and not networks[name].existing_id and not networks[parent].existing_id:
            message = f"{parent} sets `mtu`, so the default MTU of the subport's network {name} may exceed it"
            context.add_error((*path, name), message, f"Set `mtu` of {name} to at most {parent_mtu}.")


def _find_mtu(context: PlanContext, network: NetworkPlan) -> int | None:
    if network.mtu or network.name not in context.record.networks:
        return network.mtu
    live = (context.get_resources_by_id(ResourceKind.NETWORK) or {}).get(find_network_id(context, network) or "")
    return live.attributes.get("mtu") if live else None


def _check_changes(
    context: PlanContext, node: NodeSpec, previous: NodeRecord, desired: Mapping[str, Mapping[str, int]]
) -> None:
    """Reject what Neutron or the guest cannot apply. The engine changes trunks before it deletes a replaced server."""
    bound_networks = previous.server.networks if previous.server else ()
    for parent in sorted(set(bound_networks).intersection(node.networks, desired.keys() ^ previous.trunks.keys())):
        # If its subports exist, then the trunk did too, and a driver that allowed its deletion allows its creation.
        if not (desired.get(parent) and desired[parent].keys() <= previous.ports.keys() - set(bound_networks)):
            action = "added to" if parent in desired else "removed from"
            message = f"a trunk cannot be {action} a port on {parent} while a server of {node.pool} uses it"
            hint = _MIGRATION_HINT if parent in desired else "Write `trunk: {}` to remove only its subports."
            context.add_error((*node.path, "ports", parent, "trunk"), message, hint)
    old_parents = dict.fromkeys(bound_networks, "")
    old_parents |= {name: parent for parent, trunk in previous.trunks.items() for name in trunk.vlan_ids}
    new_parents = dict.fromkeys(node.networks, "")
    new_parents |= {name: parent for parent, vlan_ids in desired.items() for name in vlan_ids}
    for name in sorted(old_parents.keys() & new_parents.keys()):
        # A subport has the MAC address of its parent, which cannot change.
        if old_parents[name] != new_parents[name] or (old_parents[name] and name in node.networks):
            old = f"a subport of {old_parents[name]}" if old_parents[name] else "attached to its server"
            message = f"a port of {node.pool} on {name} is {old}, and cannot move"
            hint = f"Remove {name} from the pool and apply that first. {_MIGRATION_HINT}"
            context.add_error((*node.path, "ports"), message, hint)
