"""The action that has the Pulumi engine create a node's new server."""

from collections.abc import Callable, Collection

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.nodes.checkpoints import RESUME_HINT
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.tasks import NodeAction, NodeSkippedError
from oscluster.stack.roll_request import BuiltNode


class ReplaceAction(NodeAction):
    def __init__(
        self, cluster: LiveCluster, build_node: Callable[[str], BuiltNode | None], replaced_nodes: Collection[str]
    ) -> None:
        """`build_node` waits for a node's server. That of each of `replaced_nodes` must get a new ID."""
        self._cluster, self._build_node, self._replaced_nodes = cluster, build_node, replaced_nodes

    def apply_change(self, node: str) -> None:
        old_server_id = self._cluster.get_server_id(node)
        if not (built_node := self._build_node(node)):
            if node in self._replaced_nodes and old_server_id:
                # With `--continue-on-error`, the engine reports a failed step like one that it has skipped.
                raise OsclusterError(Diagnostic(f"`pulumi up` did not replace the server of {node}", RESUME_HINT))
            raise NodeSkippedError(node)
        if node in self._replaced_nodes and built_node["output"]["id"] == old_server_id:
            hint = "The project's `__main__.py` must pass the plan of `oscluster.engine.program.prepare` to `Cluster`."
            raise OsclusterError(Diagnostic(f"`pulumi up` did not replace the server of {node}", hint))
        self._cluster.checkpoints.track_port(node, built_node["port_id"], old_server_id)
        self._cluster.set_node_output(node, built_node["output"])
