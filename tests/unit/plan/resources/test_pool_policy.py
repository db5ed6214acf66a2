"""`isolated`, `from_pools`, `egress`, and ingress rules that are limited by `networks`."""

import json
import re
from ipaddress import ip_address, ip_network
from itertools import product
from random import Random

import pytest
import yaml

from oscluster.plan import make_plan
from oscluster.state.firewall_rules import get_rule_suffix, read_rule
from tests.support.cloud import FakeCloud, make_resource
from tests.support.stacks import (
    apply_edits,
    assert_accepted,
    get_diagnostics,
    get_rejection,
    get_warnings,
    make_spec,
    plan_edits_offline,
    plan_new_stack,
)

NETWORKS = "networks: {main: {cidr: 10.10.0.0/24, dns: 9.9.9.9}, data: {cidr: 10.11.0.0/24}}"
DNS_RULE = {"ports": 53, "protocol": "udp", "allow_to": "9.9.9.9"}
METADATA_RULE = {"ports": 80, "allow_to": "169.254.169.254"}
POOLS, TCP_PORTS, OUTSIDE_ADDRESS = ("a", "b", "c"), (80, 443, 9100), "192.0.2.1"


def edit_workers(**settings):
    return {"pools": {"workers": settings}}


def is_allowed(plan, port_plan, direction, port, peer):
    """Evaluate Neutron's rules for TCP. `peer` is a port's plan, or an address outside the cluster."""
    groups_with_defaults = set(port_plan.groups) - plan.firewall.groups_without_defaults
    return (direction == "egress" and bool(groups_with_defaults)) or any(
        (rule.peer_group in peer.groups or rule.source == "0.0.0.0/0")
        if not isinstance(peer, str)
        else rule.source and ip_address(peer) in ip_network(rule.source)
        for rule in plan.firewall.rules
        if rule.group in port_plan.groups
        and (rule.direction, rule.ip_version) == (direction, 4)
        and rule.protocol in ("any", "tcp")
        and (not rule.ports or rule.ports.first <= port <= rule.ports.last)
    )


def generate_ingress(random):
    sources = [{"from_pools": [pool]} for pool in POOLS] + [{"allow_from": ["192.0.2.0/24"]}]
    scopes = [{}, {"networks": ["main"]}, {"networks": ["data"]}]
    return [{"ports": random.choice(TCP_PORTS)} | random.choice(sources) | random.choice(scopes) for _ in range(3)]


@pytest.mark.parametrize("seed", range(40))
def test_security_groups_allow_exactly_what_file_allows(seed):
    random = Random(seed)
    pools = {
        name: {
            "role": "other",
            "count": 2,
            "config_drive": True,
            "isolated": random.random() < 0.5,
            "ingress": generate_ingress(random),
            "egress": random.choice([None, [DNS_RULE], [DNS_RULE, {"ports": 443, "allow_to": "192.0.2.0/24"}]]),
        }
        for name in POOLS
    }
    nodes = {"a-1": {"ingress": generate_ingress(random)}}
    plan = plan_new_stack(NETWORKS, {"pools": pools | {"masters": None, "workers": None}, "nodes": nodes})
    for node, network, port in product(plan.nodes.values(), ("main", "data"), TCP_PORTS):
        pool, target = pools[node.pool], node.ports[network]
        rules = nodes.get(node.name, pool)["ingress"]
        rules = [rule for rule in rules if rule["ports"] == port and network in rule.get("networks", [network])]
        assert is_allowed(plan, target, "ingress", port, OUTSIDE_ADDRESS) == any("allow_from" in each for each in rules)
        expected = pool["egress"] is None or any(rule["ports"] == port for rule in pool["egress"])
        assert is_allowed(plan, target, "egress", port, OUTSIDE_ADDRESS) == expected
        for peer in plan.nodes.values():
            source = peer.ports[network]
            is_listed = any(peer.pool in rule.get("from_pools", ()) for rule in rules)
            assert is_allowed(plan, source, "egress", port, target)
            assert is_allowed(plan, target, "ingress", port, source) == (
                not pool["isolated"] or peer.pool == node.pool or is_listed
            )


