"""Programs that use the components directly, on the real engine."""

import re
import subprocess
import time

import pytest

from tests.e2e.release import RELEASE_COMMIT, use_release
from tests.support.projects import CHECKOUT, PUBLIC_KEY, read_code_block
from tests.support.stacks import make_public_key


def write_program(harness, text):
    (harness.directory / "__main__.py").write_text(text)


def set_config(harness, **values):
    arguments = [argument for key, value in values.items() for argument in ("--plaintext", f"{key}={value}")]
    harness.run_pulumi("config", "set-all", *arguments)


def set_cloud_config(harness):
    set_config(
        harness,
        cloud=harness.project.cloud,
        externalNetworkId=harness.cloud.network.find_network("public").id,
        imageId=harness.cloud.image.find_image("debian-13").id,
        flavorId=harness.cloud.compute.find_flavor("m1.small").id,
        publicKey=PUBLIC_KEY,
    )


def read_released_example():
    page = subprocess.check_output(["git", "-C", CHECKOUT, "show", f"{RELEASE_COMMIT}:docs/own-project.md"], text=True)
    (example,) = [block for block in re.findall(r"^```python\n(.*?)^```", page, re.M | re.S) if "Router(" in block]
    return example


def test_upgraded_example_keeps_every_resource_of_released_example(create_harness):
    harness = create_harness()
    with use_release(harness):
        set_cloud_config(harness)
        write_program(harness, read_released_example())
        harness.up()
    inventory, servers, outputs = harness.list_all_resources(), harness.get_server_snapshots(), harness.get_outputs()
    assert list(servers) == ["box"]

    write_program(harness, read_code_block("own-project.md", "osc.Router"))
    start_time = time.time()
    harness.up()

    assert [write for write in harness.list_writes(since=start_time) if write[0] in ("POST", "DELETE")] == []
    assert (harness.list_all_resources(), harness.get_server_snapshots()) == (inventory, servers)
    assert harness.get_outputs() == outputs
    harness.assert_empty_preview(refresh=True)

    set_config(harness, publicKey=make_public_key("b"), imageId=harness.cloud.image.find_image("ubuntu-24.04").id)
    harness.up()
    (key_pair,) = harness.cloud.compute.keypairs()
    assert (key_pair.public_key, harness.get_server_snapshots()) == (make_public_key("b"), servers)


def test_server_group_example_distributes_nodes_and_scales_in(create_harness):
    harness = create_harness()
    program = read_code_block("components.md", "osc.ServerGroup(")
    write_program(harness, program)
    set_cloud_config(harness)
    harness.up()

    servers = harness.get_servers_by_name()
    ordered_servers = [servers[f"lab-workers-{index}"] for index in range(3)]
    assert [server["OS-EXT-AZ:availability_zone"] for server in ordered_servers] == ["az1", "az2", "az1"]
    assert {server["status"] for server in servers.values()} == {"ACTIVE"}
    assert harness.get_outputs()["addresses"] == [harness.get_addresses(each["id"])[0] for each in ordered_servers]
    (group,) = harness.cloud.compute.server_groups()
    assert (group.policy, set(group.member_ids)) == ("anti-affinity", {server["id"] for server in ordered_servers})
    harness.assert_empty_preview()

    expected = harness.get_server_snapshots()
    del expected["lab-workers-2"]
    write_program(harness, program.replace("count=3", "count=2"))
    harness.up()
    assert harness.get_server_snapshots() == expected


def test_user_resource_uses_cluster_attributes(create_harness):
    harness = create_harness()
    initial_inventory = harness.list_all_resources()
    harness.write_file({"pools": {"workers": {"count": 1}}})
    write_program(harness, read_code_block("own-project.md", "cluster.networks"))
    harness.up()

    ports = {port["name"]: port for port in harness.list_neutron_resources("ports")}
    port, node_port = ports["appliance"], ports[f"{harness.stack}-workers-0.main"]
    assert port["fixed_ips"][0]["subnet_id"] == node_port["fixed_ips"][0]["subnet_id"]
    assert len(port["security_groups"]) == 1
    assert port["security_groups"][0] in node_port["security_groups"]
    assert harness.get_outputs()["appliance_address"] == port["fixed_ips"][0]["ip_address"]
    harness.assert_empty_preview()
    harness.destroy()
    assert harness.list_all_resources() == initial_inventory


ENDPOINT_PROGRAM = """
source = pulumi.Output.from_input("198.51.100.7")
osc.Firewall("web", osc.FirewallArgs(groups={"http": [osc.IngressRuleArgs(source=source, ports=8080)]}))
balancer = osc.LoadBalancerArgs(listeners={80: 8080})
endpoint = osc.Endpoint("web", osc.EndpointArgs(port=osc.PortArgs(network=network), load_balancer=balancer))
endpoint.declare_members(workers.addresses)
"""


@pytest.mark.soak
def test_endpoint_and_rule_accept_outputs(create_harness):
    harness = create_harness()
    program = read_code_block("components.md", "osc.ServerGroup(").replace("count=3", "count=1")
    write_program(harness, program + ENDPOINT_PROGRAM)
    set_cloud_config(harness)
    harness.run_pulumi("preview")
    harness.up()

    (pool,) = harness.cloud.load_balancer.pools()
    members = [(member.address, member.protocol_port) for member in harness.cloud.load_balancer.members(pool)]
    assert members == [(harness.get_outputs()["addresses"][0], 8080)]
    rules = harness.list_neutron_resources("security-group-rules")
    assert [rule["remote_ip_prefix"] for rule in rules if rule["port_range_min"] == 8080] == ["198.51.100.7/32"]
    harness.assert_empty_preview(refresh=True)
