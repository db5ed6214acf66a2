"""The nodes accept exactly the external traffic that `oscluster show` lists."""

import re
from ipaddress import ip_address, ip_network
from itertools import product

import pytest

from tests.e2e.guests.probes import Probe, assert_connectivity

RULE_PATTERN = re.compile(r"^(tcp|udp|icmp|everything) ?(\d*)-?(\d*) on (every node|\w+), from (.+)$", re.MULTILINE)
SERVICES = [("icmp", 0), *product(("tcp", "udp"), (22, 53, 8079, 8080, 8081, 8082))]
POOLS = {
    "web": {
        "count": 1,
        "role": "worker",
        "floating_ip": True,
        "ingress": [
            {"ports": "8080-8081", "allow_from": "192.0.2.0/24"},
            {"protocol": "icmp", "allow_from": "0.0.0.0/0"},
        ],
    },
    "resolvers": {
        "count": 1,
        "role": "worker",
        "floating_ip": True,
        "ingress": [{"ports": 53, "protocol": "udp", "allow_from": "203.0.113.0/24"}],
    },
}


def is_listed(overview, pool, probe):
    """Return whether a rule in `overview`, the output of `oscluster show`, allows `probe` to a node of `pool`."""
    return any(
        protocol in ("everything", probe.protocol)
        and (not first_port or int(first_port) <= probe.port <= int(last_port or first_port))
        and target in ("every node", pool)
        and ip_address(probe.source.source_address) in ip_network(cidr)
        for protocol, first_port, last_port, target, sources in RULE_PATTERN.findall(overview)
        for cidr in re.findall(r"[\d.]+/\d+", sources)
    )


def assert_traffic_matches_overview(harness, expected_allowed_count):
    overview = harness.run_oscluster("show", harness.stack).stdout
    probes = {True: [], False: []}
    for node, source, (protocol, port) in product(
        harness.get_outputs()["nodes"].values(), (harness.operator, harness.other_operator), SERVICES
    ):
        probe = Probe(source, node["floating_ip"], port, protocol)
        probes[is_listed(overview, node["pool"], probe)].append(probe)
    assert len(probes[True]) == expected_allowed_count, overview
    assert_connectivity(allowed=probes[True], denied=probes[False])


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.write_file({"pools": POOLS})
    harness.up()
    harness.wait_for_boot()
    return harness


def test_external_traffic_matches_overview(harness):
    assert_traffic_matches_overview(harness, expected_allowed_count=7)


def test_nodes_accept_traffic_from_each_other_that_they_drop_from_outside(harness):
    node, source = harness.get_outputs()["nodes"]["resolvers-0"], harness.get_host("web-0")
    services = [(0, "icmp"), (8082, "tcp"), (8082, "udp")]
    assert_connectivity(
        allowed=[Probe(source, node["address"], *service) for service in services],
        denied=[Probe(harness.operator, node["floating_ip"], *service) for service in services],
    )


@pytest.mark.soak
def test_external_traffic_matches_overview_after_edit(harness):
    ingress = [{"ports": 8082, "protocol": "udp", "allow_from": "0.0.0.0/0"}]
    harness.edit_file({"ssh": {"allow_from": "192.0.2.0/24"}, "pools": {"web": {"ingress": ingress}}})
    harness.up()
    assert_traffic_matches_overview(harness, expected_allowed_count=5)
