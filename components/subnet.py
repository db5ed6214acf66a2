from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

import pulumi
from pulumi_openstack import networking

from oscluster import naming

from .args import Args, Managed
from .component import Component


@dataclass(frozen=True, kw_only=True)
class ManagedSubnet(Managed):
    is_replaceable: bool = False
    """A new `cidr` creates a subnet, moves the ports to it, and then deletes the old subnet."""


@dataclass(frozen=True, kw_only=True)
class SubnetArgs(Args):
    """A subnet. One of `cidr`, `subnet_pool_id` and `existing_id` is required."""

    cidr: pulumi.Input[str] | None = None
    """The address range, applied only at creation."""
    subnet_pool_id: pulumi.Input[str] | None = None
    """An IPv6 subnet pool from which to allocate a /64."""
    existing_id: pulumi.Input[str] | None = None
    """A subnet of `NetworkArgs.existing_id` to reference."""
    ip_version: int | None = None
    """4 or 6. Default: that of a plain `cidr`, 6 with `subnet_pool_id`, otherwise 4."""
    router_id: pulumi.Input[str] | None = None
    """The router to attach the subnet to. Default: not routed."""
    gateway: pulumi.Input[str] | None = None
    """The gateway address. Default: the first address if routed, otherwise no gateway."""
    dhcp: bool = True
    """Whether to enable DHCP, or SLAAC for IPv6."""
    dns: Sequence[pulumi.Input[str]] = ()
    """The name servers. Default: the cloud's."""
    allocation_pools: Sequence[tuple[pulumi.Input[str], pulumi.Input[str]]] = ()
    """The first and last address of each range for dynamic addresses. Default: the whole subnet."""
    network_id: pulumi.Input[str] | None = None
    """Required by `Subnet`. `Network` sets it for its `subnets`."""
    managed: ManagedSubnet | None = None

    def get_ip_version(self) -> int:
        if self.ip_version:
            return self.ip_version
        if isinstance(self.cidr, str):
            return ip_network(self.cidr).version
        return 6 if self.subnet_pool_id else 4

    def _validate(self) -> None:
        if not (self.cidr or self.subnet_pool_id or self.existing_id):
            self._reject("cidr", "is required without subnet_pool_id or existing_id")
        self._check_lists("dns", "allocation_pools")
        self._check_exclusive("subnet_pool_id", "cidr")
        self._check_exclusive("existing_id", "subnet_pool_id", "router_id", "gateway", "dns", "allocation_pools")
        self._check_choice("ip_version", (4, 6, None))
        self._check_format("cidr", ip_network, "a CIDR without host bits, such as 10.0.0.0/24")
        self._check_format("gateway", ip_address, "an IP address")
        self._check_format("dns", ip_address, "a list of IP addresses")
        if isinstance(self.cidr, str):
            if self.get_ip_version() != ip_network(self.cidr).version:
                self._reject("ip_version", f"must match cidr {self.cidr}")
            if isinstance(self.gateway, str) and ip_address(self.gateway) not in ip_network(self.cidr):
                self._reject("gateway", f"must be in cidr {self.cidr}")


class Subnet(Component):
    """A subnet and its router interface. `Network` declares one for each of its `subnets`."""

    subnet_id: pulumi.Output[str]
    """The ID."""
    cidr: pulumi.Output[str]
    """The address range."""

    def __init__(self, name: str, args: SubnetArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        if args.network_id is None or args.existing_id:
            raise ValueError(f"Subnet {name!r} requires SubnetArgs.network_id, and does not accept existing_id")
        super().__init__(naming.SUBNET, name, args.managed, opts)
        ip_version = args.get_ip_version()
        ipv6_mode = "slaac" if ip_version == 6 and args.dhcp else None
        ignored_inputs = ["name", "subnetpool_id", "prefix_length"]
        if not (is_replaceable := args.managed and args.managed.is_replaceable):
            ignored_inputs.append("cidr")
        if ip_version == 6:
            ignored_inputs += ["enable_dhcp", "ipv6_address_mode", "ipv6_ra_mode"]
        pools = [networking.SubnetAllocationPoolArgs(start=start, end=end) for start, end in args.allocation_pools]
        subnet = networking.Subnet(
            name,
            name=name,
            network_id=args.network_id,
            cidr=args.cidr,
            ip_version=ip_version,
            subnetpool_id=args.subnet_pool_id,
            prefix_length=64 if args.subnet_pool_id else None,
            gateway_ip=args.gateway,
            # Each subnet with a gateway adds a default route to its nodes.
            no_gateway=None if args.gateway or args.router_id else True,
            enable_dhcp=args.dhcp,
            ipv6_address_mode=ipv6_mode,
            ipv6_ra_mode=ipv6_mode,
            dns_nameservers=list(args.dns) or None,
            allocation_pools=pools or None,
            **self.get_ownership_inputs(),
            opts=self.get_child_options(
                ignore_changes=ignored_inputs, delete_before_replace=False if is_replaceable else None
            ),
        )
        self.subnet_id, self.cidr = subnet.id, subnet.cidr
        self.router_interface: networking.RouterInterface | None = None
        if args.router_id:
            options = self.get_child_options(delete_before_replace=True)
            self.router_interface = networking.RouterInterface(
                name, router_id=args.router_id, subnet_id=subnet.id, opts=options
            )
        self.register_attributes("subnet_id", "cidr")
