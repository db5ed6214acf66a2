"""Validation of the components' arguments."""

import dataclasses
import re

import pulumi
import pytest

from oscluster import components as osc
from oscluster.testing import mock_program

SUBNET = osc.SubnetArgs(cidr="10.0.0.0/24")


def make_port(**fields):
    return osc.PortArgs(network=osc.Network("net", osc.NetworkArgs(subnets=[SUBNET])), **fields)


def make_node(**fields):
    return osc.NodeArgs(**{"image_id": "image", "flavor_id": "flavor", "ports": {"main": make_port()}} | fields)


def make_group(**fields):
    return osc.ServerGroupArgs(**{"node": make_node()} | fields)


# A constructor, its valid fields, and the invalid field with its value.
INVALID_FIELDS = [
    (osc.RouterArgs, {"existing_id": "router"}, "external_network_id", "public"),
    (osc.RouterArgs, {}, "snat", False),
    (osc.RouterArgs, {}, "zone_hints", "az1"),
    (osc.SubnetArgs, {}, "cidr", "10.0.0.0/33"),
    (osc.SubnetArgs, {}, "cidr", "10.0.0.1/24"),
    (osc.SubnetArgs, {}, "cidr", None),
    (osc.SubnetArgs, {"cidr": "10.0.0.0/24"}, "gateway", "10.0.1.1"),
    (osc.SubnetArgs, {"cidr": "10.0.0.0/24"}, "ip_version", 6),
    (osc.SubnetArgs, {"cidr": "10.0.0.0/24"}, "dns", ["dns.example.org"]),
    (osc.SubnetArgs, {"existing_id": "subnet"}, "router_id", "router"),
    (osc.NetworkArgs, {}, "subnets", []),
    (osc.NetworkArgs, {}, "subnets", ["10.0.0.0/24"]),
    (osc.NetworkArgs, {"subnets": [SUBNET]}, "existing_id", "network"),
    (osc.NetworkArgs, {"subnets": [SUBNET]}, "mtu", 0),
    (osc.IngressRuleArgs, {}, "source", "office"),
    (osc.IngressRuleArgs, {}, "ports", 0),
    (osc.IngressRuleArgs, {}, "ports", "90-80"),
    (osc.IngressRuleArgs, {}, "ports", [80, 443]),
    (osc.IngressRuleArgs, {"protocol": "any"}, "ports", 22),
    (osc.IngressRuleArgs, {"source": "::/0"}, "ip_version", 4),
    (osc.KeyPairArgs, {}, "public_key", "~/.ssh/id_ed25519.pub"),
    (osc.FloatingIpArgs, {}, "network_name", None),
    (osc.FloatingIpArgs, {"network_name": "public"}, "address", "203.0.113.7"),
    (osc.VolumeArgs, {}, "size_gb", None),
    (osc.VolumeArgs, {}, "size_gb", "10"),
    (osc.RootVolumeArgs, {}, "size_gb", 0),
    (osc.PortArgs, {}, "network", "main"),
    (make_port, {}, "address", "10.0.1.5"),
    (make_port, {}, "security_group_ids", "group"),
    (make_node, {}, "image_id", ""),
    (make_node, {}, "ports", {}),
    (make_node, {}, "floating_ip", True),
    (make_node, {}, "generation", 0),
    (make_group, {}, "count", -1),
    (make_group, {}, "zones", "az1"),
    (make_group, {}, "policy", "spread"),
    (make_group, {}, "max_servers_per_host", 2),
    (make_group, {"policy": "affinity"}, "zones", ["az1", "az2"]),
    (osc.LoadBalancerArgs, {}, "listeners", {80: 70000}),
    (osc.LoadBalancerArgs, {"listeners": {80: 80}, "provider": "ovn"}, "allowed_cidrs", ["10.0.0.0/8"]),
    (osc.MagnumTemplateArgs, {}, "image", ""),
    (osc.MagnumClusterArgs, {"template_id": "template"}, "master_count", 0),
    (osc.MagnumNodeGroupArgs, {"count": 3}, "max_count", 2),
]


@pytest.mark.parametrize(("create_args", "fields", "parameter", "value"), INVALID_FIELDS)
def test_error_names_parameter_and_value(create_args, fields, parameter, value):
    with pytest.raises(ValueError, match=rf"Args\.{parameter} .*; got {re.escape(repr(value))}$"):
        mock_program(lambda: create_args(**fields, **{parameter: value}))


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (lambda: make_group(count=pulumi.Output.from_input(2)), "count must be an integer.*got an Output"),
        (lambda: make_group(count=2, node=make_node(hostname="web")), "count must be at most 1 if node has hostname"),
        (lambda: osc.ServerGroupArgs(count=2), "exactly one of node and nodes"),
        (lambda: osc.NetworkArgs(subnets=[SUBNET, SUBNET]), r"one subnet per IP version; got \[4, 4\]"),
        (lambda: osc.FirewallArgs(groups={"a::b": []}), "groups keys must .*got 'a::b'"),
        (lambda: osc.FirewallArgs(groups={"ssh": [osc.IngressRuleArgs(ports=22)] * 2}), "has 2 rules named"),
        (lambda: osc.Subnet("subnet", SUBNET), "requires SubnetArgs.network_id"),
        (lambda: osc.Node("box", make_node()).address("data"), r"\['main'\] of box; got 'data'"),
        (lambda: make_node(user_data=b"token"), "user_data must be .*; got bytes$"),
        (lambda: osc.KeyPairArgs(public_key="-----BEGIN OPENSSH PRIVATE KEY-----\nabc"), "got a private key$"),
    ],
)
def test_inconsistent_arguments_are_rejected(program, expected):
    with pytest.raises(ValueError, match=expected):
        mock_program(program)


@pytest.mark.parametrize("name", [name for name in osc.__all__ if name.endswith("Args")])
def test_args_class_is_frozen_and_keyword_only(name):
    args_class = getattr(osc, name)
    assert args_class.__dataclass_params__.frozen
    assert all(field.kw_only for field in dataclasses.fields(args_class))
