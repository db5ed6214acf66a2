"""The behavior of the sandbox's Neutron and Octavia that the planner must handle."""

import pytest
from openstack.exceptions import HttpException


def test_new_security_group_allows_all_egress(create_harness):
    group = create_harness().cloud.network.create_security_group(name="new")
    rules = sorted((rule["direction"], rule["ethertype"], rule["protocol"]) for rule in group.security_group_rules)
    assert rules == [("egress", "IPv4", None), ("egress", "IPv6", None)]


def test_ovn_rejects_existing_vip_port(create_harness):
    cloud = create_harness().cloud
    network = cloud.network.create_network()
    cloud.network.create_subnet(network_id=network.id, cidr="10.60.0.0/24", ip_version=4)
    port = cloud.network.create_port(network_id=network.id)
    with pytest.raises(HttpException, match="already allocated"):
        cloud.load_balancer.create_load_balancer(vip_port_id=port.id, provider="ovn")
