"""Describe a node's root volume and data volumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.live_cloud import find_root_volume, list_volumes
from oscluster.convert.document import Document
from oscluster.errors import Diagnostic
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.spec.models.pools import Volume

# Kubernetes moves these volumes between nodes.
_CSI_METADATA_KEY = "cinder.csi.openstack.org/cluster"
_CSI_NAME_PREFIXES = ("pvc-", "kubernetes-dynamic-pvc-")


@dataclass(kw_only=True)
class DiscoveredVolumes:
    settings: Document = field(default_factory=dict)
    """`root_volume` and `volumes`."""
    data_volume_ids: dict[str, str] = field(default_factory=dict)
    """By key."""
    owned_root_id: str | None = None


def discover_volumes(context: DiscoveryContext, member: Member) -> DiscoveredVolumes:
    result = DiscoveredVolumes()
    attached = member.server.get("os-extended-volumes:volumes_attached", ())
    # Nova creates these for the server, so the source does not list them.
    implicit_ids = {each["id"] for each in attached if each.get("delete_on_termination")}
    if root := find_root_volume(context.live, member.server):
        result.settings["root_volume"] = _describe_volume(context, root)
        if root["id"] in implicit_ids or context.owns(root):
            result.owned_root_id = root["id"]
    elif not member.server["image"]:
        message = f"Cinder does not list the root volume of the server {member.server['id']}"
        context.errors.append(Diagnostic(message, "Use credentials that can list its volumes."))
    for volume_id in (each["id"] for each in attached if each["id"] not in context.live[ResourceKind.VOLUME]):
        context.add_omission(
            f"the volume {volume_id}, which Cinder does not list; a replacement does not attach it", member.name
        )
    volumes = []
    for volume in list_volumes(context.live, member.server):
        if _CSI_METADATA_KEY in (volume.get("metadata") or {}) or (volume["name"] or "").startswith(_CSI_NAME_PREFIXES):
            context.add_omission("the volumes that Kubernetes manages", member.name)
        elif len(volume["attachments"]) > 1:
            context.add_omission(
                f"the volume {volume['id']} has several servers; a replacement does not attach it", member.name
            )
        elif volume is not root:
            volumes.append(volume)
    file_volumes = context.file.nodes[member.name].settings.volumes if context.file else {}
    for key, volume in _name_volumes(context, member, volumes, file_volumes).items():
        is_owned = volume["id"] in implicit_ids or context.owns(volume)
        if is_owned and not (key in file_volumes and file_volumes[key].existing):
            entry = _describe_volume(context, volume)
        else:
            entry = {"existing": context.live.get_reference(ResourceKind.VOLUME, volume["id"])}
        result.settings.setdefault("volumes", {})[key] = entry
        result.data_volume_ids[key] = volume["id"]
    return result


def _describe_volume(context: DiscoveryContext, volume: ApiFields) -> Document:
    default_types = [each["name"] for each in context.live[ResourceKind.DEFAULT_VOLUME_TYPE].values()]
    has_other_type = volume.get("volume_type") not in (None, "__DEFAULT__", *default_types)
    return {"size_gb": volume["size"]} | ({"type": volume["volume_type"]} if has_other_type else {})


def _name_volumes(
    context: DiscoveryContext, member: Member, volumes: Sequence[ApiFields], file_volumes: Mapping[str, Volume]
) -> dict[str, ApiFields]:
    """Return `volumes` by key. A key of `file_volumes` is used only if it identifies exactly one volume."""
    named: dict[str, ApiFields] = {}
    for volume in volumes:
        named[context.derive_name(volume, "data", named, member.server["name"])] = volume
    unmatched = {key: entry for key, entry in file_volumes.items() if key not in named and entry.state == "present"}
    for key, entry in unmatched.items():
        ids = context.live.find_ids(ResourceKind.VOLUME, entry.existing or "")
        candidates = [
            derived_key
            for derived_key, volume in named.items()
            if derived_key not in file_volumes
            and (volume["id"] in ids if entry.existing else volume["size"] == entry.size_gb)
        ]
        if len(candidates) == 1:
            named[key] = named.pop(candidates[0])
    return named
