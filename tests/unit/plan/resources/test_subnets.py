import pytest

from tests.support.stacks import plan_new_stack


@pytest.mark.parametrize(
    ("network", "address", "expected_pools"),
    [
        ("{cidr: 10.1.0.0/24}", "10.1.0.3", (("10.1.0.4", "10.1.0.254"),)),
        ("{cidr: 10.1.0.0/24}", "10.1.0.11", ()),
        ("{cidr: 10.1.0.0/24, dhcp: false}", "10.1.0.3", ()),
        ("{cidr: 10.1.0.0/24, routed: false}", "10.1.0.11", (("10.1.0.2", "10.1.0.254"),)),
    ],
)
def test_allocation_pool_excludes_low_fixed_addresses_and_gateway(network, address, expected_pools):
    plan = plan_new_stack(f"networks: {{k8s: {network}}}\nnodes: {{masters-0: {{addresses: {{k8s: {address}}}}}}}")
    assert plan.networks["k8s"].subnets[0].allocation_pools == expected_pools


def test_last_subnet_of_address_space_is_accepted():
    network = "networks: {top: {cidr: 255.255.255.252/30, dhcp: false}}"
    assert (
        plan_new_stack(network, "pools: {masters: null, workers: {count: 1}}").networks["top"].gateway
        == "255.255.255.253"
    )
