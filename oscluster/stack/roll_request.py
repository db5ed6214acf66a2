"""The messages between `oscluster roll` and the program of its `pulumi up`, which are JSON on a Unix socket.

The roll sends a `RollRequest`, then the name of each node to build, and then null.
"""

from collections.abc import Collection, Iterator
from typing import TypedDict

from oscluster.errors import Diagnostic
from oscluster.export.output_types import NodeOutput
from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.checks.destructive_changes import find_destructive_changes

ROLL_VARIABLE = "OSCLUSTER_ROLL_SOCKET"
STOPPED_MESSAGE = "the roll stopped before it had replaced every server"
DEPLOY_FIRST_HINT = "A roll makes no such change. Run `pulumi up` first, or revert the edit."


class RollRequest(TypedDict):
    servers: dict[str, str]
    """The IDs of the servers that may be replaced, by node name."""
    surge: list[str]
    """The surge nodes to declare."""
    drained: list[str]
    """The surge nodes that may be removed."""


class BuiltNode(TypedDict):
    output: NodeOutput
    port_id: str
    """The ID of the node's first port."""


class BuildResponse(TypedDict):
    node: str
    result: BuiltNode | None


def check_roll_scope(
    plan: Plan, replaced_nodes: Collection[str] = (), drained_nodes: Collection[str] = ()
) -> list[Diagnostic]:
    """Return an error for each destructive change that the roll did not request: the file may be edited meanwhile."""
    previous_nodes = plan.previous_record.nodes
    replaced = [name for name in plan.replaced_nodes if name not in replaced_nodes]
    removed = [
        name
        for name in plan.removed_nodes
        if not previous_nodes[name].is_surge or (previous_nodes[name].server and name not in drained_nodes)
    ]
    changes = [f"remove {format_node_ranges(removed)}"] if removed else []
    changes += [f"replace {format_node_ranges(replaced)}"] if replaced else []
    changes += [
        f"delete the {' '.join(filter(None, (deletion.kind, deletion.child_name)))} of {deletion.owner}"
        for deletion in find_destructive_changes(plan.previous_record, plan.next_record)
        if deletion.kind not in ("server", "port") and deletion.owner not in plan.removed_nodes
    ]
    changes += [f"change the Magnum cluster {name}" for name in _find_disrupted_magnum_clusters(plan)]
    return [Diagnostic(f"the file would also {change}", DEPLOY_FIRST_HINT) for change in changes]


def _find_disrupted_magnum_clusters(plan: Plan) -> Iterator[str]:
    """Yield the clusters that may lose servers: by a deletion, an upgrade or a resize."""
    for name, previous in plan.previous_record.magnum.clusters.items():
        cluster = plan.magnum.clusters.get(name)
        if (
            not cluster
            or cluster.upgrades
            or previous.groups.keys() - cluster.groups.keys()
            or any(size.is_resized for size in cluster.sizes.values())
        ):
            yield name
