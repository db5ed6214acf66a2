"""The action that updates a node's server in place, for `roll.in_place`."""

from collections import Counter
from collections.abc import Sequence

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.inventory import fetch_inventory
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.in_place_update import InPlaceUpdate
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.tasks import NodeAction

_RESIZE_STATUSES = ("RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE")


def is_updated_in_place(cluster: LiveCluster, name: str) -> bool:
    """Return whether a roll keeps the server of node `name`: it has not failed, and `in_place` covers its changes."""
    node, checkpoint = cluster.plan.nodes[name], cluster.checkpoints.unfinished.get(name)
    if cluster.is_failed(name):
        return False
    if node.stale_settings:
        return set(node.stale_settings) <= set(cluster.plan.spec.pools[node.pool].roll.in_place)
    # Nova shows the new flavor before the resize is confirmed.
    return checkpoint is not None and (checkpoint.step == "inplace" or cluster.get_status(name) in _RESIZE_STATUSES)


class InPlaceAction(NodeAction):
    verb, first_step = "update in place", "inplace"

    def __init__(self, cluster: LiveCluster, cloud: OpenStackClient) -> None:
        self._cluster, self._cloud = cluster, cloud

    def check_nodes(self, nodes: Sequence[str]) -> None:
        required_quota: Counter[str] = Counter()
        for update in map(self._create_update, nodes):
            update.check_possible()
            required_quota += update.compute_required_quota()
        if not (required_quota and self._cluster.plan.spec.file.check_quota):
            return
        for name, quota in fetch_inventory(self._cloud, {}, required_quota).quotas.items():
            if required_quota[name] > max(0, free_amount := quota.limit - quota.used):
                message = f"resizing {format_node_ranges(nodes)} requires {required_quota[name]:,} more {name}"
                raise OsclusterError(
                    Diagnostic(f"{message}, but the quota has {free_amount:,} free", "Request more quota.")
                )

    def apply_change(self, node: str) -> None:
        self._create_update(node).apply_changes()
        self._cluster.set_networks(node, self._cluster.plan.nodes[node].server.networks)

    def confirm_change(self, node: str) -> None:
        self._create_update(node).confirm_resize()

    def revert_change(self, node: str) -> None:
        """Revert the resize, and raise an error that reports it. Attached and detached ports stay as they are."""
        if self._create_update(node).revert_resize():
            hint = "It has its previous flavor again. Run the roll again to retry."
            raise OsclusterError(Diagnostic(f"the resize of {node} was reverted", hint))

    def _create_update(self, node: str) -> InPlaceUpdate:
        return InPlaceUpdate(self._cloud, self._cluster.plan, node)
