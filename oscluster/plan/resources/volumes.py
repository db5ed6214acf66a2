"""Data volumes. After creation, the only accepted change is a larger size."""

import re
from dataclasses import replace

from oscluster.plan.checks.health import ServerHealth, format_status_hint, get_status_rule
from oscluster.plan.checks.transfers import find_foreign_server, format_retain_volume_edit, get_volume_name
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resources.plans import VolumePlan
from oscluster.spec import NodeSpec
from oscluster.spec.models.pools import Volume
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.record import VolumeRecord

_YAML_SAFE_NAME_PATTERN = re.compile(r"[A-Za-z][\w.-]*")
_NO_BLOCK_STORAGE_HINT = "Remove `volumes` and `root_volume`."


def plan_volumes(
    context: PlanContext, node: NodeSpec, *, health: ServerHealth, is_creating: bool
) -> dict[str, VolumePlan]:
    """Return the volumes of `node`, by key.

    `health` is that of its server, and `is_creating` is whether the plan creates that server. If the server is frozen,
    new attachments and resizes are omitted; see `blocked_edits`.
    """
    recorded = context.record.nodes[node.name].volumes if node.name in context.record.nodes else {}
    for key in recorded.keys() - node.settings.volumes.keys():
        message = f"the volume {key} is in the stack, but no longer in the file"
        hint = f"Restore its entry, or write `{key}: {{state: absent}}` under `volumes` to delete its data."
        context.add_error((*node.path, "volumes"), message, hint)
    plans = {}
    for key, volume in node.settings.volumes.items():
        path, previous = (*node.path, "volumes", key), recorded.get(key)
        if volume.state != "present":
            if previous and previous.attached:
                _check_detach(context, path, node, health)
            continue
        attach = not health.frozen or bool(previous and previous.attached)
        if volume.existing:
            managed_name = get_volume_name(context, node.name, key)
            plan = _plan_existing_volume(context, path, volume.existing, previous, managed_name, attach=attach)
        else:
            plan = _plan_managed_volume(context, path, volume, previous, attach=attach)
        if not previous and not is_creating:
            _warn_if_not_mounted(context, node, key)
        if previous:
            plan = _preserve_foreign_attachment(context, node, key, plan, previous, is_creating=is_creating)
        if health.frozen and previous and previous.attached and plan.size_gb > previous.size_gb:
            plan = replace(plan, size_gb=previous.size_gb)
        plans[key] = plan
    return plans


def _warn_if_not_mounted(context: PlanContext, node: NodeSpec, key: str) -> None:
    """Warn of a volume added to an existing server. If it replaces one of the same name, the node is not stale."""
    if node.settings.volumes[key].mount:
        message = f"only a new server mounts the volume {key}; an existing one only gets it attached"
        hint = "Replace the existing nodes: `oscluster roll STACK NODE...`."
        context.add_warning((*node.path, "volumes", key, "mount"), message, hint)


def _check_detach(context: PlanContext, path: KeyPath, node: NodeSpec, health: ServerHealth) -> None:
    """Reject a detach that Nova would reject. Unlike other edits, a delete cannot be omitted from an update."""
    server = context.record.nodes[node.name].server
    if server and not get_status_rule(health.status).accepts_detach:
        message = f"{node.name} is {health.status}, so the volume {path[-1]} cannot be detached"
        context.add_error(
            path, message, health.fault.hint if health.fault else format_status_hint(health.status, server.id)
        )


def _preserve_foreign_attachment(
    context: PlanContext, node: NodeSpec, key: str, plan: VolumePlan, previous: VolumeRecord, *, is_creating: bool
) -> VolumePlan:
    """Return `plan` with no new attachment and no resize, if the volume is attached to a server outside the stack."""
    if not (server_id := find_foreign_server(context, previous.id)):
        return plan
    live = (context.get_resources_by_id(ResourceKind.VOLUME) or {})[previous.id]
    if plan.existing_id and live.attributes.get("multiattach"):
        return plan
    path, has_existing_key = (*node.path, "volumes", key), plan.existing_id or plan.retained
    message = f"the volume {key} of {node.name} is attached to the server {server_id} outside this stack"
    edit = (
        "" if has_existing_key else f"{format_retain_volume_edit(context, node.name, key)} and run `pulumi up`, then "
    )
    hint = f"To remove it from this stack, {edit}mark it `state: absent`."
    # The `up` that retains the volume must succeed even if the node has lost its server.
    is_being_retained = plan.retained and not previous.retained
    if plan.existing_id:
        context.add_error(path, message, hint)
    elif is_creating and not is_being_retained:
        context.add_error(path, f"{message}, so a new server cannot attach it", hint)
    elif plan.size_gb > previous.size_gb:
        context.add_error((*path, "size_gb"), f"{message}, so it cannot grow", hint)
    else:
        context.add_warning(path, f"{message}, and stays attached", hint)
    server = context.record.nodes[node.name].server
    is_shared = any(server and attachment["server_id"] == server.id for attachment in live.attributes["attachments"])
    return replace(plan, attach=is_shared and not is_creating)


