"""The floating IP of a node or an endpoint."""

from dataclasses import dataclass
from ipaddress import IPv4Address

import pulumi
from pulumi_openstack import loadbalancer, networking

from .args import Args
from .component import Component
from .network import Network


@dataclass(frozen=True, kw_only=True)
class ManagedFloatingIp:
    """The planner's settings for a floating IP. See `FloatingIpPlan`.

    The planner sets both `network_name` and `address` for an address that the stack allocated and now retains.
    """

    is_transferred: bool = False
    omits_association: bool = False


@dataclass(frozen=True, kw_only=True)
class FloatingIpArgs(Args):
    """A floating IP. Exactly one of the fields is required."""

    network_name: pulumi.Input[str] | None = None
    """The external network to allocate an address from. The provider does not accept its ID."""
    address: pulumi.Input[str] | None = None
    """An allocated address to associate. It is never released."""
    managed: ManagedFloatingIp | None = None

    def _validate(self) -> None:
        self._check_exclusive("network_name", "address")
        self._check_required("address" if self.address else "network_name")
        self._check_format("address", IPv4Address, "an IPv4 address")


def declare_floating_ip(
    owner: Component, args: FloatingIpArgs, target: networking.Port | loadbalancer.LoadBalancer, network: Network
) -> pulumi.Output[str] | None:
    """Declare the floating IP of `target`, and return its address, or None while it is bound to a foreign port."""
    port_id = target.id if isinstance(target, networking.Port) else target.vip_port_id
    managed = args.managed or ManagedFloatingIp()
    is_retained = args.address is not None
    ignored_inputs = ["port_id"] if managed.is_transferred else []
    # Neutron binds an address only after the port's subnet has a router interface.
    dependencies, address = list(network.router_interfaces), None
    if args.network_name is not None:
        tags = owner.get_ownership_inputs()
        if is_retained:
            tags["description"] = owner.retained_description
        options = owner.get_child_options(
            depends_on=dependencies, ignore_changes=["pool", *ignored_inputs], retain_on_delete=is_retained or None
        )
        allocation = networking.FloatingIp(owner.name, pool=args.network_name, port_id=port_id, **tags, opts=options)
        dependencies, address = [*dependencies, allocation], allocation.address
    if args.address and not managed.omits_association:
        # Deleting the association unbinds the address from whichever port has it. Dropping a retained one does not.
        options = owner.get_child_options(
            depends_on=dependencies,
            delete_before_replace=True,
            ignore_changes=ignored_inputs,
            retain_on_delete=managed.is_transferred or None,
        )
        association = networking.FloatingIpAssociate(
            owner.name, floating_ip=args.address, port_id=port_id, opts=options
        )
        address = association.floating_ip
    return None if managed.is_transferred else address
