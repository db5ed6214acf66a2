"""Egress rules, remote groups, trunks and port settings without a Cluster."""

import pytest

from oscluster import components as osc
from oscluster.testing import mock_program
from tests.unit.components.test_standalone import declare_network


def test_only_group_with_egress_rules_loses_default_rules():
    def program():
        groups = {"web": [], "db": [osc.IngressRuleArgs(remote_group="web", ports=5432)]}
        egress = {"db": [osc.EgressRuleArgs(destination="192.0.2.0/24", ports=443)]}
        osc.Firewall("fw", osc.FirewallArgs(groups=groups, egress=egress))

    stack = mock_program(program)
    groups, rules = stack.of("SecGroup"), stack.of("SecGroupRule")
    assert {name for name, group in groups.items() if group.inputs.get("deleteDefaultRules")} == {"fw.db"}
    assert {name: rule.inputs["direction"] for name, rule in rules.items()} == {
        "fw.db.tcp.5432.web-v4": "ingress",
        "fw.db.tcp.443.to-192.0.2.0/24": "egress",
    }
    inputs = rules["fw.db.tcp.5432.web-v4"].inputs
    assert inputs["remoteGroupId"] != inputs["securityGroupId"]


def declare_node(trunks, **port_fields):
    network = declare_network()
    ports = {"vlan": osc.PortArgs(network=network), "main": osc.PortArgs(network=network, **port_fields)}
    osc.Node("box", osc.NodeArgs(image_id="image", flavor_id="flavor", ports=ports, trunks=trunks))


def test_server_waits_for_trunk_and_is_not_attached_to_subport():
    trunks = {"main": osc.TrunkArgs(vlan_ids={"vlan": 100})}
    stack = mock_program(lambda: declare_node(trunks, vnic_type="direct", port_security=False))
    trunk, server, port = stack.of("Trunk")["box.main"], stack.of("Instance")["box"], stack.of("Port")["box.main"]
    assert [subport["segmentationId"] for subport in trunk.inputs["subPorts"]] == [100]
    assert [network["port"] for network in server.inputs["networks"]] == [trunk.inputs["portId"]]
    assert trunk.urn in server.options.dependencies
    assert (port.inputs["binding"], port.inputs["portSecurityEnabled"]) == ({"vnicType": "direct"}, False)


@pytest.mark.parametrize(
    ("build_args", "expected_message"),
    [
        (lambda: osc.FirewallArgs(groups={"a": []}, egress={"b": []}), "refers to 'b'"),
        (lambda: osc.FirewallArgs(groups={"a": [osc.IngressRuleArgs(remote_group="b")]}), "refers to 'b'"),
        (lambda: osc.EgressRuleArgs(destination="10.0.0.1/8"), "destination must be an IP address"),
        (lambda: osc.EgressRuleArgs(destination="10.0.0.0/8", remote_group="a"), "cannot be combined"),
        (lambda: osc.TrunkArgs(vlan_ids={"a": 1, "b": 1}), "distinct integers"),
        (lambda: declare_node({"main": osc.TrunkArgs(vlan_ids={"other": 1})}), "at most once"),
        (lambda: declare_node({}, vnic_type="sriov"), "vnic_type must be one of"),
        (lambda: declare_node({}, port_security=False, security_group_ids=["a"]), "port_security"),
    ],
)
def test_invalid_arguments_are_rejected(build_args, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        mock_program(build_args)
