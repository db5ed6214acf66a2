"""`oscluster adopt` on booted guests."""

import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.e2e.adoption.clusters import (
    DIRECTORY,
    PRIVATE_KEY,
    create_heat_stack,
    delete_heat_stack,
    get_release_commands,
    prepare_new_stack,
)
from tests.e2e.guests.harness import SSH_OPTIONS
from tests.e2e.guests.probes import Probe, assert_connectivity

pytestmark = pytest.mark.soak

READ_BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def get_floating_ip(harness, name):
    addresses = harness.get_addresses(harness.get_servers_by_name()[name]["id"])
    return next(ip for ip in harness.list_neutron_resources("floatingips") if ip["floating_ip_address"] in addresses)


def test_ssh_session_stays_open_during_adoption_and_release(create_harness):
    harness = prepare_new_stack(create_harness())
    # This sandbox has only the OVN provider, which the template's load balancer does not use.
    template = (DIRECTORY / "heat_cluster.yaml").read_text().partition("  api:\n")[0].replace("count: 2", "count: 1")
    create_heat_stack(harness, "k8s", template)
    harness.wait_for_boot()
    master, worker = (get_floating_ip(harness, name) for name in ("k8s-master-0", "k8s-worker-0"))
    (key_path := harness.directory / "ssh_key").touch(0o600)
    key_path.write_bytes(PRIVATE_KEY.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    (config_path := harness.directory / "ssh_config").write_text(SSH_OPTIONS.format(directory=harness.directory))
    # With these options, the client exits if the connection stalls for 15 seconds.
    options = ["-q", "-F", config_path, "-o", "ServerAliveInterval=1", "-o", "ServerAliveCountMax=15"]
    command = ["ssh", *options, f"ubuntu@{master['floating_ip_address']}", f"while read line; do {READ_BOOT_ID}; done"]
    with subprocess.Popen(
        command, env=harness.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as session:

        def read_boot_id():
            print(file=session.stdin, flush=True)
            return session.stdout.readline()

        assert (boot_id := read_boot_id())
        output = harness.run_oscluster("adopt", "trial", "--heat-stack", "k8s", "--yes").text
        assert read_boot_id() == boot_id
        harness.run("sh", "-c", get_release_commands(output).partition("&&")[0])
        delete_heat_stack(harness, "k8s")
        assert read_boot_id() == boot_id
    assert_connectivity(
        allowed=[
            Probe(harness.operator, worker["floating_ip_address"], 443),
            Probe(harness.get_host("k8s-worker-0"), master["fixed_ip_address"], 6443),
        ],
        denied=[
            Probe(harness.other_operator, worker["floating_ip_address"], 443),
            Probe(harness.operator, master["floating_ip_address"], 6443),
        ],
    )
