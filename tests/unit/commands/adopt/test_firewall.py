"""The firewall and endpoints of a discovered stack file."""

from ipaddress import ip_network
from random import Random

import pytest

from oscluster.commands.adopt.discovery.rules import list_permissions
from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.permissions import is_allowed
from tests.unit.commands.adopt.fake_cloud import build_rule

WORKERS = ("worker-0", "worker-1", "worker-2")
NODES = ("master-0", *WORKERS)
OFFICE = "203.0.113.0/24"


def get_cluster_rules(cloud):
    return cloud.objects[ResourceKind.SECURITY_GROUP]["cluster"]["security_group_rules"]


def test_rules_become_ssh_sources_and_ingress(cloud):
    get_cluster_rules(cloud).append(build_rule("tcp", 22, cidr=OFFICE))
    cloud.add_group("web", build_rule("tcp", 80), build_rule("6", 443), build_rule("icmp", cidr=OFFICE), ports=WORKERS)
    discovery = cloud.discover()
    assert discovery.file["ssh"] == {"allow_from": [OFFICE]}
    assert discovery.file["pools"]["workers"]["ingress"] == [
        {"protocol": "icmp", "allow_from": [OFFICE]},
        {"ports": [80, 443], "allow_from": ["0.0.0.0/0"]},
    ]
    assert "ingress" not in discovery.file["pools"]["masters"]
    assert discovery.mapping.owned_ids == {"cluster", "web"}


def test_rule_of_one_port_is_limited_to_its_network(cloud):
    cloud.add_network("storage", "10.1.0.0/24")
    cloud.add_port("storage-port", "storage", "master-0")
    cloud.add_group("ssh", build_rule("tcp", 22, cidr=OFFICE), ports=NODES)
    file = cloud.discover().file
    assert "ssh" not in file
    assert file["pools"]["masters"]["ingress"] == [{"ports": 22, "allow_from": [OFFICE], "networks": ["k8s"]}]


def test_existing_group_of_one_port_is_not_extended_to_the_others(cloud):
    cloud.add_network("storage", "10.1.0.0/24")
    cloud.add_port("storage-port", "storage", "master-0")
    cloud.add_group("open", build_rule(), ports=["master-0"])
    cloud.foreign_ids = {"open"}
    discovery = cloud.discover()
    assert "open" not in discovery.text
    assert "masters-0: the security group open stays on some of the ports" in discovery.omissions


@pytest.mark.parametrize(
    "rule",
    [
        build_rule("icmp", 8, 0),
        build_rule("dccp"),
        build_rule("tcp", 9100, group="monitoring"),
        build_rule("tcp", 22) | {"remote_address_group_id": "office"},
    ],
)
def test_group_with_an_inexpressible_rule_stays_existing(cloud, rule):
    cloud.add_group("special", rule, build_rule("tcp", 80), ports=NODES)
    discovery = cloud.discover()
    assert discovery.file["defaults"]["security_groups"] == ["special"]
    assert "ingress" not in discovery.text
    assert discovery.mapping.owned_ids == {"cluster"}


def test_group_that_an_outside_group_admits_stays_existing_with_its_dependents(cloud):
    cloud.add_group("database", build_rule("tcp", 5432, group="cluster"))
    cloud.add_group("api", build_rule("tcp", 6443, group="cluster"), ports=["master-0"])
    discovery = cloud.discover()
    assert discovery.file["pools"]["masters"]["security_groups"] == ["api", "cluster"]
    assert not discovery.mapping.owned_ids


def test_restricted_egress_stays_restricted(cloud):
    get_cluster_rules(cloud)[1] = build_rule("udp", 53, cidr="192.0.2.53/32", direction="egress")
    cloud.add_group("internet", build_rule(direction="egress"), ports=["master-0"])
    pools = cloud.discover().file["pools"]
    assert pools["workers"]["egress"] == [{"ports": 53, "protocol": "udp", "allow_to": ["192.0.2.53/32"]}]
    assert "egress" not in pools["masters"]


def test_egress_of_one_node_is_not_extended_to_its_pool(cloud):
    del get_cluster_rules(cloud)[1]
    cloud.add_group("internet", build_rule(direction="egress"), ports=["worker-1"])
    discovery = cloud.discover()
    assert discovery.file["defaults"]["egress"] == []
    # The planner rejects such a group under `security_groups`.
    assert "internet" not in discovery.text
    assert "workers-1: the security group internet stays attached, and overrides `egress`" in discovery.omissions


def test_only_private_pairs_of_a_whole_pool_are_allowed_addresses(cloud):
    for worker in WORKERS:
        cloud.add_pair(worker, "10.244.0.0/16")
        cloud.add_pair(worker, "0.0.0.0/0")
    cloud.add_pair("worker-0", "10.96.0.0/24")
    discovery = cloud.discover()
    assert discovery.file["pools"]["workers"]["allowed_addresses"] == ["10.244.0.0/16"]
    assert "workers-0..2: address pairs that are public" in discovery.omissions


def test_new_rule_between_nodes_is_reported_and_must_not_admit_a_public_pair(cloud):
    del get_cluster_rules(cloud)[0]
    assert "the nodes will accept all traffic from each other" in cloud.discover().warnings
    cloud.add_pair("worker-0", "0.0.0.0/0")
    with pytest.raises(OsclusterError, match=r"the public address pair 0\.0\.0\.0/0"):
        cloud.discover()


def test_new_ipv6_rule_between_nodes_must_not_admit_a_public_pair(cloud):
    cloud.get_port("worker-0")["fixed_ips"].append({"ip_address": "2001:db8::1", "subnet_id": "ipv6"})
    cloud.add_pair("worker-0", "::/0")
    with pytest.raises(OsclusterError, match="the public address pair ::/0"):
        cloud.discover()
    get_cluster_rules(cloud).append(build_rule(group="cluster", ethertype="IPv6"))
    assert "accept all traffic" not in cloud.discover().warnings


