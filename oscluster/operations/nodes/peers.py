"""The nodes that must be in service before another one is drained."""

from collections.abc import Collection, Sequence

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.plan.checks.availability import get_window_size
from oscluster.plan.checks.health import is_node_running
from oscluster.plan.checks.quorum import get_max_unavailable
from oscluster.spec.models.pools import QUORUM_ROLES

_MAX_LISTED_STATUSES = 5


def is_running_member(cluster: LiveCluster, node: str) -> bool:
    """Return whether `node` may count for a quorum, as one with a fault such as a detached port does."""
    return cluster.get_node_attributes(node)["role"] in QUORUM_ROLES and is_node_running(cluster.get_status(node))


def list_peers(cluster: LiveCluster, node: str) -> list[str]:
    """Return the other nodes of the stack file that share the pool or the quorum of `node`, and have been built."""
    attributes, plan = cluster.get_node_attributes(node), cluster.plan
    pool, role = attributes["pool"], attributes["role"]
    return [
        name
        for name, peer in plan.nodes.items()
        if name != node
        and (peer.pool == pool or (peer.role == role and role in QUORUM_ROLES))
        and (peer.change != "add" or cluster.get_server_id(name))
    ]


def get_required_peers(cluster: LiveCluster, nodes: Sequence[str], busy_nodes: Collection[str] = ()) -> list[str]:
    """Return the peers that must be in service to drain `nodes`. `busy_nodes` already count as unavailable."""
    unfinished, all_peers = cluster.checkpoints.unfinished, list_peers(cluster, nodes[0])
    peers = [name for name in all_peers if name not in nodes and name not in busy_nodes]
    # Nodes that were interrupted together must not block each other.
    if all(node in unfinished for node in nodes):
        finished_peers = [name for name in peers if name not in unfinished]
        member_count = len(all_peers) + 1
        keeps_quorum = member_count - len(finished_peers) <= get_max_unavailable(member_count)
        if keeps_quorum or not any(is_running_member(cluster, node) for node in nodes):
            peers = finished_peers
    running_peers = list(filter(cluster.is_running, peers))
    # Neither must stopped nodes that fit one window.
    window_size = get_window_size(cluster.plan.spec, cluster.get_node_attributes(nodes[0])["pool"])
    fits_window = len(nodes) + len(peers) - len(running_peers) <= window_size
    return running_peers if fits_window and not any(map(cluster.is_running, nodes)) else peers


def check_peers_running(
    cluster: LiveCluster, nodes: Sequence[str], stack_name: str, busy_nodes: Collection[str] = ()
) -> None:
    if down_peers := [name for name in get_required_peers(cluster, nodes, busy_nodes) if not cluster.is_running(name)]:
        statuses = ", ".join(f"{name} is {cluster.get_status(name)}" for name in down_peers[:_MAX_LISTED_STATUSES])
        message = (
            f"cannot take {format_node_ranges(nodes)} out of service while {format_node_ranges(down_peers)} "
            f"is unhealthy ({statuses})"
        )
        hint = f"Start the stopped servers. For failed ones, `oscluster status {stack_name}` prints `replace` lines."
        location = cluster.plan.spec.get_location("pools", cluster.get_node_attributes(nodes[0])["pool"])
        raise OsclusterError(Diagnostic(message, hint, location))
