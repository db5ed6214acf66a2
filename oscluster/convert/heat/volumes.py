"""Convert the block device mappings and volume attachments of a Heat server."""

import re

from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import NodeConfig, VolumeConfig, drop_empty_values, normalize_name
from oscluster.convert.heat.resource_index import ResourceIndex
from oscluster.convert.heat.stack import Resource

VOLUME_TYPE = "OS::Cinder::Volume"


def read_volumes(resources: ResourceIndex, server: Resource) -> NodeConfig:
    """Return the `root_volume` and `volumes` of `server`, and its `image` if it boots from a volume."""
    properties, notes = server.properties, server.properties.notes
    mappings = [*properties.get_maps("block_device_mapping"), *properties.get_maps("block_device_mapping_v2")]
    attachments = resources.find_referrers(server, "OS::Cinder::VolumeAttachment", "instance_uuid")
    mappings += map(resources.consume_properties, attachments)
    boot_mapping = _find_boot_mapping(mappings, has_image=bool(properties.get("image")))
    config = NodeConfig()
    volumes: dict[str, VolumeConfig] = {}
    for mapping in mappings:
        mapping.mark_read("device_name", "mountpoint", "delete_on_termination", "boot_index")
        reference = resources.get_reference(mapping, "volume_id")
        source = resources.consume_referenced_properties(mapping, "volume_id", VOLUME_TYPE) or mapping
        source.mark_read("name", "description")
        volume = drop_empty_values(
            VolumeConfig(size_gb=source.get_integer("size", "volume_size"), type=source.get_string("volume_type"))
        )
        if mapping is boot_mapping:
            config["image"] = source.get_string("image", "image_id", "imageRef") or properties.get_string("image")
            config["root_volume"] = volume
        elif "size_gb" in volume:
            name = reference.name if isinstance(reference, Resource) else "data"
            volumes[normalize_name(re.sub(r"(?<=.)[_-]vol(ume)?$", "", name), volumes)] = volume
        elif not isinstance(reference, str):
            notes.add_omission("a volume whose size is unresolved", mapping.location)
        if isinstance(reference, str):
            notes.add_omission("a reference to an existing volume", mapping.get_location("volume_id"))
        mapping.report_unread_keys(f"a volume of `{server.name}`")
    config["volumes"] = volumes
    return config


def _find_boot_mapping(mappings: list[SourceMap], *, has_image: bool) -> SourceMap | None:
    boot_mappings = [mapping for mapping in mappings if mapping.get("boot_index") == "0"]
    unindexed_mappings = [] if has_image else [mapping for mapping in mappings if "boot_index" not in mapping]
    vda_mappings = [mapping for mapping in unindexed_mappings if mapping.get("device_name") in ("vda", "/dev/vda")]
    return next(iter(boot_mappings or vda_mappings or unindexed_mappings), None)
