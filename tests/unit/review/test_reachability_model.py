"""Compare the reachability changes of random edits with a model that tests each packet against the stack file."""

import random
from functools import cache
from ipaddress import ip_address, ip_network
from itertools import product

import pytest

from oscluster.plan import make_plan
from oscluster.review.reachability import compare_reachability
from oscluster.review.topology import build_topology
from oscluster.review.traffic import Permission, subtract_traffic
from oscluster.spec.models.values import PortRange
from tests.support.stacks import assert_accepted, make_spec

SOURCES = ["0.0.0.0/0", "192.0.2.0/24", "192.0.2.0/25", "192.0.2.128/25", "192.0.2.128/26", "192.0.2.192/26"]
CLIENTS = ["192.0.2.1", "192.0.2.129", "192.0.2.193", "198.51.100.1"]
PACKETS = list(product(CLIENTS, ("tcp", "udp"), (22, 23, 24, 25)))
NODES = ["a-0", "a-1", "b-0"]


@cache
def list_clients(source):
    return {client for client in CLIENTS if source and ip_address(client) in ip_network(source)}


def is_in_sources(client, sources):
    return any(client in list_clients(source) for source in sources)


def list_packets(traffic):
    return {
        (client, protocol, port)
        for source, allowed_protocol, ports in traffic
        for client, protocol, port in PACKETS
        if is_in_sources(client, [source])
        and allowed_protocol in ("any", protocol)
        and (not ports or ports.first <= port <= ports.last)
    }


def generate_permission(rng):
    if rng.random() < 0.1:
        return Permission(rng.choice(SOURCES))
    return Permission(
        rng.choice(SOURCES), rng.choice(["tcp", "tcp", "udp"]), PortRange(*sorted(rng.choices([22, 23, 24], k=2)))
    )


def generate_settings(rng):
    """Return the mutable settings of a stack file, as a flat mapping."""
    return {
        "ssh": rng.sample(SOURCES, rng.randrange(3)),
        "port_security": rng.random() < 0.85,
        "pool": rng.choice("ab"),
        "member_port": rng.choice([22, 23, 24]),
        "protocol": rng.choice(["tcp", "udp"]),
        "allow_from": rng.sample(SOURCES, rng.randrange(3)),
        **{
            ("rules", owner): [generate_permission(rng) for _ in range(rng.randrange(4))] for owner in ("a", "b", "a-1")
        },
        **{("floating_ip", owner): rng.random() < 0.5 for owner in ("a", "b", "a-1", "endpoint")},
    }


def build_stack_file(settings, endpoint_kind):
    def build_entry(owner):
        ingress = [
            {"allow_from": source, "protocol": protocol, "ports": [str(ports)] if ports else []}
            for source, protocol, ports in settings["rules", owner]
        ]
        return {"ingress": ingress, "floating_ip": settings["floating_ip", owner] or "absent"}

    member_port = settings["member_port"]
    endpoint = {key: settings[key] for key in ("pool", "protocol", "allow_from")}
    endpoint["floating_ip"] = settings["floating_ip", "endpoint"] or "absent"
    if endpoint_kind == "virtual_ip":
        endpoint |= {"via": endpoint_kind, "ports": member_port}
    else:
        endpoint |= {"provider": endpoint_kind, "ports": f"443:{member_port}"}
    return {
        "ssh": {"allow_from": settings["ssh"]},
        "networks": {
            "main": {
                "cidr": "10.10.0.0/24",
                **({} if settings["port_security"] else {"port_security": False, "open": True}),
            }
        },
        "defaults": {"image": "ubuntu", "flavor": "small", "role": "worker"},
        "pools": {"a": {"count": 2, **build_entry("a")}, "b": {"count": 1, **build_entry("b")}},
        "nodes": {"a-1": build_entry("a-1")},
        "endpoints": {"web": endpoint},
    }


def list_model_flows(settings, endpoint_kind):
    """Return each (node, address, packet) that is delivered."""
    flows, allowed_packets = set(), {owner: list_packets(settings["rules", owner]) for owner in ("a", "b", "a-1")}
    for node, packet in product(NODES, PACKETS):
        (client, protocol, port), owner = packet, node if node == "a-1" else node[0]
        is_member = node[0] == settings["pool"]
        is_member_port = is_member and (protocol, port) == (settings["protocol"], settings["member_port"])
        is_endpoint_client = is_member_port and is_in_sources(client, settings["allow_from"])
        is_accepted = (
            not settings["port_security"]
            or packet in allowed_packets[owner]
            or ((protocol, port) == ("tcp", 22) and is_in_sources(client, settings["ssh"]))
            or (is_endpoint_client and endpoint_kind != "amphora")
        )
        is_forwarded = {
            "amphora": is_endpoint_client,
            "ovn": is_member_port and is_accepted,
            "virtual_ip": is_member and is_accepted,
        }[endpoint_kind]
        addresses = {
            "fixed": is_accepted,
            "floating": is_accepted and settings["floating_ip", owner],
            "listener": is_forwarded and endpoint_kind != "virtual_ip",
            "endpoint floating": is_forwarded and settings["floating_ip", "endpoint"],
        }
        flows |= {(node, address, packet) for address, is_delivered in addresses.items() if is_delivered}
    return flows


def assert_changes_match(changes, expected_flows):
    """Assert that `changes` has each of `expected_flows`, and no permission without one."""
    expected_packets, reported_packets = {(node, packet) for node, _, packet in expected_flows}, set()
    for (_, traffic, member_service), nodes in changes.items():
        if member_service:
            traffic = [Permission(permission.source, *member_service) for permission in traffic]
        for node, permission in product(nodes, traffic):
            packets = {(node, packet) for packet in list_packets([permission])}
            reported_packets |= packets
            assert not packets or packets & expected_packets or not permission.ports
    assert expected_packets <= reported_packets


@pytest.mark.parametrize("endpoint_kind", ["amphora", "ovn", "virtual_ip"])
def test_reachability_changes_match_the_packet_model(endpoint_kind):
    for seed in range(25):
        rng = random.Random(seed)
        old_settings = generate_settings(rng)
        new_settings = old_settings | dict(rng.sample(list(generate_settings(rng).items()), 3))
        old_spec, new_spec = (
            make_spec(base=build_stack_file(settings, endpoint_kind)) for settings in (old_settings, new_settings)
        )
        old_plan = assert_accepted(make_plan(old_spec))
        new_plan = assert_accepted(make_plan(new_spec, old_plan.next_record))
        changes = compare_reachability(build_topology(old_plan), build_topology(new_plan))
        old_flows, new_flows = (list_model_flows(settings, endpoint_kind) for settings in (old_settings, new_settings))
        assert_changes_match(changes.opened, new_flows - old_flows)
        assert_changes_match(changes.closed, old_flows - new_flows)


def test_traffic_difference_matches_the_packet_model():
    rng = random.Random(0)
    for _ in range(150):
        traffic, other = (frozenset(generate_permission(rng) for _ in range(count)) for count in (4, 8))
        allowed_packets = list_packets(other)
        expected = {permission for permission in traffic if list_packets([permission]) - allowed_packets}
        assert subtract_traffic(traffic, other) == expected
