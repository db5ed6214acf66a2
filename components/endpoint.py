from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_network

import pulumi
from pulumi_openstack import loadbalancer, networking

from oscluster import naming
from oscluster.spec.models.health_check import PROXY_POOL_PROTOCOLS

from .args import Args, Managed
from .component import Component
from .floating_ip import FloatingIpArgs, declare_floating_ip
from .health_check import HealthCheckArgs, declare_monitor
from .port import PortArgs, declare_port, select_ipv4_subnet_id, select_primary_address


@dataclass(frozen=True, kw_only=True)
class LoadBalancerArgs(Args):
    """An Octavia load balancer. `provider`, `flavor_id` and `zone` are applied only at creation."""

    listeners: Mapping[int, int]
    """The member port by listener port, such as `{443: 6443}`."""
    protocol: str = "tcp"
    """`tcp` or `udp`."""
    provider: str | None = None
    """Such as `amphora` or `ovn`. Default: the cloud's."""
    flavor_id: pulumi.Input[str] | None = None
    """The Octavia flavor. Default: the cloud's."""
    zone: pulumi.Input[str] | None = None
    """The Octavia availability zone. Default: the cloud's."""
    idle_timeout_seconds: int = 3600
    """The timeout of an idle TCP connection. `ovn` has none."""
    allowed_cidrs: Sequence[pulumi.Input[str]] = ()
    """The allowed clients. Default: all. With `ovn`, use the members' security groups instead."""
    health_check: HealthCheckArgs | None = None
    """Default: a connection attempt every 10 seconds."""
    proxy_protocol: str | None = None
    """`v1` or `v2`, to send each client's address to the members. A change interrupts traffic."""
    creates_port: bool = False
    """Let the provider create the port, as `ovn` requires. Never change it for a deployed load balancer."""
    managed: Managed | None = None

    def _validate(self) -> None:
        ports = [*self.listeners, *self.listeners.values()] if isinstance(self.listeners, Mapping) else []
        if not ports or not all(type(port) is int and 1 <= port <= 65535 for port in ports):
            self._reject("listeners", "must be a non-empty mapping of ports from 1 to 65535")
        self._check_choice("protocol", ("tcp", "udp"))
        self._check_integer("idle_timeout_seconds", 1, allow_output=False)
        self._check_lists("allowed_cidrs")
        self._check_format("allowed_cidrs", ip_network, "a list of CIDRs")
        self._check_choice("proxy_protocol", (None, *PROXY_POOL_PROTOCOLS))
        if not isinstance(check := self.health_check, HealthCheckArgs | None):
            self._reject("health_check", "must be a HealthCheckArgs")
        if self.provider == "ovn" and self.allowed_cidrs:
            self._reject("allowed_cidrs", "is not supported by provider 'ovn'")
        if self.provider == "ovn" or self.protocol == "udp":
            limitation = "provider 'ovn'" if self.provider == "ovn" else "protocol 'udp'"
            if self.proxy_protocol:
                self._reject("proxy_protocol", f"is not supported by {limitation}")
            if check and check.type not in (None, self.protocol):
                self._reject("health_check", f"has a type that is not supported by {limitation}")


@dataclass(frozen=True, kw_only=True)
class EndpointArgs(Args):
    """The arguments of an `Endpoint`."""

    port: PortArgs
    """The port that holds the address."""
    load_balancer: LoadBalancerArgs | None = None
    """Default: a virtual IP. Add its `address` to the nodes' `PortArgs.allowed_addresses`."""
    floating_ip: FloatingIpArgs | None = None
    """Default: none."""
    managed: Managed | None = None

    def _validate(self) -> None:
        if not isinstance(self.port, PortArgs):
            self._reject("port", "must be a PortArgs")
        creates_port = self.load_balancer and self.load_balancer.creates_port
        if creates_port and (self.port.security_group_ids or self.port.allowed_addresses):
            self._reject("port", "must have no security_group_ids or allowed_addresses with creates_port")


