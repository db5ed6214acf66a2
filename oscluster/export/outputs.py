"""The stack outputs that are derived from the outputs of the nodes."""

from collections.abc import Iterable, Mapping

from oscluster.export.etc_hosts import render_etc_hosts
from oscluster.export.output_types import NodeDerivedOutputs, NodeOutput
from oscluster.plan import Plan
from oscluster.plan.resources.peer_networks import select_peer_networks


def derive_node_outputs(plan: Plan, nodes: Mapping[str, NodeOutput]) -> NodeDerivedOutputs:
    """Return the stack outputs derived from `nodes`, which is sorted by pool and index."""
    nodes = add_peer_addresses(plan, nodes)
    pool_ips: dict[str, dict[str, list[str]]] = {pool: {} for pool in plan.spec.pools}
    for node in nodes.values():
        for network, address in node["addresses"].items():
            pool_ips[node["pool"]].setdefault(network, []).append(address)
    master_names = [name for name, node in plan.nodes.items() if node.role == "master"]
    return {
        "masters_ips": _get_role_addresses(nodes.values(), "master"),
        "workers_ips": _get_role_addresses(nodes.values(), "worker"),
        "nodes": dict(nodes),
        "primary_node": next(iter(master_names or plan.nodes), None),
        "pool_ips": pool_ips,
        "hosts": render_etc_hosts(nodes.values()),
        "stale_nodes": {
            name: list(settings)
            for name, settings in plan.stale_nodes.items()
            if is_server_unchanged(plan, nodes, name)
        },
        "ssh_jump": plan.spec.file.ssh.jump,
    }


def add_peer_addresses(plan: Plan, nodes: Mapping[str, NodeOutput]) -> dict[str, NodeOutput]:
    """Return `nodes`, which must be in `plan`, with their `peer_address`."""
    # Stored outputs do not preserve the order of `addresses`.
    attached_networks = {
        name: tuple(network for network in plan.nodes[name].ports if network in node["addresses"])
        for name, node in nodes.items()
    }
    peer_networks = select_peer_networks(plan.spec, plan.networks, attached_networks.values())
    return {
        name: node
        | {"peer_address": node["addresses"].get(peer_networks[attached_networks[name]] or "", node["address"])}
        for name, node in nodes.items()
    }


def is_server_unchanged(plan: Plan, nodes: Mapping[str, NodeOutput], name: str) -> bool:
    """Return whether node `name` has the existing server that `plan` retains.

    `pulumi up --replace` and `--refresh` can create a server that is not in the plan.
    """
    existing_server = plan.nodes[name].existing_server
    return bool(existing_server and (name not in nodes or nodes[name]["id"] == existing_server.id))


def _get_role_addresses(nodes: Iterable[NodeOutput], role: str) -> list[str]:
    return [node.get("floating_ip") or node["address"] for node in nodes if node["role"] == role]
