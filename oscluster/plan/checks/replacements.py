"""Preconditions of deleting a server, and of creating its replacement.

The engine deletes the old server before it creates the new one, so a create that fails leaves the node without one.
`boot_config` checks the image, flavor and zone, `key_pairs` the key pair, and `replacement_quota` the quota.
"""

from collections.abc import Iterable

from oscluster.plan.api_objects import Volume
from oscluster.plan.checks.health import UNKNOWN_STATUS, find_server
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.ownership import has_ownership_tag
from oscluster.plan.plan import ResourcePlans
from oscluster.plan.resources.plans import NodePlan
from oscluster.spec.parsing.tree import KeyPath


def get_replacement_path(context: PlanContext, node_name: str) -> KeyPath:
    """Return the key that errors about the replacement of `node_name` point to."""
    node = context.spec.nodes[node_name]
    return ("nodes", node_name, "replace") if node.replace else node.path


def check_deletions(context: PlanContext, node_names: Iterable[str]) -> None:
    """Reject the deletion of a locked or unreachable server: the engine deletes its dependents before it fails."""
    for name in node_names:
        if not (server := find_server(context, context.record.nodes[name].server)):
            continue
        if name in context.spec.nodes:
            action, path = "replace", get_replacement_path(context, name)
        else:
            action = "remove"
            path = ("nodes", name) if name in context.spec.file.nodes else ("pools", context.record.nodes[name].pool)
        prefix = f"cannot {action} {name}: server {server.id}"
        if server.attributes.get("locked"):
            context.add_error(
                path, f"{prefix} is locked", f"To allow its deletion: openstack server unlock {server.id}"
            )
        elif server.attributes["status"] == UNKNOWN_STATUS:
            hint = f"It may be running. Retry when `openstack server show {server.id}` reports its status."
            context.add_error(path, f"{prefix} has status {UNKNOWN_STATUS}", hint)


def check_replacements(context: PlanContext, resources: ResourcePlans) -> None:
    """Reject a new server for an existing node if its server group, ports or volumes are unusable."""
    for node in resources.nodes.values():
        if node.change in ("replace", "rebuild"):
            _check_server_group(context, node)
            _check_ports(context, node)
            _check_volumes(context, node)


def _add_error(context: PlanContext, node: NodePlan, reason: str, hint: str) -> None:
    context.add_error(
        get_replacement_path(context, node.name), f"cannot create a new server for {node.name}: {reason}", hint
    )


def _get_old_server_id(context: PlanContext, node: NodePlan) -> str | None:
    server = find_server(context, context.record.nodes[node.name].server)
    return server.id if server else None


def _is_orphaned_server(context: PlanContext, server_id: str) -> bool:
    """Return whether an interrupted run created `server_id`, which `drift` reports."""
    server = (context.get_resources_by_id(ResourceKind.SERVER) or {}).get(server_id)
    return (
        server is not None
        and server_id not in context.record.ids
        and has_ownership_tag(server.attributes, context.record.id)
    )


def _check_server_group(context: PlanContext, node: NodePlan) -> None:
    if not node.server.server_group_key:
        return
    group_id = context.record.server_group_ids.get((node.pool, node.server.server_group_key))
    if (
        group_id
        and (groups := context.get_resources_by_id(ResourceKind.SERVER_GROUP)) is not None
        and group_id not in groups
    ):
        hint = "Run `pulumi refresh`; the next `pulumi up` then creates a new server group."
        _add_error(context, node, f"server group {group_id} no longer exists", hint)


def _check_ports(context: PlanContext, node: NodePlan) -> None:
    """Check the existing ports. `drift` reports deleted ones."""
    recorded_ports, ports = context.record.nodes[node.name].ports, context.get_resources_by_id(ResourceKind.PORT) or {}
    for network in node.server.networks:
        if network not in recorded_ports or not (port := ports.get(recorded_ports[network].id)):
            continue
        device_id = port.attributes["device_id"]
        if device_id not in ("", _get_old_server_id(context, node)) and not _is_orphaned_server(context, device_id):
            hint = f"Detach it: openstack server remove port {device_id} {port.id}"
            if device_id not in (context.get_resources_by_id(ResourceKind.SERVER) or {}):
                hint = (
                    f"If that device is a soft-deleted server: openstack server delete --force {device_id}\n"
                    f"If it no longer exists, unbind the port: openstack port unset --device {port.id}"
                )
            _add_error(context, node, f"port {port.id} on {network} is in use by device {device_id}", hint)
        elif not port.attributes["fixed_ips"]:
            hint = f"Restore it: openstack port set --fixed-ip ip-address={recorded_ports[network].address} {port.id}"
            _add_error(context, node, f"port {port.id} on {network} has no IP address", hint)


def _check_volumes(context: PlanContext, node: NodePlan) -> None:
    """Check the existing data volumes. `drift` reports deleted ones, and `volumes` those that another stack uses."""
    for name, recorded_volume in context.record.nodes[node.name].volumes.items():
        is_attached = name in node.volumes and node.volumes[name].attach
        if is_attached and (volume := (context.get_resources_by_id(ResourceKind.VOLUME) or {}).get(recorded_volume.id)):
            _check_volume(context, node, name, volume)


def _check_volume(context: PlanContext, node: NodePlan, name: str, volume: CloudResource[Volume]) -> None:
    old_server = find_server(context, context.record.nodes[node.name].server)
    server_ids = {attachment["server_id"] for attachment in volume.attributes.get("attachments", ())}
    other_ids = sorted(server_ids - {old_server.id} if old_server else server_ids)
    if any(_is_orphaned_server(context, server_id) for server_id in other_ids):
        return
    old_volumes = old_server.attributes.get("os-extended-volumes:volumes_attached", ()) if old_server else ()
    attachable_statuses = {"available", "in-use"} if server_ids else {"available"}
    if any(old_volume["id"] == volume.id for old_volume in old_volumes):
        # Deleting the old server also deletes its incomplete attachment.
        attachable_statuses |= {"reserved", "attaching", "detaching"}
    if other_ids and not volume.attributes.get("multiattach"):
        hint = f"Detach it: openstack server remove volume {other_ids[0]} {volume.id}"
        _add_error(context, node, f"volume {name} ({volume.id}) is attached to server {other_ids[0]}", hint)
    elif (status := volume.attributes["status"]) not in attachable_statuses:
        hint = "Retry when its status is `available` or `in-use`. An administrator can reset an error status."
        _add_error(context, node, f"volume {name} ({volume.id}) has status `{status}`", hint)
