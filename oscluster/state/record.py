"""The resources of a stack. In a record computed offline, the values that the cloud assigns are empty."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from oscluster.spec.models.pools import Role
from oscluster.state.dns_record import RecordSetKey, RecordSetRecord
from oscluster.state.firewall_rules import FirewallPolicy, SecurityGroupRule, read_firewall_policy
from oscluster.state.magnum_record import MagnumRecord
from oscluster.state.resources import StateResource
from oscluster.state.trunks import TrunkRecord

RECORD_FORMAT = 1


class ServerGroupKey(NamedTuple):
    """Identifies a server group within a pool. Its string form is part of the group's URN."""

    policy: str
    per_host: int = 0
    number: int = 0

    def __str__(self) -> str:
        return f"{self.policy}.{self.per_host}.{self.number}"

    @classmethod
    def parse(cls, text: str) -> ServerGroupKey:
        policy, per_host, number = text.split(".")
        return cls(policy, int(per_host), int(number))

    @property
    def is_hard(self) -> bool:
        return not self.policy.startswith("soft-")


@dataclass(frozen=True, slots=True)
class ServerRecord:
    digests: Mapping[str, str]
    """The digest of each setting that the server was created with."""
    hostname: str
    networks: tuple[str, ...]
    image: str
    flavor: str
    root_gb: int = 0
    server_group_key: ServerGroupKey | None = None
    id: str = ""
    power_state: str = "active"
    replace_request: str | None = None
    """Offline, the `replace` line that was already in the file."""
    stops_before_delete: bool = field(default=True, compare=False)
    """Whether the state has `stop_before_destroy`, which the provider reads when it deletes the server."""
    has_new_networks: bool = field(default=False, compare=False)
    """Whether a roll has changed `networks` in place, and the state still has the old ones."""
    metadata_keys: frozenset[str] = field(default=frozenset(), compare=False)
    tags: frozenset[str] = field(default=frozenset(), compare=False)


class PortOwnership(NamedTuple):
    """Identifies the managed entries in a port's stored inputs. The node's `record` input stores it."""

    foreign_group_ids: tuple[str, ...] = ()
    """The security groups that the last update included only to preserve them."""
    managed_pairs: tuple[str, ...] = ()
    """Addresses, or `endpoint:NAME`. Listed positively, because a refresh adds foreign pairs to the inputs."""
    foreign_tags: tuple[str, ...] = ()
    """The tags that the last update included only to preserve them."""


@dataclass(frozen=True, slots=True)
class PortInputs:
    """The security groups, address pairs and tags in a port's stored inputs."""

    group_ids: frozenset[str] = frozenset()
    pair_addresses: frozenset[str] = frozenset()
    """Only the pairs that use the port's own `mac_address`."""
    mac_address: str = ""
    ownership: PortOwnership = field(default_factory=PortOwnership)
    tags: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class PortRecord:
    address: str | None = None
    id: str = ""
    inputs: PortInputs = field(default=PortInputs(), compare=False)
    vnic_type: str | None = field(default=None, compare=False)
    port_security: bool | None = field(default=None, compare=False)
    """Like `vnic_type`, None if the port's inputs do not set it."""


@dataclass(frozen=True, slots=True)
class FloatingIpRecord:
    address: str | None = None
    is_existing: bool = False
    retained: bool = False
    """The stack allocated it, and the stack file now lists it as a reserved address."""
    id: str = ""
    unbinds_on_delete: bool = True
    """Whether removing it from the state disassociates the address from its port."""
    has_association: bool = False


@dataclass(frozen=True, slots=True)
class VolumeRecord:
    size_gb: int = 0
    type: str | None = None
    zone: str | None = None
    is_existing: bool = False
    attached: bool = True
    id: str = ""
    retained: bool = False
    """The stack created it, and the stack file now lists it as `existing`, so it is never deleted."""


class ServerOrigin(NamedTuple):
    """The name that a renamed pool had when the server `server_id` was created."""

    pool: str
    server_id: str


@dataclass(frozen=True, slots=True)
class NodeRecord:
    pool: str
    index: int
    role: Role
    server: ServerRecord | None = None
    generation: int = 1
    """The server's replacement trigger."""
    zone: str | None = None
    ports: Mapping[str, PortRecord] = frozendict()
    floating_ip: FloatingIpRecord | None = None
    volumes: Mapping[str, VolumeRecord] = frozendict()
    origin: ServerOrigin | None = None
    trunks: Mapping[str, TrunkRecord] = frozendict()
    """By the network of the parent port. The subports are in `ports`."""
    is_exported: bool = field(default=True, compare=False)
    """Whether the stack outputs have the node, so that an update has completed since it was added."""
    is_surge: bool = False
    """Whether a roll added the node temporarily."""


