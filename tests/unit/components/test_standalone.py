"""What the components declare without a Cluster."""

from dataclasses import replace

import pulumi
import pulumi_openstack
import pytest

from oscluster import components as osc
from oscluster.testing import mock_program
from tests.support.projects import PUBLIC_KEY

to_output = pulumi.Output.from_input


def declare_network(opts=None, **subnet_fields):
    return osc.Network("net", osc.NetworkArgs(subnets=[osc.SubnetArgs(cidr="10.0.0.0/24", **subnet_fields)]), opts)


def make_node_args(network=None, **fields):
    port = osc.PortArgs(network=network or declare_network())
    return osc.NodeArgs(image_id="image", flavor_id="flavor", ports={"main": port}, **fields)


def mock_server_group(**fields):
    return mock_program(lambda: osc.ServerGroup("web", osc.ServerGroupArgs(node=make_node_args(), **fields)))


def test_network_applies_resource_options():
    stack = mock_program(lambda: declare_network(pulumi.ResourceOptions(protect=True)))
    assert stack.of("oscluster:index:Network")["net"].options.protect


def test_existing_key_pair_declares_no_resource():
    stack = mock_program(lambda: {"name": osc.KeyPair("key", osc.KeyPairArgs(existing_name="ops")).key_name})
    assert ([resource.kind for resource in stack.resources], stack.outputs) == (
        ["oscluster:index:KeyPair"],
        {"name": "ops"},
    )


@pytest.mark.parametrize("wrap", [str, to_output])
def test_user_data_is_secret_input(wrap):
    stack = mock_program(lambda: osc.Node("box", make_node_args(user_data=wrap("#cloud-config\n"))))
    server = stack.of("Instance")["box"]
    assert (server.inputs["userData"], server.secret_inputs) == ("#cloud-config\n", {"userData"})


def test_user_data_that_is_valid_base64_is_encoded():
    stack = mock_program(lambda: osc.Node("box", make_node_args(user_data="test")))
    assert stack.of("Instance")["box"].inputs["userData"] == "dGVzdA=="


def test_rule_with_output_source_is_normalized_and_not_ignored():
    def program():
        rules = [osc.IngressRuleArgs(source=to_output("192.0.2.1"), ports="80-90", name=name) for name in (None, "b")]
        osc.Firewall("fw", osc.FirewallArgs(groups={"web": rules}))

    rules = mock_program(program).of("SecGroupRule")
    assert rules.keys() == {"fw.web.tcp.80-90.output", "fw.web.tcp.80-90.b"}
    for rule in rules.values():
        assert (rule.inputs["remoteIpPrefix"], rule.inputs["portRangeMax"]) == ("192.0.2.1/32", 90)
        assert "remoteIpPrefix" not in rule.options.ignoreChanges


def mock_all_components(wrap, create_options=lambda: None):
    def program():
        opts = create_options()
        router = osc.Router("lab", osc.RouterArgs(external_network_id=wrap("public"), snat=wrap(False)), opts)
        subnet = osc.SubnetArgs(cidr=wrap("10.0.0.0/24"), router_id=router.router_id, dns=[wrap("192.0.2.53")])
        network = osc.Network("lab", osc.NetworkArgs(subnets=[subnet], mtu=wrap(1400)), opts)
        firewall = osc.Firewall("lab", osc.FirewallArgs(groups={"all": [osc.IngressRuleArgs(protocol="any")]}), opts)
        port = osc.PortArgs(network=network, address=wrap("10.0.0.5"), security_group_ids=[firewall.group_ids["all"]])
        node = osc.NodeArgs(
            image_id=wrap("image"),
            flavor_id=wrap("flavor"),
            ports={"main": port},
            key_name=osc.KeyPair("lab", osc.KeyPairArgs(public_key=wrap(PUBLIC_KEY)), opts).key_name,
            metadata={"rack": wrap("r1")},
            root_volume=osc.RootVolumeArgs(size_gb=wrap(20)),
            volumes={"data": osc.VolumeArgs(size_gb=wrap(5)), "old": osc.VolumeArgs(existing_id=wrap("volume"))},
            floating_ip=osc.FloatingIpArgs(network_name=wrap("public")),
        )
        group = osc.ServerGroup("web", osc.ServerGroupArgs(node=node, zones=[wrap("az1")]), opts)
        endpoint = osc.EndpointArgs(
            port=osc.PortArgs(network=network, address=wrap("10.0.0.6")),
            load_balancer=osc.LoadBalancerArgs(listeners={80: 8080}),
            floating_ip=osc.FloatingIpArgs(address=wrap("203.0.113.7")),
        )
        osc.Endpoint("api", endpoint, opts).declare_members(group.addresses)
        template = osc.MagnumTemplate("k8s", osc.MagnumTemplateArgs(image=wrap("coreos"), network=network), opts)
        osc.MagnumCluster("k8s", osc.MagnumClusterArgs(template_id=template.template_id, node_count=wrap(2)), opts)

    return mock_program(program)


