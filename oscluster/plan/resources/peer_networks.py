"""The network on which all other nodes reach a node, where pools have different `networks`."""

from collections.abc import Collection, Iterable, Mapping

from oscluster.plan.context import PlanContext
from oscluster.plan.resources.plans import NetworkPlan
from oscluster.spec import Spec

type NetworkNames = tuple[str, ...]


def select_peer_networks(
    spec: Spec, networks: Mapping[str, NetworkPlan], targets: Iterable[NetworkNames]
) -> dict[NetworkNames, str | None]:
    """Return for each of `targets` its first network that every node reaches, or None. Bastions are ignored."""
    nodes = [*spec.distinct_nodes, *(spec.owner.distinct_nodes if spec.owner else ())]
    sources = {node.networks for node in nodes if node.role != "bastion"}
    # Offline, the subnets of an existing network are unknown, and it is assumed to be routed.
    routed = {name for name, network in networks.items() if network.gateway or not network.ipv4_cidrs}
    return {
        target: next(
            (name for name in target if all(_is_reachable(each, target, name, routed) for each in sources)), None
        )
        for target in set(targets)
    }


def _is_reachable(source: NetworkNames, target: NetworkNames, network: str, routed: Collection[str]) -> bool:
    """Return whether a node on `source` reaches the address on `network` of a node on `target`."""
    if network in source:
        return True
    source_default, target_default = (
        next((name for name in each if name in routed), None) for each in (source, target)
    )
    # Port security drops a reply that leaves through another port than the one that has the address.
    return bool(source_default) and source_default not in target and network == target_default


def check_peer_networks(context: PlanContext, networks: Mapping[str, NetworkPlan]) -> None:
    """Warn of new nodes that some other node cannot reach at the address in the exports."""
    nodes = [node for node in context.spec.distinct_nodes if node.name not in context.record.nodes]
    peer_networks = select_peer_networks(context.spec, networks, (node.networks for node in nodes))
    for node in nodes:
        if node.role != "bastion" and not peer_networks[node.networks]:
            message = f"no address of the nodes of {node.pool} is reachable from all other nodes"
            context.add_warning((*node.path, "networks"), message, "List one network in the `networks` of every pool.")
