"""The trunk of a node's port."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pulumi
from pulumi_openstack import networking

from oscluster import naming

from .args import Args
from .component import Component
from .port import PortArgs, declare_port


@dataclass(frozen=True, kw_only=True)
class ManagedTrunk:
    """The planner's settings for a trunk. See `TrunkPlan`."""

    writes_subports: bool = True
    foreign_subports: Sequence[tuple[str, str, int]] = ()


@dataclass(frozen=True, kw_only=True)
class TrunkArgs(Args):
    """A trunk. Its subports have the MAC address of the parent port, and are not attached to the server."""

    vlan_ids: Mapping[str, int] = frozendict()
    """The VLAN ID of each subport, by its key in `NodeArgs.ports`. Default: existing subports are left unchanged."""
    managed: ManagedTrunk | None = None

    def _validate(self) -> None:
        if not isinstance(self.vlan_ids, Mapping):
            self._reject("vlan_ids", "must be a mapping of port keys to VLAN IDs")
        vlan_ids = list(self.vlan_ids.values())
        if not all(type(each) is int and 1 <= each <= 4094 for each in vlan_ids) or len(set(vlan_ids)) < len(vlan_ids):
            self._reject("vlan_ids", "must have distinct integers from 1 to 4094")


def declare_node_ports(
    node: Component, ports: Mapping[str, PortArgs], trunks: Mapping[str, TrunkArgs]
) -> tuple[dict[str, networking.Port], dict[str, networking.Trunk]]:
    """Declare the `ports` and `trunks` of `node`, and return both by key."""
    parent_keys = {key: parent for parent, trunk in trunks.items() for key in trunk.vlan_ids}
    declared: dict[str, networking.Port] = {}
    for key in sorted(ports, key=lambda key: key in parent_keys):
        parent = declared[parent_keys[key]] if key in parent_keys else None
        declared[key] = declare_port(node, naming.get_child_name(node.name, key), ports[key], trunk_parent=parent)
    return declared, {
        key: _declare_trunk(node, naming.get_child_name(node.name, key), trunk, declared[key], declared)
        for key, trunk in trunks.items()
    }


def check_trunk_keys(ports: Mapping[str, PortArgs], trunks: Mapping[str, TrunkArgs]) -> None:
    """Raise unless each parent and subport in `trunks` is a distinct key of `ports`."""
    keys = [key for parent, trunk in trunks.items() for key in (parent, *trunk.vlan_ids)]
    if len(set(keys)) < len(keys) or not ports.keys() >= set(keys):
        raise ValueError(f"NodeArgs.trunks must use each of the ports {list(ports)} at most once; got {keys}")
    for parent, trunk in trunks.items():
        if not ports[parent].address and any(ports[key].address for key in trunk.vlan_ids):
            raise ValueError(f"NodeArgs.ports[{parent!r}].address is required, because one of its subports has one")


def _declare_trunk(
    node: Component, name: str, args: TrunkArgs, parent: networking.Port, ports: Mapping[str, networking.Port]
) -> networking.Trunk:
    """Declare the trunk `name` on `parent`, with subports from `ports`."""
    managed = args.managed or ManagedTrunk(writes_subports=bool(args.vlan_ids))
    subports: list[tuple[pulumi.Input[str], str, int]] = [
        (ports[key].id, "vlan", vlan_id) for key, vlan_id in args.vlan_ids.items()
    ]
    subports += managed.foreign_subports
    return networking.Trunk(
        name,
        name=name,
        port_id=parent.id,
        # The provider reads it back, and treats an unset input as false.
        admin_state_up=True,
        sub_ports=[
            networking.TrunkSubPortArgs(port_id=port_id, segmentation_type=kind, segmentation_id=segmentation_id)
            for port_id, kind, segmentation_id in subports
        ],
        **node.get_ownership_inputs(),
        opts=node.get_child_options(ignore_changes=None if managed.writes_subports else ["sub_ports"]),
    )
