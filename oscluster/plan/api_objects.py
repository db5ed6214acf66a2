"""The fields that oscluster reads from OpenStack's API objects.

No type is total: offline a resource has no attributes, and policies and extensions remove fields from a response.
"""

from typing import Literal, TypedDict


class ApiObject(TypedDict, total=False):
    """The fields that most services share."""

    id: str
    name: str
    status: str
    description: str | None
    project_id: str
    metadata: dict[str, str]


class Reference(TypedDict):
    id: str


_FlavorExtensions = TypedDict("_FlavorExtensions", {"OS-FLV-DISABLED:disabled": bool}, total=False)


class Flavor(ApiObject, _FlavorExtensions, total=False):
    vcpus: int
    ram: int
    disk: int
    original_name: str
    """Only in the copy that a server embeds."""


class ServerFault(TypedDict, total=False):
    message: str


_ServerExtensions = TypedDict(
    "_ServerExtensions",
    {
        "os-extended-volumes:volumes_attached": list[Reference],
        "OS-EXT-STS:task_state": str | None,
        "hostId": str,
        "OS-EXT-AZ:availability_zone": str,
    },
    total=False,
)


class Server(ApiObject, _ServerExtensions, total=False):
    locked: bool
    tags: list[str]
    fault: ServerFault
    flavor: Flavor
    image: Reference | Literal[""]
    """Empty if the server boots from a volume."""


class ServerGroup(ApiObject, total=False):
    members: list[str]


class Image(ApiObject, total=False):
    size: int | None
    virtual_size: int | None
    min_disk: int
    min_ram: int
    os_distro: str
    os_version: str
    hw_disk_bus: str
    image_original_user: str
    architecture: str


class FixedIp(TypedDict):
    ip_address: str
    subnet_id: str


class AddressPair(TypedDict):
    ip_address: str
    mac_address: str


class Port(ApiObject, total=False):
    network_id: str
    device_id: str
    device_owner: str
    fixed_ips: list[FixedIp]
    tags: list[str]
    security_groups: list[str]
    allowed_address_pairs: list[AddressPair]


class FloatingIp(ApiObject, total=False):
    floating_network_id: str
    port_id: str | None


class Network(ApiObject, total=False):
    subnets: list[str]
    mtu: int
    port_security_enabled: bool
    shared: bool
    is_default: bool


class Subnet(ApiObject, total=False):
    network_id: str
    cidr: str
    ip_version: int
    gateway_ip: str | None
    enable_dhcp: bool
    dns_nameservers: list[str]


class GatewayInfo(TypedDict, total=False):
    network_id: str


class Router(ApiObject, total=False):
    external_gateway_info: GatewayInfo | None
    external_gateways: list[GatewayInfo]


class VolumeAttachment(TypedDict):
    server_id: str
    host_name: str | None


class Volume(ApiObject, total=False):
    size: int
    volume_type: str
    multiattach: bool
    attachments: list[VolumeAttachment]


class LoadBalancer(ApiObject, total=False):
    vip_port_id: str
    vip_network_id: str
    pools: list[Reference]


class MagnumObject(ApiObject, total=False):
    """The fields that Magnum's templates, clusters and node groups share."""

    uuid: str
    status_reason: str | None
    labels: dict[str, str]
    labels_added: dict[str, str]
    labels_overridden: dict[str, str]
    labels_skipped: dict[str, str]


class MagnumTemplate(MagnumObject, total=False):
    external_network_id: str | None
    flavor_id: str | None
    master_flavor_id: str | None
    keypair_id: str | None


class MagnumNodeGroup(MagnumObject, total=False):
    role: str
    node_count: int


class MagnumCluster(MagnumObject, total=False):
    cluster_template_id: str
    health_status: str | None
    api_address: str | None
    master_addresses: list[str] | None
    node_addresses: list[str] | None
    nodegroups: list[MagnumNodeGroup]
    """Not a field of the API: the inventory adds it to the clusters that the planner requests by ID."""
