"""The state that a failed update leaves must not block the recovery from that failure."""

import shlex
from dataclasses import replace
from types import SimpleNamespace

import pytest

from oscluster.cloud.orphans import OrphanFinder
from oscluster.engine.retries import get_failed_read_hint
from oscluster.state.record import PortRecord
from tests.support.cloud import FakeCloud, replace_node
from tests.support.stacks import assert_accepted, get_rejection


@pytest.mark.parametrize("is_old_server_deleted", [False, True])
def test_replacement_server_does_not_inherit_stored_error_power_state(is_old_server_deleted):
    cloud = FakeCloud("")
    server = replace(cloud.record.nodes["workers-0"].server, power_state="error")
    cloud.set_status("workers-0", "ERROR")
    cloud.record = replace_node(cloud.record, "workers-0", server=server)
    if is_old_server_deleted:
        cloud.delete("server", server.id)
        cloud.record = replace_node(cloud.record, "workers-0", server=None)
    node = cloud.plan({"nodes": {"workers-0": {"replace": server.id[:8]}}}).nodes["workers-0"]
    assert (node.existing_server, node.server.keeps_power_state) == (None, False)


def test_attachment_missing_from_state_suggests_repair():
    cloud = FakeCloud("pools: {workers: {volumes: {data: {size_gb: 10}}}}")
    volume = cloud.record.nodes["workers-0"].volumes["data"]
    cloud.record = replace_node(cloud.record, "workers-0", volumes={"data": replace(volume, attached=False)})
    assert cloud.plan().diagnostics == ()
    cloud.get_attributes("volume", volume.id).update(attachments=[{"server_id": cloud.get_server_id("workers-0")}])
    (diagnostic,) = cloud.plan().diagnostics
    assert "the state lacks the attachment of data to workers-0" in diagnostic.message
    assert "oscluster repair" in diagnostic.hint


def test_master_removal_with_failed_replacement_suggests_recovery_steps():
    removal_edit = "nodes: {masters-1: {state: absent}}"
    cloud = FakeCloud("pools: {masters: {count: 4}}")
    cloud.set_status("masters-3", "ERROR")
    (diagnostic,) = cloud.plan("pools: {masters: {count: 3}}", removal_edit).diagnostics
    assert "delete the `absent` line of masters-1 and raise `count`" in diagnostic.hint
    assert cloud.up(cloud.make_replace_edit("masters-3")).replaced_nodes == ["masters-3"]
    assert cloud.up("pools: {masters: {count: 3}}", removal_edit).removed_nodes == ("masters-1",)


@pytest.mark.parametrize("has_port", [True, False])
def test_endpoint_without_load_balancer_accepts_any_provider(has_port):
    cloud = FakeCloud("endpoints: {api: {pool: masters, ports: 6443, floating_ip: true}}")
    endpoint = cloud.record.endpoints["api"]
    port = endpoint.port if has_port else PortRecord()
    partial = replace(
        endpoint, immutable_settings={"via": "load_balancer", "network": "main"}, port=port, balancer_id=""
    )
    assert "`provider` of api cannot change" in get_rejection(cloud.plan("endpoints: {api: {provider: ovn}}"))
    cloud.record = replace(cloud.record, endpoints={"api": partial})
    assert assert_accepted(cloud.plan()).endpoints["api"].balancer.provider == "amphora"
    assert assert_accepted(cloud.plan("endpoints: {api: {provider: ovn}}")).endpoints["api"].balancer.is_ovn


def test_orphan_finder_matches_attachments_by_volume_id():
    attachments = [{"serverId": "s", "volumeId": volume} for volume in ("data", "root")]
    orphans = OrphanFinder(SimpleNamespace(list=lambda *_: attachments), "stack-1", frozenset())
    for volume, expected_ids in (("data", ["s/data"]), ("root", ["s/root"]), ("idle", [])):
        assert orphans.find_created_from("VolumeAttach", {"instanceId": "s", "volumeId": volume}) == expected_ids


def test_unsupported_update_after_failed_read_suggests_targeted_refresh():
    urn = "urn:pulumi:prod::oscluster::oscluster:index:Cluster$openstack:compute/keypair:Keypair::prod.key"
    command = get_failed_read_hint("* doesn't support update", urn, "prod").splitlines()[-1]
    assert shlex.split(command) == ["pulumi", "refresh", "--stack", "prod", "--yes", "--target", urn]
    assert get_failed_read_hint("Quota exceeded", urn, "prod") == ""
