"""The cloud's IDs for a planned network. The record has the stack's IDs, but not by network."""

from oscluster.plan.api_objects import Subnet
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resources.plans import NetworkPlan


def find_network_id(context: PlanContext, network: NetworkPlan) -> str | None:
    """Return the ID of `network`, or None if it is managed and the inventory has no subnet of it."""
    if network.existing_id or not (previous := context.record.networks.get(network.name)):
        return network.existing_id
    # The CIDRs of a stack's networks do not overlap.
    cidr = previous.immutable_settings.get("cidr")
    for subnet in context.list_resources(ResourceKind.SUBNET) or ():
        if subnet.id in context.record.ids and subnet.attributes["cidr"] == cidr:
            return str(subnet.attributes["network_id"])
    return None


def list_network_subnets(context: PlanContext, network_id: str | None) -> list[CloudResource[Subnet]]:
    """Return the subnets of the network `network_id` that the user can see."""
    subnets = context.list_resources(ResourceKind.SUBNET) or ()
    return [subnet for subnet in subnets if subnet.attributes["network_id"] == network_id]


def get_foreign_owner(context: PlanContext, network: NetworkPlan) -> str | None:
    """Return the ID of the project that owns `network`, if that is known and is not the stack's project."""
    if not network.existing_id:
        return None
    live = (context.get_resources_by_id(ResourceKind.NETWORK) or {}).get(network.existing_id)
    project_id: str | None = live.attributes.get("project_id") if live else None
    return project_id if project_id != context.inventory.project else None