def resolve_volume_type(
    context: PlanContext, path: KeyPath, name_or_id: str | None, *, is_required: bool = True
) -> str | None:
    """Return the name of the volume type `name_or_id`, because Cinder returns names."""
    context.require_service("block-storage", path, _NO_BLOCK_STORAGE_HINT)
    if not name_or_id:
        return name_or_id
    volume_type = context.find_resource(ResourceKind.VOLUME_TYPE, name_or_id, (*path, "type"), is_required)
    return volume_type.name if volume_type else name_or_id


def _plan_managed_volume(
    context: PlanContext, path: KeyPath, volume: Volume, previous: VolumeRecord | None, *, attach: bool
) -> VolumePlan:
    if volume.zone and not previous:
        context.find_resource(ResourceKind.VOLUME_ZONE, volume.zone, (*path, "zone"))
    is_same_type = previous and volume.type == previous.type
    volume_type = volume.type if is_same_type else resolve_volume_type(context, path, volume.type)
    plan = VolumePlan(size_gb=volume.size_gb or 0, type=volume_type, zone=volume.zone, attach=attach)
    if previous:
        _check_volume_change(context, path, plan, previous)
    return plan


def _check_volume_change(context: PlanContext, path: KeyPath, plan: VolumePlan, previous: VolumeRecord) -> None:
    if previous.is_existing:
        message = f"the existing volume {path[-1]} would be replaced by an empty one"
        context.add_error(path, message, _format_migration_hint(path))
    elif plan.size_gb < previous.size_gb:
        message = f"the volume {path[-1]} cannot shrink from {previous.size_gb} to {plan.size_gb} GB"
        context.add_error((*path, "size_gb"), message, _format_migration_hint(path))
    for setting, old, new in (("zone", previous.zone, plan.zone), ("type", previous.type, plan.type)):
        if new and new != old:
            message = f"the {setting} of the volume {path[-1]} cannot change from {old or 'the default'} to {new}"
            context.add_error((*path, setting), message, _format_migration_hint(path))


def _plan_existing_volume(
    context: PlanContext,
    path: KeyPath,
    name_or_id: str,
    previous: VolumeRecord | None,
    managed_name: str,
    *,
    attach: bool,
) -> VolumePlan:
    """Return the plan for `existing: name_or_id`. If that is the managed volume `previous`, retain it."""
    existing_path = (*path, "existing")
    context.require_service("block-storage", existing_path, _NO_BLOCK_STORAGE_HINT)
    live = context.resolve_existing(ResourceKind.VOLUME, name_or_id, existing_path)
    # Offline, a new volume has no ID, and `live.id` is the name from the file.
    if previous and not previous.is_existing and live.id in (previous.id, managed_name):
        return VolumePlan(
            size_gb=previous.size_gb, type=previous.type, zone=previous.zone, attach=attach, retained=True
        )
    if previous and not (previous.is_existing and previous.id == live.id):
        message = f"the volume {path[-1]} would be replaced by {live.name}"
        context.add_error(existing_path, message, _format_migration_hint(path))
    elif not previous and live.id in context.record.ids:
        hint = f"First {_format_release_steps(live)}"
        context.add_error(existing_path, f"{live.name} is managed by this stack", hint)
    elif not previous and (status := live.attributes.get("status", "available")) != "available":
        hint = (
            f"If another stack manages it, release it there: {_format_release_steps(live)}\n"
            "Otherwise detach it: only an available volume can be attached."
        )
        context.add_error(existing_path, f"the volume {live.name} is {status}", hint)
    return VolumePlan(existing_id=live.id, attach=attach)


def _format_migration_hint(path: KeyPath) -> str:
    return f"Restore the value, or add a volume under a new name, copy the data, and mark {path[-1]} `state: absent`."


def _format_release_steps(volume: CloudResource) -> str:
    reference = volume.name if _YAML_SAFE_NAME_PATTERN.fullmatch(volume.name) else volume.id
    return f"run `pulumi up` with `existing: {reference}` on the node that has it, then with `state: absent` as well."
