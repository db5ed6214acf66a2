"""`oscluster adopt` on clusters that Heat, OpenTofu and direct API calls built. The tests of a source run in order."""

import json
import shlex
from socket import gethostname

import pytest
import yaml

from tests.e2e.adoption.clusters import (
    DIRECTORY,
    JOIN_TOKEN,
    PUBLIC_KEY,
    ClusterSnapshot,
    add_group_member,
    apply_tofu_module,
    assert_in_sync,
    capture_servers,
    create_heat_stack,
    create_plain_servers,
    delete_heat_stack,
    find_heat_stack,
    get_release_commands,
    prepare_new_stack,
)
from tests.e2e.harness import wait_until

HEAT_COMMAND = ("adopt", "trial", "--heat-stack", "k8s")
EXPECTED_HEAT_FILE = f"""
external_network: public
ssh: {{public_key: {PUBLIC_KEY}, allow_from: [0.0.0.0/0]}}
networks:
  k8s: {{cidr: 10.10.0.0/24, dhcp: false, dns: [9.9.9.9]}}
  data: {{cidr: 10.11.0.0/24, gateway: 10.11.0.1, dhcp: false, dns: []}}
defaults:
  image: ubuntu-24.04
  flavor: m1.small
  zones: [az1]
  floating_ip: true
  ports: {{data: {{port_security: false}}}}
  ingress: [{{ports: 443, allow_from: [203.0.113.0/24]}}]
  security_groups: [echo-requests]
pools:
  masters:
    count: 1
    hostname: k8s-master-%index%
    affinity: none
    volumes: {{etcd: {{size_gb: 1}}}}
    user_data: "%secret:user-data-masters%"
  workers: {{count: 2, hostname: k8s-worker-%index%, user_data: "%secret:user-data-workers%"}}
endpoints:
  api: {{pool: masters, ports: 6443, allow_from: [0.0.0.0/0], idle_timeout: 50, floating_ip: false}}
"""


@pytest.fixture(scope="module")
def heat_cluster(create_harness):
    harness = prepare_new_stack(create_harness())
    create_heat_stack(harness, "k8s")
    return harness


def test_nothing_changes_without_confirmation_or_with_a_mismatch(heat_cluster):
    harness = heat_cluster
    with harness.assert_no_writes():
        result = harness.run_oscluster(*HEAT_COMMAND, "--dry-run")
        assert yaml.safe_load(result.stdout) == yaml.safe_load(EXPECTED_HEAT_FILE)
        assert "the security group echo-requests stays existing" in result.stderr
        assert "nothing was changed" in harness.run_oscluster(*HEAT_COMMAND, expect_success=False).stderr
        assert not harness.path.exists()
        harness.path.write_text(result.stdout.replace("m1.small", "m1.large").replace("ports: 443", "ports: 444"))
        errors = harness.run_oscluster(*HEAT_COMMAND, "--yes", expect_success=False).stderr
        harness.path.unlink()
        assert "has not adopted" in harness.run_oscluster(*HEAT_COMMAND, "--release", expect_success=False).stderr
    assert "defaults.flavor: `flavor` is m1.large in the file, but m1.small in the cloud" in errors
    assert "the file allows the ingress tcp/444 203.0.113.0/24, which the cloud does not" in errors
    assert "the cloud allows the ingress tcp/443 203.0.113.0/24, which the file does not" in errors
    assert json.loads(harness.run("pulumi", "stack", "ls", "--json").stdout) == []


def test_adoption_preserves_the_cluster_and_hides_its_user_data(heat_cluster):
    harness, before = heat_cluster, ClusterSnapshot(heat_cluster)
    output = harness.run_oscluster(*HEAT_COMMAND, "--yes").text
    before.assert_preserved()
    secret = harness.run_pulumi("config", "get", "user-data-workers", "--json").stdout
    assert json.loads(secret)["value"] == f"#!/bin/sh\necho worker {JOIN_TOKEN} > /etc/cluster-role\n"
    files = [harness.path, harness.checkpoint_path, harness.directory / "Pulumi.trial.yaml"]
    assert JOIN_TOKEN not in output + "".join(path.read_text() for path in files)
    heat_id = find_heat_stack(harness, "k8s")["id"]
    assert [shlex.split(command) for command in get_release_commands(output).split("&&")] == [
        ["oscluster", "adopt", "trial", "--heat-stack", heat_id, "--release"],
        ["openstack", f"--os-cloud={harness.project.cloud}", "stack", "delete", heat_id],
    ]
    errors = harness.run_oscluster("adopt", "other", "--servers", "nodes=k8s-*", "--yes", expect_success=False).stderr
    assert errors.count("belongs to another oscluster stack") == 3


