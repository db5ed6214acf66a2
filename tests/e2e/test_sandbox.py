"""The sandbox behavior that the other end-to-end tests depend on."""

import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import openstack
import psutil
import pytest
from openstack import exceptions

from oscluster.sandbox import RequestFault, Sandbox, processes
from tests.e2e.harness import connect_to_cloud


def wait_for_value(read_value, predicate):
    deadline = time.monotonic() + 300
    while not predicate(value := read_value()):
        assert time.monotonic() < deadline, value
        time.sleep(0.3)
    return value


class ProjectMember:
    def __init__(self, sandbox, **options):
        self.project = sandbox.add_project(f"sandbox-{uuid.uuid4().hex[:8]}", **options)
        self.cloud = connect_to_cloud(sandbox, self.project.cloud)

    def create_subnet(self, cidr="10.0.0.0/24", **network):
        network = self.cloud.network.create_network(**network)
        return self.cloud.network.create_subnet(network_id=network.id, cidr=cidr, ip_version=4)

    def boot_server(self, name, **options):
        image, flavor = self.cloud.image.find_image("debian-13"), self.cloud.compute.find_flavor("m1.small")
        options = {"networks": "none", "image_id": image.id, "flavor_id": flavor.id} | options
        return self.wait_for_server(self.cloud.compute.create_server(name=name, **options))

    def wait_for_server(self, server):
        return wait_for_value(
            lambda: self.cloud.compute.get_server(server.id),
            lambda resource: resource.status != "BUILD" and not resource.task_state,
        )

    def wait_for_volume(self, volume, status, size):
        return wait_for_value(
            lambda: self.cloud.block_storage.get_volume(volume.id),
            lambda resource: (resource.status, resource.size) == (status, size),
        )

    def list_external_networks(self):
        return sorted(network.name for network in self.cloud.network.networks(is_router_external=True))


@pytest.fixture
def member(sandbox):
    return ProjectMember(sandbox)


def test_anti_affinity_allows_four_servers_per_zone(member):
    group = member.cloud.compute.create_server_group(name="anti-affinity", policy="anti-affinity")
    servers = [
        member.boot_server(f"server-{index}", availability_zone="az2", scheduler_hints={"group": group.id})
        for index in range(5)
    ]
    assert [server.status for server in servers] == ["ACTIVE"] * 4 + ["ERROR"]
    assert len({server.host_id for server in servers[:4]}) == 4


def test_concurrent_boots_and_deletes_succeed(member):
    networks = [{"uuid": member.create_subnet().network_id}]
    with ThreadPoolExecutor(12) as executor:
        servers = list(executor.map(lambda index: member.boot_server(f"server-{index}", networks=networks), range(12)))
        assert {server.status for server in servers} == {"ACTIVE"}
        list(executor.map(member.cloud.compute.delete_server, servers))
    wait_for_value(lambda: list(member.cloud.compute.servers()), lambda remaining: not remaining)


