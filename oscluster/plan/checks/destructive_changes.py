"""The final check: a plan deletes or replaces only what the stack file requests, whatever the other checks miss."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from oscluster.plan.checks.unattached_subnets import is_subnet_replaceable
from oscluster.plan.context import PlanContext
from oscluster.plan.magnum.planner import find_magnum_deletions
from oscluster.state.record import NodeRecord, StackRecord


class DestructiveChange(NamedTuple):
    kind: str
    """server, port, volume, floating IP, network or endpoint."""
    owner: str
    """The node, network or endpoint."""
    child_name: str = ""
    """A port's network, a volume's name, or `endpoint` for an endpoint's floating IP."""


def find_destructive_changes(before: StackRecord, after: StackRecord) -> Iterator[DestructiveChange]:
    """Yield each resource of `before` that is deleted or replaced in `after`."""
    for name, node in before.nodes.items():
        yield from _find_node_changes(name, node, after.nodes.get(name) or NodeRecord(node.pool, node.index, node.role))
    for name, network in before.networks.items():
        next_network = after.networks.get(name)
        if not network.is_existing and not (
            next_network and network.immutable_settings.items() <= next_network.immutable_settings.items()
        ):
            yield DestructiveChange("network", name)
    for name, endpoint in before.endpoints.items():
        next_endpoint = after.endpoints.get(name)
        if not next_endpoint or not endpoint.immutable_settings.items() <= next_endpoint.immutable_settings.items():
            yield DestructiveChange("endpoint", name)
        if endpoint.floating_ip and not (next_endpoint and next_endpoint.floating_ip):
            yield DestructiveChange("floating IP", name, "endpoint")


def _find_node_changes(name: str, node: NodeRecord, next_node: NodeRecord) -> Iterator[DestructiveChange]:
    if node.server and (next_node.server != node.server or next_node.generation != node.generation):
        yield DestructiveChange("server", name)
    if node.floating_ip and not next_node.floating_ip:
        yield DestructiveChange("floating IP", name)
    yield from (
        DestructiveChange("port", name, network)
        for network, port in node.ports.items()
        if next_node.ports.get(network) != port
    )
    for key, volume in node.volumes.items():
        next_volume = next_node.volumes.get(key)
        if (
            not next_volume
            or (next_volume.id, next_volume.is_existing) != (volume.id, volume.is_existing)
            or next_volume.size_gb < volume.size_gb
        ):
            yield DestructiveChange("volume", name, key)


def check_destructive_changes(context: PlanContext, after: StackRecord, replaced: Collection[str]) -> None:
    descriptions = [
        " ".join(filter(None, (change.kind, change.child_name, "of", change.owner)))
        for change in find_destructive_changes(context.record, after)
        if not _is_requested(context, change, replaced)
    ]
    hint = "Revert the edit, or set `state: absent` on the resource to delete it."
    for description in [*descriptions, *find_magnum_deletions(context, after.magnum)]:
        context.add_error((), f"this change would delete the {description} without `state: absent`", hint)


def _is_requested(context: PlanContext, change: DestructiveChange, replaced: Collection[str]) -> bool:
    """Return whether the stack file requests `change`, by `absent`, `replace` or a lower `count`."""
    spec, file = context.spec, context.spec.file
    if change.kind == "network":
        is_absent = change.owner in file.networks and file.networks[change.owner].state == "absent"
        return is_absent or is_subnet_replaceable(context, change.owner)
    if change.kind == "endpoint" or (change.kind, change.child_name) == ("floating IP", "endpoint"):
        if not (endpoint := file.endpoints.get(change.owner)):
            return False
        return endpoint.state == "absent" or (change.kind == "floating IP" and endpoint.floating_ip == "absent")
    node = context.record.nodes[change.owner]
    if change.owner not in spec.nodes:
        is_removed_by_count = node.pool in spec.pools and node.role in ("worker", "other") and not node.volumes
        return is_removed_by_count or spec.is_absent(node.pool, node.index)
    settings = spec.nodes[change.owner].settings
    if change.kind == "volume":
        return change.child_name in settings.volumes and settings.volumes[change.child_name].state == "absent"
    if change.kind == "floating IP":
        return settings.floating_ip == "absent"
    is_detached_port = change.kind == "port" and not (node.server and change.child_name in node.server.networks)
    return change.owner in replaced or is_detached_port
