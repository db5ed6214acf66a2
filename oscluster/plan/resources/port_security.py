"""Merge a port's managed security groups, address pairs and tags with those of other programs.

Neutron replaces each list as a whole. So a list is written only when its managed part must change, and then
together with the foreign entries that the cloud has now.
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from oscluster.plan.api_objects import Port
from oscluster.plan.context import PlanContext
from oscluster.plan.drift.default_egress import is_default_egress
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resources.plans import AddressPair, NetworkPlan, PortPlan
from oscluster.spec import NodeSpec
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.record import PortInputs, PortOwnership, PortRecord

_ENDPOINT_PREFIX = "endpoint:"


class _MergeResult[Entry](NamedTuple):
    needs_write: bool
    foreign_entries: tuple[Entry, ...]
    ownership: tuple[str, ...]
    """The value for this list's field of `PortOwnership`."""


def get_pair_keys(plan: PortPlan) -> tuple[str, ...]:
    """Return the managed pairs of `plan`. A virtual IP is given by name: a new endpoint has no address yet."""
    return tuple(sorted({*plan.allowed_addresses, *(_ENDPOINT_PREFIX + name for name in plan.virtual_ips)}))


def merge_foreign_entries(
    context: PlanContext, network: NetworkPlan, plan: PortPlan, previous: PortRecord, node: NodeSpec | None = None
) -> PortPlan:
    """Return `plan` adjusted so that updating the port `previous` preserves its foreign groups, pairs and tags."""
    if not previous.id:
        return plan
    live = (context.get_resources_by_id(ResourceKind.PORT) or {}).get(previous.id) or CloudResource(previous.id, "")
    inputs = previous.inputs
    # A group that is still to be created has no ID, and its name equals no ID.
    group_ids = {*(context.record.security_group_ids.get(name, name) for name in plan.groups), *plan.existing_group_ids}
    groups = _merge_list(
        group_ids, inputs.group_ids, inputs.ownership.foreign_group_ids, live.attributes.get("security_groups")
    )
    if exclusive_ids := context.record.firewall_policy.exclusive_group_ids:
        foreign_ids = tuple(each for each in groups.foreign_entries if each not in exclusive_ids)
        groups = _MergeResult(groups.needs_write, foreign_ids, foreign_ids if groups.needs_write else groups.ownership)
    tags = _merge_list(
        set(context.spec.file.tags), inputs.tags, inputs.ownership.foreign_tags, live.attributes.get("tags")
    )
    pairs = _merge_pairs(context, plan, inputs, live)
    plan = replace(
        plan,
        writes_groups=groups.needs_write,
        foreign_group_ids=groups.foreign_entries,
        writes_pairs=pairs.needs_write,
        foreign_pairs=pairs.foreign_entries,
        foreign_tags=tags.foreign_entries if tags.needs_write else None,
        ownership=PortOwnership(
            foreign_group_ids=groups.ownership, managed_pairs=pairs.ownership, foreign_tags=tags.ownership
        ),
    )
    if node and plan.port_security is False:
        _check_port_security_removal(context, (*node.path, "ports", network.name), plan, previous)
    elif network.port_security is False and not (network.existing_id or plan.port_security):
        _check_port_security_removal(context, ("networks", network.name), plan, previous)
    if node and context.spec.pools[node.pool].egress is not None:
        _warn_if_egress_overridden(context, node, plan)
    return plan


def _merge_list(
    desired: Set[str], stored: frozenset[str], stored_foreign: tuple[str, ...], live: Sequence[str] | None
) -> _MergeResult[str]:
    """Compare `desired` with the managed entries of the input `stored`, and with `live` if the cloud returned it."""
    managed = stored.difference(stored_foreign)
    actual = stored if live is None else frozenset(live)
    needs_write = desired != managed or not desired <= actual
    foreign = tuple(sorted(actual - managed - desired))
    return _MergeResult(needs_write, foreign, foreign if needs_write else stored_foreign)


def _merge_pairs(
    context: PlanContext, plan: PortPlan, inputs: PortInputs, live: CloudResource[Port]
) -> _MergeResult[AddressPair]:
    desired_keys = get_pair_keys(plan)
    desired = {context.record.resolve_pair(key) for key in desired_keys}
    managed = inputs.pair_addresses & {context.record.resolve_pair(key) for key in inputs.ownership.managed_pairs}
    actual = _get_live_pairs(inputs, live)
    needs_write = desired != managed or not actual.issuperset(map(AddressPair, desired))
    foreign = tuple(sorted(actual.difference(map(AddressPair, desired | managed))))
    # The component is saved even if the port's update fails, so the pairs to remove stay listed as managed.
    keys = tuple(sorted({*desired_keys, *(managed - desired)})) if needs_write else inputs.ownership.managed_pairs
    return _MergeResult(needs_write, foreign, keys)


def _get_live_pairs(inputs: PortInputs, live: CloudResource[Port]) -> set[AddressPair]:
    if "allowed_address_pairs" not in live.attributes:
        return set(map(AddressPair, inputs.pair_addresses))
    return {
        AddressPair(pair["ip_address"], "" if pair["mac_address"] == inputs.mac_address else pair["mac_address"])
        for pair in live.attributes["allowed_address_pairs"]
    }


def _check_port_security_removal(context: PlanContext, path: KeyPath, plan: PortPlan, previous: PortRecord) -> None:
    """Reject `port_security: false` at `path` while the port has foreign entries, which Neutron would not allow."""
    options = [f"--security-group {group_id}" for group_id in plan.foreign_group_ids]
    options += [
        f"--allowed-address ip-address={pair.ip_address}" + (pair.mac_address and f",mac-address={pair.mac_address}")
        for pair in plan.foreign_pairs
    ]
    if options:
        message = f"the port {previous.id} has security groups or address pairs that this stack does not manage"
        hint = f"Keep `port_security`, or first remove them: openstack port unset {' '.join(options)} {previous.id}"
        context.add_error((*path, "port_security"), message, hint)


def _warn_if_egress_overridden(context: PlanContext, node: NodeSpec, plan: PortPlan) -> None:
    groups = context.get_resources_by_id(ResourceKind.SECURITY_GROUP) or {}
    # The groups of an adopted cluster are in the state, and lose their rules when the firewall changes.
    for group in (groups[id_] for id_ in plan.foreign_group_ids if id_ in groups and id_ not in context.record.ids):
        if any(map(is_default_egress, group.attributes.get("security_group_rules", ()))):
            message = f"another program attached the security group {group.id} to {node.pool}, and it allows all egress"
            hint = "It overrides `egress`. Delete its egress rules, or detach it."
            context.add_warning(("pools", node.pool, "egress"), message, hint)
