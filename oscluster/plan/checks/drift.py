"""Compute a plan's drift. Reject the plan if the state lacks resources, or if a required one was deleted."""

from collections.abc import Collection, Iterator

from oscluster import naming
from oscluster.errors import Diagnostic
from oscluster.plan.context import PlanContext
from oscluster.plan.drift.detection import detect_drift, get_inventory_requests
from oscluster.plan.drift.model import Drift
from oscluster.plan.drift.removals import omit_removed
from oscluster.plan.drift.servers import LOST_VOLUME_HINT
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.ownership import belongs_to_any_stack, has_ownership_tag
from oscluster.plan.resources.trunks import has_trunks
from oscluster.state.record import StackRecord

_REFRESH_HINT = "Run `pulumi refresh`; the next `pulumi up` then creates a replacement."
_MAX_LISTED_RESOURCES = 5


def check_drift(context: PlanContext, after: StackRecord, replaced: Collection[str]) -> tuple[Drift, ...]:
    """Return the drift of the resources that `after` still has."""
    for kind, ids in get_inventory_requests(context.record).items():
        context.list_resources(kind, *ids)
    _check_orphaned_resources(context, replaced)
    _check_name_conflict(context)
    for kind, resource_id, owner in _iterate_required_resources(context, replaced):
        resources = context.get_resources_by_id(kind)
        if resource_id and resources is not None and resource_id not in resources:
            hint = LOST_VOLUME_HINT if kind == ResourceKind.VOLUME else _REFRESH_HINT
            message = f"the {kind} {resource_id} of {owner} no longer exists in the cloud"
            context.diagnostics.append(Diagnostic(message, hint))
    return omit_removed(detect_drift(context.record, context.inventory), context.record, after, replaced)


def _iterate_required_resources(
    context: PlanContext, replaced: Collection[str]
) -> Iterator[tuple[ResourceKind, str, str]]:
    """Yield the kind, ID and node of each resource without which the update must not start.

    A new server needs its ports. A refresh, also that of `up --refresh`, would replace a volume with a blank one.
    """
    for name, node in context.record.nodes.items():
        if name not in context.spec.nodes:
            continue
        if name in replaced or not node.server:
            yield from ((ResourceKind.PORT, port.id, name) for port in node.ports.values())
        volume_ids = {volume.key: volume.id for volume in context.record.dropped_volumes if volume.node == name}
        volume_ids |= {key: volume.id for key, volume in node.volumes.items()}
        for key, volume in context.spec.nodes[name].settings.volumes.items():
            if key in volume_ids and volume.state == "present":
                yield ResourceKind.VOLUME, volume_ids[key], name


def _check_name_conflict(context: PlanContext) -> None:
    """Reject a new stack whose ports exist: `destroy` with another project's credentials can empty the state."""
    if context.record.name:
        return
    server_names = {naming.get_component_name(context.spec.name, node) for node in context.spec.nodes}
    for port in context.list_resources(ResourceKind.PORT) or ():
        if belongs_to_any_stack(port.attributes) and port.name.rpartition(".")[0] in server_names:
            message = f"the stack's state is empty, but the project already has a cluster named {context.spec.name}"
            hint = "If this stack created it, restore the state with `pulumi stack import`. Otherwise change `name`."
            context.add_error(("name",), message, hint)
            return


def _check_orphaned_resources(context: PlanContext, replaced: Collection[str]) -> None:
    record = context.record
    if not record.name or not record.id:
        return
    spec = context.spec
    may_have_created = {
        ResourceKind.SERVER: True,
        ResourceKind.PORT: True,
        ResourceKind.FLOATING_IP: ResourceKind.EXTERNAL_NETWORK in context.inventory_requests,
        ResourceKind.VOLUME: any(node.settings.volumes for node in spec.distinct_nodes),
        ResourceKind.TRUNK: has_trunks(spec),
        ResourceKind.NETWORK: bool(spec.networks.keys() - record.networks.keys()),
        ResourceKind.ROUTER: not record.router and any(map(spec.is_routed, spec.networks)),
    }
    orphans = [
        f"the {kind} {resource.name or resource.id}"
        for kind, is_possible in may_have_created.items()
        if is_possible
        for resource in context.list_resources(kind) or ()
        if resource.id not in record.ids and has_ownership_tag(resource.attributes, record.id)
    ]
    if missing := list(
        dict.fromkeys([*orphans, *_find_orphaned_attachments(context, replaced), *record.pending_creates])
    ):
        missing_text = ", ".join(missing[:_MAX_LISTED_RESOURCES])
        if omitted := missing[_MAX_LISTED_RESOURCES:]:
            missing_text += f" and {len(omitted)} more"
        hint = "Unless that run is still in progress, import them with `oscluster repair STACK`."
        context.diagnostics.append(
            Diagnostic(f"an earlier run did not finish, and the state lacks {missing_text}", hint)
        )


def _find_orphaned_attachments(context: PlanContext, replaced: Collection[str]) -> Iterator[str]:
    """Yield the attachments that the state lacks and Nova would reject as duplicates. A replacement deletes its own."""
    for name, node in context.record.nodes.items():
        for key, volume in node.volumes.items() if name not in replaced else ():
            if (
                node.server
                and not volume.attached
                and (cloud_volume := (context.get_resources_by_id(ResourceKind.VOLUME) or {}).get(volume.id))
            ):
                server_ids = [attachment["server_id"] for attachment in cloud_volume.attributes.get("attachments", ())]
                if node.server.id in server_ids:
                    yield f"the attachment of {key} to {name}"
