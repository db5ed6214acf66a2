"""SSH, Ansible and hooks through a bastion, and the mounted volumes of the node behind it."""

import pytest

from tests.e2e.guests.harness import GuestHarness
from tests.e2e.guests.probes import Probe, assert_connectivity
from tests.e2e.harness import wait_until

USER_DATA = """\
#cloud-config
write_files:
  - {path: /srv/data/boots, content: "boot\\n", append: true}
runcmd:
  - findmnt --noheadings --output TARGET,FSTYPE --raw --types ext4,xfs | grep ^/srv > /root/mounts
  - echo %volume:raw% > /root/raw-device
"""
VOLUMES = {
    "logs": {"size_gb": 1, "mount": "/srv/data/logs", "filesystem": "xfs"},
    "data": {"size_gb": 1, "mount": "/srv/data"},
    "raw": {"size_gb": 1},
}
MOUNTS = "/srv/data ext4\n/srv/data/logs xfs\n"
SSH_TO_NODE = 'ssh -F "$OSCLUSTER_SSH_CONFIG" "$OSCLUSTER_NODE"'


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness()
    workers = {"count": 1, "floating_ip": True, "volumes": VOLUMES, "user_data": USER_DATA}
    harness.write_file(
        {"pools": {"bastion": {"count": 1, "floating_ip": True, "image": "debian-13"}, "workers": workers}}
    )
    harness.up()
    harness.wait_for_boot()
    return harness


def export_file(cluster, export_format, name):
    (path := cluster.directory / name).write_text(cluster.run_oscluster("export", export_format, cluster.stack).stdout)
    return path


def test_only_bastion_accepts_ssh_from_outside(cluster):
    bastion, worker = (node["floating_ip"] for node in cluster.get_outputs()["nodes"].values())
    assert_connectivity(
        allowed=[Probe(cluster.operator, bastion, 22)],
        denied=[Probe(cluster.operator, worker, 22), Probe(cluster.other_operator, bastion, 22)],
    )


def test_exported_config_and_known_hosts_verify_bastion_and_node(cluster):
    config = cluster.write_ssh_config()
    config.write_text(config.read_text().replace("accept-new", "yes"))
    assert cluster.run_ssh("trial-workers-0", "true", expect_success=False).returncode == 255
    export_file(cluster, "known-hosts", "known_hosts")
    assert cluster.run_ssh("trial-workers-0", "echo $USER@$(hostname)").stdout == "ubuntu@trial-workers-0\n"


def test_ansible_reaches_bastion_directly_and_node_through_it(cluster):
    cluster.write_ssh_config()
    known_hosts = export_file(cluster, "known-hosts", "known_hosts")
    command = ["ansible", "all", "-i", export_file(cluster, "ansible", "inventory.yaml"), "-m", "raw", "-a", "hostname"]
    command += [f"--ssh-extra-args=-o UserKnownHostsFile={known_hosts} -o StrictHostKeyChecking=yes"]
    env = {"ANSIBLE_HOME": str(cluster.directory), "ANSIBLE_SSH_ARGS": "-o ControlMaster=no", "LC_ALL": "C.UTF-8"}
    output = cluster.run(*command, "--private-key", cluster.directory / "ssh_key", env=env).stdout
    assert {"trial-bastion-0", "trial-workers-0"} <= set(output.splitlines())
    assert cluster.run(*command, env=env, expect_success=False).text.count("Permission denied") >= 2


def test_ssh_command_passes_input_output_and_exit_code(cluster):
    command = ["ssh", cluster.stack, "workers-0", "--", "head", "--lines=1;", "hostname; exit 7"]
    result = cluster.run_oscluster(*command, stdin="input\n", expect_success=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, "input\ntrial-workers-0\n", "")
    assert "workers-0" in cluster.run_oscluster("ssh", cluster.stack, "worker-0", expect_success=False).stderr


def test_volumes_are_mounted_before_user_data_runs(cluster):
    device = cluster.get_outputs()["nodes"]["workers-0"]["volumes"]["raw"]["device"]
    script = f"cat /root/mounts /srv/data/boots /root/raw-device; test -b {device}; ! blkid -p {device}"
    assert cluster.run_on_node("workers-0", script).stdout == f"{MOUNTS}boot\n{device}\n"
    cluster.assert_empty_preview()


