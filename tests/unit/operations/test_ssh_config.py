"""The config is read by `ssh -G`, which opens no connection."""

import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from oscluster import naming
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.ssh_config import SshConfigWriter
from tests.support.cloud import FakeCloud
from tests.support.live_clusters import set_checkpoint
from tests.support.stacks import make_public_key
from tests.unit.cloud.test_host_keys import format_block

BASTION = "pools: {bastion: {count: 1, floating_ip: true, image: debian}}"
HOST_KEY = make_public_key("h")


class FakeCli:
    stack = "lab"

    def export_state(self, show_secrets):
        stash = {"urn": "stash", "type": "pulumi:index:Stash", "custom": True, "parent": "key"}
        stash["outputs"] = {"output": {"plaintext": json.dumps("private key\n")}}
        return {"deployment": {"resources": [{"urn": "key", "type": naming.KEY_PAIR}, stash]}}


class FakeConsoles:
    def __init__(self, *booted_server_ids):
        self.booted_server_ids, self.requested_ids = set(booted_server_ids), []

    def request(self, method, service, path, body):
        self.requested_ids.append(server_id := path.split("/")[1])
        log = format_block(HOST_KEY) if server_id in self.booted_server_ids else ""
        return SimpleNamespace(json=lambda: {"output": log})


def read_options(config, host):
    output = subprocess.run(["ssh", "-G", "-F", config, host], capture_output=True, text=True, check=True).stdout
    return dict(line.split(" ", 1) for line in output.splitlines())


@pytest.fixture
def writer(tmp_path, monkeypatch):
    (directory := tmp_path / "it's 100% a directory").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    with SshConfigWriter(FakeCli()) as writer:
        yield writer
    assert list(directory.iterdir()) == []


def test_node_name_host_name_and_address_select_same_route(writer):
    cloud = FakeCloud(BASTION)
    config = writer.write_config(LiveCluster(cloud.plan()), FakeConsoles(), [])
    address = cloud.record.nodes["workers-1"].ports["main"].address
    for host in ("workers-1", "lab-workers-1", address):
        options = read_options(config, host)
        route = [options[key] for key in ("hostname", "user", "proxyjump", "hostkeyalias", "batchmode")]
        assert route == [address, "ubuntu", "bastion-0", cloud.get_server_id("workers-1"), "yes"]
    bastion = read_options(config, "bastion-0")
    assert (bastion["hostname"], bastion["user"]) == (cloud.record.nodes["bastion-0"].floating_ip.address, "debian")


def test_generated_key_is_private_and_offered_only_to_servers_that_authorize_it(writer):
    cloud = FakeCloud(BASTION)
    cloud.up({"ssh": {"public_key": make_public_key("u")}}, cloud.make_replace_edit("workers-0"))
    config = writer.write_config(LiveCluster(cloud.plan()), FakeConsoles(), [])
    assert read_options(config, "workers-0")["identitiesonly"] == "no"
    key_path = Path(read_options(config, "workers-1")["identityfile"].replace("%%", "%"))
    assert (key_path.read_text(), key_path.stat().st_mode & 0o777) == ("private key\n", 0o600)


def test_console_is_read_until_it_has_keys_and_only_for_selected_nodes_and_shared_roles(writer):
    cloud = FakeCloud(BASTION)
    set_checkpoint(cloud, "workers-0", "started:old")
    cluster, server_id = LiveCluster(cloud.plan()), cloud.get_server_id("workers-0")
    shared_ids = {cloud.get_server_id(name) for name in cloud.record.nodes if not name.startswith("workers")}
    consoles = FakeConsoles(*shared_ids)
    config = writer.write_config(cluster, consoles, ["workers-0"])
    assert read_options(config, "workers-0")["stricthostkeychecking"] == "accept-new"
    consoles.booted_server_ids.add(server_id)
    for _ in range(2):
        writer.write_config(cluster, consoles, ["workers-0"])
    assert sorted(consoles.requested_ids) == sorted([*shared_ids, server_id, server_id])
    assert read_options(config, "workers-0")["stricthostkeychecking"] == "true"
    assert f"{server_id} {HOST_KEY}\n" in (config.parent / "console_known_hosts").read_text()


def test_console_without_keys_is_read_once_for_a_node_in_service(writer):
    cluster, consoles = LiveCluster(FakeCloud("").plan()), FakeConsoles()
    for _ in range(2):
        writer.write_config(cluster, consoles, cluster.plan.nodes)
    assert len(consoles.requested_ids) == len(cluster.plan.nodes)


def test_server_name_with_ssh_syntax_is_omitted(writer):
    cloud = FakeCloud(BASTION)
    node = cloud.record.nodes["workers-0"]
    server = replace(node.server, hostname="*\n  ProxyCommand id")
    cloud.record = replace(cloud.record, nodes={**cloud.record.nodes, "workers-0": replace(node, server=server)})
    config = writer.write_config(LiveCluster(cloud.plan()), FakeConsoles(), [])
    assert "ProxyCommand" not in config.read_text()
    assert read_options(config, "workers-0")["hostkeyalias"] == server.id


def test_servers_built_after_the_plan_have_their_own_id_user_and_key(writer):
    cloud = FakeCloud(BASTION)
    edit = {"ssh": {"public_key": make_public_key("u")}, "pools": {"workers": {"count": 4, "image": "debian"}}}
    cluster = LiveCluster(cloud.plan(edit, cloud.make_replace_edit("workers-0")))
    for index in (0, 3):
        address = f"10.10.0.{index + 5}"
        output = {"id": f"new-{index}", "hostname": f"w{index}", "address": address, "addresses": {"main": address}}
        cluster.set_node_output(f"workers-{index}", output)
    config = writer.write_config(cluster, FakeConsoles(), [])
    settings = [
        [read_options(config, host)[key] for key in ("hostkeyalias", "user", "identitiesonly")]
        for host in ("workers-0", "w3", "workers-1")
    ]
    assert settings == [
        ["new-0", "debian", "no"],
        ["new-3", "debian", "no"],
        [cloud.get_server_id("workers-1"), "ubuntu", "yes"],
    ]


def test_route_avoids_stopped_bastion(writer):
    cloud = FakeCloud(BASTION, "pools: {bastion: {count: 2}}")
    cloud.set_status("bastion-0", "SHUTOFF")
    config = writer.write_config(LiveCluster(cloud.plan()), FakeConsoles(), [])
    assert read_options(config, "workers-0")["proxyjump"] == "bastion-1"


def test_node_name_selects_that_node_although_it_is_the_host_name_of_another(writer):
    cloud = FakeCloud({"nodes": {f"workers-{index}": {"hostname": f"workers-{index + 1}"} for index in range(3)}})
    config = writer.write_config(LiveCluster(cloud.plan()), FakeConsoles(), [])
    for host, node in (("workers-1", "workers-1"), ("workers-2", "workers-2"), ("workers-3", "workers-2")):
        assert read_options(config, host)["hostkeyalias"] == cloud.get_server_id(node)
