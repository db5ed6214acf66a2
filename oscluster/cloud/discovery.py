"""Fetch the resources from which `oscluster init` selects its defaults."""

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.inventory import fetch_inventory
from oscluster.plan.inventory import CloudInventory, ResourceKind

_KINDS = (
    ResourceKind.EXTERNAL_NETWORK,
    ResourceKind.NETWORK,
    # Routers and floating IPs show which external network the project already uses.
    ResourceKind.ROUTER,
    ResourceKind.FLOATING_IP,
    ResourceKind.IMAGE,
    ResourceKind.FLAVOR,
    ResourceKind.ZONE,
    ResourceKind.LOAD_BALANCER_PROVIDER,
)


def discover_cloud(name: str) -> CloudInventory:
    """Return the inventory of the clouds.yaml entry `name`, using only read requests."""
    return fetch_inventory(OpenStackClient({"cloud": name}), dict.fromkeys(_KINDS, ()))
