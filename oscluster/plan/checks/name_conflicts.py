"""Reject a new cluster or node whose name is in use outside the stack."""

from collections.abc import Mapping

from oscluster import naming
from oscluster.formatting import format_value
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.ownership import belongs_to_any_stack, has_ownership_tag
from oscluster.plan.resources.network_ids import find_network_id
from oscluster.plan.resources.plans import NetworkPlan
from oscluster.state.firewall_rules import CLUSTER_GROUP

# A stopped server may be the one that the new node succeeds.
_INACTIVE_STATUSES = {"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "ERROR"}


def check_name_conflicts(context: PlanContext, networks: Mapping[str, NetworkPlan]) -> None:
    if _has_foreign_cluster_group(context):
        message = f"the stack's state is empty, but the project already has a cluster named {context.spec.name}"
        hint = "If this stack created it, restore the state with `pulumi stack import`. Otherwise change `name`."
        context.add_error(("name",), message, hint)
        return
    new_nodes = [node for node in context.spec.nodes.values() if node.name not in context.record.nodes]
    for name, network in networks.items():
        nodes = [node for node in new_nodes if name in node.networks]
        server_ids = _get_foreign_server_ids(context, network) if nodes else {}
        for node in nodes:
            if server_id := server_ids.get(_normalize_hostname(node.hostname)):
                message = (
                    f"the host name {format_value(node.hostname)} of {node.name} "
                    f"is in use on the network {name} by the running server {server_id}"
                )
                context.add_error((*node.path, "hostname"), message, "Change `hostname`, or first stop that server.")


def _has_foreign_cluster_group(context: PlanContext) -> bool:
    """Return whether the stack is new, and another stack of the project has a cluster security group with its name."""
    if context.record.name:
        return False
    group_name = naming.get_component_name(context.spec.name, CLUSTER_GROUP)
    # An administrator lists the groups of all projects, but only the ports of this one.
    ports = context.list_resources(ResourceKind.PORT) or ()
    used_ids = {group_id for port in ports for group_id in port.attributes.get("security_groups") or ()}
    return any(
        group.name == group_name and belongs_to_any_stack(group.attributes) and group.id in used_ids
        for group in context.list_resources(ResourceKind.SECURITY_GROUP) or ()
    )


def _get_foreign_server_ids(context: PlanContext, network: NetworkPlan) -> dict[str, str]:
    """Return the IDs of the running servers on `network` that are outside the stack, by host name."""
    if not (network_id := find_network_id(context, network)) and network.name not in context.record.networks:
        return {}
    ports = (context.get_resources_by_id(ResourceKind.PORT) or {}).values()
    device_ids = {port.attributes.get("device_id") for port in ports if port.attributes["network_id"] == network_id}
    return {
        _normalize_hostname(server.name): server.id
        for server in (context.get_resources_by_id(ResourceKind.SERVER) or {}).values()
        if server.id in device_ids
        and server.attributes["status"] not in _INACTIVE_STATUSES
        and server.id not in context.record.ids
        and not has_ownership_tag(server.attributes, context.record.id)
    }


def _normalize_hostname(name: str) -> str:
    """Return the host name that Nova derives from the server name `name`."""
    return name[:63].lower().translate(str.maketrans(" ._", "---"))
