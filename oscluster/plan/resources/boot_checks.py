"""Checks that a new server can boot from its image, flavor and zones."""

from oscluster.plan.api_objects import Flavor, Image
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.spec import NodeSpec

_BYTES_PER_GB = 2**30
_SUGGESTED_ROOT_GB = 20


def check_bootable(
    context: PlanContext, node: NodeSpec, image: CloudResource[Image] | None, flavor: CloudResource[Flavor] | None
) -> None:
    """Report each setting of `node` that Nova would reject together with `image` and `flavor`."""
    path = node.path
    for zone in node.settings.zones:
        context.find_resource(ResourceKind.ZONE, zone, (*path, "zones"))
    if not (image and image.attributes and flavor and flavor.attributes):
        return
    if (status := image.attributes["status"]) != "active":
        context.add_error((*path, "image"), f"the image {image.name} is {status}", "Choose an active image.")
    if flavor.attributes.get("OS-FLV-DISABLED:disabled"):
        context.add_error((*path, "flavor"), f"flavor {flavor.name} is disabled", "Choose an enabled flavor.")
    _check_disk_size(context, node, image, flavor)
    if (ram_mb := flavor.attributes["ram"]) < (min_ram_mb := image.attributes.get("min_ram") or 0):
        message = f"the flavor {flavor.name} has {ram_mb} MB of RAM, but {image.name} requires {min_ram_mb} MB"
        context.add_error((*path, "flavor"), message, "Choose a larger flavor.")


def _check_disk_size(
    context: PlanContext, node: NodeSpec, image: CloudResource[Image], flavor: CloudResource[Flavor]
) -> None:
    path = node.path
    image_bytes = image.attributes.get("virtual_size") or image.attributes.get("size") or 0
    min_gb = max(image.attributes.get("min_disk") or 0, -(-image_bytes // _BYTES_PER_GB), 1)
    hint = (
        f"Write `root_volume: {{size_gb: {max(min_gb, _SUGGESTED_ROOT_GB)}}}`, or choose a flavor with a larger disk."
    )
    if root_volume := node.settings.root_volume:
        if (root_volume.size_gb or 0) < min_gb:
            message = f"{root_volume.size_gb} GB is too small for {image.name}, which requires {min_gb} GB"
            context.add_error((*path, "root_volume", "size_gb"), message, f"Write {min_gb} or more.")
    elif not (disk_gb := flavor.attributes["disk"]):
        context.add_error((*path, "flavor"), f"the flavor {flavor.name} has no disk", hint)
    elif disk_gb < min_gb:
        message = f"the flavor {flavor.name} has {disk_gb} GB of disk, but {image.name} requires {min_gb} GB"
        context.add_error((*path, "flavor"), message, hint)
