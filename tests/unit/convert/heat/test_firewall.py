from ipaddress import ip_address, ip_network
from itertools import product
from random import Random

import pytest

from tests.unit.convert.heat.builders import make_network, make_reference, make_resource, make_server, make_tcp_rule

PACKETS = list(product(("tcp", "udp"), (21, 22, 80, 443, 444), ("192.0.2.1", "192.0.2.200", "198.51.100.1", "fd00::1")))


def make_gateway(front_rules, back_rules, *, is_back_routed):
    """Return a server with a floating IP on `front` and a second port on `back`, each with its own security group."""
    resources = make_network("front", "10.1.0.0/24", is_routed=True)
    resources |= make_network("back", "10.2.0.0/24", is_routed=is_back_routed)
    for name, rules in (("front", front_rules), ("back", back_rules)):
        resources[f"{name}_rules"] = make_resource("Neutron::SecurityGroup", rules=rules)
        resources[f"{name}_port"] = make_resource(
            "Neutron::Port", network=make_reference(name), security_groups=[make_reference(f"{name}_rules")]
        )
    return resources | {
        "address": make_resource("Neutron::FloatingIP", floating_network="wan", port_id=make_reference("front_port")),
        "gateway": make_server({"port": make_reference("front_port")}, {"port": make_reference("back_port")}),
    }


def generate_rules(random):
    rules = []
    for _ in range(random.randrange(4)):
        rule = make_tcp_rule(*random.choice([(22, 22), (22, 443), (80, 444), (443, 443)]))
        rule = random.choice([rule, rule | {"protocol": "udp"}, {"protocol": "tcp"}, {}])
        sources = [{"remote_ip_prefix": cidr} for cidr in ("192.0.2.0/24", "192.0.2.0/25", "198.51.100.0/24")]
        sources += [{}, {}, {"ethertype": "IPv6"}, {"direction": "egress"}, {"remote_mode": "remote_group_id"}]
        rules.append(rule | random.choice(sources))
    return rules


def list_source_packets(rules):
    """Return the `PACKETS` that Neutron's `rules` allow."""
    return {
        (protocol, port, source)
        for (protocol, port, source), rule in product(PACKETS, rules)
        if not rule.keys() & {"direction", "remote_mode"}
        and rule.get("protocol", protocol) == protocol
        and rule.get("port_range_min", 1) <= port <= rule.get("port_range_max", 65535)
        and ip_address(source)
        in ip_network(rule.get("remote_ip_prefix", "::/0" if "ethertype" in rule else "0.0.0.0/0"))
    }


def list_converted_packets(node, network="front"):
    return {
        (protocol, port, source)
        for (protocol, port, source), rule in product(PACKETS, node.settings.ingress)
        if rule.protocol in ("any", protocol)
        and network in (rule.networks or [network])
        and any(first <= port <= last for first, last in rule.ports or [(1, 65535)])
        and any(ip_address(source) in cidr for cidr in rule.allow_from)
    }


@pytest.mark.parametrize("seed", range(60))
def test_each_reachable_port_allows_exactly_what_it_allowed(convert_resources, seed):
    random = Random(seed)
    front_rules, back_rules, is_back_routed = generate_rules(random), generate_rules(random), random.random() < 0.7
    sibling_rules = generate_rules(random)
    resources = make_gateway(front_rules, back_rules, is_back_routed=is_back_routed)
    resources["sibling_rules"] = make_resource("Neutron::SecurityGroup", rules=sibling_rules)
    resources["gateway1"] = make_server(
        {"network": make_reference("front")}, security_groups=[make_reference("sibling_rules")]
    )
    result = convert_resources(**resources)
    front_packets, back_packets = list_source_packets(front_rules), list_source_packets(back_rules)
    node = result.spec.nodes["gateway-0"]
    assert list_converted_packets(node) == front_packets
    assert list_converted_packets(node, "back") == (back_packets if is_back_routed else back_packets | front_packets)
    assert list_converted_packets(result.spec.nodes["gateway-1"]) == list_source_packets(sibling_rules)


def test_rule_of_one_port_is_limited_to_its_network(convert_resources):
    result = convert_resources(**make_gateway([make_tcp_rule(443)], [{"ethertype": "IPv4"}], is_back_routed=False))
    assert result.stack["pools"]["gateway"]["ingress"] == [
        {"ports": 443, "protocol": "tcp", "allow_from": ["0.0.0.0/0"]},
        {"protocol": "any", "allow_from": ["0.0.0.0/0"], "networks": ["back"]},
    ]


@pytest.mark.parametrize("target", [{"subnet": {"get_param": "unset"}}, {"port": make_reference("router_port")}])
def test_network_that_may_be_routed_limits_rules(convert_resources, target):
    result = convert_resources(
        **make_gateway([make_tcp_rule(443)], [], is_back_routed=False),
        router_port=make_resource("Neutron::Port", network=make_reference("back")),
        interface=make_resource("Neutron::RouterInterface", router="edge", **target),
    )
    assert [rule.networks for rule in result.spec.pools["gateway"].ingress] == [("front",)]


