"""Each example boots unmodified, and its nodes resolve a name and reach a host outside the cloud."""

import shutil
from contextlib import ExitStack, contextmanager

import pytest

from oscluster.sandbox.daemon.guests.layout import OPERATOR_ADDRESS, OPERATOR_HOSTNAME
from oscluster.sandbox.daemon.guests.linux import run_command
from tests.e2e.examples import EXAMPLES
from tests.e2e.guests.harness import GuestHarness
from tests.e2e.guests.probes import Probe, assert_connectivity
from tests.e2e.harness import wait_until
from tools import CHECKOUT

KEEPALIVED_CONFIG = """
vrrp_instance api {{
  interface ens3
  virtual_router_id 1
  virtual_ipaddress {{
    {address}/24
  }}
}}
"""


def assert_nodes_reach_outside(harness):
    harness.wait_for_boot()
    nodes = list(harness.get_servers_by_name())
    assert_connectivity(allowed=[Probe(harness.get_host(node), OPERATOR_ADDRESS, 443) for node in nodes])
    for node in nodes:
        assert harness.run_on_node(node, f"getent ahostsv4 {OPERATOR_HOSTNAME}").stdout.split()[0] == OPERATOR_ADDRESS


@contextmanager
def boot_stack(harness, path):
    """Deploy the stack file at `path`, check its nodes, yield the stack outputs, and delete the servers."""
    harness.write_file(path)
    harness.up()
    assert_nodes_reach_outside(harness)
    yield harness.get_outputs()
    harness.delete_servers()


def assert_only_operator_reaches(harness, address, port):
    assert_connectivity(
        allowed=[Probe(harness.operator, address, port)], denied=[Probe(harness.other_operator, address, port)]
    )


def test_reference_cluster_accepts_ssh_and_connects_nodes_on_both_networks(create_harness):
    harness = create_harness()
    with boot_stack(harness, CHECKOUT / "stacks/dev.yaml") as outputs:
        master, worker = harness.get_host("masters-0"), outputs["nodes"]["workers-2"]
        assert_connectivity(allowed=[Probe(master, worker["addresses"][name], 10250) for name in ("k8s", "data")])
        assert_only_operator_reaches(harness, worker["floating_ip"], 22)
        harness.write_ssh_config()
        assert harness.run_ssh(worker["hostname"], "whoami; hostname").stdout.split() == ["ubuntu", worker["hostname"]]


@pytest.mark.soak
def test_virtual_ip_fails_over(create_harness):
    harness = create_harness()
    with boot_stack(harness, EXAMPLES / "ha-virtual-ip.yaml") as outputs, ExitStack() as servers:
        api, masters = outputs["endpoints"]["api"], {f"masters-{index}" for index in range(3)}
        for node in masters:
            servers.enter_context(harness.get_host(node).serve(6443))
            script = "cat > /etc/keepalived/keepalived.conf; systemctl start keepalived"
            harness.run_on_node(node, script, stdin=KEEPALIVED_CONFIG.format(address=api["address"]))
        external_probe = Probe(harness.operator, api["public_address"], 6443)
        internal_probe = Probe(harness.get_host("workers-0"), api["address"], 6443)

        def find_active_master():
            return (reply := external_probe.fetch_reply()) == internal_probe.fetch_reply() and reply

        first_master = wait_until(find_active_master)
        assert_only_operator_reaches(harness, api["public_address"], 6443)
        harness.cloud.compute.delete_server(outputs["nodes"][first_master]["id"])
        wait_until(lambda: find_active_master() in masters - {first_master})


@pytest.mark.soak
def test_load_balancer_forwards_to_healthy_members(create_harness):
    harness = create_harness()
    with boot_stack(harness, EXAMPLES / "ha-load-balancer.yaml") as outputs, ExitStack() as servers:
        api, web = outputs["endpoints"]["api"], outputs["endpoints"]["web"]
        assert harness.run_on_node("workers-0", "cat /etc/kubernetes/api-address").stdout == api["address"]
        worker = harness.get_host("workers-0")
        servers.enter_context(worker.serve(30443))
        for node in ("masters-0", "masters-1"):
            servers.enter_context(harness.get_host(node).serve(6443))
        probes = [Probe(harness.operator, api["public_address"], 6443), Probe(worker, api["address"], 6443)]

        def wait_for_replies(expected):
            for probe in probes:
                wait_until(lambda: {probe.fetch_reply() for _ in range(30)} == expected)  # noqa: B023

        with harness.get_host("masters-2").serve(6443):
            wait_for_replies({"masters-0", "masters-1", "masters-2"})
        wait_for_replies({"masters-0", "masters-1"})
        assert_only_operator_reaches(harness, api["public_address"], 6443)
        assert Probe(harness.other_operator, web["public_address"], 443).fetch_reply() == "workers-0"


