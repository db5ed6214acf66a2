from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
from pulumi_openstack import networking

from oscluster import naming

from .args import Args, Managed
from .component import Component


@dataclass(frozen=True, kw_only=True)
class RouterArgs(Args):
    """The arguments of a `Router`."""

    external_network_id: pulumi.Input[str] | None = None
    """The network of the gateway. Default: no gateway."""
    existing_id: pulumi.Input[str] | None = None
    """A router to reference instead. Default: create one."""
    snat: pulumi.Input[bool] | None = None
    """Whether the gateway translates source addresses. Default: the cloud's setting."""
    zone_hints: Sequence[pulumi.Input[str]] = ()
    """Neutron availability zones, applied only at creation."""
    managed: Managed | None = None

    def _validate(self) -> None:
        self._check_lists("zone_hints")
        self._check_exclusive("existing_id", "external_network_id", "snat", "zone_hints")
        if self.snat is not None and self.external_network_id is None:
            self._reject("snat", "requires external_network_id")


class Router(Component):
    """A router, or a reference to an existing one."""

    router_id: pulumi.Output[str]
    """The ID, for `SubnetArgs.router_id`."""

    def __init__(self, name: str, args: RouterArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.ROUTER, name, args.managed, opts)
        self.router_id = pulumi.Output.from_input(args.existing_id) if args.existing_id else self._declare_router(args)
        self.register_attributes("router_id")

    def _declare_router(self, args: RouterArgs) -> pulumi.Output[str]:
        return networking.Router(
            self.name,
            name=self.name,
            external_network_id=args.external_network_id,
            enable_snat=args.snat,
            availability_zone_hints=list(args.zone_hints) or None,
            **self.get_ownership_inputs(),
            opts=self.get_child_options(ignore_changes=["name", "availability_zone_hints"]),
        ).id
