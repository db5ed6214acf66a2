"""Floating IPs and data volumes in the stack's state that now serve a port or server outside the stack.

Pulumi deletes a resource with the options that the state has stored. So such a resource may leave the state only
after one `pulumi up` has stored `retain_on_delete` for it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from oscluster import naming
from oscluster.plan.checks.dependent_stacks import check_dependent_stacks
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.ownership import has_ownership_tag
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.record import FloatingIpRecord, StackRecord

_RETRY_HINT = "run `pulumi up`, then repeat the edit."


class _FloatingIpOwner(NamedTuple):
    path: KeyPath
    floating_ip: FloatingIpRecord
    port_ids: frozenset[str]


def get_bound_port_id(context: PlanContext, floating_ip: FloatingIpRecord) -> str | None:
    cloud_floating_ip = (context.get_resources_by_id(ResourceKind.FLOATING_IP) or {}).get(floating_ip.id)
    return cloud_floating_ip.attributes.get("port_id") if cloud_floating_ip else None


def find_foreign_port(context: PlanContext, floating_ip: FloatingIpRecord) -> str | None:
    """Return the ID of the port outside this stack that `floating_ip` is bound to, if any."""
    port_id = get_bound_port_id(context, floating_ip)
    return port_id if port_id not in context.record.ids else None


def find_foreign_server(context: PlanContext, volume_id: str) -> str | None:
    """Return the ID of a server outside this stack, or the name of a host, that the volume is attached to."""
    cloud_volume = (context.get_resources_by_id(ResourceKind.VOLUME) or {}).get(volume_id)
    for attachment in cloud_volume.attributes.get("attachments", ()) if cloud_volume else ():
        server_id = attachment["server_id"]
        server = (context.get_resources_by_id(ResourceKind.SERVER) or {}).get(server_id)
        if server_id not in context.record.ids and not (
            server and has_ownership_tag(server.attributes, context.record.id)
        ):
            return str(server_id or attachment["host_name"])
    return None


def get_volume_name(context: PlanContext, node: str, key: str) -> str:
    """Return the name in the cloud of the volume `key` that the stack creates for `node`."""
    return naming.get_child_name(naming.get_component_name(context.spec.name, node), key)


def format_retain_volume_edit(context: PlanContext, node: str, key: str) -> str:
    """Return the edit that makes the stack retain its volume `key` of `node`."""
    return f"write `{key}: {{existing: {get_volume_name(context, node, key)}}}` under nodes.{node}.volumes"


def check_transfers(context: PlanContext, after: StackRecord) -> None:
    """Reject each removal that would affect a foreign server, or leave a removed address bound."""
    check_dependent_stacks(context, after)
    next_owner_paths = {owner.path for owner in _iterate_floating_ip_owners(after)}
    for owner in _iterate_floating_ip_owners(context.record):
        if owner.path not in next_owner_paths:
            _check_floating_ip_removal(context, owner, after)
    for name, node in context.record.nodes.items():
        next_volumes = after.nodes[name].volumes if name in after.nodes else {}
        for key, volume in node.volumes.items():
            is_deleted = key not in next_volumes and not volume.is_existing and not volume.retained
            if is_deleted and (server_id := find_foreign_server(context, volume.id)):
                message = f"this would delete the volume {key} of {name}, which is attached to the server {server_id}"
                hint = f"To leave it there: revert this edit, {format_retain_volume_edit(context, name, key)}, "
                context.add_error(
                    _get_error_path(context, ("nodes", name)), f"{message} outside this stack", hint + _RETRY_HINT
                )


def _iterate_floating_ip_owners(record: StackRecord) -> Iterator[_FloatingIpOwner]:
    for name, node in record.nodes.items():
        if node.floating_ip:
            yield _FloatingIpOwner(
                ("nodes", name), node.floating_ip, frozenset(port.id for port in node.ports.values())
            )
    for name, endpoint in record.endpoints.items():
        if endpoint.floating_ip:
            yield _FloatingIpOwner(("endpoints", name), endpoint.floating_ip, frozenset([endpoint.port.id]))


def _check_floating_ip_removal(context: PlanContext, owner: _FloatingIpOwner, after: StackRecord) -> None:
    (section, name), floating_ip = owner.path, owner.floating_ip
    location, subject = _get_error_path(context, owner.path), f"the floating IP {floating_ip.address} of {name}"
    is_retained = floating_ip.is_existing or floating_ip.retained
    keeps_port = name in (after.nodes if section == "nodes" else after.endpoints)
    if floating_ip.unbinds_on_delete and (port_id := find_foreign_port(context, floating_ip)):
        action = "unbind" if is_retained else "release"
        edit = "" if is_retained else f"write `floating_ip: {floating_ip.address}` under {section}.{name}, "
        message = f"this would {action} {subject}, which is bound to the port {port_id} outside this stack"
        context.add_error(location, message, f"To leave it there: revert this edit, {edit}{_RETRY_HINT}")
    elif not floating_ip.unbinds_on_delete and keeps_port and get_bound_port_id(context, floating_ip) in owner.port_ids:
        hint = f"Run `openstack floating ip unset --port {floating_ip.address}`. Or revert this edit, {_RETRY_HINT}"
        context.add_error(location, f"{subject} would stay bound: the state has no association to delete", hint)


def _get_error_path(context: PlanContext, path: KeyPath) -> KeyPath:
    """Return `path`, or the path of the node's pool if the node is not in the file's current plan."""
    section, name = path
    if section == "nodes" and (name not in context.spec.file.nodes or name not in context.spec.nodes):
        return "pools", context.record.nodes[str(name)].pool
    return path
