"""What the shipped stack files, and some smaller ones, declare."""

from base64 import b64decode
from collections import Counter
from dataclasses import replace

import pytest

from oscluster.plan import make_plan
from oscluster.spec import load_spec
from oscluster.testing import mock_plan, mock_stack
from tests.support.cloud import FakeCloud
from tests.support.stacks import ROOT, assert_accepted, make_public_key, plan_new_stack

ONE_NODE = "pools: {masters: null, workers: {count: 1}}"
MAX_MOCKED_NODE_COUNT = 20


@pytest.mark.parametrize(
    "path", [*ROOT.glob("stacks/*.yaml"), *ROOT.glob("stacks/examples/*.yaml")], ids=lambda path: path.stem
)
def test_shipped_stack_converges_and_declares_unique_urns(path):
    plan = assert_accepted(make_plan(load_spec(path)))
    assert assert_accepted(make_plan(plan.spec, plan.next_record)).next_record == plan.next_record
    if len(plan.nodes) <= MAX_MOCKED_NODE_COUNT:
        stack = mock_plan(plan)
        assert set(Counter(resource.urn for resource in stack.resources).values()) == {1}
        assert len(stack.of("Instance")) == len(plan.nodes)
        assert all(stack.outputs["masters_ips"] + stack.outputs["workers_ips"])


def test_dev_stack_has_four_nodes_on_two_networks_without_dhcp():
    stack = mock_stack(ROOT / "stacks/dev.yaml")
    subnets = {subnet.inputs["cidr"]: subnet for subnet in stack.of("Subnet").values()}
    assert {cidr: subnet.inputs["enableDhcp"] for cidr, subnet in subnets.items()} == {
        "10.10.0.0/24": False,
        "10.11.0.0/24": False,
    }
    assert [each.inputs["subnetId"] for each in stack.of("RouterInterface").values()] == [subnets["10.10.0.0/24"].id]
    assert subnets["10.11.0.0/24"].inputs["noGateway"]
    assert sorted(stack.of("Instance")) == ["dev-masters-0", "dev-workers-0", "dev-workers-1", "dev-workers-2"]
    for name, server in stack.of("Instance").items():
        assert [nic["name"] for nic in server.inputs["networks"]] == ["dev-k8s", "dev-data"]
        assert server.inputs["configDrive"]
        assert stack.of("FloatingIp")[name].inputs["portId"] == stack.of("Port")[f"{name}.k8s"].id
    assert (len(stack.outputs["masters_ips"]), len(stack.outputs["workers_ips"])) == (1, 3)


def test_outputs_have_fixed_addresses_without_router():
    stack = mock_plan(plan_new_stack(ONE_NODE, "{external_network: none, networks: {site: {existing: vlan}}}"))
    assert not (stack.of("Router") | stack.of("Network") | stack.of("Subnet") | stack.of("RouterInterface"))
    assert stack.outputs["masters_ips"] == []
    assert stack.outputs["workers_ips"] == [stack.outputs["nodes"]["workers-0"]["addresses"]["site"]] != [None]
    assert stack.outputs["primary_node"] == "workers-0"


def test_ovn_uses_source_ip_port_and_no_listener_settings():
    stack = mock_plan(plan_new_stack(ONE_NODE, "endpoints: {web: {pool: workers, ports: 80, provider: ovn}}"))
    assert stack.of("Pool")["lab-web.tcp.80"].inputs["lbMethod"] == "SOURCE_IP_PORT"
    assert not {"allowedCidrs", "timeoutClientData"} & stack.of("Listener")["lab-web.tcp.80"].inputs.keys()


@pytest.mark.parametrize(
    ("ssh", "pair_count"), [({"public_key": make_public_key("a")}, 1), ({"existing_keypair": "ops"}, 0)]
)
def test_user_key_exports_no_private_key(ssh, pair_count):
    stack = mock_plan(plan_new_stack(ONE_NODE, {"ssh": ssh}))
    assert "ssh_private_key" not in stack.outputs
    assert [pair.inputs["publicKey"] for pair in stack.of("Keypair").values()] == [make_public_key("a")] * pair_count
    assert stack.of("Instance")["lab-workers-0"].inputs["keyPair"] == next(iter(stack.of("Keypair")), "ops")


def test_user_data_that_is_valid_base64_is_encoded():
    stack = mock_plan(plan_new_stack(ONE_NODE, "defaults: {user_data: test}"))
    assert b64decode(stack.of("Instance")["lab-workers-0"].inputs["userData"]) == b"test"


def test_replacement_increments_trigger_and_reserved_floating_ip_is_retained():
    cloud = FakeCloud(ONE_NODE, "defaults: {floating_ip: true}")
    reserve = {"nodes": {"workers-0": {"floating_ip": cloud.record.nodes["workers-0"].floating_ip.address}}}
    stack = mock_plan(cloud.plan(reserve, cloud.make_replace_edit("workers-0")))
    assert stack.of("Instance")["lab-workers-0"].options.replacement_trigger.number_value == 2
    assert stack.of("FloatingIp")["lab-workers-0"].options.retainOnDelete


@pytest.mark.parametrize(("foreign_tags", "expected"), [(("ccm",), ["team", "ccm"]), (None, ["team"])])
def test_port_declares_foreign_tags_or_ignores_tags(foreign_tags, expected):
    plan = plan_new_stack(ONE_NODE, "{tags: [team], endpoints: {web: {pool: workers, ports: 80}}}")
    endpoint = plan.endpoints["web"]
    endpoint = replace(endpoint, port=replace(endpoint.port, foreign_tags=foreign_tags))
    port = mock_plan(replace(plan, endpoints={"web": endpoint})).of("Port")["lab-web"]
    assert (port.inputs["tags"], "tags" in port.options.ignoreChanges) == (expected, foreign_tags is None)
