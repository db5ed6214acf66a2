"""Release the ports and volumes of a replaced server on a cloud whose Nova soft-deletes servers.

The provider's `force_delete` is unsuitable: it fails if the policy denies it, and it would remove the restore period
from every other delete.
"""

from contextlib import suppress

from oscluster.cloud.polling import poll_until
from oscluster.cloud.servers import fetch_server, send_server_action
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan import Plan
from oscluster.plan.api_objects import Server
from oscluster.plan.checks.health import SOFT_DELETED_STATUS
from oscluster.plan.inventory import CloudResource
from oscluster.plan.ownership import has_ownership_tag
lazy from oscluster.cloud.client import ForbiddenError, NotFoundError, OpenStackClient

DELETE_TIMEOUT_SECONDS = 300
POLL_SECONDS = 1.0


def force_delete_old_server(plan: Plan, cloud: OpenStackClient, node_name: str) -> bool:
    """Force-delete the stack's soft-deleted server that has a port of `node_name`, and return whether there was one."""
    node = plan.previous_record.nodes.get(node_name)
    ports = [cloud.get("network", f"ports/{port.id}")["port"] for port in node.ports.values()] if node else []
    for server_id in {port["device_id"] for port in ports} - {""}:
        server = _find_server(cloud, server_id)
        if (
            server
            and server.attributes["status"] == SOFT_DELETED_STATUS
            and has_ownership_tag(server.attributes, plan.next_record.id)
        ):
            _force_delete_server(cloud, server_id, node_name)
            return True
    return False


def _force_delete_server(cloud: OpenStackClient, server_id: str, node_name: str) -> None:
    try:
        send_server_action(cloud, server_id, "forceDelete")
    except ForbiddenError:
        message = (
            f"the old server {server_id} of {node_name} is {SOFT_DELETED_STATUS} and still has its ports, "
            "and the cloud denies `forceDelete`"
        )
        hint = f"Ask an administrator to run `openstack server delete --force {server_id}`, then run `pulumi up` again."
        raise OsclusterError(Diagnostic(message, hint)) from None
    poll_until(
        lambda: not _find_server(cloud, server_id), timeout_seconds=DELETE_TIMEOUT_SECONDS, poll_seconds=POLL_SECONDS
    )


def _find_server(cloud: OpenStackClient, server_id: str) -> CloudResource[Server] | None:
    with suppress(NotFoundError):
        server = fetch_server(cloud, server_id)
        return CloudResource(server_id, server["name"], server)
    return None