def test_hooks_reach_old_and_new_server_and_volumes_keep_their_files(cluster):
    hooks = {
        "timeout": 180,
        "drain": f'{SSH_TO_NODE} "echo $OSCLUSTER_SSH_USER | sudo tee /srv/data/logs/drained"',
        "ready": f"{SSH_TO_NODE} sudo cat /root/mounts /srv/data/logs/drained /srv/data/boots > ready.txt",
    }
    cluster.edit_file({"pools": {"workers": {"roll": hooks, "volumes": {"data": {"filesystem": "xfs"}}}}})
    before = cluster.get_server_snapshots()
    cluster.run_oscluster("roll", cluster.stack, "workers-0")
    cluster.assert_only_replaced(before, "workers-0")
    assert (cluster.path.parent / "ready.txt").read_text() == f"{MOUNTS}ubuntu\nboot\nboot\n"


@pytest.mark.soak
def test_volumes_are_mounted_after_reboot(cluster):
    server_id = cluster.get_servers_by_name()["workers-0"]["id"]
    cluster.wait_for_boot("workers-0")
    cluster.run_on_node("workers-0", "touch /run/first-boot; sync")
    cluster.cloud.compute.reboot_server(server_id, "HARD")
    wait_until(lambda: cluster.get_servers_by_name()["workers-0"]["status"] == "ACTIVE")
    cluster.wait_for_boot("workers-0")
    script = (
        "test ! -e /run/first-boot; findmnt -nro TARGET,FSTYPE -t ext4,xfs | grep ^/srv; grep -c /srv/data /etc/fstab"
    )
    assert cluster.run_on_node("workers-0", script).stdout == f"{MOUNTS}2\n"


@pytest.mark.soak
def test_volume_with_data_and_no_signature_is_never_formatted(cluster):
    device = cluster.get_outputs()["nodes"]["workers-0"]["volumes"]["raw"]["device"]
    checksum = cluster.run_on_node("workers-0", f"echo data | dd of={device} bs=1M seek=9 conv=fsync; cksum {device}")
    old_id = cluster.get_servers_by_name()["workers-0"]["id"]
    workers = {"roll": {"drain": "true", "ready": "true"}, "volumes": {"raw": {"mount": "/srv/raw"}}}
    cluster.edit_file({"pools": {"workers": workers}, "nodes": {"workers-0": {"replace": old_id}}})
    cluster.up()

    def has_logged_mount_failure():
        result = cluster.run_on_node("workers-0", "journalctl --unit oscluster-volumes", expect_success=None)
        return f"cannot mount {device}" in result.stdout

    wait_until(has_logged_mount_failure)
    # SSH starts after the timeout of `bootcmd`, while `runcmd` continues to wait.
    wait_until(
        lambda: cluster.run_on_node("workers-0", "systemctl is-active ssh", expect_success=None).returncode == 0, 300
    )
    assert "cloud-final" in cluster.run_on_node("workers-0", "sleep 5; systemctl list-jobs | grep waiting").stdout
    assert cluster.run_on_node("workers-0", f"test ! -e /root/mounts; cksum {device}").stdout == checksum.stdout
    cluster.run_on_node("workers-0", f"dd if=/dev/zero of={device} bs=1M count=10 conv=fsync")
    wait_until(lambda: cluster.run_on_node("workers-0", "cat /root/mounts", expect_success=None).stdout)
    assert cluster.run_on_node("workers-0", "cat /root/mounts").stdout == f"{MOUNTS}/srv/raw ext4\n"


@pytest.mark.soak
def test_joined_stack_reaches_its_new_node_through_bastion_of_owner(cluster):
    joined = GuestHarness(cluster.sandbox, cluster.directory, "east", project=cluster.project)
    pools = {"compute": {"count": 1, "roll": {"ready": f"{SSH_TO_NODE} hostname > joined.txt", "timeout": 180}}}
    joined.write_file({"join": cluster.path.name, "pools": pools})
    joined.up()
    joined.edit_file({"pools": {"compute": {"count": 2}}})
    joined.up()
    assert (cluster.path.parent / "joined.txt").read_text() == "east-compute-1\n"
    joined.wait_for_boot("compute-0")
    assert joined.run_oscluster("ssh", "east", "compute-0", "--", "hostname").stdout == "east-compute-0\n"
