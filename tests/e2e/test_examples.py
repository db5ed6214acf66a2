"""Each example deploys, has no drift and an empty preview, scales up, and destroys only its own resources."""

import base64
from contextlib import contextmanager

import pytest

from tests.e2e.examples import EXAMPLES, get_ingress_rules, get_octavia_resource, get_ports
from tests.e2e.harness import CHECKOUT
from tests.e2e.recording import record_state_if_requested


@contextmanager
def deploy_example(harness, example, pool="workers"):
    """Deploy `example`, scale `pool` to 2 nodes, yield the stack outputs, and destroy the stack."""
    initial_resources = harness.list_all_resources()
    harness.write_file(EXAMPLES / f"{example}.yaml")
    harness.up()
    harness.run_oscluster("drift", harness.stack)
    harness.assert_empty_preview(refresh=True)
    before = harness.get_server_snapshots()
    harness.edit_file({"pools": {pool: {"count": 2}}})
    harness.up()
    after = harness.get_server_snapshots()
    assert len(after) == len(before) + 1
    assert before.items() <= after.items()
    harness.run_oscluster("drift", harness.stack)
    record_state_if_requested(harness, example)
    yield harness.get_outputs()
    harness.destroy()
    assert harness.list_all_resources() == initial_resources


def get_pool_members(harness, listener):
    return {
        (member["address"], member["protocol_port"])
        for member in get_octavia_resource(harness, f"pools/{listener['default_pool_id']}/members")
    }


class TestLoadBalancer:
    def test_members_match_pool_and_user_data_contains_endpoint_address(self, create_harness):
        harness = create_harness()
        with deploy_example(harness, "ha-load-balancer") as outputs:
            api, ips = outputs["endpoints"]["api"], outputs["pool_ips"]
            listeners = {listener["protocol_port"]: listener for listener in get_octavia_resource(harness, "listeners")}
            assert get_pool_members(harness, listeners[6443]) == {(ip, 6443) for ip in ips["masters"]["main"]}
            assert get_pool_members(harness, listeners[443]) == {(ip, 30443) for ip in ips["workers"]["main"]}
            assert sorted(listeners[6443]["allowed_cidrs"]) == ["10.10.0.0/24", "203.0.113.0/24"]
            assert listeners[6443]["timeout_client_data"] == 3_600_000
            (balancer,) = [
                load_balancer
                for load_balancer in get_octavia_resource(harness, "loadbalancers")
                if load_balancer["vip_address"] == api["address"]
            ]
            (floating_ip,) = [
                ip for ip in harness.list_neutron_resources("floatingips") if ip["port_id"] == balancer["vip_port_id"]
            ]
            assert api["url"] == f"https://{floating_ip['floating_ip_address']}:6443"
            worker = harness.admin.compute.get_server(outputs["nodes"]["workers-1"]["id"])
            assert f'"{api["address"]}"' in base64.b64decode(worker.user_data).decode()
            (volume,) = harness.get_server_snapshots()["masters-0"]["volumes"]
            assert outputs["nodes"]["masters-0"]["volumes"]["etcd"]["device"].endswith(f"virtio-{volume[:20]}")


class TestVirtualIp:
    def test_only_master_ports_allow_virtual_ip(self, create_harness):
        harness = create_harness()
        with deploy_example(harness, "ha-virtual-ip") as outputs:
            ports = get_ports(harness)
            port_names = {name for name, port in ports.items() if port["allowed_address_pairs"]}
            assert port_names == {"masters-0.main", "masters-1.main", "masters-2.main"}
            assert ports["masters-1.main"]["allowed_address_pairs"][0]["ip_address"] == "10.10.0.10"
            assert ports["api"]["fixed_ips"][0]["ip_address"] == outputs["endpoints"]["api"]["address"] == "10.10.0.10"
            assert ("tcp", 6443, "203.0.113.0/24") in get_ingress_rules(harness, ports["masters-0.main"])


class TestBastion:
    def test_only_bastion_allows_ssh_and_diskless_flavors_boot_from_volume(self, create_harness):
        harness = create_harness()
        harness.sandbox.set(harness.project, diskless_flavors=True)
        with deploy_example(harness, "bastion"):
            ports = get_ports(harness)
            assert get_ingress_rules(harness, ports["bastion-0.main"]) == {("tcp", 22, "203.0.113.0/24")}
            assert get_ingress_rules(harness, ports["workers-1.main"]) == set()
            assert [ip["port_id"] for ip in harness.list_neutron_resources("floatingips")] == [
                ports["bastion-0.main"]["id"]
            ]
            assert [volume["bootable"] for volume in harness.list_volumes()] == ["true"] * 3


