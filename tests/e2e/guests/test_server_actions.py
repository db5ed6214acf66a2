"""Nova's actions take effect on a guest. The tests share one server, which has a file on each of its disks."""

import pytest

from tests.e2e.guests.probes import Probe, assert_connectivity
from tests.e2e.harness import wait_until

NODE = "workers-0"
pytestmark = pytest.mark.soak


class Server:
    def __init__(self, harness):
        self.harness, self.compute = harness, harness.cloud.compute
        self.node = harness.get_outputs()["nodes"][NODE]
        self.id, self.volume = self.node["id"], self.node["volumes"]["data"]

    def run(self, script, **options):
        return self.harness.run_on_node(NODE, script, **options).stdout.strip()

    def run_action(self, action, expected_status="ACTIVE", arguments=None):
        self.compute.post(f"/servers/{self.id}/action", json={action: arguments}).raise_for_status()
        wait_until(lambda: self.get_state() == (expected_status, None))

    def get_state(self):
        server = self.compute.get_server(self.id)
        return server.status, server.task_state

    def get_boot_id(self):
        return self.run("cat /proc/sys/kernel/random/boot_id", expect_success=None)

    def assert_running(self, expected_files="root volume"):
        self.harness.wait_for_boot()
        assert_connectivity(allowed=[Probe(self.harness.operator, self.node["floating_ip"], 22)])
        script = f"mount {self.volume['device']} /mnt; echo $(cat /srv/file /mnt/file); umount /mnt"
        assert self.run(script) == expected_files

    def assert_stopped(self):
        assert not self.harness.get_container(NODE).is_running
        assert not Probe(self.harness.operator, self.node["floating_ip"], 22).is_reachable()


@pytest.fixture(scope="module")
def server(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1, "floating_ip": True, "volumes": {"data": {"size_gb": 1}}}}})
    harness.up()
    harness.wait_for_boot()
    server = Server(harness)
    device = server.volume["device"]
    server.run(
        f"echo root > /srv/file; mkfs.xfs -q {device}; mount {device} /mnt; echo volume > /mnt/file; umount /mnt"
    )
    return server


def test_config_drive_is_only_data_source_and_boot_has_no_warnings(server):
    assert server.run("grep datasource_list /run/cloud-init/cloud.cfg") == "datasource_list: [ ConfigDrive ]"
    assert server.run("cloud-init status") == "status: done"
    assert server.run("systemctl is-system-running --wait") == "running"


def test_console_log_has_host_key_until_next_start(server):
    host_key = server.run("cat /etc/ssh/ssh_host_ed25519_key.pub")
    console_log = server.compute.get_server_console_output(server.id)["output"]
    assert host_key in console_log.partition("-----BEGIN SSH HOST KEY KEYS-----")[2]
    server.run_action("reboot", arguments={"type": "HARD"})
    server.assert_running()
    assert host_key not in server.compute.get_server_console_output(server.id)["output"]


def test_shared_directory_is_read_only(server, sandbox):
    (path := sandbox.guest_layout.shared_directory / server.id).write_text("shared")
    assert server.run(f"cat /opt/sandbox/{server.id}") == "shared"
    server.run(f"rm /opt/sandbox/{server.id}", expect_success=False)
    path.unlink()


def test_stop_shuts_guest_down_and_start_keeps_disks(server):
    server.run("systemd-run --property=ExecStop='touch /srv/stopped' sleep infinity")
    server.run_action("os-stop", "SHUTOFF")
    server.assert_stopped()
    server.run_action("os-start")
    server.assert_running()
    server.run("test -e /srv/stopped")


@pytest.mark.parametrize(
    ("action", "status", "inverse_action"), [("pause", "PAUSED", "unpause"), ("suspend", "SUSPENDED", "resume")]
)
def test_frozen_guest_does_not_serve_ssh(server, action, status, inverse_action):
    probe = Probe(server.harness.operator, server.node["floating_ip"], 22)
    server.run_action(action, status)
    assert probe.fetch_reply() is None
    server.run_action(inverse_action)
    assert wait_until(probe.fetch_reply).startswith("SSH-2.0")


def test_reboot_from_within_guest_keeps_disks(server):
    boot_id = server.get_boot_id()
    server.run("systemd-run sh -c 'sleep 1; systemctl reboot'")
    wait_until(lambda: server.get_boot_id() not in ("", boot_id))
    server.assert_running()


@pytest.mark.parametrize(
    ("flavor", "action", "expected_flavor"),
    [("m1.medium", "confirmResize", "m1.medium"), ("m1.large", "revertResize", "m1.medium")],
)
def test_resize_restarts_guest_and_keeps_disks(server, flavor, action, expected_flavor):
    boot_id = server.get_boot_id()
    server.run_action("resize", "VERIFY_RESIZE", {"flavorRef": server.compute.find_flavor(flavor).id})
    server.run_action(action)
    server.assert_running()
    assert server.get_boot_id() != boot_id
    assert server.harness.get_server_snapshots()[NODE]["flavor"] == expected_flavor


def test_unshelve_keeps_disks(server):
    server.run_action("shelve", "SHELVED_OFFLOADED")
    server.assert_stopped()
    server.run_action("unshelve")
    server.assert_running()


def test_interface_is_attached_and_detached(server):
    neutron = server.harness.cloud.network
    network = neutron.create_network()
    neutron.create_subnet(network_id=network.id, cidr="10.99.0.0/24", ip_version=4, gateway_ip=None)
    port = neutron.create_port(network_id=network.id)
    server.compute.create_server_interface(server.id, port_id=port.id)
    assert server.run("cat /sys/class/net/ens4/address") == port.mac_address
    server.run(
        r"printf '[Match]\nName=ens4\n[Network]\nDHCP=ipv4\n' > /run/systemd/network/4.network; networkctl reload"
    )
    wait_until(lambda: port.fixed_ips[0]["ip_address"] in server.run("ip address show ens4"))
    server.compute.delete_server_interface(port.id, server=server.id)
    wait_until(lambda: server.run("ls /sys/class/net").split() == ["ens3", "lo"])


def test_volume_is_detached_extended_and_attached(server):
    storage, volume_id = server.harness.cloud.block_storage, server.volume["id"]
    server.compute.delete_volume_attachment(server.id, volume_id)
    wait_until(lambda: storage.get_volume(volume_id).status == "available")
    assert server.run("ls /dev/disk/by-id") == ""
    storage.extend_volume(volume_id, 2)
    wait_until(lambda: storage.get_volume(volume_id).size == 2)
    server.compute.create_volume_attachment(server.id, volume_id)
    wait_until(lambda: storage.get_volume(volume_id).status == "in-use")
    assert server.run(f"blockdev --getsize64 {server.volume['device']}") == str(2 * 2**30)
    server.assert_running()


def test_rebuild_replaces_root_disk_and_default_user(server):
    server.run("id ubuntu")
    server.run_action("rebuild", arguments={"imageRef": server.harness.cloud.image.find_image("debian-13").id})
    server.assert_running(expected_files="volume")
    server.run("id debian && ! id ubuntu")


def test_destroy_deletes_guest_and_volume(server, sandbox):
    container = server.harness.get_container(NODE)
    paths = [container.directory, container.namespace, sandbox.guest_layout.volumes_directory / server.volume["id"]]
    assert all(path.exists() for path in paths)
    server.harness.destroy()
    assert [path for path in [*paths, container.cgroup] if path.exists()] == []
