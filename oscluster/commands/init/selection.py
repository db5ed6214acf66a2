"""Selection of the networks, image and flavors for a new stack file, each with its reason."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan.inventory import CloudInventory, CloudResource
from oscluster.review.review import format_count

_MIN_DISK_GB = 20
_MAX_LISTED_ALTERNATIVES = 5
# In order of preference.
_DISTRIBUTIONS = ("ubuntu", "debian", "rocky", "alma", "centos", "fedora")
_SPECIALIZED_IMAGE_PATTERN = re.compile(
    r"(?<![a-z])arm|aarch|ppc|s390|gpu|cuda|nvidia|metal|coreos|kube|k8s|capi|amphora|windows"
)
_SPECIALIZED_FLAVOR_PATTERN = re.compile(r"gpu|metal|^bm|(?<![a-z])arm|amphora|win")


@dataclass(frozen=True, kw_only=True)
class Selection:
    resource: CloudResource
    reference: str
    """The resource's name, or its ID if a lookup by name would not return exactly this resource."""
    reason: str
    is_guess: bool = False


def _create_selection(
    resource: CloudResource, listing: Sequence[CloudResource], reason: str, *, is_guess: bool = False
) -> Selection:
    name = resource.name
    is_unique = sum(name in (other.name, other.id) for other in listing) == 1
    is_valid = name.isprintable() and name == name.strip() and name not in ("", "none")
    reference = name if is_unique and is_valid else resource.id
    return Selection(resource=resource, reference=reference, reason=reason, is_guess=is_guess)


def _select_first(candidates: Sequence[CloudResource], listing: Sequence[CloudResource], kind: str) -> Selection:
    first, *alternatives = sorted(candidates, key=lambda resource: (resource.name, resource.id))
    if not alternatives:
        return _create_selection(first, listing, f"the cloud's only {kind}")
    names = ", ".join(other.name or other.id for other in alternatives[:_MAX_LISTED_ALTERNATIVES])
    reason = f"a guess, since the cloud has more than one {kind}; alternatives: {names}"
    return _create_selection(first, listing, reason, is_guess=True)


def select_external_network(inventory: CloudInventory) -> Selection | None:
    listing = inventory.listings["external network"]
    candidates = [network for network in listing if network.attributes.get("subnets")]
    usage_counts = Counter(ip.attributes["floating_network_id"] for ip in inventory.listings.get("floating IP", ()))
    usage_counts.update(
        (router.attributes.get("external_gateway_info") or {}).get("network_id")
        for router in inventory.listings.get("router", ())
        if router.attributes["project_id"] == inventory.project
    )
    predicates_by_reason = {
        "the external network that this project already uses": lambda network: usage_counts[network.id],
        "the cloud's default external network": lambda network: network.attributes.get("is_default"),
        "the external network with `float` in its name": lambda network: "float" in network.name.lower(),
    }
    for reason, predicate in predicates_by_reason.items():
        if len(candidates) > 1 and len(matches := list(filter(predicate, candidates))) == 1:
            return _create_selection(matches[0], listing, reason)
    return _select_first(candidates, listing, "external network") if candidates else None


def select_shared_network(inventory: CloudInventory) -> Selection | None:
    listing = inventory.listings["network"]
    candidates = [
        network for network in listing if network.attributes.get("shared") and network.attributes.get("subnets")
    ]
    return _select_first(candidates, listing, "shared network") if candidates else None


def select_image(inventory: CloudInventory) -> Selection:
    listing = inventory.listings["image"]
    if not (active_images := [image for image in listing if image.attributes["status"] == "active"]):
        raise OsclusterError(
            Diagnostic("the cloud has no active image", "Upload a cloud image, and run `oscluster init` again.")
        )
    image = min(active_images, key=_rank_image)
    if _is_specialized(image) or not (distribution := _detect_distribution(image)):
        reason = "a guess, since no image is recognized as general-purpose Linux"
        return _create_selection(image, listing, reason, is_guess=True)
    suffix = " LTS" if _is_ubuntu_lts(image) else ""
    return _create_selection(image, listing, f"the newest general-purpose {distribution.title()}{suffix}")


