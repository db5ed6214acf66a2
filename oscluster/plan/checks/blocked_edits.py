"""The nodes whose server is stopped or in a transition, and the edits that a server's status prevents."""

from collections.abc import Iterator

from oscluster.errors import Diagnostic
from oscluster.naming import DIGESTS_KEY, NETWORKS_KEY, STACK_ID_KEY
from oscluster.plan.api_objects import Server
from oscluster.plan.checks.health import format_status_hint, is_node_running
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.plan import Plan
from oscluster.plan.resources.plans import NodePlan
from oscluster.state.record import ServerRecord

_MANAGED_KEYS = {DIGESTS_KEY, NETWORKS_KEY, STACK_ID_KEY}


def list_inactive_nodes(plan: Plan) -> dict[str, str]:
    """Return the Nova status of each retained node that is neither running nor failed."""
    return {
        node.name: server["status"]
        for node, server in _iterate_retained_servers(plan)
        if not is_node_running(server["status"])
    }


def list_blocked_edits(plan: Plan) -> dict[str, Diagnostic]:
    """Return an error for each node with edits that `plan` omits. The update applies the others, and then fails."""
    return {
        node.name: Diagnostic(
            f"{node.name} is {server['status']}, so the update cannot {', or '.join(edits)}",
            f"{format_status_hint(server['status'], server['id'])} Then run `pulumi up` again.",
            plan.spec.get_location(*plan.spec.nodes[node.name].path),
        )
        for node, server in _iterate_retained_servers(plan)
        if node.existing_server
        and node.server.rejects_updates
        and (edits := list(_describe_edits(plan, node, node.existing_server, server)))
    }


def _iterate_retained_servers(plan: Plan) -> Iterator[tuple[NodePlan, Server]]:
    servers = {server.id: server.attributes for server in plan.inventory.listings.get(ResourceKind.SERVER, ())}
    for node in plan.nodes.values():
        if node.existing_server and not node.fault and node.existing_server.id in servers:
            yield node, servers[node.existing_server.id]


def _describe_edits(plan: Plan, node: NodePlan, recorded: ServerRecord, server: Server) -> Iterator[str]:
    actual_metadata, desired_metadata = server.get("metadata", {}), node.server.metadata
    changed_keys = {key for key, value in desired_metadata.items() if actual_metadata.get(key) != value}
    changed_keys |= (recorded.metadata_keys - desired_metadata.keys() - _MANAGED_KEYS) & actual_metadata.keys()
    if changed_keys:
        yield f"change its metadata ({', '.join(sorted(changed_keys))})"
    actual_tags, desired_tags = set(server.get("tags", ())), set(plan.spec.file.tags)
    if desired_tags - actual_tags or (recorded.tags - desired_tags) & actual_tags:
        yield "change its tags"
    settings = plan.spec.nodes[node.name].settings
    recorded_volumes = plan.previous_record.nodes[node.name].volumes
    for key, volume in node.volumes.items():
        if not volume.attach and not (key in recorded_volumes and recorded_volumes[key].attached):
            yield f"attach the volume {key}"
        if not settings.volumes[key].existing and volume.size_gb < (settings.volumes[key].size_gb or 0):
            yield f"grow the volume {key}"