class TestProviderNetwork:
    def test_no_router_is_created_and_outputs_contain_fixed_addresses(self, create_harness):
        harness = create_harness()
        harness.sandbox.set(harness.project, external_networks="none")
        project_fields = {"project_id": harness.project.id}
        segment = {"provider_network_type": "vlan", "provider_physical_network": "physnet1"}
        campus = harness.admin.network.create_network(name="campus-vlan", **segment, **project_fields)
        harness.admin.network.create_subnet(
            network_id=campus.id, cidr="10.50.0.0/24", ip_version=4, is_dhcp_enabled=False, **project_fields
        )
        with deploy_example(harness, "provider-network") as outputs:
            snapshots = harness.get_server_snapshots()
            assert harness.list_neutron_resources("routers") == harness.list_neutron_resources("floatingips") == []
            assert outputs["workers_ips"] == snapshots["workers-0"]["addresses"] + snapshots["workers-1"]["addresses"]
            assert outputs["networks"]["campus"]["mtu"] == campus.mtu
            assert harness.get_servers_by_name()["workers-1"]["config_drive"] == "True"


class TestExistingNetworks:
    def test_existing_resources_are_used_and_not_modified(self, create_harness):
        harness = create_harness()
        neutron = harness.cloud.network
        gateway = {"network_id": neutron.find_network("public").id}
        router = neutron.create_router(name="project-router", external_gateway_info=gateway)
        ceph = neutron.create_network(name="ceph-net")
        neutron.create_subnet(name="other", network_id=ceph.id, cidr="10.60.0.0/24", ip_version=4)
        subnet = neutron.create_subnet(name="ceph-v4", network_id=ceph.id, cidr="10.61.0.0/24", ip_version=4)
        group = neutron.create_security_group(name="site-monitoring")
        with deploy_example(harness, "borrowed-networks") as outputs:
            port = get_ports(harness)["workers-1.storage"]
            assert port["fixed_ips"] == [
                {"subnet_id": subnet.id, "ip_address": outputs["pool_ips"]["workers"]["storage"][1]}
            ]
            assert group.id in port["security_groups"]
            assert [ip["router_id"] for ip in harness.list_neutron_resources("floatingips")] == [router.id]
        assert not [
            path for _, path in harness.list_writes() if path.endswith((router.id, ceph.id, subnet.id, group.id))
        ]


class TestDualStack:
    def test_nodes_have_ipv4_and_ipv6_addresses_and_rules(self, create_harness):
        harness = create_harness()
        with deploy_example(harness, "dual-stack") as outputs:
            node, port = outputs["nodes"]["workers-1"], get_ports(harness)["workers-1.k8s"]
            assert node["ipv6_addresses"]["k8s"].startswith("fd00:10::")
            assert {node["address"], node["ipv6_addresses"]["k8s"]} == {ip["ip_address"] for ip in port["fixed_ips"]}
            assert {("tcp", 22, "2001:db8:1::/48"), ("ipv6-icmp", None, "::/0")} <= get_ingress_rules(harness, port)


class TestTripleoLike:
    def test_pools_have_configured_networks_addresses_and_boot_order(self, create_harness):
        harness = create_harness()
        with deploy_example(harness, "tripleo-like", pool="compute") as outputs:
            ports, servers = get_ports(harness), harness.get_servers_by_name()
            assert outputs["nodes"]["controller-0"]["addresses"] == {
                "ctlplane": "192.168.24.11",
                "internal_api": "172.16.2.11",
            }
            assert ports["controller-0.internal_api"]["allowed_address_pairs"][0]["ip_address"] == "172.16.2.5"
            assert not ports["compute-1.tenant"]["port_security_enabled"]
            assert outputs["networks"]["tenant"]["mtu"] == 1400
            assert [subnet["cidr"] for subnet in harness.list_neutron_resources("subnets") if subnet["gateway_ip"]] == [
                "192.168.24.0/24"
            ]
            controller_launch_time = servers["overcloud-controller-0"]["OS-SRV-USG:launched_at"][:19]
            assert controller_launch_time <= servers["overcloud-compute-0"]["created"][:19]


@pytest.mark.soak
def test_magnum_example_deploys_unmodified(create_harness):
    harness = create_harness()
    harness.write_file(EXAMPLES / "magnum.yaml")
    harness.up()
    assert harness.get_outputs()["magnum"]["apps"]["status"].endswith("_COMPLETE")
    record_state_if_requested(harness, "magnum")


@pytest.mark.soak
@pytest.mark.parametrize("stack", ["staging", "prod"])
def test_shipped_environment_deploys(create_harness, stack):
    harness = create_harness()
    harness.write_file(CHECKOUT / f"stacks/{stack}.yaml")
    harness.up()
    harness.assert_empty_preview(refresh=True)
    masters = [server for name, server in harness.get_servers_by_name().items() if name.startswith("masters")]
    assert sorted(server["OS-EXT-AZ:availability_zone"] for server in masters) == ["az1", "az2", "az3"]