@pytest.mark.soak
def test_release_fails_instead_of_replacing_a_resource(heat_cluster):
    harness, before = heat_cluster, ClusterSnapshot(heat_cluster)
    stack_path = f"/stacks/k8s/{find_heat_stack(harness, 'k8s')['id']}"
    resources = harness.cloud.orchestration.get(f"{stack_path}/resources?nested_depth=2").json()["resources"]
    url = next(each for each in resources if each["resource_name"] == "floating_ip")["links"][0]["href"]
    harness.cloud.orchestration.patch(url, json={"mark_unhealthy": True}, raise_exc=True)
    errors = harness.run_oscluster(*HEAT_COMMAND, "--release", expect_success=False).stderr
    harness.cloud.orchestration.patch(url, json={"mark_unhealthy": False}, raise_exc=True)
    assert "replace is restricted" in errors
    assert "Do not delete the Heat stack" in errors
    before.assert_preserved()


def test_deleting_the_released_heat_stack_deletes_nothing(heat_cluster):
    harness, before = heat_cluster, ClusterSnapshot(heat_cluster)
    harness.run_oscluster(*HEAT_COMMAND, "--release")
    delete_heat_stack(harness, "k8s")
    before.assert_preserved()
    assert_in_sync(harness)


@pytest.mark.soak
def test_adopted_heat_cluster_grows_and_is_destroyed(heat_cluster):
    harness = heat_cluster
    harness.write_file(harness.path)
    harness.edit_file({"pools": {"workers": {"count": 3}}})
    harness.up()
    [group] = harness.cloud.compute.get("/os-server-groups").json()["server_groups"]
    assert harness.get_servers_by_name()["k8s-worker-2"]["id"] in group["members"]
    harness.destroy()
    # The stack creates its own key pair from the source's public key.
    assert sorted(harness.list_all_resources().values()) == ["keypairs ", "security-groups echo-requests"]


@pytest.mark.soak
def test_scaled_group_keeps_its_size_and_attached_volume_outlives_the_stack(create_harness):
    harness = prepare_new_stack(create_harness())
    volume_id = harness.cloud.block_storage.create_volume(name="archive", size=1).id
    create_heat_stack(harness, "k8s", (DIRECTORY / "heat_scaling.yaml").read_text().replace("VOLUME_ID", volume_id))
    add_group_member(harness, "k8s", "workers")
    before = ClusterSnapshot(harness)
    assert len(before.servers) == 3
    harness.run_oscluster(*HEAT_COMMAND, "--yes")
    harness.run_oscluster(*HEAT_COMMAND, "--release")
    delete_heat_stack(harness, "k8s")
    before.assert_preserved()

    harness.write_file(harness.path)
    harness.edit_file({"pools": {"workers": {"count": 1}}, "nodes": {"workers-1": None}})
    harness.up()
    after = capture_servers(harness)
    assert (len(after), after.items() <= before.servers.items()) == (2, True)
    harness.destroy()
    wait_until(lambda: len(harness.list_volumes()) == 1)
    assert volume_id in harness.list_all_resources()


@pytest.mark.soak
def test_tofu_destroy_deletes_nothing_after_the_release_commands(create_harness):
    harness = prepare_new_stack(create_harness())
    apply_tofu_module(harness)
    before = ClusterSnapshot(harness)
    output = harness.run_oscluster("adopt", "trial", "--terraform-state", "terraform.tfstate", "--yes").text
    file = yaml.safe_load(harness.path.read_text())
    assert file["pools"]["private-workers"]["hostname"] == "demo-k8s-node-nf-%index%"
    assert file["nodes"] == {"masters-0": {"state": "absent"}, "private-workers-0": {"state": "absent"}}
    secret = harness.run_pulumi("config", "get", "user-data", "--json").stdout
    assert json.loads(secret)["value"] == "#cloud-config\npackages: [chrony]\n"
    harness.run("sh", "-ec", get_release_commands(output))
    with harness.assert_no_writes():
        harness.run("tofu", "destroy", "-auto-approve", "-no-color")
    before.assert_preserved()
    assert_in_sync(harness)


@pytest.mark.soak
def test_adoption_of_plain_servers_resumes_after_a_kill(create_harness):
    harness = prepare_new_stack(create_harness())
    create_plain_servers(harness, ["lab-master", "lab-node-a", "lab-node-b", "database"])
    before = ClusterSnapshot(harness)
    command = ("oscluster", "adopt", "trial", "--yes", "--servers", "masters=lab-master", "workers=lab-node-*")
    with harness.run_then_kill(*command) as process:
        wait_until(harness.path.exists)
    # The lock that a kill during `pulumi stack import` leaves.
    lock = {"pid": process.pid, "username": "ann", "hostname": gethostname(), "timestamp": "2026-01-01T00:00:00Z"}
    lock_path = harness.directory / "state/.pulumi/locks/organization/oscluster/trial/lock.json"
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    lock_path.write_text(json.dumps(lock))
    with harness.run_then_kill(*command) as process:
        wait_until(lambda: process.poll() is not None or len(harness.list_neutron_resources("security-groups")) > 1)
        assert not process.poll(), (harness.directory / "killed.log").read_text()
    harness.run(*command)
    file = yaml.safe_load(harness.path.read_text())
    assert (file["networks"], file["defaults"]["security_groups"]) == ({"lab": {"existing": "lab"}}, ["default"])
    before.assert_preserved()
    assert_in_sync(harness)
    harness.destroy()
    assert list(harness.get_servers_by_name()) == ["database"]
