import pytest

from oscluster.state.firewall_rules import get_rule_suffix
from tests.support.cloud import FakeCloud
from tests.support.stacks import assert_accepted, get_rejection, get_warnings, plan_new_stack

SSH = "ssh: {allow_from: 203.0.113.0/24}"
API = "endpoints: {api: {pool: masters, ports: '443:6443', allow_from: 203.0.113.0/24}}"
MEMBER_RULE = "nodes.any.all.members-v4"


def plan_rules(*edits):
    return [get_rule_suffix(rule) for rule in plan_new_stack(*edits).firewall.rules]


def test_default_firewall_allows_only_members_and_warns():
    assert plan_rules("defaults: {floating_ip: true}") == [MEMBER_RULE]
    assert "Add `ssh: {allow_from:" in get_warnings(plan_new_stack("defaults: {floating_ip: true}"))
    assert "Add `floating_ip: true` under pools.masters" in get_warnings(plan_new_stack(SSH))
    assert get_warnings(plan_new_stack(SSH, "defaults: {floating_ip: true}")) == ""


def test_ssh_rule_targets_bastion_or_else_all_nodes():
    assert plan_rules(SSH) == [MEMBER_RULE, "nodes.tcp.22.203.0.113.0/24"]
    assert plan_rules(SSH, "pools: {bastion: {count: 1}}") == [MEMBER_RULE, "pool-bastion.tcp.22.203.0.113.0/24"]


def test_rules_are_independent_of_node_count():
    assert plan_rules(SSH, API, "pools: {masters: {count: 9}, workers: {count: 90}}") == plan_rules(SSH, API)


@pytest.mark.parametrize(
    ("ingress", "expected"),
    [
        ("[{ports: [80, 80-80], allow_from: A}, {ports: 80, protocol: 6, allow_from: A}]", ["tcp.80.A"]),
        ("{ports: 80, allow_from: [10.0.0.0/9, 10.128.0.0/9, 10.0.0.7]}", ["tcp.80.A"]),
        ("[{ports: 80, allow_from: 10.1.0.0/16}, {ports: 1-1024, allow_from: A}]", ["tcp.1-1024.A"]),
        ("[{ports: 80, allow_from: A}, {ports: 1-99, allow_from: 10.0.0.7}]", ["tcp.80.A", "tcp.1-99.10.0.0.7/32"]),
        ("[{ports: 53, protocol: UDP, allow_from: A}, {ports: 1-65535, allow_from: A}]", ["udp.53.A", "tcp.all.A"]),
        ("[{protocol: icmp, allow_from: A}, {protocol: all, allow_from: A}]", ["any.all.A"]),
        ("[{protocol: vrrp, allow_from: A}, {protocol: 112, allow_from: A}]", ["112.all.A"]),
        ("{ports: 80, allow_from: [0.0.0.0/0, '2001:DB8:0::/32']}", ["tcp.80.0.0.0.0/0", "tcp.80.2001:db8:_/32"]),
    ],
)
def test_rules_are_normalized_and_minimal(ingress, expected):
    actual = plan_rules(f"pools: {{workers: {{ingress: {ingress.replace(': A', ': 10.0.0.0/8')}}}}}")
    assert actual[1:] == [f"pool-workers.{rule.replace('.A', '.10.0.0.0/8')}" for rule in expected]


def test_node_ingress_overrides_pool_ingress_for_that_node_only():
    pool = "pools: {workers: {ingress: {ports: 80, allow_from: 0.0.0.0/0}}}"
    plan = plan_new_stack(pool, "nodes: {workers-1: {ingress: []}, workers-2: {flavor: large}}")
    groups = [plan.nodes[f"workers-{index}"].ports["main"].groups for index in range(3)]
    assert groups == [("nodes", "pool-workers"), ("nodes",), ("nodes", "pool-workers")]


def test_dual_stack_adds_ipv6_member_rule():
    assert "nodes.any.all.members-v6" in plan_rules("networks: {main: {cidr: 10.0.0.0/24, ipv6: {cidr: 'fd00::/64'}}}")


def test_amphora_enforces_allow_from_and_members_allow_only_its_subnet():
    assert plan_new_stack(API).endpoints["api"].balancer.allowed_cidrs == ("10.10.0.0/24", "203.0.113.0/24")
    assert plan_rules(API)[1:] == ["pool-masters.tcp.6443.10.10.0.0/24"]


def test_ovn_endpoint_enforces_allow_from_on_members():
    cloud = FakeCloud()
    cloud.delete("load balancer provider", "amphora")
    plan = assert_accepted(cloud.plan(API))
    assert plan.endpoints["api"].balancer.is_ovn
    assert "pool-masters.tcp.6443.203.0.113.0/24" in map(get_rule_suffix, plan.firewall.rules)


def test_endpoint_inherits_pool_floating_ip_except_for_etcd():
    plan = plan_new_stack(API, "{defaults: {floating_ip: true}, endpoints: {etcd: {pool: masters, ports: 2379}}}")
    assert plan.endpoints["api"].floating_ip
    assert not plan.endpoints["etcd"].floating_ip
    assert not plan_new_stack(API).endpoints["api"].floating_ip


def test_floating_ip_without_port_security_requires_open():
    edit = "{defaults: {floating_ip: true}, networks: {main: {cidr: 10.0.0.0/24, port_security: false}}}"
    assert "accepts all traffic" in get_rejection(FakeCloud().plan(edit))
    assert plan_new_stack(edit, "networks: {main: {open: true}}").nodes["workers-0"].ports["main"].groups == ()
