"""The keys of `defaults`, of a pool and of a node."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oscluster.spec.models.firewall import Egress, Ingress, PortOptions
from oscluster.spec.models.node_limit import NodeLimit, NodeLimitSetting
from oscluster.spec.models.taints import Taint
from oscluster.spec.models.values import (
    AddressV4,
    Count,
    FloatingIpSetting,
    Model,
    Name,
    NameOrId,
    OneOrMany,
    PositiveInt,
    SingleLineText,
    SourceCidr,
    State,
    UserName,
    require_pattern,
)
from oscluster.spec.parsing.file_text import InlineOrFileText
from oscluster.spec.parsing.limits import MAX_ENTRIES_PER_SECTION

Role = Literal["master", "etcd", "worker", "bastion", "other"]
QUORUM_ROLES: tuple[Role, ...] = ("master", "etcd")
"""The roles whose nodes must keep quorum."""
Affinity = Literal["soft-anti-affinity", "anti-affinity", "soft-affinity", "affinity", "none"]

_ROLES_BY_WORD: dict[str, Role] = {
    "master": "master",
    "control": "master",
    "controller": "master",
    "controlplane": "master",
    "etcd": "etcd",
    "worker": "worker",
    "compute": "worker",
    "bastion": "bastion",
}


def infer_role(pool_name: str) -> Role | None:
    """Return the role that the words of `pool_name` imply, or None unless they imply exactly one."""
    words = [word.removesuffix("s") for word in re.findall(r"[a-z]+", pool_name.lower())]
    roles = {_ROLES_BY_WORD[word] for word in words if word in _ROLES_BY_WORD}
    return "worker" if words == ["node"] else roles.pop() if len(roles) == 1 else None


def split_node_name(name: str) -> tuple[str, int]:
    """Return the pool and index in `name`, or `("", 0)` if it is not a node name."""
    match = re.fullmatch(r"(.+)-(0|[1-9][0-9]{0,8})", name)
    return (match[1], int(match[2])) if match else ("", 0)


_METADATA_KEY_ERROR = (
    "is not a valid Nova metadata key, or has a reserved prefix\n"
    "Use letters, digits, spaces and `-_:.`, without the prefix `oscluster:`; `labels` accepts any key."
)
MetadataKey = Annotated[str, require_pattern(r"(?!oscluster:)[A-Za-z0-9_:. -]{1,255}", _METADATA_KEY_ERROR)]
_SERVER_ID_ERROR = "is not a server ID\nWrite at least its first 8 digits, as `oscluster status` prints them."
ServerId = Annotated[
    str, require_pattern(r"[0-9a-fA-F]{8}[0-9a-fA-F-]{0,28}", _SERVER_ID_ERROR), AfterValidator(str.lower)
]

_MOUNT_ERROR = (
    "is not a mount point\nWrite an absolute path of letters, digits and `-_.`, without `.`, `..` or a trailing slash."
)
MountPoint = Annotated[str, require_pattern(r"(?=.{2,255}$)(/(?!\.\.?(/|$))[A-Za-z0-9_.-]+)+", _MOUNT_ERROR)]


class RootVolume(Model):
    size_gb: PositiveInt | None = None
    """The volume size. Required."""
    type: NameOrId | None = None
    """The volume type. Default: the cloud's."""


class Volume(Model):
    size_gb: PositiveInt | None = None
    """The volume size. Required, unless it is `existing`."""
    type: NameOrId | None = None
    """The volume type. Default: the cloud's."""
    zone: NameOrId | None = None
    """The Cinder availability zone, which may differ from the node's. Default: Cinder selects one."""
    existing: NameOrId | None = None
    """Under a node only: a volume to attach, never modified or deleted. Set to the node's own volume to retain it."""
    mount: MountPoint | None = None
    """The directory where cloud-init mounts the volume, after formatting it if it is blank. Default: not mounted."""
    filesystem: Literal["ext4", "xfs", "btrfs"] = "ext4"
    """With `mount`: the file system to create on a blank volume. A volume that has one keeps it."""
    state: State = "present"
    """`absent` deletes the volume and its data."""


class Roll(Model):
    max_unavailable: NodeLimitSetting = NodeLimit(1)
    """The count or percentage of nodes that may be unavailable at once; 0 needs `max_surge`. Default: 1."""
    max_surge: NodeLimitSetting = NodeLimit(0)
    """The count or percentage of temporary nodes that a roll puts in service before the first drain. Default: 0."""
    in_place: OneOrMany[Literal["flavor", "networks"]] = ()
    """`flavor`, `networks` or both: a roll resizes or attaches, and keeps the root disk, if nothing else is stale."""
    drain: str | None = None
    """A command to run before a node's server is deleted."""
    join: str | None = None
    """A command to run after the node's new server is active."""
    ready: str | None = None
    """A readiness check: a command that succeeds when a node is in service."""
    timeout: PositiveInt = 600
    """The timeout of each hook, and of the retries of `ready`, in seconds."""