def test_neutron_supports_production_network_options(sandbox, member):
    neutron = member.cloud.network
    ipv4_subnet = member.create_subnet(mtu=8000, availability_zone_hints=["az1"])
    modes = {"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
    ipv6_subnet = neutron.create_subnet(network_id=ipv4_subnet.network_id, cidr="fd00:1::/64", ip_version=6, **modes)
    public = neutron.find_network("public")
    router = neutron.create_router(external_gateway_info={"network_id": public.id}, availability_zone_hints=["az1"])
    for subnet in (ipv4_subnet, ipv6_subnet):
        neutron.add_interface_to_router(router, subnet.id)
    port = neutron.create_port(network_id=ipv4_subnet.network_id, allowed_address_pairs=[{"ip_address": "10.9.0.0/16"}])
    neutron.set_tags(port, ["mine"])
    address = neutron.create_ip(floating_network_id=public.id, port_id=port.id)

    assert [len(tagged_port.fixed_ips) for tagged_port in neutron.ports(tags="mine")] == [2]
    assert address.floating_ip_address.startswith("198.18.")
    assert not neutron.create_port(network_id=ipv4_subnet.network_id, port_security_enabled=False).security_group_ids
    assert neutron.get_quota(member.project.id, details=True).floating_ips["used"] == 1
    with pytest.raises(exceptions.NotFoundException):
        neutron.create_network(availability_zone_hints=["az9"])

    admin = connect_to_cloud(sandbox, "sandbox-admin").network
    vlan = admin.create_network(provider_network_type="vlan", provider_physical_network="physnet1")
    admin.delete_network(vlan)
    assert vlan.provider_segmentation_id


def test_boot_from_volume_and_online_extend_succeed(member):
    cinder = member.cloud.block_storage
    image = member.cloud.image.find_image("debian-13")
    root = {"boot_index": 0, "uuid": image.id, "source_type": "image", "destination_type": "volume", "volume_size": 5}
    server = member.boot_server("server", image_id="", block_device_mapping=[root], availability_zone="az3")
    volume = member.wait_for_volume(
        cinder.create_volume(size=1, volume_type="ssd", availability_zone="az3"), "available", 1
    )
    member.cloud.compute.create_volume_attachment(server, volume=volume.id)
    member.wait_for_volume(volume, "in-use", 1)
    cinder.post(f"/volumes/{volume.id}/action", json={"os-extend": {"new_size": 2}}, microversion="3.42")
    assert member.wait_for_volume(volume, "in-use", 2).availability_zone == "az3"


def test_application_credential_is_scoped_to_its_project(sandbox, member):
    credential = member.cloud.identity.create_application_credential(member.cloud.current_user_id, "ci")
    auth = {
        "auth_url": sandbox.auth_url,
        "application_credential_id": credential.id,
        "application_credential_secret": credential.secret,
    }
    ci = openstack.connection.Connection(auth_type="v3applicationcredential", auth=auth)
    assert ci.network.create_network().project_id == member.project.id
    assert [
        entry.path
        for entry in sandbox.requests(member.project)
        if entry.service == "neutron" and entry.method == "POST"
    ] == ["/v2.0/networks"]


def test_ovn_rejects_algorithm_that_amphora_accepts(member):
    octavia, subnet = member.cloud.load_balancer, member.create_subnet()

    def create_and_delete_pool(provider, algorithm):
        balancer = octavia.create_load_balancer(vip_subnet_id=subnet.id, provider=provider)
        pool = octavia.create_pool(loadbalancer_id=balancer.id, protocol="TCP", lb_algorithm=algorithm)
        octavia.create_member(pool, address="10.0.0.9", protocol_port=80)
        status = octavia.get_pool(pool.id).provisioning_status
        octavia.delete_load_balancer(balancer, cascade=True)
        return status

    assert (
        create_and_delete_pool("amphora", "ROUND_ROBIN") == create_and_delete_pool("ovn", "SOURCE_IP_PORT") == "ACTIVE"
    )
    assert not list(octavia.load_balancers())
    assert not list(member.cloud.network.ports())
    with pytest.raises(exceptions.HttpException, match="does not support ROUND_ROBIN"):
        create_and_delete_pool("ovn", "ROUND_ROBIN")


def test_boot_fault_applies_only_to_its_project(sandbox, member):
    sandbox.set(member.project, fail_boot="bad-*")
    failed_server = member.boot_server("bad-1")
    assert (failed_server.status, "set to fail" in failed_server.fault["message"]) == ("ERROR", True)
    assert member.boot_server("good-1").status == ProjectMember(sandbox).boot_server("bad-1").status == "ACTIVE"


def test_request_fault_skips_internal_requests(sandbox, member):
    networks = [{"uuid": member.create_subnet().network_id}]
    sandbox.set(member.project, fail_requests=[RequestFault(service="neutron", status=503, times=1)])
    assert member.boot_server("server", networks=networks).status == "ACTIVE"
    assert [member.cloud.network.post("/networks", json={"network": {}}).status_code for _ in range(2)] == [503, 201]


def test_restrictions_apply_to_one_project_until_reset(sandbox, member):
    def get_capabilities(user):
        return (
            user.cloud.compute.get_limits().absolute.instances,
            {flavor.disk for flavor in user.cloud.compute.flavors()},
            user.list_external_networks(),
            [provider.name for provider in user.cloud.load_balancer.providers()],
        )

    default_capabilities = (-1, {20}, ["public"], ["amphora", "ovn"])
    sandbox.set(member.project, quotas="default", diskless_flavors=True, external_networks="several", only_ovn=True)
    assert get_capabilities(member) == (10, {0}, ["public", "public-2"], ["ovn"])
    assert get_capabilities(ProjectMember(sandbox)) == default_capabilities
    with pytest.raises(exceptions.ForbiddenException, match="zero disk"):
        member.boot_server("server")
    sandbox.set(member.project, external_networks="none")
    assert member.list_external_networks() == []
    sandbox.set(member.project, reset=True)
    assert get_capabilities(member) == default_capabilities


def test_concurrently_added_projects_have_users_and_quotas(sandbox):
    with ThreadPoolExecutor(4) as executor:
        members = list(
            executor.map(lambda index: ProjectMember(sandbox, users=2, quotas={"instances": index}), range(4))
        )
    for limit, member in enumerate(members):
        second_user = connect_to_cloud(sandbox, f"{member.project.name}-2")
        assert second_user.current_project_id == member.project.id
        assert second_user.current_user_id != member.cloud.current_user_id
        assert second_user.compute.get_limits().absolute.instances == limit


def test_magnum_cluster_is_created_resized_and_deleted(sandbox, member):
    sandbox.up(["magnum"])
    magnum = connect_to_cloud(sandbox, member.project.cloud).container_infrastructure_management
    template = magnum.create_cluster_template(
        name="k8s", coe="kubernetes", image_id="fedora-coreos", external_network_id="public", flavor_id="m1.small"
    )
    cluster = magnum.create_cluster(name="k8s", cluster_template_id=template.id, master_flavor_id="m1.small")
    wait_for_value(lambda: magnum.get_cluster(cluster.id), lambda resource: resource.status == "CREATE_COMPLETE")
    version = {"OpenStack-API-Version": "container-infra 1.9"}
    magnum.post(f"/clusters/{cluster.id}/actions/resize", json={"node_count": 3}, headers=version, raise_exc=True)
    resized = wait_for_value(
        lambda: magnum.get_cluster(cluster.id), lambda resource: resource.status == "UPDATE_COMPLETE"
    )
    assert len(resized.node_addresses) == 3
    groups = f"/clusters/{cluster.id}/nodegroups"
    magnum.post(groups, json={"name": "big", "node_count": 2}, headers=version, raise_exc=True)
    assert magnum.get(f"{groups}/big", headers=version).json()["status"] == "CREATE_COMPLETE"
    magnum.delete(f"{groups}/big", headers=version, raise_exc=True)
    assert magnum.get(f"{groups}/big", headers=version).status_code == 404
    magnum.delete_cluster(cluster)
    wait_for_value(lambda: list(magnum.clusters()), lambda remaining: not remaining)


def test_restart_preserves_ports_and_servers_and_heat_can_be_added(tmp_path):
    private_sandbox = Sandbox(tmp_path / "my sandbox")
    try:
        private_sandbox.up()
        member, auth_url = ProjectMember(private_sandbox), private_sandbox.auth_url
        server = member.boot_server("server", networks=[{"uuid": member.create_subnet().network_id}])
        # SQLite deletes this log when a database's last connection closes, and reconnecting is slow.
        assert {"neutron", "nova", "nova_api"} <= {log.stem for log in (private_sandbox.root / "db").glob("*.db-wal")}
        nova = psutil.Process(processes.read_pid(private_sandbox.root, "nova"))
        assert len(find_polling_threads([thread.id for thread in nova.threads()])) < 10  # Such as the HTTP server's.
        pids = [int(file.read_text()) for file in (private_sandbox.root / "run").glob("*.pid")]
        private_sandbox.down()
        assert (private_sandbox.running, len(pids), [pid for pid in pids if is_process_running(pid)]) == (False, 7, [])

        private_sandbox.up()
        assert (private_sandbox.running, private_sandbox.auth_url) == (True, auth_url)
        member.cloud.compute.stop_server(server)
        assert member.wait_for_server(server).status == "SHUTOFF"
        assert member.boot_server("another").status == "ACTIVE"

        private_sandbox.up(["heat"])
        heat = connect_to_cloud(private_sandbox, member.project.cloud).orchestration
        template = {"heat_template_version": "2021-04-16", "resources": {"net": {"type": "OS::Neutron::Net"}}}
        stack = heat.create_stack(name="one", template=template)
        created_stack = wait_for_value(
            lambda: heat.get_stack(stack.id), lambda resource: "IN_PROGRESS" not in resource.status
        )
        assert created_stack.status == "CREATE_COMPLETE"
    finally:
        private_sandbox.down()


def find_polling_threads(threads):
    """Return the `threads` that wake in each of three intervals, which a thread that runs one job does not."""
    counts = []
    for _ in range(4):
        time.sleep(1.2)
        counts.append([psutil.Process(thread).num_ctx_switches().voluntary for thread in threads])
    return [thread for thread, *samples in zip(threads, *counts, strict=True) if len(set(samples)) == len(samples)]


def is_process_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")
