"""The plan of each resource type, with names resolved to IDs wherever the API requires IDs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from typing import Literal, NamedTuple

from oscluster.errors import Diagnostic
from oscluster.plan.resources.user_data import UserData
from oscluster.spec.models.health_check import HealthCheck
from oscluster.spec.models.pools import Role
from oscluster.spec.models.values import PortMapping
from oscluster.state.firewall_rules import SecurityGroupRule
from oscluster.state.record import PortOwnership, ServerGroupKey, ServerOrigin, ServerRecord

type NodeChange = Literal["add", "rebuild", "replace", "keep"]

# Replaces the ownership tag of a floating IP or volume that outlives the stack.
RESERVED_DESCRIPTION = "reserved"


@dataclass(frozen=True, kw_only=True)
class RouterPlan:
    external_network_id: str | None = None
    existing_id: str | None = None
    snat: bool | None = None
    zone_hints: tuple[str, ...] = ()
    immutable_settings: Mapping[str, str] = frozendict()


@dataclass(frozen=True, kw_only=True)
class SubnetPlan:
    cidr: str | None = None
    ip_version: int = 4
    gateway: str | None = None
    routed: bool = False
    dhcp: bool = True
    dns: tuple[str, ...] = ()
    allocation_pools: tuple[tuple[str, str], ...] = ()
    subnet_pool_id: str | None = None
    existing_id: str | None = None
    is_replaceable: bool = False
    """Whether a new `cidr` replaces the subnet, and changes the addresses of its ports."""


@dataclass(frozen=True, kw_only=True)
class NetworkPlan:
    name: str
    subnets: tuple[SubnetPlan, ...] = ()
    existing_id: str | None = None
    existing_name: str | None = None
    uses_any_subnet: bool = False
    """True for an existing network without `subnet`: Neutron selects a subnet for each port."""
    mtu: int | None = None
    port_security: bool | None = None
    zone_hints: tuple[str, ...] = ()
    segment: tuple[str, str | None, int | None] | None = None
    """The network type, physical network and segmentation ID of a provider network."""
    immutable_settings: Mapping[str, str] = frozendict()

    @property
    def gateway(self) -> str | None:
        return next((subnet.gateway for subnet in self.subnets if subnet.ip_version == 4), None)

    @property
    def ipv4_cidrs(self) -> list[IPv4Network]:
        return [IPv4Network(subnet.cidr) for subnet in self.subnets if subnet.cidr and subnet.ip_version == 4]


@dataclass(frozen=True, kw_only=True)
class KeyPairPlan:
    public_key: str | None = None
    """None if the stack generates the key."""
    existing_name: str | None = None
    name_suffixes: tuple[str, ...] = ("key",)
    """A logical name suffix per user, because Nova scopes key pairs to users. The first is the current user's."""
    keeps_private_key: bool = False
    """Whether a server still authorizes a previously generated key."""


@dataclass(frozen=True, kw_only=True)
class FirewallPlan:
    groups: tuple[str, ...] = ()
    rules: tuple[SecurityGroupRule, ...] = ()
    groups_without_defaults: frozenset[str] = frozenset()
    """The groups that must not have Neutron's default egress rules."""


class AddressPair(NamedTuple):
    ip_address: str
    mac_address: str = ""
    """Default: the port's own."""


@dataclass(frozen=True, kw_only=True, slots=True)
class TrunkPlan:
    vlan_ids: Mapping[str, int]
    """The VLAN ID of each subport, by network."""
    writes_subports: bool = True
    """False leaves the subports of an existing trunk unchanged."""
    foreign_subports: tuple[tuple[str, str, int], ...] = ()
    """The port ID, segmentation type and segmentation ID of other programs' subports, which a write must include."""


