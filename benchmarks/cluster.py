"""The cluster that every runner builds.

Each node has two NICs in one security group, a floating IP and a config drive.
"""

from typing import NotRequired, TypedDict

IMAGE = "ubuntu-24.04"
NEXT_IMAGE = "debian-13"
"""The image that a roll moves the workers to."""
MAX_UNAVAILABLE = 3
FLAVOR = "m1.small"
EXTERNAL_NETWORK = "public"
CIDRS = ["10.10.0.0/20", "10.11.0.0/20"]
SSH_SOURCE_CIDR = "203.0.113.0/24"
ZONES = ["az1", "az2", "az3"]
"""Each zone has one master. Nova schedules the workers."""
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIM8S2GCAjm+ZluHOKBqQxYSPKsaSW5dPK3iiOsYp0YDa"


class Pool(TypedDict):
    count: int
    role: NotRequired[str]
    image: NotRequired[str]
    flavor: NotRequired[str]
    roll: NotRequired[dict[str, int]]
    zones: NotRequired[list[str]]
    floating_ip: NotRequired[bool]
    user_data: NotRequired[str]
    vars: NotRequired[dict[str, str]]
    metadata: NotRequired[dict[str, str]]
    volumes: NotRequired[dict[str, dict[str, int]]]
    ingress: NotRequired[list[dict[str, int | str]]]


class StackFile(TypedDict):
    """The stack file keys that the benchmarks use."""

    protect: NotRequired[bool]
    external_network: NotRequired[str]
    ssh: dict[str, str]
    networks: dict[str, dict[str, str]]
    defaults: dict[str, object]
    pools: dict[str, Pool]
    endpoints: NotRequired[dict[str, object]]
    nodes: NotRequired[dict[str, object]]


class TemplateParameters(TypedDict):
    """The inputs of the Heat template and the OpenTofu module."""

    master_count: int
    worker_count: int
    image: str
    worker_image: str
    max_unavailable: int
    flavor: str
    external_network: str
    cidrs: list[str]
    ssh_source_cidr: str
    zones: list[str]
    public_key: str


def split_node_count(node_count: int) -> tuple[int, int]:
    """Return the number of masters and the number of other nodes."""
    master_count = min(node_count, len(ZONES))
    return master_count, node_count - master_count


def build_template_parameters(node_count: int, worker_image: str = IMAGE) -> TemplateParameters:
    master_count, worker_count = split_node_count(node_count)
    return {
        "master_count": master_count,
        "worker_count": worker_count,
        "image": IMAGE,
        "worker_image": worker_image,
        "max_unavailable": MAX_UNAVAILABLE,
        "flavor": FLAVOR,
        "external_network": EXTERNAL_NETWORK,
        "cidrs": CIDRS,
        "ssh_source_cidr": SSH_SOURCE_CIDR,
        "zones": ZONES,
        "public_key": PUBLIC_KEY,
    }


def build_stack_file(node_count: int, worker_image: str = IMAGE) -> StackFile:
    master_count, worker_count = split_node_count(node_count)
    return {
        "protect": True,
        "external_network": EXTERNAL_NETWORK,
        "ssh": {"public_key": PUBLIC_KEY, "allow_from": SSH_SOURCE_CIDR},
        "networks": {"k8s": {"cidr": CIDRS[0]}, "data": {"cidr": CIDRS[1]}},
        "defaults": {"image": IMAGE, "flavor": FLAVOR, "floating_ip": True, "config_drive": True},
        "pools": {
            "masters": {"count": master_count, "zones": ZONES},
            "workers": {"count": worker_count, "image": worker_image, "roll": {"max_unavailable": MAX_UNAVAILABLE}},
        },
    }
