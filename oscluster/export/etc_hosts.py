"""Lines for /etc/hosts."""

from collections.abc import Iterable

from oscluster.export.output_types import NodeOutput


def get_peer_address(node: NodeOutput) -> str:
    return node.get("peer_address") or node["address"]


def render_etc_hosts(nodes: Iterable[NodeOutput]) -> str:
    """Map each node's host name to its `peer_address`, and `HOSTNAME.NETWORK` to each other fixed address."""
    lines = []
    for node in nodes:
        peer_address = get_peer_address(node)
        lines.append(f"{peer_address} {node['hostname']}\n")
        lines += [
            f"{address} {node['hostname']}.{network}\n"
            for network, address in node["addresses"].items()
            if address != peer_address
        ]
    return "".join(lines)
