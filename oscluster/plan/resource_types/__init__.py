"""The registry of OpenStack resource types: how to list, compare, create and import each, and what deletes it."""

from collections.abc import Mapping

from oscluster.plan.resource_types import dns, load_balancers, magnum, networks, ports, security_groups, servers
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import ResourceType

__all__ = ["RESOURCE_TYPES", "Listing", "ResourceType", "get_deleted_classes"]

# In dependency order, which is the order of imports.
RESOURCE_TYPES: Mapping[str, ResourceType] = {
    resource_type.pulumi_class: resource_type
    for module in (networks, security_groups, ports, servers, load_balancers, dns, magnum)
    for resource_type in module.TYPES
}


def get_deleted_classes(change_kind: str) -> list[str]:
    """Return the Pulumi classes that a `DestructiveChange` of `change_kind` deletes."""
    return [name for name, each in RESOURCE_TYPES.items() if change_kind in each.destructive_changes]