def test_existing_group_of_one_port_is_omitted_and_reported(convert_resources):
    result = convert_resources(
        first=make_resource("Neutron::Port", network="a", security_groups=["site", "open"]),
        second=make_resource("Neutron::Port", network="b", security_groups=["site"]),
        db=make_server({"port": make_reference("first")}, {"port": make_reference("second")}),
    )
    assert result.spec.pools["db"].security_groups == ("site",)
    assert "omitted: security group `open` on `a`" in result.notes


@pytest.mark.parametrize(
    ("properties", "expected_groups"),
    [
        ({}, ("default",)),
        ({"security_groups": []}, ()),
        ({"security_groups": {"get_param": "unset"}}, ()),
        ({"security_groups": [{"get_param": "unset"}]}, ()),
        ({"port_security_enabled": False}, ()),
    ],
)
def test_port_has_default_group_only_if_it_sets_none(convert_resources, properties, expected_groups):
    port = make_resource("Neutron::Port", network="lan", **properties)
    result = convert_resources(port=port, db=make_server({"port": make_reference("port")}))
    assert result.spec.pools["db"].security_groups == expected_groups


@pytest.mark.parametrize("networks", [[], [{"network": "lan"}]])
@pytest.mark.parametrize("properties", [{}, {"security_groups": []}])
def test_server_without_groups_has_default_group(convert_resources, networks, properties):
    assert convert_resources(db=make_server(*networks, **properties)).spec.pools["db"].security_groups == ("default",)


def test_port_with_port_security_keeps_firewall_on_network_without_it(convert_resources):
    result = convert_resources(
        **make_network("lan", "10.1.0.0/24", port_security_enabled=False),
        port=make_resource("Neutron::Port", network=make_reference("lan"), port_security_enabled=True),
        db=make_server({"port": make_reference("port")}),
    )
    assert result.stack["networks"] == {"lan": {"cidr": "10.1.0.0/24", "port_security": False}}
    assert result.stack["pools"]["db"]["ports"] == {"lan": {"port_security": True}}


def test_trunk_and_vnic_type_are_converted(convert_resources):
    subport = {"port": make_reference("child"), "segmentation_type": "vlan", "segmentation_id": 100}
    result = convert_resources(
        parent=make_resource("Neutron::Port", network="lan"),
        child=make_resource("Neutron::Port", network="storage"),
        fast=make_resource(
            "Neutron::Port", network="fast", port_security_enabled=False, **{"binding:vnic_type": "direct"}
        ),
        trunk=make_resource("Neutron::Trunk", port=make_reference("parent"), sub_ports=[subport]),
        db=make_server({"port": {"get_attr": ["trunk", "port_id"]}}, {"port": make_reference("fast")}),
    )
    assert result.spec.nodes["db-0"].networks == ("lan", "fast")
    assert result.stack["pools"]["db"]["ports"] == {
        "lan": {"trunk": {"storage": 100}},
        "fast": {"vnic_type": "direct", "port_security": False},
    }
    assert "omitted" not in result.notes


@pytest.mark.parametrize(
    ("inline_rules", "other_groups", "expected_egress"),
    [
        ([make_tcp_rule(443, direction="egress")], [], [{"ports": 443, "protocol": "tcp", "allow_to": ["0.0.0.0/0"]}]),
        ([{"direction": "egress", "remote_mode": "remote_group_id"}], [], []),
        ([make_tcp_rule(443, direction="egress")], ["site"], None),
        ([make_tcp_rule(443, direction="egress"), {"direction": "egress"}], [], None),
        ([make_tcp_rule(443)], [], None),
    ],
)
def test_egress_is_restricted_only_if_no_group_has_default_rules(
    convert_resources, inline_rules, other_groups, expected_egress
):
    result = convert_resources(
        rules=make_resource("Neutron::SecurityGroup", rules=inline_rules),
        db=make_server(security_groups=[make_reference("rules"), *other_groups]),
    )
    assert result.stack["pools"]["db"].get("egress") == expected_egress
    assert ("omitted: an egress rule" in result.notes) == bool(other_groups)


def test_rule_with_unresolved_condition_is_omitted(convert_resources):
    rule = make_resource("Neutron::SecurityGroupRule", security_group=make_reference("rules"), **make_tcp_rule(22))
    result = convert_resources(
        rules=make_resource("Neutron::SecurityGroup"),
        ssh=rule | {"condition": {"get_param": "unset"}},
        db=make_server(security_groups=[make_reference("rules")]),
    )
    assert result.spec.pools["db"].ingress == ()
    assert "ssh: omitted: a firewall rule whose condition cannot be evaluated" in result.notes


def test_traffic_between_nodes_is_reported(convert_resources):
    server = make_server(security_groups=["site"])
    assert "assumed: all traffic between nodes" in convert_resources(db=server, web=server).notes
