"""Name resolution, default routes, peer addresses and egress of nodes with several networks."""

import json

import pytest

from oscluster.sandbox.daemon.guests.layout import OPERATOR_ADDRESS, OPERATOR_HOSTNAME
from tests.e2e.guests.probes import Host, Probe, assert_connectivity
from tests.e2e.harness import wait_until

pytestmark = pytest.mark.soak

STACK_FILE = {
    "networks": {
        "dhcp1": {"cidr": "10.21.0.0/24", "ipv6": {"cidr": "fd00:21::/64"}},
        "dhcp2": {"cidr": "10.22.0.0/24", "routed": True, "ipv6": {"cidr": "fd00:22::/64"}},
        "static1": {"cidr": "10.23.0.0/24", "routed": True, "dhcp": False, "ipv6": {"cidr": "fd00:23::/64"}},
        "static2": {"cidr": "10.24.0.0/24", "routed": True, "dhcp": False, "ipv6": {"cidr": "fd00:24::/64"}},
        "unrouted": {"cidr": "10.25.0.0/24"},
        "storage": {"cidr": "10.26.0.0/24", "dhcp": False},
    },
    "defaults": {"role": "worker", "count": 1},
    "pools": {
        "dhcp": {"networks": ["dhcp2", "dhcp1", "storage"], "floating_ip": True, "allowed_addresses": "10.244.0.0/16"},
        "static": {"networks": ["static2", "static1", "storage"], "floating_ip": True},
        "unrouted": {"networks": ["unrouted", "dhcp1", "storage"]},
    },
}
# The sandbox's rule templates apply to every project, so the program removes their rules from each new group.
NO_DEFAULT_RULES = """
def delete_default_rules(args):
    if args.type_.endswith(":SecGroup"):
        args.props["delete_default_rules"] = True
        return pulumi.ResourceTransformationResult(args.props, args.opts)


pulumi.runtime.register_stack_transformation(delete_default_rules)
pulumi.run(main)
"""


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness()
    program = harness.directory / "__main__.py"
    program.write_text(program.read_text().replace("pulumi.run(main)\n", NO_DEFAULT_RULES))
    harness.write_file(STACK_FILE)
    assert "the nodes of static have no DNS resolver" in harness.assert_rejected()
    harness.edit_file({"networks": {"static2": {"dns": "9.9.9.9"}}})
    harness.up()
    harness.wait_for_boot()
    return harness


@pytest.fixture(scope="module")
def nodes(cluster):
    return cluster.get_outputs()["nodes"]


def list_default_routes(cluster, node, ip_version):
    """Return the interface of each next hop of the default routes."""
    routes = json.loads(cluster.run_on_node(node, f"ip -{ip_version} -json route show default").stdout)
    return [next_hop["dev"] for route in routes for next_hop in route.get("nexthops", [route])]


def assert_default_routes(cluster, node, interface):
    for ip_version in (4, 6):
        wait_until(lambda: list_default_routes(cluster, node, ip_version) == [interface], 60)  # noqa: B023


def list_egress_rules(cluster):
    groups = [group for group in cluster.list_neutron_resources("security-groups") if group["name"] != "default"]
    return [rule for group in groups for rule in group["security_group_rules"] if rule["direction"] == "egress"]


def test_every_node_resolves_a_name_although_the_cloud_adds_no_egress_rule(cluster, nodes):
    assert sorted(rule["ethertype"] for rule in list_egress_rules(cluster)) == ["IPv4", "IPv6"]
    for node in nodes:
        assert OPERATOR_HOSTNAME in cluster.run_on_node(node, f"getent ahostsv4 {OPERATOR_HOSTNAME}").stdout


@pytest.mark.parametrize(("node", "interface"), [("dhcp-0", "ens3"), ("static-0", "ens3"), ("unrouted-0", "ens4")])
def test_default_route_uses_first_network_with_gateway_after_networkd_restart(cluster, nodes, node, interface):
    assert_default_routes(cluster, node, interface)
    if node != "unrouted-0":
        # The competing routes stay while the unit is paused.
        cluster.run_on_node(node, "systemctl kill --signal=STOP oscluster-routes; systemctl restart systemd-networkd")
        wait_until(lambda: all(len(list_default_routes(cluster, node, version)) == 2 for version in (4, 6)), 60)
        cluster.run_on_node(node, "systemctl kill --signal=CONT oscluster-routes")
        assert_default_routes(cluster, node, interface)
    cluster.run_on_node(node, "netplan apply; sleep 3")
    assert_default_routes(cluster, node, interface)
    floating_ip = nodes[node].get("floating_ip")
    outbound_probe = Probe(cluster.get_host(node), OPERATOR_ADDRESS, 9)
    assert_connectivity(allowed=[outbound_probe, *([Probe(cluster.operator, floating_ip, 22)] if floating_ip else [])])


def test_every_node_reaches_every_peer_address(cluster, nodes):
    assert_connectivity(
        allowed=[
            Probe(cluster.get_host(source), target["peer_address"], 22) for source in nodes for target in nodes.values()
        ],
        denied=[
            Probe(cluster.get_host("unrouted-0"), nodes["dhcp-0"]["address"], 22),
            Probe(cluster.get_host("static-0"), nodes["unrouted-0"]["address"], 22),
        ],
    )


def test_node_sends_from_its_allowed_addresses_only(cluster, nodes):
    source_address, target_address = (nodes[name]["addresses"]["storage"] for name in ("dhcp-0", "static-0"))
    probes = []
    for address in ("10.244.0.5", "10.245.0.5"):
        cluster.run_on_node("dhcp-0", f"ip address add {address}/32 dev lo")
        cluster.run_on_node("static-0", f"ip route add {address}/32 via {source_address}")
        probes.append(Probe(Host(address, cluster.get_host("dhcp-0").namespace, address), target_address, 22))
    assert_connectivity(allowed=probes[:1], denied=probes[1:])


def test_deleted_egress_rule_is_drift_and_up_restores_it(cluster, nodes):
    (rule,) = [rule for rule in list_egress_rules(cluster) if rule["ethertype"] == "IPv4"]
    cluster.cloud.network.delete_security_group_rule(rule["id"])
    outbound_probe = Probe(cluster.get_host("dhcp-0"), OPERATOR_ADDRESS, 9)
    assert_connectivity(allowed=[Probe(cluster.operator, nodes["dhcp-0"]["floating_ip"], 22)], denied=[outbound_probe])
    result = cluster.run_oscluster("drift", cluster.stack, expect_success=False)
    assert (result.returncode, "egress IPv4" in result.stdout) == (3, True)
    cluster.up()
    assert_connectivity(allowed=[outbound_probe])
    cluster.assert_empty_preview()
