"""The settings in which an existing server differs from the stack file.

Nova shows the image, flavor and zone. The other settings are compared by the digests from the server's creation.
"""

from collections.abc import Mapping

from oscluster.plan.api_objects import Flavor, Server
from oscluster.plan.checks.health import find_server
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.boot_config import BootConfig
from oscluster.plan.resources.placement import get_current_zone
from oscluster.plan.resources.plans import ServerPlan
from oscluster.spec import NodeSpec
from oscluster.state.digests import compute_digest, get_stale_settings
from oscluster.state.record import ServerRecord

HOSTNAME_DIGEST_KEY = "hostname"
UNKNOWN_DIGEST = "unknown"
"""Of the user data of a server that was adopted without it. Only an administrator can read it from Nova."""
# Digest keys are abbreviated, because all digests share one metadata value.
_SETTING_BY_DIGEST_KEY = {
    "root": "root_volume",
    "drive": "config_drive",
    "hints": "scheduler_hints",
    "more_keys": "key",
}


def list_stale_settings(
    context: PlanContext, node: NodeSpec, boot_config: BootConfig, desired: ServerPlan, actual: ServerRecord
) -> tuple[str, ...]:
    """Return the names of the settings in which the server `actual` of `node` differs from `desired`."""
    cloud_server = find_server(context, actual)
    server: Server = cloud_server.attributes if cloud_server else {}
    settings = {_SETTING_BY_DIGEST_KEY.get(key, key) for key in get_stale_settings(actual.digests, desired.digests)}
    # None means that Nova does not show the answer, so the digests decide.
    differences = {
        "image": _is_image_stale(node, boot_config, server, actual.digests),
        "flavor": _is_flavor_stale(context, node, boot_config, server.get("flavor", {}), actual.digests),
        "zone": desired.zone is not None and desired.zone != get_current_zone(context, node.name),
        "affinity": desired.server_group_key != actual.server_group_key,
        # A rename does not change the guest's host name, but a refresh stores the new name in the state.
        "hostname": None if HOSTNAME_DIGEST_KEY in actual.digests else desired.hostname != actual.hostname,
        "networks": desired.networks != actual.networks,
    }
    if actual.digests.get("user_data") == UNKNOWN_DIGEST:
        differences["user_data"] = False
    settings -= {setting for setting, differs in differences.items() if differs is False}
    return tuple(sorted(settings | {setting for setting, differs in differences.items() if differs}))


def _is_image_stale(node: NodeSpec, boot_config: BootConfig, server: Server, digests: Mapping[str, str]) -> bool | None:
    if not (image := server.get("image")):
        return None  # it boots from a volume
    if boot_config.image:
        return image["id"] != boot_config.image.id
    if image["id"] == node.settings.image:
        return False
    # The file's image was deleted or renamed, so only a rebuild is detectable.
    is_rebuilt = digests.get("image_id") not in (None, compute_digest(image["id"]))
    return True if is_rebuilt else None


def _is_flavor_stale(
    context: PlanContext, node: NodeSpec, boot_config: BootConfig, actual: Flavor, digests: Mapping[str, str]
) -> bool | None:
    """Compare by name: `actual` is the server's copy of its flavor, which has no ID."""
    name, desired = actual.get("original_name"), boot_config.flavor
    if not name or compute_digest(name) == digests.get("flavor"):
        return None  # it was not resized
    if name == (desired.name if desired else node.settings.flavor):
        return False
    if not desired:
        was_selected_by_id = digests.get("flavor") == digests.get("flavor_id")
        return None if was_selected_by_id else True
    # An operator renames a flavor by recreating it with the same ID.
    is_renamed = (
        compute_digest(desired.id) == digests.get("flavor_id")
        and all(actual.get(key) == desired.attributes.get(key) for key in ("vcpus", "ram"))
        and all(flavor.name != name for flavor in context.list_resources(ResourceKind.FLAVOR) or ())
    )
    return not is_renamed
