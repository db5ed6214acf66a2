"""The port of a node or an endpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, ip_address, ip_network
from typing import get_args

import pulumi
from pulumi_openstack import networking

from oscluster.spec.models.firewall import VnicType

from .args import Args
from .component import Component
from .network import Network


@dataclass(frozen=True, kw_only=True)
class ManagedPort:
    """The planner's settings for a port. See `PortPlan`."""

    is_new: bool = True
    writes_groups: bool = True
    writes_pairs: bool | None = None
    foreign_group_ids: Sequence[str] = ()
    foreign_pairs: Sequence[tuple[str, str]] = ()
    foreign_tags: Sequence[str] | None = ()


_UNMANAGED = ManagedPort()


@dataclass(frozen=True, kw_only=True)
class PortArgs(Args):
    """A port. It keeps its addresses when the server is replaced."""

    network: Network
    """The network of the port."""
    address: pulumi.Input[str] | None = None
    """A static IPv4 address, applied only at creation. Default: Neutron allocates one."""
    security_group_ids: Sequence[pulumi.Input[str]] = ()
    """Default: none, not even the project's default group, so port security drops all traffic."""
    allowed_addresses: Sequence[pulumi.Input[str]] = ()
    """Additional source addresses or CIDRs, such as a virtual IP. Default: existing pairs are left unchanged."""
    port_security: bool | None = None
    """Overrides the network's setting. Removing it leaves the port's value unchanged."""
    vnic_type: str | None = None
    """The binding type, such as `direct` for SR-IOV, applied only at creation. Default: `normal`."""
    managed: ManagedPort | None = None

    @property
    def effective_port_security(self) -> pulumi.Input[bool] | None:
        """The value to send to Neutron, or None for the cloud's default."""
        if self.port_security is not None or self.network.args.existing_id:
            return self.port_security
        return self.network.args.port_security

    def _validate(self) -> None:
        if not isinstance(self.network, Network):
            self._reject("network", "must be a Network")
        self._check_lists("security_group_ids", "allowed_addresses")
        self._check_format("address", IPv4Address, "an IPv4 address")
        self._check_format("allowed_addresses", ip_network, "a list of IP addresses or CIDRs")
        self._check_choice("port_security", (True, False, None))
        self._check_choice("vnic_type", (*get_args(VnicType), None))
        if self.effective_port_security is False and self.security_group_ids:
            self._reject("security_group_ids", "requires a network with port_security")
        if self.port_security is False and self.allowed_addresses:
            self._reject("allowed_addresses", "requires port_security")
        for subnet in self.network.args.subnets if isinstance(self.address, str) else ():
            is_ipv4_cidr = isinstance(subnet.cidr, str) and subnet.get_ip_version() == 4
            if is_ipv4_cidr and not _contains_address(subnet.cidr, self.address):
                self._reject("address", f"must be in cidr {subnet.cidr}")


def declare_port(
    owner: Component,
    name: str,
    args: PortArgs,
    *,
    ipv4_only: bool = False,
    is_virtual_ip: bool = False,
    trunk_parent: networking.Port | None = None,
) -> networking.Port:
    """Declare the port `name` as a child of `owner`. `trunk_parent` is set for a subport."""
    network, managed = args.network, args.managed or _UNMANAGED
    group_ids = list(args.security_group_ids)
    pairs = [networking.PortAllowedAddressPairArgs(ip_address=address) for address in args.allowed_addresses]
    writes_pairs = bool(pairs) if managed.writes_pairs is None else managed.writes_pairs
    ignored_inputs = ["extra_dhcp_options"]
    if not any(subnet.managed and subnet.managed.is_replaceable for subnet in network.args.subnets):
        ignored_inputs.append("fixed_ips")
    if writes_pairs:
        pairs += [
            networking.PortAllowedAddressPairArgs(ip_address=address, mac_address=mac_address or None)
            for address, mac_address in managed.foreign_pairs
        ]
    else:
        ignored_inputs.append("allowed_address_pairs")
    if managed.writes_groups:
        group_ids += managed.foreign_group_ids
    else:
        ignored_inputs += ["security_group_ids", "no_security_groups"]
    if managed.foreign_tags is None:
        ignored_inputs.append("tags")
    if args.vnic_type:
        # Nova writes the binding's profile, and Neutron rejects a new type while the port is bound.
        ignored_inputs.append("binding")
    if trunk_parent:
        ignored_inputs.append("mac_address")
    dependencies = network.virtual_ip_dependencies if is_virtual_ip else network.dynamic_port_dependencies
    port = networking.Port(
        name,
        name=name,
        network_id=network.network_id,
        fixed_ips=_build_fixed_ips(network, args.address, ipv4_only) or None,
        security_group_ids=group_ids or None,
        # If both inputs are unset, Neutron applies the project's default group.
        no_security_groups=None if group_ids else True,
        port_security_enabled=args.effective_port_security,
        binding=networking.PortBindingArgs(vnic_type=args.vnic_type) if args.vnic_type else None,
        # A guest's VLAN interface inherits the parent's MAC address, and port security drops any other.
        mac_address=trunk_parent.mac_address if trunk_parent else None,
        allowed_address_pairs=pairs or None,
        description=owner.ownership_tags.description,
        tags=[*owner.ownership_tags.tags, *(managed.foreign_tags or ())] or None,
        opts=owner.get_child_options(
            ignore_changes=ignored_inputs,
            depends_on=dependencies if managed.is_new and not args.address else None,
        ),
    )
    if managed.is_new and args.address:
        network.new_static_ports.append(port)
        if not all(isinstance(address, str) for address in args.allowed_addresses):
            network.ports_with_unresolved_pairs.add(port)
    return port


def select_ipv4_subnet_id(args: PortArgs) -> pulumi.Input[str | None]:
    """Return the subnet of the port's IPv4 address, or None if Neutron selects it."""
    fixed_ips = _build_fixed_ips(args.network, args.address, ipv4_only=True)
    return fixed_ips[0].subnet_id if fixed_ips else None


def select_primary_address(addresses: Sequence[str] | None) -> str:
    """Return the IPv4 address among a port's `addresses`, or else the first. They are None if `--target` skips it."""
    return min(addresses or (), key=lambda address: ":" in address, default="")


def _build_fixed_ips(
    network: Network, address: pulumi.Input[str] | None, ipv4_only: bool
) -> list[networking.PortFixedIpArgs]:
    subnets, managed = network.subnets, network.args.managed
    if address and not subnets and not managed:
        return [networking.PortFixedIpArgs(ip_address=address)]
    if managed and managed.any_subnet:
        matching_subnets = [subnet for subnet in subnets if _contains_address(subnet.cidr, address)]
        ipv6_subnets = [subnet for subnet in subnets if subnet.ip_version == 6]
        subnets = matching_subnets + ipv6_subnets[:1] if matching_subnets else []
    return [
        networking.PortFixedIpArgs(subnet_id=subnet.id, ip_address=address if subnet.ip_version == 4 else None)
        for subnet in subnets
        if subnet.ip_version == 4 or not ipv4_only
    ]


def _contains_address(cidr: object, address: object) -> bool:
    return isinstance(cidr, str) and isinstance(address, str) and ip_address(address) in ip_network(cidr)
