"""Which cloud resources conflict with a destroy. The end-to-end tests show that a conflict deletes nothing."""

from types import SimpleNamespace

import pytest

from oscluster import naming
from oscluster.provider.destroy import find_destroy_conflicts

KINDS = ("Network", "SecGroup", "Router", "Port", "Instance", "Volume", "FloatingIp", "FloatingIpAssociate", "Cluster")
PORT = {
    "id": "p",
    "name": "east-0",
    "network_id": "",
    "device_id": "",
    "fixed_ips": [],
    "description": "oscluster:east",
}
ROUTER_PORT = PORT | {"device_id": "Router", "fixed_ips": [{"subnet_id": "s"}], "description": ""}
VOLUME = {"id": "Volume", "name": "data", "attachments": [{"server_id": "other"}]}
FLOATING_IP = {"id": "FloatingIp", "floating_ip_address": "198.51.100.1", "port_id": "other"}


def get_messages(listings, **entry_options):
    """Return the conflict messages for a state that has one resource of each kind, whose ID is that kind."""
    entries = [{"urn": "::lab", "type": naming.CLUSTER, "inputs": {"record": {"id": "lab"}}}]
    entries += [
        {"urn": f"::{kind}", "type": f"openstack:module:{kind}", "custom": True, "id": kind, **entry_options}
        for kind in KINDS
    ]
    cloud = SimpleNamespace(list=lambda service, path, key: listings.get(key, []))
    return [diagnostic.message for diagnostic in find_destroy_conflicts(cloud, {"deployment": {"resources": entries}})]


@pytest.mark.parametrize(
    ("listings", "expected"),
    [
        ({"ports": [PORT | {"network_id": "Network"}]}, "east-0"),
        ({"ports": [PORT | {"security_groups": ["SecGroup"]}]}, "east-0"),
        ({"ports": [ROUTER_PORT], "subnets": [{"id": "s", "name": "east-v4", "description": "oscluster:east"}]}, "-v4"),
        ({"clusters": [{"uuid": "other", "name": "apps", "fixed_network": "Network"}]}, "Magnum cluster apps"),
        ({"volumes": [VOLUME]}, "volume data"),
        ({"floatingips": [FLOATING_IP]}, "198.51.100.1"),
        ({"floatingips": [FLOATING_IP | {"id": "FloatingIpAssociate"}]}, "198.51.100.1"),
    ],
)
def test_resource_used_by_another_stack_conflicts_unless_retained(listings, expected):
    (message,) = get_messages(listings)
    assert expected in message
    assert get_messages(listings, retainOnDelete=True) == []


def test_managed_and_unrelated_resources_do_not_conflict():
    listings = {
        "ports": [PORT, PORT | {"id": "Port", "network_id": "Network", "description": "oscluster:lab"}],
        "clusters": [{"uuid": "Cluster", "fixed_network": "Network"}],
        "volumes": [VOLUME | {"attachments": [{"server_id": "Instance"}]}, VOLUME | {"id": "other"}],
        "floatingips": [FLOATING_IP | {"port_id": port_id} for port_id in ("Port", None)],
        "servers": [{"id": "other", "locked": True}],
    }
    assert get_messages(listings) == []


def test_port_that_an_interrupted_run_created_conflicts():
    (message,) = get_messages({"ports": [PORT | {"network_id": "Network", "description": "oscluster:lab"}]})
    assert "the state lacks the port east-0" in message