@pytest.mark.parametrize("seed", range(20))
def test_file_admits_from_outside_exactly_what_the_owned_groups_do(cloud, seed):
    random = Random(seed)
    if seed % 2:
        cloud.add_server("bastion-0")
        cloud.selectors += ("bastion=bastion-*",)
    cloud.add_network("storage", "10.1.0.0/24")
    for node in random.sample(NODES, random.randrange(5)):
        cloud.add_port(f"{node}-storage", "storage", node)
    ports, groups = cloud.objects[ResourceKind.PORT], cloud.objects[ResourceKind.SECURITY_GROUP]
    services = [*[("tcp", 22)] * 4, ("tcp", 1, 1024), ("tcp", 6443), ("udp", 53), ("udp",), ("icmp",), ()]
    for index in range(4):
        rules = [
            build_rule(*random.choice(services), cidr=random.choice([OFFICE, "203.0.113.7/32", None])) for _ in range(2)
        ]
        cloud.add_group(f"group-{index}", *rules, ports=random.sample(list(ports), random.choice([1, 3, len(ports)])))
    discovery = cloud.discover()
    plan = make_plan(discovery.spec)
    for name, node in discovery.mapping.nodes.items():
        for network, port_id in node.port_ids.items():
            expected = list_permissions([groups[id_] for id_ in ports[port_id]["security_groups"]], "ingress")
            actual = [
                ((rule.protocol, rule.ports), ip_network(rule.source))
                for rule in plan.firewall.rules
                if rule.group in plan.nodes[name].ports[network].groups and rule.source
            ]
            assert all(is_allowed(actual, *each) for each in expected), discovery.text
            assert all(is_allowed(expected, *each) for each in actual), discovery.text


def test_load_balancer_of_a_pool_is_an_endpoint(cloud):
    cloud.add_load_balancer("ingress", WORKERS, allowed_cidrs=[OFFICE])
    cloud.add_floating_ip("198.51.100.1", "ingress-vip")
    monitor = {"type": "HTTP", "url_path": "/healthz", "delay": 10, "timeout": 5, "max_retries_down": 3}
    cloud.add_object(ResourceKind.HEALTH_MONITOR, "monitor", **monitor)
    cloud.objects[ResourceKind.LOAD_BALANCER_POOL]["ingress"] |= {"healthmonitor_id": "monitor", "protocol": "PROXYV2"}
    discovery = cloud.discover()
    assert discovery.file["endpoints"]["ingress"] == {
        "pool": "workers",
        "ports": "443:30443",
        "proxy_protocol": "v2",
        "health_check": {"type": "http", "path": "/healthz"},
        "allow_from": [OFFICE],
        "idle_timeout": 50,
        "floating_ip": True,
    }
    assert discovery.mapping.endpoint_ids == {"ingress": "ingress"}


def test_listener_on_the_port_of_its_members_is_an_endpoint(cloud):
    cloud.add_load_balancer("ingress", WORKERS, protocol_port=30443)
    assert cloud.discover().file["endpoints"]["ingress"]["ports"] == 30443


def test_ovn_endpoint_admits_only_the_sources_that_its_members_do(cloud):
    cloud.add_load_balancer("ingress", WORKERS, provider="ovn")
    cloud.add_group("node-ports", build_rule("tcp", 30000, 32767, OFFICE), build_rule("tcp", 22), ports=WORKERS)
    assert cloud.discover().file["endpoints"]["ingress"]["allow_from"] == [OFFICE]


@pytest.mark.parametrize(
    ("servers", "listener", "expected_reason"),
    [
        (WORKERS[:2], {}, "its members are not exactly the nodes"),
        (WORKERS, {"protocol": "TERMINATED_HTTPS"}, "an endpoint forwards only TCP or UDP"),
        (WORKERS, {"admin_state_up": False}, "the listener ingress is disabled"),
        (WORKERS, {"timeout_member_data": 0}, "a listener has no idle timeout"),
        (WORKERS, {"timeout_member_data": 2**31 - 1}, "a timeout or a setting of its monitor is outside"),
        (WORKERS, {"default_pool_id": None}, "it does not have exactly one pool"),
    ],
)
def test_inexpressible_load_balancer_is_reported(cloud, servers, listener, expected_reason):
    cloud.add_load_balancer("ingress", servers, **listener)
    discovery = cloud.discover()
    assert "endpoints" not in discovery.file
    assert f"the load balancer ingress: {expected_reason}" in discovery.omissions


def test_load_balancer_does_not_open_its_members_to_an_existing_network(cloud):
    cloud.add_load_balancer("ingress", WORKERS)
    cloud.foreign_ids = {"k8s"}
    assert "would open its ports to all of an existing network" in cloud.discover().omissions
    cloud.add_group("node-port", build_rule("tcp", 30443, cidr="10.0.0.0/24"), ports=WORKERS)
    assert "ingress" in cloud.discover().file["endpoints"]


def test_load_balancer_of_the_cloud_controller_is_ignored(cloud):
    cloud.add_load_balancer("kube_service_prod_default_web", WORKERS)
    assert "endpoints" not in cloud.discover().file


def test_unattached_port_in_the_pairs_of_a_pool_is_a_virtual_ip(cloud):
    cloud.add_port("api-port", "k8s")
    cloud.add_pair("master-0", cloud.get_address("api-port"))
    discovery = cloud.discover()
    assert discovery.file["endpoints"] == {"api": {"pool": "masters", "via": "virtual_ip"}}
    assert "allowed_addresses" not in discovery.text
    assert "cluster" in discovery.mapping.owned_ids
