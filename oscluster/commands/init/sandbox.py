"""The sandbox's static inventory, so that a project can be configured for it while it is stopped."""

from oscluster.plan.inventory import CloudInventory, CloudResource
from oscluster.sandbox import seed
from oscluster.sandbox.daemon.layout import EXTERNAL_NETWORKS, HOSTS

CLOUD_NAME = "sandbox"
# A range reserved for documentation. The sandbox boots no guests, so no real source address is needed.
DEFAULT_ALLOW_FROM = ("203.0.113.0/24",)


def build_sandbox_inventory() -> CloudInventory:
    network_name, cidr = next(iter(EXTERNAL_NETWORKS.items()))
    listings: dict[str, list[CloudResource]] = {
        "external network": [CloudResource(network_name, network_name, {"subnets": [cidr]})],
        "image": [CloudResource(name, name, {"status": "active"}) for name in seed.IMAGE_DISTROS],
        "flavor": [CloudResource(name, name, size) for name, size in seed.FLAVORS.items()],
        "zone": [CloudResource(zone, zone) for zone in HOSTS],
        "load balancer provider": [CloudResource(name, name) for name in ("amphora", "ovn")],
    }
    return CloudInventory(listings=listings)
