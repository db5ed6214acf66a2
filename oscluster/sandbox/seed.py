"""Initial resources of a new sandbox: zones, flavors, images, external networks, default rules and a volume type."""

from itertools import product

from oscluster.sandbox.admin import AdminClient
from oscluster.sandbox.daemon.layout import EXTERNAL_NETWORKS, HOSTS

FLAVOR_CORES = {"m1.small": 1, "m1.medium": 2, "m1.large": 4}
FLAVORS = {name: {"vcpus": cores, "ram": 2048 * cores, "disk": 20} for name, cores in FLAVOR_CORES.items()}
IMAGE_DISTROS = {"ubuntu-24.04": "ubuntu", "debian-13": "debian", "fedora-coreos": "fedora-coreos"}


def create_flavors_and_zones(client: AdminClient) -> None:
    """Create `FLAVORS` and one host aggregate per availability zone."""
    for name, size in FLAVORS.items():
        client.ensure_resource("nova", "/v2.1/flavors", "flavor", name=name, **size)
    for zone, hosts in HOSTS.items():
        aggregate_id = client.ensure_resource(
            "nova", "/v2.1/os-aggregates", "aggregate", name=zone, availability_zone=zone
        )
        path = f"/v2.1/os-aggregates/{aggregate_id}"
        for host in sorted(set(hosts) - set(client.call_api("nova", "GET", path)["aggregate"]["hosts"])):
            client.call_api("nova", "POST", f"{path}/action", {"add_host": {"host": host}})


def create_images(client: AdminClient) -> None:
    """Create a public placeholder image for each entry of `IMAGE_DISTROS`."""
    existing = {image["name"]: image for image in client.call_api("glance", "GET", "/v2/images")["images"]}
    for name, distro in IMAGE_DISTROS.items():
        fields = {"disk_format": "raw", "container_format": "bare", "visibility": "public", "os_distro": distro}
        image = existing.get(name) or client.call_api("glance", "POST", "/v2/images", fields | {"name": name})
        if image["status"] == "queued":
            client.call_api("glance", "PUT", image["file"], bytes(4096))


def create_external_networks(client: AdminClient) -> None:
    """Create `EXTERNAL_NETWORKS`, each with one subnet, and flat on the physical network of the same name."""
    for name, cidr in EXTERNAL_NETWORKS.items():
        fields = {"router:external": True, "provider:network_type": "flat", "provider:physical_network": name}
        network_id = client.ensure_resource("neutron", "/v2.0/networks", "network", name=name, **fields)
        subnet = {"network_id": network_id, "cidr": cidr, "ip_version": 4, "enable_dhcp": False}
        client.ensure_resource("neutron", "/v2.0/subnets", "subnet", name=name, **subnet)


def create_default_rule_templates(client: AdminClient) -> None:
    """Create the templates of a new security group's rules, unless any exist.

    Neutron's migrations insert them, but the sandbox creates its tables without migrations.
    """
    path = "/v2.0/default-security-group-rules"
    if client.call_api("neutron", "GET", path)["default_security_group_rules"]:
        return
    egress = {"direction": "egress", "used_in_non_default_sg": True}
    ingress = {"direction": "ingress", "remote_group_id": "PARENT", "used_in_non_default_sg": False}
    for ethertype, rule in product(("IPv4", "IPv6"), (egress, ingress)):
        fields = rule | {"ethertype": ethertype, "used_in_default_sg": True}
        client.call_api("neutron", "POST", path, {"default_security_group_rule": fields})


def create_volume_types(client: AdminClient) -> None:
    """Create the volume type `ssd`."""
    client.ensure_resource("cinder", f"/v3/{client.project_id}/types", "volume_type", name="ssd")


STEPS = (create_flavors_and_zones, create_images, create_external_networks, create_volume_types)