@dataclass(frozen=True)
class NetworkRecord:
    immutable_settings: Mapping[str, str]
    """The settings that cannot change, by their key in the file."""
    port_security: bool = True
    dhcp: bool = True
    routed: bool = False
    mtu: int | None = None
    has_allocation_pools: bool = False

    @property
    def is_existing(self) -> bool:
        return "existing" in self.immutable_settings


@dataclass(frozen=True)
class RouterRecord:
    immutable_settings: Mapping[str, str]
    external_network: str | None = None


@dataclass(frozen=True)
class EndpointRecord:
    immutable_settings: Mapping[str, str]
    port: PortRecord = field(default_factory=PortRecord)
    floating_ip: FloatingIpRecord | None = None
    listeners: tuple[str, ...] = ()
    """Such as `tcp/6443`."""
    allow_from: tuple[str, ...] = ()
    balancer_id: str = ""
    member_count: int | None = field(default=None, compare=False)
    """The number of members of each listener, if the record is from a state that has them."""
    has_retry_count: bool = field(default=False, compare=False)
    """Whether a health monitor has the input `max_retries_down`, whose removal would keep its value."""

    @property
    def has_balancer(self) -> bool:
        """Whether the load balancer exists. `provider` is recorded exactly then, also offline, where IDs are empty."""
        return "provider" in self.immutable_settings


class DroppedVolume(NamedTuple):
    """A data volume that the stack outputs list and the resources lack, as after a refresh found it deleted."""

    node: str
    key: str
    name: str
    id: str


@dataclass(frozen=True)
class StackRecord:
    name: str | None = None
    id: str = ""
    """A random ID for ownership tags, which distinguish the stack's orphaned resources from foreign ones."""
    project: str = ""
    region: str = ""
    protect: bool = False
    resolved_ids: Mapping[str, str] = frozendict()
    """The ID that each name of an existing resource resolved to, so that a rename in the cloud has no effect."""
    router: RouterRecord | None = None
    networks: Mapping[str, NetworkRecord] = frozendict()
    security_groups: frozenset[str] = frozenset()
    security_group_ids: Mapping[str, str] = field(default=frozendict(), compare=False)
    rules: frozenset[SecurityGroupRule] = frozenset()
    key_pairs: Mapping[str, str] = frozendict()
    """Each key pair's name in the cloud, by the suffix of its logical name."""
    has_private_key: bool = False
    digest_key: str = field(default="", repr=False)
    has_digest_key: bool = False
    server_group_keys: frozenset[tuple[str, ServerGroupKey]] = frozenset()
    server_group_ids: Mapping[tuple[str, ServerGroupKey], str] = field(default=frozendict(), compare=False)
    nodes: Mapping[str, NodeRecord] = frozendict()
    endpoints: Mapping[str, EndpointRecord] = frozendict()
    record_sets: Mapping[RecordSetKey, RecordSetRecord] = frozendict()
    ids: frozenset[str] = frozenset()
    """The IDs of all resources in the state, and of the ports that its load balancers created."""
    pending_creates: tuple[str, ...] = ()
    """A description of each resource that an interrupted update was creating."""
    magnum: MagnumRecord = field(default_factory=MagnumRecord)
    resources: tuple[StateResource, ...] = field(default=(), compare=False, repr=False)
    """The OpenStack resources that the components declared. Their stored inputs are the file as deployed."""
    dropped_volumes: tuple[DroppedVolume, ...] = ()
    former_pool_names: Mapping[str, tuple[str, ...]] = frozendict()
    cluster: StateResource | None = field(default=None, compare=False, repr=False)
    """The `Cluster` component in the state."""

    @cached_property
    def ports_by_id(self) -> dict[str, PortRecord]:
        node_ports = [port for node in self.nodes.values() for port in node.ports.values()]
        return {port.id: port for port in (*node_ports, *(endpoint.port for endpoint in self.endpoints.values()))}

    @cached_property
    def firewall_policy(self) -> FirewallPolicy:
        port_group_ids = {port.inputs.group_ids for node in self.nodes.values() for port in node.ports.values()}
        return read_firewall_policy(self.security_group_ids, self.rules, port_group_ids)

    def resolve_pair(self, key: str) -> str:
        """Return the address for `key`, an entry of `PortOwnership.managed_pairs`."""
        endpoint = self.endpoints.get(key.removeprefix("endpoint:"))
        return (endpoint and endpoint.port.address) or key