class Settings(Model):
    """The settings that pools and nodes share."""

    image: NameOrId | None = None
    """The image to boot. Required."""
    flavor: NameOrId | None = None
    """The server's flavor. Required."""
    zones: OneOrMany[NameOrId] = ()
    """Availability zones. A new node uses the one with the fewest nodes of its pool. Default: Nova selects one."""
    affinity: Affinity = "soft-anti-affinity"
    """The policy of the pool's server group."""
    max_server_per_host: PositiveInt | None = None
    """With `anti-affinity`: the maximum number of the pool's servers on one host. Default: 1."""
    floating_ip: FloatingIpSetting = False
    """`true` allocates one per node; `absent` releases it. Under a node, also a reserved address, never released."""
    networks: Annotated[OneOrMany[Name], Field(max_length=MAX_ENTRIES_PER_SECTION)] | None = None
    """The networks. The first has the floating IP, and the first with a gateway the default route.

    Default: all, except those of subports.
    """
    hostname: NameOrId = "%cluster%-%pool%-%index%"
    """The server's name. Supports placeholders."""
    scheduler_hints: dict[NameOrId, SingleLineText] = Field(default_factory=dict, max_length=MAX_ENTRIES_PER_SECTION)
    """Hints for Nova's scheduler. The values support placeholders."""
    metadata: Annotated[dict[MetadataKey, SingleLineText], Field(max_length=120)] = Field(default_factory=dict)
    """Server metadata. The values support placeholders."""
    labels: dict[NameOrId, SingleLineText] = Field(default_factory=dict)
    """Labels for the outputs and exports. They are not sent to Nova."""
    taints: OneOrMany[Taint] = ()
    """Kubernetes taints for the outputs and exports, such as `dedicated=gpu:NoSchedule`."""
    groups: OneOrMany[Name] = ()
    """Additional inventory groups, for the exports."""
    ssh_user: UserName | None = None
    """The login name, for the exports. Default: `ssh.user`."""
    user_data: InlineOrFileText | None = None
    """User data for the first boot. Supports placeholders, and is a secret in the state."""
    user_data_file: str | None = None
    """A file that contains the user data."""
    vars: dict[NameOrId, str] = Field(default_factory=dict)
    """Values for `%var:NAME%` in user data."""
    config_drive: bool = False
    """Attach a config drive. A network without DHCP implies one, as does a first network without a router."""
    root_volume: RootVolume | None = None
    """Boot from a volume, which is deleted with its server. Default: the flavor's disk."""
    volumes: dict[Name, Volume] = Field(default_factory=dict, max_length=MAX_ENTRIES_PER_SECTION)
    """Data volumes by name. They persist when the node's server is replaced."""
    allowed_addresses: OneOrMany[SourceCidr] = ()
    """Allowed address pairs: additional source addresses that the node may use, such as the pod CIDR."""
    allow_public_addresses: bool = False
    """Confirms a public range in `allowed_addresses`: every port of every node accepts traffic from that range."""
    ingress: OneOrMany[Ingress] = ()
    """Ingress rules for traffic from outside the cluster and, in an `isolated` pool, from other pools."""
    security_groups: OneOrMany[NameOrId] = ()
    """Existing security groups to apply in addition to the cluster's."""
    ports: dict[Name, PortOptions] = Field(default_factory=dict, max_length=MAX_ENTRIES_PER_SECTION)
    """The settings of the node's ports, by network."""

    @property
    def subport_networks(self) -> tuple[str, ...]:
        """The networks that the node reaches through a trunk."""
        return tuple(network for port in self.ports.values() for network in port.trunk or ())


class Defaults(Settings):
    role: Role | None = None
    """The nodes' role. Required, unless the pool name implies it."""
    count: Count | None = None
    """The number of nodes. Required."""
    after: OneOrMany[Name] = ()
    """The pools whose servers must be active before this pool's new nodes boot."""
    batch_size: PositiveInt | None = None
    """The maximum number of nodes that boot concurrently. Default: no limit."""
    max_remove: Count | None = None
    """The maximum number of nodes that a lower `count` removes in one `up`. Default: no limit, or 1 with `protect`."""
    roll: Roll = Roll.model_construct()
    """The limits and hooks for adding, replacing and removing the pool's nodes."""
    isolated: bool = False
    """Other pools reach this one only through `ingress`. Its own nodes still reach each other."""
    egress: OneOrMany[Egress] | None = None
    """The only traffic that the nodes may send to addresses outside the cluster. Default: everything."""

    @property
    def has_network_policy(self) -> bool:
        return self.isolated or self.egress is not None


class Pool(Defaults):
    renamed_from: Name | None = None
    """The pool's previous name. Every server, volume and address of that pool stays."""
    state: State = "present"
    """`absent` deletes every node of the pool, with its disks and addresses."""


class NodeEntry(Settings):
    addresses: dict[Name, AddressV4] = Field(default_factory=dict)
    """Fixed IP addresses by network. Default: Neutron allocates them."""
    state: State = "present"
    """`absent` deletes the node, with its disks and addresses."""
    replace: ServerId | None = None
    """The ID of the server to replace, 8 digits or more. Applies only while it is this node's server."""
