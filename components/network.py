from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pulumi
from pulumi_openstack import networking

from oscluster import naming

from .args import Args, Managed
from .component import Component
from .subnet import Subnet, SubnetArgs


@dataclass(frozen=True, kw_only=True)
class SegmentArgs(Args):
    """The segment of a provider network, which usually requires the admin role."""

    network_type: pulumi.Input[str]
    """Such as `vlan` or `flat`."""
    physical_network: pulumi.Input[str] | None = None
    """The name of the physical network."""
    segmentation_id: pulumi.Input[int] | None = None
    """The VLAN ID or VNI. Default: Neutron allocates one."""

    def _validate(self) -> None:
        self._check_required("network_type")


@dataclass(frozen=True, kw_only=True)
class ManagedNetwork(Managed):
    any_subnet: bool = False
    """`subnets` lists all subnets of an existing network, and Neutron selects one for each port."""


@dataclass(frozen=True, kw_only=True)
class NetworkArgs(Args):
    """The arguments of a `Network`."""

    subnets: Sequence[SubnetArgs] = ()
    """At most one per IP version. Optional with `existing_id`: Neutron then selects one for each port."""
    existing_id: pulumi.Input[str] | None = None
    """A network to reference instead. Default: create one."""
    existing_name: pulumi.Input[str] | None = None
    """The name of that network. Default: the provider looks it up for each server."""
    mtu: pulumi.Input[int] | None = None
    """Default: the cloud's."""
    port_security: pulumi.Input[bool] | None = None
    """Whether its ports apply security groups and anti-spoofing. Default: the cloud's setting."""
    zone_hints: Sequence[pulumi.Input[str]] = ()
    """Neutron availability zones, applied only at creation."""
    segment: SegmentArgs | None = None
    """Applied only at creation. Default: a tenant network."""
    managed: ManagedNetwork | None = None

    def _validate(self) -> None:
        self._check_lists("subnets", "zone_hints")
        self._check_items("subnets", self.subnets, SubnetArgs)
        self._check_integer("mtu", 68)
        self._check_exclusive("existing_id", "port_security", "zone_hints", "segment")
        if not (self.subnets or self.existing_id):
            self._reject("subnets", "must not be empty without existing_id")
        if any(bool(subnet.existing_id) != bool(self.existing_id) for subnet in self.subnets):
            self._reject("existing_id", "must be set if and only if each subnet has an existing_id")
        ip_versions = [subnet.get_ip_version() for subnet in self.subnets]
        if len(set(ip_versions)) < len(ip_versions):
            raise ValueError(f"NetworkArgs.subnets must have at most one subnet per IP version; got {ip_versions}")


class SubnetReference(NamedTuple):
    id: pulumi.Input[str]
    cidr: pulumi.Input[str] | None
    ip_version: int


class Network(Component):
    """A network with its subnets, or a reference to an existing one."""

    network_id: pulumi.Output[str]
    """The ID."""
    subnet_ids: pulumi.Output[list[str]]
    """The subnet IDs, in the order of `subnets`."""
    mtu: pulumi.Output[int | None]
    """The MTU. For an existing network, the value of `NetworkArgs.mtu`."""
    router_interfaces: list[pulumi.Resource]
    """The dependencies of a resource that needs a route, such as a floating IP."""

    def __init__(self, name: str, args: NetworkArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.NETWORK, name, args.managed, opts)
        self.args = args
        self.cloud_name = args.existing_name if args.existing_id else name
        self.router_interfaces = []
        self.new_static_ports: list[pulumi.Resource] = []
        # Resolved after the whole program is declared. A dynamic port waits for these, or it could take their address.
        self.dynamic_port_dependencies = pulumi.Output.from_input(None).apply(lambda _: self.new_static_ports)
        # A virtual IP cannot wait for the ports whose address pairs may contain it.
        self.ports_with_unresolved_pairs: set[pulumi.Resource] = set()
        self.virtual_ip_dependencies = self.dynamic_port_dependencies.apply(
            lambda ports: [port for port in ports if port not in self.ports_with_unresolved_pairs]
        )
        if args.existing_id:
            self.network_id, self.mtu = pulumi.Output.from_input(args.existing_id), pulumi.Output.from_input(args.mtu)
            self.subnets = [
                SubnetReference(subnet.existing_id or "", subnet.cidr, subnet.get_ip_version())
                for subnet in args.subnets
            ]
        else:
            network = self._declare_network()
            self.network_id, self.mtu = network.id, network.mtu
            self.subnets = [self._declare_subnet(subnet) for subnet in args.subnets]
        self.subnet_ids = pulumi.Output.all(*(subnet.id for subnet in self.subnets))
        self.register_attributes("network_id", "subnet_ids", "mtu")

    def _declare_network(self) -> networking.Network:
        args = self.args
        return networking.Network(
            self.name,
            name=self.name,
            mtu=args.mtu,
            port_security_enabled=args.port_security,
            availability_zone_hints=list(args.zone_hints) or None,
            segments=[networking.NetworkSegmentArgs(**vars(args.segment))] if args.segment else None,
            **self.get_ownership_inputs(),
            opts=self.get_child_options(ignore_changes=["name", "availability_zone_hints", "segments"]),
        )

    def _declare_subnet(self, args: SubnetArgs) -> SubnetReference:
        name = naming.get_child_name(self.name, f"v{args.get_ip_version()}")
        subnet = Subnet(name, replace(args, network_id=self.network_id), self.get_child_options())
        if subnet.router_interface:
            self.router_interfaces.append(subnet.router_interface)
        return SubnetReference(subnet.subnet_id, subnet.cidr, args.get_ip_version())