def _describe_image(image: CloudResource) -> str:
    return " ".join([image.name, *(image.attributes.get(key) or "" for key in ("os_distro", "os_version"))]).lower()


def _detect_distribution(image: CloudResource) -> str | None:
    return next((name for name in _DISTRIBUTIONS if name in _describe_image(image)), None)


def _is_specialized(image: CloudResource) -> bool:
    return bool(_SPECIALIZED_IMAGE_PATTERN.search(f"{_describe_image(image)} {image.attributes.get('architecture')}"))


def _is_ubuntu_lts(image: CloudResource) -> bool:
    has_lts_version = re.search(r"(?<!\d)\d[02468]\.?04(?!\d)", _describe_image(image))
    return _detect_distribution(image) == "ubuntu" and bool(has_lts_version)


def _rank_image(image: CloudResource) -> tuple[bool, int, bool, int, int, str]:
    """Return a sort key, lowest for the preferred image. Within a release, the shortest name is the base image."""
    description = re.sub(r"x86.64|amd64|64.?bit", "", _describe_image(image))
    version_match = re.search(r"(?<![\d.])(\d\d?)(?:04)?(?!\d)", description)
    major_version = int(version_match[1]) if version_match else 0
    distribution_rank = (*_DISTRIBUTIONS, None).index(_detect_distribution(image))
    is_lts = _is_ubuntu_lts(image)
    return _is_specialized(image), distribution_rank, not is_lts, -major_version, len(image.name), image.id


def get_required_disk_gb(image: CloudResource) -> int:
    size_bytes = image.attributes.get("virtual_size") or image.attributes.get("size") or 0
    return int(max(_MIN_DISK_GB, image.attributes.get("min_disk") or 0, ceil(size_bytes / 2**30)))


def select_flavor(inventory: CloudInventory, image: CloudResource, *, min_cores: int, min_ram_mb: int) -> Selection:
    """Select the smallest flavor that boots `image` and has `min_cores` and `min_ram_mb`.

    A flavor whose disk is large enough is preferred, unless it has more than twice the cores of the smallest.
    """
    listing, disk_gb = inventory.listings["flavor"], get_required_disk_gb(image)
    has_volumes = "block-storage" in (inventory.services or ())
    bootable = [
        flavor
        for flavor in listing
        if flavor.attributes["ram"] >= (image.attributes.get("min_ram") or 0)
        and (has_volumes or flavor.attributes["disk"] >= disk_gb)
    ]
    if not bootable:
        message = f"no flavor of the cloud can boot {image.name} with {disk_gb} GB of disk"
        raise OsclusterError(Diagnostic(message, "Run `oscluster init` without --cloud, and edit the stack file."))
    general_purpose = [flavor for flavor in bootable if not _SPECIALIZED_FLAVOR_PATTERN.search(flavor.name.lower())]
    candidates = sorted(general_purpose or bootable, key=_get_flavor_size)
    sufficient = [
        flavor
        for flavor in candidates
        if flavor.attributes["vcpus"] >= min_cores and flavor.attributes["ram"] >= min_ram_mb
    ]
    requirement = f"{format_count(min_cores, 'core')} and {min_ram_mb // 1024} GB of RAM"
    if not sufficient:
        reason = f"the largest flavor, since none has {requirement}"
        return _create_selection(max(candidates, key=_get_flavor_size), listing, reason, is_guess=True)
    for flavor in sufficient:
        if flavor.attributes["disk"] >= disk_gb and flavor.attributes["vcpus"] <= 2 * sufficient[0].attributes["vcpus"]:
            return _create_selection(flavor, listing, f"the smallest flavor with a disk, {requirement}")
    return _create_selection(sufficient[0], listing, f"the smallest flavor with {requirement}")


def _get_flavor_size(flavor: CloudResource) -> tuple[int, int, int, str]:
    return flavor.attributes["vcpus"], flavor.attributes["ram"], flavor.attributes["disk"], flavor.name
