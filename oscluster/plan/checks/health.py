"""The health of a node's server, shared by the planner, reviews, `roll` and `status`."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from oscluster.errors import Diagnostic
from oscluster.plan.api_objects import Server
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.spec import NodeSpec
from oscluster.state.record import NodeRecord, ServerRecord

UNKNOWN_STATUS = "UNKNOWN"
"""The status of a server that Nova can neither show nor confirm as deleted, as in an unreachable cell."""
SOFT_DELETED_STATUS = "SOFT_DELETED"


class StatusRule(NamedTuple):
    """How oscluster handles a server in one Nova status."""

    state: Literal["running", "stopped", "transitional", "failed"]
    """Only `running` counts for quorum and for a roll's peers, and only `failed` fails an update."""
    accepts_updates: bool = False
    """Whether the provider can change the server's metadata and tags, and attach and grow its volumes."""
    accepts_detach: bool = False
    can_refresh: bool = False
    """Whether the provider can read the server."""
    command: str = ""
    """The `openstack server` subcommand that ends this status."""


SERVER_STATUSES: Mapping[str, StatusRule] = frozendict(
    ACTIVE=StatusRule("running", accepts_updates=True, accepts_detach=True, can_refresh=True),
    MIGRATING=StatusRule("running", can_refresh=True),
    PASSWORD=StatusRule("running"),
    SHUTOFF=StatusRule("stopped", accepts_updates=True, accepts_detach=True, can_refresh=True, command="start"),
    PAUSED=StatusRule("stopped", accepts_updates=True, accepts_detach=True, can_refresh=True, command="unpause"),
    SUSPENDED=StatusRule("stopped", command="resume"),
    RESCUE=StatusRule("stopped", command="unrescue"),
    SHELVED=StatusRule("stopped", accepts_detach=True, can_refresh=True, command="unshelve"),
    SHELVED_OFFLOADED=StatusRule("stopped", accepts_detach=True, can_refresh=True, command="unshelve"),
    REBOOT=StatusRule("transitional"),
    HARD_REBOOT=StatusRule("transitional"),
    REBUILD=StatusRule("transitional"),
    RESIZE=StatusRule("transitional"),
    VERIFY_RESIZE=StatusRule("transitional", accepts_detach=True, command="resize confirm"),
    REVERT_RESIZE=StatusRule("transitional"),
    BUILD=StatusRule("failed", can_refresh=True),
    ERROR=StatusRule("failed", can_refresh=True),
    UNKNOWN=StatusRule("failed"),
    SOFT_DELETED=StatusRule("failed", accepts_detach=True, command="restore"),
    DELETED=StatusRule("failed", accepts_detach=True, can_refresh=True),
)
_UNLISTED_STATUS_RULE = StatusRule("transitional")
# A refresh stores these `power_state` values, but the provider rejects them as inputs.
_READ_ONLY_POWER_STATES = {"error", "migrating", "shelved", "build"}


class ServerHealth(NamedTuple):
    frozen: bool = False
    """Whether the server's status makes Nova reject updates."""
    keeps_power_state: bool = True
    """Whether the stored `power_state` is valid as an input."""
    fault: Diagnostic | None = None
    status: str = "ACTIVE"

    @property
    def is_inactive(self) -> bool:
        """Whether the server is stopped or in a transition, and has no fault."""
        return not self.fault and not is_node_running(self.status)


def get_status_rule(status: str) -> StatusRule:
    return SERVER_STATUSES.get(status, _UNLISTED_STATUS_RULE)


def format_status_hint(status: str, server_id: str) -> str:
    """Return the action that ends `status`."""
    if command := get_status_rule(status).command:
        return f"Run `openstack server {command} {server_id}`."
    return f"Wait until `openstack server show {server_id}` reports ACTIVE or SHUTOFF."


def format_replace_entry(node: str, server_id: str) -> str:
    return f"{node}: {{replace: {server_id[:8]}}}"


def find_server(context: PlanContext, server: ServerRecord | None) -> CloudResource[Server] | None:
    """Return the cloud's record of `server`, or None if it is deleted. Offline, every server is ACTIVE."""
    if not server:
        return None
    servers = context.get_resources_by_id(ResourceKind.SERVER)
    return (
        CloudResource(server.id, server.hostname, {"status": "ACTIVE"}) if servers is None else servers.get(server.id)
    )


def is_node_running(status: str, fault: object = None) -> bool:
    """Return whether a node with the server `status` and the `fault` that the planner found, if any, is running."""
    return get_status_rule(status).state == "running" and not fault


def is_server_running(context: PlanContext, server: ServerRecord | None) -> bool:
    cloud_server = find_server(context, server)
    return cloud_server is not None and is_node_running(cloud_server.attributes["status"])


def get_nova_fault(server: CloudResource[Server]) -> str:
    fault = server.attributes.get("fault") or {}
    return " ".join(fault.get("message", "Nova reports no reason").split())


def get_server_health(context: PlanContext, node: NodeSpec, previous: NodeRecord, server: ServerRecord) -> ServerHealth:
    if not server.id:
        return ServerHealth()
    cloud_server = find_server(context, server)
    status = cloud_server.attributes["status"] if cloud_server else "DELETED"
    hint = (
        f"To replace the server and keep its addresses and data volumes, add under "
        f"`nodes`:\n  {format_replace_entry(node.name, server.id)}"
    )
    if not cloud_server or status == "DELETED":
        failure_reason = "no longer exists in the cloud"
    elif status == SOFT_DELETED_STATUS:
        failure_reason = f"is {SOFT_DELETED_STATUS}"
        hint = f"To keep its root disk, run `openstack server restore {server.id}`. {hint}"
    elif status == "ERROR":
        failure_reason = f"is in ERROR: {get_nova_fault(cloud_server)}"
    elif status == UNKNOWN_STATUS:
        failure_reason = f"has status {UNKNOWN_STATUS}: Nova cannot reach it, and it may be running"
        hint = f"Do not replace it. Retry when `openstack server show {server.id}` reports its status."
    elif status == "BUILD":
        failure_reason, hint = "is still booting", f"Run `pulumi up` again when its status is ACTIVE. {hint}"
    elif network := next(_find_detached_networks(context, previous, server), None):
        failure_reason, port = f"has no attached port on {network}", previous.ports.get(network)
        if port and port.id in (context.get_resources_by_id(ResourceKind.PORT) or {}):
            hint = "To attach the port again, run `oscluster drift STACK --fix` or `pulumi up`."
    else:
        failure_reason = ""
    message = f"the server {server.id} of {node.name} {failure_reason}"
    fault = Diagnostic(message, hint, context.spec.get_location(*node.path)) if failure_reason else None
    if server.power_state == "shelved" and not fault:
        message = f"the state has the power state `shelved` for {node.name}, so an update would unshelve its server"
        context.add_error(node.path, message, "When its status is no longer SHELVED, run `pulumi refresh`.")
    # `up --refresh` would store `status`. But unless it is ignored, a stored stopped state makes the provider start it.
    power_state = status.lower() if server.power_state == "active" else server.power_state
    return ServerHealth(
        frozen=not get_status_rule(status).accepts_updates,
        keeps_power_state=power_state not in _READ_ONLY_POWER_STATES,
        fault=fault,
        status=status,
    )


def _find_detached_networks(context: PlanContext, node: NodeRecord, server: ServerRecord) -> Iterator[str]:
    if (ports := context.get_resources_by_id(ResourceKind.PORT)) is None:
        return
    for network in server.networks:
        port = ports.get(node.ports[network].id) if network in node.ports else None
        if not port or port.attributes["device_id"] != server.id:
            yield network