def test_rules_are_read_back_from_their_names_and_inputs():
    ingress = [{"ports": 80, "from_pools": "to-v4", "networks": "data"}, {"protocol": "icmp", "allow_from": "::/0"}]
    other_pool = {"pools": {"to-v4": {"role": "other", "count": 1}}}
    policy = edit_workers(isolated=True, ingress=ingress, egress=[DNS_RULE, METADATA_RULE])
    rules = plan_new_stack(NETWORKS, other_pool, policy).firewall.rules
    assert len(set(map(get_rule_suffix, rules))) == len(rules)
    for rule in rules:
        first, last = rule.ports or (None, None)
        inputs = {"portRangeMin": first, "portRangeMax": last, "ethertype": f"IPv{rule.ip_version}"}
        inputs |= {"remoteIpPrefix": rule.source, "remoteGroupId": rule.peer_group}
        assert read_rule(get_rule_suffix(rule), inputs) == rule


@pytest.mark.parametrize(
    ("edits", "key", "expected_traffic"),
    [
        ([edit_workers(egress=[METADATA_RULE])], "egress", "the DNS server 9.9.9.9"),
        ([edit_workers(egress=[METADATA_RULE]), "networks: {main: {dns: null}}"], "egress", "the cloud's default"),
        ([edit_workers(egress=[DNS_RULE])], "egress", "the metadata service"),
        ([edit_workers(isolated=True), "pools: {bastion: {count: 1}}"], "ingress", "SSH from the bastion"),
        (
            [edit_workers(isolated=True), "endpoints: {web: {pool: workers, ports: '80:8080'}}"],
            "ingress",
            "health checks",
        ),
        (
            [
                edit_workers(egress=[DNS_RULE, METADATA_RULE]),
                "networks: {data: {provider: {type: flat, physical_network: a}}}",
                "endpoints: {api: {pool: masters, ports: 6443, network: data, address: 10.11.0.9}}",
            ],
            "egress",
            "the endpoint api",
        ),
    ],
)
def test_rejection_names_rule_that_makes_policy_valid(edits, key, expected_traffic):
    rejection = get_rejection(make_plan(make_spec(NETWORKS, *edits)))
    assert expected_traffic in rejection
    missing_rule = yaml.safe_load(re.search(r"Add `(.*?)` to", rejection)[1])
    rules = apply_edits(*edits)["pools"]["workers"].get(key, [])
    plan_new_stack(NETWORKS, *edits, edit_workers(**{key: [*rules, missing_rule]}))


def test_bastion_rule_must_apply_to_first_network():
    edit = edit_workers(isolated=True, ingress=[{"ports": 22, "from_pools": "bastion", "networks": "data"}])
    assert "SSH from the bastion" in get_rejection(make_plan(make_spec(NETWORKS, "pools: {bastion: {count: 1}}", edit)))


def test_config_drive_replaces_metadata_rule_only_for_servers_that_have_one():
    edit = edit_workers(egress=[DNS_RULE], config_drive=True)
    plan_new_stack(NETWORKS, edit)
    assert "until each server has been replaced" in get_rejection(plan_edits_offline(NETWORKS, edit))


def test_dns_servers_and_dhcp_of_existing_network_come_from_cloud():
    cloud = FakeCloud()
    cloud.get_attributes("subnet", "site-v4-id")["dns_nameservers"] = ["192.168.5.5"]
    edits = ("networks: {main: {existing: site}}", edit_workers(egress=[METADATA_RULE]))
    plan = cloud.plan(*edits)
    assert 'allow_to: ["192.168.5.5/32"]' in get_rejection(plan)
    dhcp_rules = [rule for rule in plan.firewall.rules if str(rule.ports) == "67"]
    assert {rule.source for rule in dhcp_rules} == {"255.255.255.255/32", "192.168.0.0/24"}
    plan_new_stack(*edits)


def test_existing_group_that_allows_all_egress_is_rejected():
    cloud = FakeCloud()
    default_rule = {"id": "rule-1", "direction": "egress", "ethertype": "IPv4"}
    cloud.resources["security group"] = [make_resource("monitoring", security_group_rules=[default_rule])]
    edit = edit_workers(security_groups="monitoring", egress=[DNS_RULE, METADATA_RULE])
    assert "security group rule delete rule-1" in get_rejection(cloud.plan(NETWORKS, edit))
    assert_accepted(cloud.plan(NETWORKS, edit, edit_workers(egress=None)))