@pytest.mark.soak
def test_bastion_example_boots_from_volumes(create_harness):
    harness = create_harness()
    with boot_stack(harness, EXAMPLES / "bastion.yaml") as outputs:
        assert_only_operator_reaches(harness, outputs["nodes"]["bastion-0"]["floating_ip"], 22)
        harness.write_ssh_config()
        assert harness.run_ssh("trial-workers-0", "whoami").stdout == "debian\n"


@pytest.mark.soak
def test_dual_stack_nodes_connect_over_ipv6(create_harness):
    harness = create_harness()
    with boot_stack(harness, EXAMPLES / "dual-stack.yaml") as outputs:
        address = outputs["nodes"]["workers-0"]["ipv6_addresses"]["k8s"]
        master = harness.get_host("masters-0")
        assert_connectivity(allowed=[Probe(master, address, 22), Probe(master, address, protocol="icmp")])


@pytest.mark.soak
def test_tripleo_like_nodes_connect_on_isolated_network(create_harness):
    harness = create_harness()
    with boot_stack(harness, EXAMPLES / "tripleo-like.yaml"):
        assert_connectivity(allowed=[Probe(harness.get_host("overcloud-compute-0"), "172.16.2.11", 22)])
        assert harness.run_on_node("overcloud-compute-0", "cat /sys/class/net/ens5/mtu").stdout == "1400\n"


@pytest.mark.soak
def test_nodes_boot_on_existing_networks(create_harness):
    harness = create_harness()
    neutron = harness.cloud.network
    neutron.create_router(
        name="project-router", external_gateway_info={"network_id": neutron.find_network("public").id}
    )
    neutron.create_subnet(
        name="ceph-v4", network_id=neutron.create_network(name="ceph-net").id, cidr="10.61.0.0/24", ip_version=4
    )
    neutron.create_security_group(name="site-monitoring")
    with boot_stack(harness, EXAMPLES / "borrowed-networks.yaml") as outputs:
        assert outputs["nodes"]["workers-0"]["addresses"]["storage"] in harness.run_on_node("workers-0", "ip a").stdout


@pytest.mark.soak
def test_nodes_boot_on_provider_network(create_harness):
    harness = create_harness()
    neutron, owner = harness.admin.network, {"project_id": harness.project.id}
    segment = {"provider_network_type": "flat", "provider_physical_network": "physnet1"}
    campus = neutron.create_network(name="campus-vlan", **segment, **owner)
    subnet = {"cidr": "10.250.0.0/24", "ip_version": 4, "is_dhcp_enabled": False, "dns_nameservers": ["9.9.9.9"]}
    neutron.create_subnet(network_id=campus.id, **subnet, **owner)
    run_command("ip", "address", "replace", "10.250.0.1/24", "dev", "physnet1")
    try:
        with boot_stack(harness, EXAMPLES / "provider-network.yaml") as outputs:
            (address,) = outputs["masters_ips"]
            assert_connectivity(
                allowed=[Probe(harness.other_operator, address, port) for port in (22, 6443)],
                denied=[Probe(harness.operator, address, port) for port in (22, 6443)],
            )
    finally:
        harness.destroy()
        neutron.delete_network(campus)  # A physical network has only one flat network.


@pytest.mark.soak
def test_joined_stack_reaches_core_stack(create_harness):
    core = create_harness(stack="large-core")
    shutil.copy(EXAMPLES / "large-core.yaml", core.path)
    core.up()
    workers = GuestHarness(core.sandbox, core.directory, project=core.project)
    with boot_stack(workers, EXAMPLES / "large-workers.yaml") as outputs:
        hostname = outputs["nodes"]["workers-0"]["hostname"].removeprefix("trial-")
        address = core.get_outputs()["nodes"]["masters-0"]["address"]
        assert_connectivity(allowed=[Probe(workers.get_host(hostname), address, 6443)])