@dataclass(frozen=True, kw_only=True, slots=True)
class PortPlan:
    address: str | None = None
    groups: tuple[str, ...] = ()
    existing_group_ids: tuple[str, ...] = ()
    allowed_addresses: tuple[str, ...] = ()
    virtual_ips: tuple[str, ...] = ()
    """The endpoints whose addresses are allowed address pairs of the port."""
    is_new: bool = True
    writes_groups: bool = True
    """False leaves the security groups of an existing port unchanged."""
    writes_pairs: bool | None = None
    """The same for its address pairs. Default: True if the plan has any."""
    foreign_group_ids: tuple[str, ...] = ()
    foreign_pairs: tuple[AddressPair, ...] = ()
    """With `foreign_group_ids`: what other programs attached, which each write must include."""
    foreign_tags: tuple[str, ...] | None = ()
    """The tags of other programs, to write with the stack's. None leaves the port's tags unchanged."""
    ownership: PortOwnership = field(default_factory=PortOwnership)
    vnic_type: str | None = None
    port_security: bool | None = None
    """Default: the network's setting."""
    has_firewall: bool = True
    """Whether the cloud enforces security groups on the port."""
    trunk: TrunkPlan | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class FloatingIpPlan:
    network: str
    """The external network's name: the provider accepts no ID."""
    address: str | None = None
    is_existing: bool = False
    is_transferred: bool = False
    """Whether it is bound to a port outside the stack, which keeps it."""
    omits_association: bool = False
    """Whether to omit the association, whose creation would unbind the address from that port."""


@dataclass(frozen=True, kw_only=True, slots=True)
class VolumePlan:
    size_gb: int = 0
    type: str | None = None
    zone: str | None = None
    existing_id: str | None = None
    attach: bool = True
    retained: bool = False
    """The stack created it, but never changes or deletes it again."""


@dataclass(frozen=True, kw_only=True, slots=True)
class ServerPlan:
    """The inputs of a new server. Of these, only `metadata` updates an existing server."""

    image_id: str
    flavor_id: str
    networks: tuple[str, ...]
    hostname: str | None = None
    zone: str | None = None
    server_group_key: ServerGroupKey | None = None
    scheduler_hints: Mapping[str, str] = frozendict()
    metadata: Mapping[str, str] = frozendict()
    user_data: UserData | None = None
    config_drive: bool = False
    root_volume: VolumePlan | None = None
    digests: Mapping[str, str] = frozendict()
    generation: int = 1
    rejects_updates: bool = False
    """Whether Nova rejects updates in the server's current status."""
    keeps_power_state: bool = True


@dataclass(frozen=True, kw_only=True, slots=True)
class NodePlan:
    name: str
    server: ServerPlan
    ports: Mapping[str, PortPlan]
    pool: str = ""
    index: int = 0
    role: Role = "other"
    floating_ip: FloatingIpPlan | None = None
    volumes: Mapping[str, VolumePlan] = frozendict()
    labels: Mapping[str, str] = frozendict()
    taints: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    ssh_user: str | None = None
    change: NodeChange = "add"
    """`rebuild` is for a recorded node that has no server."""
    existing_server: ServerRecord | None = None
    stale_settings: tuple[str, ...] = ()
    """The settings in which `existing_server` differs from `server`."""
    compared_server: ServerPlan | None = None
    """What replaces `server` in that comparison, if the pool had another name when `existing_server` was created."""
    fault: Diagnostic | None = None
    boot_dependencies: tuple[str, ...] = ()
    image_name: str | None = None
    origin: ServerOrigin | None = None


@dataclass(frozen=True, kw_only=True)
class PoolPlan:
    name: str
    nodes: tuple[NodePlan, ...] = ()
    server_group_keys: tuple[ServerGroupKey, ...] = ()
    former_names: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class LoadBalancerPlan:
    provider: str | None = None
    flavor_id: str | None = None
    zone: str | None = None
    idle_timeout: int = 3600
    allowed_cidrs: tuple[str, ...] = ()
    health_check: HealthCheck | None = None
    proxy_protocol: str | None = None
    creates_port: bool = False
    """Whether the load balancer creates the endpoint's port, instead of using a port of the stack."""

    @property
    def is_ovn(self) -> bool:
        return self.provider == "ovn"


@dataclass(frozen=True, kw_only=True)
class EndpointPlan:
    name: str
    network: str
    pools: tuple[str, ...] = ()
    port: PortPlan = field(default_factory=PortPlan)
    ports: tuple[PortMapping, ...] = ()
    protocol: str = "tcp"
    floating_ip: FloatingIpPlan | None = None
    balancer: LoadBalancerPlan | None = None
    """None for a virtual IP."""
    scheme: str | None = None
    allow_from: tuple[str, ...] = ()
    immutable_settings: Mapping[str, str] = frozendict()

    @property
    def listeners(self) -> tuple[str, ...]:
        return tuple(f"{self.protocol}/{mapping.port}" for mapping in self.ports)
