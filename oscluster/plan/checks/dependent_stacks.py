"""Reject the removal of a network or security group that the ports of another stack use.

Neutron would reject the delete, but only after the engine has deleted the router interface or the group's rules.
"""

from oscluster import naming
from oscluster.plan.api_objects import Port
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.ownership import belongs_to_other_stack
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.record import StackRecord

_MAX_LISTED_PORTS = 5


def check_dependent_stacks(context: PlanContext, after: StackRecord) -> None:
    record = context.record
    for name, network in record.networks.items():
        if name not in after.networks and not network.is_existing:
            cloud_name = naming.get_component_name(context.spec.name, name)
            network_ids = {
                resource.id
                for resource in context.list_resources(ResourceKind.NETWORK) or ()
                if resource.name == cloud_name
            } & record.ids
            # An adopted network has another name in the cloud.
            network_ids |= {each.id for each in record.resources if (each.kind, each.name) == ("Network", cloud_name)}
            ports = [port for port in _list_other_stacks_ports(context) if port.attributes["network_id"] in network_ids]
            _reject_if_used(context, ("networks", name), f"the network {name}", ports)
    for name, group_id in record.security_group_ids.items():
        if name not in after.security_groups:
            ports = [
                port for port in _list_other_stacks_ports(context) if group_id in port.attributes["security_groups"]
            ]
            _reject_if_used(
                context, ("pools",), f"the security group {naming.get_component_name(context.spec.name, name)}", ports
            )


def _list_other_stacks_ports(context: PlanContext) -> list[CloudResource[Port]]:
    # An adopted port has no ownership tag, but its server does.
    server_ids = {
        server.id
        for server in context.list_resources(ResourceKind.SERVER) or ()
        if server.attributes.get("metadata", {}).get(naming.STACK_ID_KEY, context.record.id) != context.record.id
    }
    return [
        port
        for port in context.list_resources(ResourceKind.PORT) or ()
        if belongs_to_other_stack(port.attributes, context.record.id) or port.attributes.get("device_id") in server_ids
    ]


def _reject_if_used(context: PlanContext, path: KeyPath, subject: str, ports: list[CloudResource[Port]]) -> None:
    if ports:
        listed = ", ".join(sorted(port.name or port.id for port in ports)[:_MAX_LISTED_PORTS])
        listed += " and more" if len(ports) > _MAX_LISTED_PORTS else ""
        message = f"this would delete {subject}, which the ports of another stack use: {listed}"
        context.add_error(path, message, "Revert this edit, or first destroy that stack or move its nodes.")