def test_address_range_that_isolated_pool_shares_is_reported():
    edits = (NETWORKS, "defaults: {allowed_addresses: 10.244.0.0/16}", edit_workers(isolated=True))
    assert "masters can reach the isolated pool workers from 10.244.0.0/16" in get_warnings(plan_new_stack(*edits))
    separate_ranges = edit_workers(allowed_addresses="10.245.0.0/16")
    assert "can reach" not in get_warnings(plan_new_stack(*edits, separate_ranges))


def test_policy_on_first_network_without_firewall_is_rejected():
    edit = edit_workers(isolated=True, ports={"main": {"port_security": False}})
    assert "does not apply on main" in get_rejection(make_plan(make_spec(NETWORKS, edit)))


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"egress": [{"ports": 80}]}, "`allow_to` is missing"),
        ({"egress": [{"allow_to": "0.0.0.0/0"}]}, "`ports` is missing"),
        ({"ingress": [{"ports": 80, "from_pools": "master"}]}, "there is no pool"),
        ({"ingress": [{"ports": 80, "from_pools": "masters", "networks": "dat"}]}, "there is no network"),
    ],
)
def test_invalid_rule_is_reported(settings, expected_message):
    (diagnostic,) = get_diagnostics(json.dumps(apply_edits(NETWORKS, edit_workers(**settings))))
    assert expected_message in diagnostic.message


def test_policy_in_joining_stack_is_rejected():
    text = "{join: core, pools: {workers: {count: 1, image: a, flavor: b, isolated: true}}}"
    (diagnostic,) = get_diagnostics(text, {"core.yaml": NETWORKS})
    assert "`isolated` cannot be set in a stack with `join`" in diagnostic.message


@pytest.mark.parametrize(
    ("networks", "is_routed", "is_expected"),
    [(["main"], False, False), (["main"], True, True), (["main", "data"], False, True)],
)
def test_egress_omits_subnet_whose_traffic_would_leave_the_cluster(networks, is_routed, is_expected):
    plan = plan_new_stack(
        NETWORKS,
        {"networks": {"data": {"routed": is_routed}}},
        "endpoints: {api: {pool: masters, ports: 6443, network: data}}",
        edit_workers(egress=[DNS_RULE, METADATA_RULE], networks=networks),
    )
    assert is_allowed(plan, plan.nodes["workers-0"].ports["main"], "egress", 443, "10.11.0.9") == is_expected


def test_from_pools_warns_unless_an_isolated_pool_has_the_rule():
    rule = "defaults: {ingress: {ports: 22, from_pools: masters}}"
    assert get_warnings(plan_new_stack(rule)).count("`from_pools` restricts nothing") == 1
    assert "from_pools" not in get_warnings(plan_new_stack(rule, edit_workers(isolated=True)))


def test_isolated_pool_that_shares_a_virtual_ip_warns_of_vrrp():
    edits = ("endpoints: {vip: {pool: [masters, workers], via: virtual_ip}}", edit_workers(isolated=True))
    assert "blocks VRRP from masters" in get_warnings(plan_new_stack(*edits))
    rule = edit_workers(ingress={"protocol": "vrrp", "from_pools": "masters"})
    assert "VRRP" not in get_warnings(plan_new_stack(*edits, rule))


def test_bastion_rule_must_apply_on_the_network_that_ssh_uses():
    def plan_with_rule_on(network):
        rule = {"ports": 22, "from_pools": "bastion", "networks": network}
        bastion = "pools: {bastion: {count: 1, networks: data}}"
        return make_plan(make_spec(NETWORKS, bastion, edit_workers(isolated=True, ingress=rule)))

    assert "blocks SSH from the bastion" in get_rejection(plan_with_rule_on("main"))
    assert_accepted(plan_with_rule_on("data"))


def test_rule_with_empty_networks_is_rejected():
    edit = edit_workers(ingress={"ports": 80, "allow_from": "0.0.0.0/0", "networks": []})
    (diagnostic,) = get_diagnostics(yaml.safe_dump(apply_edits(edit)))
    assert "`networks` is empty" in diagnostic.message
