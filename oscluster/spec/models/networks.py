"""The keys of networks, the router and endpoints."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from oscluster.spec.models.health_check import HealthCheck
from oscluster.spec.models.values import (
    Address,
    AddressV4,
    FloatingIpSetting,
    Model,
    Name,
    NameOrId,
    OneOrMany,
    PortMappingSetting,
    PositiveInt,
    SourceCidr,
    State,
    SubnetV4,
    SubnetV6,
    require_pattern,
)
from oscluster.spec.parsing.limits import MAX_ENTRIES_PER_SECTION, MAX_POOLS

ETCD_PORTS = {2379, 2380}


class AllocationPool(Model):
    start: AddressV4
    """The first address of the range."""
    end: AddressV4
    """The last address of the range."""


def _parse_address_range(value: object) -> object:
    start, dash, end = value.partition("-") if isinstance(value, str) else ("", "", "")
    return {"start": start, "end": end} if dash else value


class Ipv6(Model):
    cidr: SubnetV6 | None = None
    """The IPv6 subnet. Required, unless it is allocated from `subnet_pool`."""
    subnet_pool: NameOrId | None = None
    """An existing subnet pool to allocate a /64 from."""
    dns: Annotated[OneOrMany[Address], Field(max_length=5)] = ()
    """IPv6 DNS servers."""


class Segment(Model):
    type: Literal["flat", "vlan", "vxlan", "geneve", "gre"]
    """The network type."""
    physical_network: NameOrId | None = None
    """The name of the physical network in Neutron."""
    segmentation_id: PositiveInt | None = None
    """The VLAN or tunnel ID."""


class Network(Model):
    cidr: SubnetV4 | None = None
    """The IPv4 subnet. Required, unless the network is `existing`."""
    dhcp: bool = True
    """Enable DHCP. Without it, nodes read their addresses from a config drive."""
    dns: Annotated[OneOrMany[Address], Field(max_length=5)] = ()
    """DNS servers. Default: the cloud's, which only DHCP provides. Without DHCP, `[]` confirms that there is none."""
    routed: bool | None = None
    """Attach the subnet to the router. Default: true for the first network only."""
    gateway: AddressV4 | None = None
    """The gateway address. Default: the subnet's first address if it is routed, else none."""
    allocation_pools: OneOrMany[Annotated[AllocationPool, BeforeValidator(_parse_address_range)]] = ()
    """The ranges that Neutron allocates addresses from, as `{start, end}`. Default: all except the gateway."""
    ipv6: Ipv6 | None = None
    """A second subnet, for dual stack."""
    mtu: Annotated[int, Field(ge=68, le=65535)] | None = None
    """The MTU, in bytes. Default: the cloud's. The output `networks` has the actual value."""
    port_security: bool | None = None
    """`false` disables security groups and anti-spoofing on this network."""
    open: bool = False
    """Confirms that a network without port security has no firewall. Required with a floating IP or `existing`."""
    zone_hints: OneOrMany[NameOrId] = ()
    """Neutron availability zones for the network's DHCP servers."""
    provider: Segment | None = None
    """Create a provider network on this segment. Requires the admin role; other users set `existing`."""
    existing: NameOrId | None = None
    """The name or ID of an existing network. It is never modified or deleted."""
    subnet: NameOrId | None = None
    """The subnet of the `existing` network to use. Default: Neutron selects one."""
    owner_privileges: bool = False
    """Confirms that you may set fixed addresses and address pairs on an `existing` network of another project."""
    state: State = "present"
    """`absent` deletes the network."""


class Router(Model):
    existing: NameOrId | None = None
    """An existing router to attach the subnets to. Default: a new router."""
    snat: bool | None = None
    """Enable source NAT. Sent only if set: some clouds require `true`, and most allow only admins to set it."""
    zone_hints: OneOrMany[NameOrId] = ()
    """Neutron availability zones for the router."""


class Endpoint(Model):
    pool: Annotated[OneOrMany[Name], Field(max_length=MAX_POOLS)] = ()
    """The pool whose nodes serve the endpoint, or several. The first determines the defaults. Required."""
    via: Literal["load_balancer", "virtual_ip"] = "load_balancer"
    """An Octavia load balancer, or a virtual IP that fails over between the nodes with keepalived or kube-vip."""
    ports: Annotated[OneOrMany[PortMappingSetting], Field(max_length=MAX_ENTRIES_PER_SECTION)] = ()
    """Each is a port, or the listener port and the member port as `80:30080`. Required for a load balancer."""
    protocol: Literal["tcp", "udp"] = "tcp"
    """The protocol of all `ports`."""
    network: Name | None = None
    """The network of the endpoint's address. Default: the pool's first network."""
    address: AddressV4 | None = None
    """The fixed IP address. Default: Neutron allocates one."""
    floating_ip: FloatingIpSetting | None = None
    """`true`, `false`, `absent` or a reserved address. Default: the pool's, but never on port 2379 or 2380."""
    allow_from: OneOrMany[SourceCidr] = ()
    """The source addresses and CIDRs that may connect, in addition to the cluster's nodes."""
    scheme: (
        Annotated[str, require_pattern(r"[a-z][a-z0-9+.-]*", "is not a URL scheme\nWrite one like https.")] | None
    ) = None
    """With a scheme such as `https`, the output has a URL."""
    provider: NameOrId | None = None
    """The load balancer's provider. Default: amphora, or ovn if the cloud has only that."""
    flavor: NameOrId | None = None
    """The load balancer's flavor."""
    zone: NameOrId | None = None
    """The load balancer's availability zone."""
    idle_timeout: Annotated[int, Field(ge=1, le=2_000_000)] = 3600
    """The idle connection timeout, in seconds. Octavia's default of 50 would close an API server's watches."""
    health_check: HealthCheck | None = None
    """How the load balancer checks its members. Default: a connection attempt every 10 seconds."""
    proxy_protocol: Literal["v1", "v2"] | None = None
    """Send each client's address to the members in a PROXY protocol header, which they must expect."""
    dns_name: NameOrId | None = None
    """A record for its public address, or else its fixed one, in the zone of `dns_records`. Supports `%cluster%`."""
    state: State = "present"
    """`absent` deletes the endpoint and its addresses."""

    @property
    def pools(self) -> tuple[str, ...]:
        return self.pool

    @property
    def serves_etcd(self) -> bool:
        return any(port in ETCD_PORTS for mapping in self.ports for port in mapping)
