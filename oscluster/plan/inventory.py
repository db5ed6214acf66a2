"""The current state of the cloud, as far as the planner requested it. Offline, the inventory is empty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, cast


class ResourceKind(StrEnum):
    """A list that the inventory can contain. The values appear in messages, and in the state's resolved IDs."""

    SERVER = "server"
    SERVER_GROUP = "server group"
    FLAVOR = "flavor"
    ZONE = "zone"
    KEY_PAIR = "key pair"
    IMAGE = "image"
    PORT = "port"
    TRUNK = "trunk"
    NETWORK_EXTENSION = "network extension"
    FLOATING_IP = "floating IP"
    EXTERNAL_NETWORK = "external network"
    NETWORK = "network"
    NETWORK_ZONE = "network zone"
    SUBNET = "subnet"
    SUBNET_POOL = "subnet pool"
    ROUTER = "router"
    ROUTER_PORT = "router port"
    SECURITY_GROUP = "security group"
    VOLUME = "volume"
    VOLUME_TYPE = "volume type"
    DEFAULT_VOLUME_TYPE = "default volume type"
    VOLUME_ZONE = "volume zone"
    LOAD_BALANCER = "load balancer"
    LISTENER = "listener"
    LOAD_BALANCER_POOL = "load balancer pool"
    HEALTH_MONITOR = "health monitor"
    POOL_MEMBERS = "pool member"
    LOAD_BALANCER_PROVIDER = "load balancer provider"
    LOAD_BALANCER_FLAVOR = "load balancer flavor"
    LOAD_BALANCER_ZONE = "load balancer zone"
    DNS_ZONE = "DNS zone"
    RECORD_SET = "DNS record set"
    MAGNUM_TEMPLATE = "Magnum template"
    MAGNUM_CLUSTER = "Magnum cluster"


@dataclass(frozen=True, slots=True)
class CloudResource[T = Any]:
    """A resource in the cloud. `T` is a type from `oscluster.plan.api_objects`."""

    id: str
    name: str
    attributes: T = field(default=cast(Any, frozendict()), compare=False, repr=False)
    """The API's representation. Empty offline."""


class Quota(NamedTuple):
    limit: int
    used: int = 0


@dataclass(frozen=True)
class CloudInventory:
    project: str = ""
    region: str = ""
    listings: Mapping[str, Sequence[CloudResource]] = frozendict()
    """By `ResourceKind`. Omits the kinds that were not requested, or that the user may not list."""
    quotas: Mapping[str, Quota] = frozendict()
    """Omits unlimited quotas."""
    services: frozenset[str] | None = None
    skipped: tuple[str, ...] = ()
    """The lists and quotas that the cloud denied, whose checks are skipped."""
    secrets: Mapping[str, str] | None = field(default=None, repr=False)
    """The stack's config, for `%secret:NAME%`."""