def test_outputs_and_plain_values_declare_same_inputs():
    expected, actual = (
        {resource.urn: resource.inputs for resource in mock_all_components(wrap).resources}
        for wrap in (lambda value: value, to_output)
    )
    assert actual == expected


def test_every_child_inherits_provider():
    stack = mock_all_components(to_output, lambda: pulumi.ResourceOptions(providers=[pulumi_openstack.Provider("b")]))
    children = [resource for resource in stack.resources if resource.options.type.startswith("openstack:")]
    assert {"Instance", "Subnet", "FloatingIp", "VolumeAttach", "SecGroupRule"} <= {child.kind for child in children}
    assert all("::b::" in child.options.provider for child in children)


def test_every_component_registers_outputs():
    stack = mock_all_components(to_output)
    outputs = {
        resource.kind.rpartition(":")[2]: stack.component_outputs[resource.urn]
        for resource in stack.resources
        if not resource.options.custom
    }
    assert len(outputs) == 10
    assert all(outputs.values())
    assert outputs["ServerGroup"] == {"addresses": ["10.0.0.5"]}
    assert outputs["Node"]["server_id"] == stack.of("Instance")["web-0"].id
    assert outputs["Network"]["subnet_ids"] == [stack.of("Subnet")["lab.v4"].id]
    assert stack.of("Members")["api.tcp.80"].inputs["members"] == [{"address": "10.0.0.5", "protocolPort": 8080}]


def test_server_group_assigns_unique_names_and_round_robin_zones():
    stack = mock_server_group(count=3, zones=["az1", "az2"])
    servers, (group,) = stack.of("Instance"), stack.of("ServerGroup").values()
    zones = {name: server.inputs["availabilityZoneHints"] for name, server in servers.items()}
    assert zones == {"web-0": "az1", "web-1": "az2", "web-2": "az1"}
    assert group.inputs["policies"] == "soft-anti-affinity"
    assert all(server.inputs["schedulerHints"] == [{"group": group.id}] for server in servers.values())


@pytest.mark.parametrize(("policy", "expected"), [("anti-affinity", True), ("soft-affinity", False), (None, False)])
def test_only_hard_policy_boots_sequentially(policy, expected):
    stack = mock_server_group(count=2, policy=policy)
    servers = stack.of("Instance")
    assert (servers["web-0"].urn in servers["web-1"].options.dependencies) == expected
    assert bool(stack.of("ServerGroup")) == bool(policy)


def test_server_group_with_zero_count_has_no_server():
    assert not mock_server_group(count=0).of("Instance")


def test_node_zone_depends_on_index_unless_set():
    def program():
        node = make_node_args()
        nodes = {3: node, 0: replace(node, zone="az9")}
        osc.ServerGroup("web", osc.ServerGroupArgs(nodes=nodes, zones=["az1", "az2"]))

    zones = {name: each.inputs["availabilityZoneHints"] for name, each in mock_program(program).of("Instance").items()}
    assert zones == {"web-0": "az9", "web-3": "az2"}


@pytest.mark.parametrize(
    ("dhcp", "router_id", "has_drive"), [(True, "router", False), (False, "router", True), (True, None, True)]
)
def test_config_drive_is_default_without_dhcp_or_router(dhcp, router_id, has_drive):
    stack = mock_program(lambda: osc.Node("box", make_node_args(declare_network(dhcp=dhcp, router_id=router_id))))
    assert stack.of("Instance")["box"].inputs.get("configDrive", False) is has_drive


def test_port_on_existing_network_keeps_static_address():
    def program():
        port = osc.PortArgs(network=osc.Network("site", osc.NetworkArgs(existing_id="site-id")), address="10.0.0.9")
        osc.Node("box", osc.NodeArgs(image_id="image", flavor_id="flavor", ports={"main": port}))

    inputs = mock_program(program).of("Port")["box.main"].inputs
    assert (inputs["networkId"], inputs["fixedIps"]) == ("site-id", [{"ipAddress": "10.0.0.9"}])