class Endpoint(Component):
    """A stable address: a load balancer or a virtual IP."""

    address: pulumi.Output[str]
    """The fixed address. It does not depend on the members, so their user data can contain it."""
    public_address: pulumi.Output[str] | None
    """The floating IP address, if it has one."""

    def __init__(self, name: str, args: EndpointArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.ENDPOINT, name, args.managed, opts)
        self._pools: list[tuple[str, pulumi.Output[str], int]] = []
        target: networking.Port | loadbalancer.LoadBalancer
        if args.load_balancer and args.load_balancer.creates_port:
            target = self._declare_load_balancer(args.load_balancer, args.port, None)
            self.address = target.vip_address
        else:
            target = declare_port(self, name, args.port, ipv4_only=True, is_virtual_ip=not args.load_balancer)
            self.address = target.all_fixed_ips.apply(select_primary_address)
            if args.load_balancer:
                self._declare_load_balancer(args.load_balancer, args.port, target)
        self.public_address = (
            declare_floating_ip(self, args.floating_ip, target, args.port.network) if args.floating_ip else None
        )
        self.register_attributes("address", "public_address")

    def declare_members(self, addresses: pulumi.Input[Sequence[pulumi.Input[str]]]) -> None:
        """Forward each listener to `addresses`, such as `ServerGroup.addresses`. Call it once."""
        # One resource per pool means one write to Octavia, for any number of members.
        for name, pool_id, member_port in self._pools:
            members = _build_members(addresses, member_port)
            loadbalancer.Members(name, pool_id=pool_id, members=members, opts=self.get_child_options())

    def _declare_load_balancer(
        self, args: LoadBalancerArgs, port_args: PortArgs, vip_port: networking.Port | None
    ) -> loadbalancer.LoadBalancer:
        """Declare the load balancer on `vip_port`. Without one, its provider creates a port from `port_args`."""
        network, is_new = port_args.network, not port_args.managed or port_args.managed.is_new
        ignored_inputs = ["loadbalancer_provider", "flavor_id", "availability_zone", "vip_address"]
        dependencies: pulumi.Input[Sequence[pulumi.Resource]] = network.router_interfaces
        if not vip_port:
            ignored_inputs += ["vip_port_id", "vip_network_id", "vip_subnet_id"]
            if is_new and not port_args.address:
                dependencies = network.dynamic_port_dependencies.apply(
                    lambda ports: [*ports, *network.router_interfaces]
                )
        balancer = loadbalancer.LoadBalancer(
            self.name,
            name=self.name,
            vip_port_id=vip_port.id if vip_port else None,
            vip_network_id=None if vip_port else network.network_id,
            vip_subnet_id=None if vip_port else select_ipv4_subnet_id(port_args),
            # Octavia requires the address of a port that also has a SLAAC address.
            vip_address=self.address if vip_port else port_args.address,
            loadbalancer_provider=args.provider,
            flavor_id=args.flavor_id,
            availability_zone=args.zone,
            **self.get_ownership_inputs(),
            opts=self.get_child_options(
                ignore_changes=ignored_inputs, depends_on=dependencies, delete_before_replace=True
            ),
        )
        if not vip_port and is_new and port_args.address:
            network.new_static_ports.append(balancer)
        for port, member_port in args.listeners.items():
            name = naming.get_child_name(self.name, args.protocol, port)
            self._pools.append((name, self._declare_listener(name, args, balancer.id, port), member_port))
        return balancer

    def _declare_listener(
        self, name: str, args: LoadBalancerArgs, balancer_id: pulumi.Output[str], port: int
    ) -> pulumi.Output[str]:
        """Declare a listener with its pool and health monitor, and return the pool ID."""
        protocol, is_ovn = args.protocol.upper(), args.provider == "ovn"
        idle_timeout_ms = args.idle_timeout_seconds * 1000 if protocol == "TCP" and not is_ovn else None
        listener = loadbalancer.Listener(
            name,
            name=name,
            loadbalancer_id=balancer_id,
            protocol=protocol,
            protocol_port=port,
            # OVN rejects this input. It preserves the client's address, so the members' security groups apply.
            allowed_cidrs=None if is_ovn else list(args.allowed_cidrs) or None,
            timeout_client_data=idle_timeout_ms,
            timeout_member_data=idle_timeout_ms,
            opts=self.get_child_options(),
        )
        method = "SOURCE_IP_PORT" if is_ovn else "ROUND_ROBIN"
        pool = loadbalancer.Pool(
            name,
            name=name,
            listener_id=listener.id,
            protocol=PROXY_POOL_PROTOCOLS[args.proxy_protocol] if args.proxy_protocol else protocol,
            lb_method=method,
            # A listener has one default pool.
            opts=self.get_child_options(delete_before_replace=True),
        )
        declare_monitor(self, name, pool.id, args.protocol, args.health_check)
        return pool.id


def _build_members(
    addresses: pulumi.Input[Sequence[pulumi.Input[str]]], port: int
) -> pulumi.Input[Sequence[loadbalancer.MembersMemberArgs]]:
    def build(items: Sequence[pulumi.Input[str]]) -> list[loadbalancer.MembersMemberArgs]:
        return [loadbalancer.MembersMemberArgs(address=address, protocol_port=port) for address in items]

    # Without `apply`, a preview shows the known addresses even if some are unknown.
    if isinstance(addresses, Sequence):
        return build(addresses)
    return pulumi.Output.all(addresses).apply(lambda values: build(values[0]))
