"""Hints for inactive servers, and for the errors that they cause in `pulumi refresh` and `pulumi destroy`."""

from collections.abc import Iterator

from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.plan.checks.blocked_edits import list_inactive_nodes
from oscluster.plan.checks.health import format_status_hint, get_status_rule


def list_hints(cluster: LiveCluster) -> Iterator[str]:
    statuses = list_inactive_nodes(cluster.plan)
    for name, status in statuses.items():
        consequence = "" if get_status_rule(status).can_refresh else " `pulumi refresh` fails until then."
        yield f"{name} is {status}. {format_status_hint(status, cluster.get_server_id(name))}{consequence}"
    if statuses or cluster.plan.faults:
        yield "`pulumi destroy` does not retry a 503 or an unexpected server status: if it fails, run it again."
