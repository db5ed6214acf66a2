"""Nova's servers, key pairs, server groups and volume attachments, and Cinder's volumes."""

from collections.abc import Collection, Iterator

from oscluster import naming
from oscluster.plan.drift import servers
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.plan import Plan
from oscluster.plan.resource_types.creation import Creation
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import PredictedStep, ResourceType
from oscluster.redaction import is_secret, wrap_secret
from oscluster.state.record import StackRecord
from oscluster.state.resources import StateResource

_LOST_SERVER_HINT = "Its root disk is lost. To create a new one with the same addresses, run `pulumi up --refresh`."


def _list_key_pair_names(cluster: str, record: StackRecord) -> Iterator[str]:
    return (naming.get_component_name(cluster.replace(".", "-"), suffix) for suffix in record.key_pairs)


def _list_server_group_names(cluster: str, record: StackRecord) -> Iterator[str]:
    return (naming.get_nested_name(cluster, pool, key) for pool, key in record.server_group_keys)


def _list_volume_names(cluster: str, record: StackRecord) -> Iterator[str]:
    for name, node in record.nodes.items():
        yield from (naming.get_nested_name(cluster, name, key) for key in node.volumes)


def _is_node_replaced(resource: StateResource, _: StackRecord, replaced_nodes: Collection[str]) -> bool:
    return resource.parent is not None and resource.parent.record_input.get("name") in replaced_nodes


def _predict_server_steps(plan: Plan) -> Iterator[PredictedStep]:
    for name in plan.select_nodes("replace", "rebuild"):
        yield "replace", naming.get_component_name(plan.name, name)


def _predict_attachment_steps(plan: Plan) -> Iterator[PredictedStep]:
    for name, node in plan.nodes.items():
        for key, volume in node.volumes.items():
            if node.change in ("replace", "rebuild"):
                yield "replace", naming.get_nested_name(plan.name, name, key)
            if not volume.attach:
                yield "delete", naming.get_nested_name(plan.name, name, key)


def _derive_policy_fields(group: StateResource) -> dict[str, object]:
    if max_per_host := (group.inputs.get("rules") or {}).get("maxServerPerHost"):
        return {"policy": group.inputs["policies"], "rules": {"max_server_per_host": max_per_host}}
    return {"policies": [group.inputs["policies"]]}


def _find_server_target(context: ImportContext, server: ApiFields) -> ImportTarget | None:
    spec = context.spec
    node_name = next((name for name, node in spec.nodes.items() if node.hostname == server["name"]), "")
    if not (node := context.by_name.get((naming.NODE, naming.get_component_name(spec.name, node_name)))):
        return None
    groups, ports = context.list_objects("ServerGroup"), context.list_objects("Port")
    metadata = server["metadata"]
    secrets = {key: text for key, text in metadata.items() if not key.startswith("oscluster:") and is_secret(key, text)}
    inputs = {
        "name": server["name"],
        "metadata": metadata | {key: wrap_secret(text) for key, text in secrets.items()},
        "imageId": server["image"]["id"] if server["image"] else None,
        "flavorId": context.fetch_flavor_ids().get(server["flavor"]["original_name"]),
        "networks": [{"port": id_} for id_, port in ports.items() if port["device_id"] == server["id"]],
        "schedulerHints": [{"group": id_} for id_, group in groups.items() if server["id"] in group["members"]],
    }
    secret_outputs = ("metadata", "allMetadata") if secrets else ()
    return ImportTarget(node, node.name, inputs, replacement_trigger=1, secret_outputs=secret_outputs)


def _list_attachment_targets(context: ImportContext) -> Iterator[ImportTarget]:
    for node in context.list_state_resources(naming.NODE):
        attachment_ids = {attachment.id for attachment in node.get_children("VolumeAttach")}
        for volume in node.get_children("Volume"):
            if (server := node.get_child("Instance")) and f"{server.id}/{volume.id}" not in attachment_ids:
                inputs = {"instanceId": server.id, "volumeId": volume.id}
                yield ImportTarget(node, volume.name, inputs, deleted_with=server)


TYPES = (
    ResourceType(
        pulumi_class="Keypair",
        noun="key pair",
        kind=ResourceKind.KEY_PAIR,
        listing=Listing(service="compute", path="os-keypairs", key="keypairs", id_field="name"),
        id_format="{name}",
        is_compared=False,  # It belongs to one user, so it is absent for all others.
        list_names=_list_key_pair_names,
    ),
    ResourceType(
        pulumi_class="ServerGroup",
        noun="server group",
        kind=ResourceKind.SERVER_GROUP,
        listing=Listing(service="compute", path="os-server-groups", key="server_groups"),
        match_fields={"name": "name", "policies": "policies"},
        list_names=_list_server_group_names,
        creation=Creation("name", _derive_policy_fields),
    ),
    ResourceType(
        pulumi_class="Volume",
        noun="volume",
        kind=ResourceKind.VOLUME,
        listing=Listing(service="block-storage", path="volumes/detail"),
        has_ownership_tag=True,
        import_module="blockstorage",
        import_parents=(naming.NODE,),
        import_fields={"size": "size"},
        destructive_changes=("volume",),
        attributes=servers.VOLUME_ATTRIBUTES,
        loss_hint=servers.LOST_VOLUME_HINT,
        is_transferred=servers.is_attached_to_foreign_server,
        list_names=_list_volume_names,
    ),
    ResourceType(
        pulumi_class="Instance",
        noun="server",
        kind=ResourceKind.SERVER,
        listing=Listing(service="compute", path="servers/detail"),
        has_ownership_tag=True,
        import_module="compute",
        destructive_changes=("server",),
        attributes=servers.SERVER_ATTRIBUTES,
        loss_hint=_LOST_SERVER_HINT,
        list_names=lambda cluster, record: (naming.get_component_name(cluster, name) for name in record.nodes),
        find_import_target=_find_server_target,
        is_replaced=_is_node_replaced,
        predict_steps=_predict_server_steps,
    ),
    ResourceType(
        pulumi_class="VolumeAttach",
        noun="volume attachment",
        listing=Listing(service="compute", path="servers/{instanceId}/os-volume_attachments", key="volumeAttachments"),
        id_format="{instanceId}/{volumeId}",
        match_fields={"volumeId": "volumeId"},
        import_module="compute",
        destructive_changes=("volume",),
        attributes=servers.ATTACHMENT_ATTRIBUTES,
        list_names=_list_volume_names,
        list_import_targets=_list_attachment_targets,
        is_replaced=_is_node_replaced,
        predict_steps=_predict_attachment_steps,
    ),
)
