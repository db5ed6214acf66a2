"""Drift of the recorded states, with changed or deleted API objects."""

import json
from dataclasses import replace

import pytest

from oscluster.plan import CloudInventory
from oscluster.plan.drift.detection import detect_drift, get_inventory_requests
from oscluster.plan.drift.model import CorrectionKind
from oscluster.plan.drift.removals import omit_removed
from oscluster.plan.inventory import CloudResource
from oscluster.state.reader import read_record
from tests.support.cloud import FakeCloud, replace_node
from tests.support.stacks import assert_accepted, get_rejection
from tests.unit.state.test_recorded_states import STATES_DIRECTORY, plan_recording

DATA_VOLUME = "pools: {workers: {floating_ip: true, volumes: {data: {size_gb: 10}}}}"
EGRESS_RULE = {"id": "egress", "direction": "egress", "ethertype": "IPv4", "protocol": None, "remote_ip_prefix": None}


def load_recording(name="ha-load-balancer"):
    return json.loads((STATES_DIRECTORY / f"{name}.json").read_text())


def find_resource(record, pulumi_class):
    return next(resource for resource in record.resources if resource.kind == pulumi_class)


def detect_changes(record, changes_by_id):
    """Return the drift if each object has only the fields in `changes_by_id`, and is deleted where that has None."""
    listings = {
        kind: [CloudResource(id_, "", fields) for id_ in ids if (fields := changes_by_id.get(id_, {})) is not None]
        for kind, ids in get_inventory_requests(record).items()
    }
    return detect_drift(record, CloudInventory(listings=listings))


@pytest.fixture
def record():
    return read_record(load_recording()["state"])


@pytest.mark.parametrize("path", sorted(STATES_DIRECTORY.glob("*.json")), ids=lambda path: path.stem)
def test_recorded_state_has_no_drift_and_declares_all_its_resources(path, tmp_path):
    recording = json.loads(path.read_text())
    plan = plan_recording(recording, tmp_path)
    record, entries = plan.previous_record, recording["state"]["deployment"]["resources"]
    assert plan.drift == ()
    # A key pair is not compared.
    types = [entry["type"] for entry in entries if not entry["type"].endswith(":Keypair")]
    assert len(record.resources) == sum(token.startswith("openstack:") for token in types)
    all_deleted = detect_changes(record, dict.fromkeys(record.ids))
    assert omit_removed(all_deleted, record, plan.next_record, ()) == all_deleted != ()


def test_only_rules_outside_the_state_are_unmanaged():
    state = load_recording()["state"]
    state["deployment"]["resources"].append({"urn": "user", "type": "openstack:x:SecGroupRule", "id": "declared"})
    record = read_record(state)
    group = find_resource(record, "SecGroup")
    rules = [{"id": each.id} for each in record.resources if each.inputs.get("securityGroupId") == group.id]
    added = EGRESS_RULE | {"id": "added", "direction": "ingress"}
    (drift,) = detect_changes(
        record, {group.id: {"security_group_rules": [*rules, EGRESS_RULE, {"id": "declared"}, added]}}
    )
    assert (drift.id, drift.actual, drift.correction.kind) == (
        "added",
        "ingress any from 0.0.0.0/0",
        CorrectionKind.DELETE,
    )


def test_port_correction_preserves_foreign_groups(record):
    port = record.nodes["masters-0"].ports["main"]
    groups = sorted(port.inputs.group_ids)
    assert detect_changes(record, {port.id: {"security_groups": [*groups, "foreign"]}}) == ()
    (drift,) = detect_changes(record, {port.id: {"security_groups": ["foreign"]}})
    assert drift.correction.requests[0].body == {"port": {"security_groups": sorted([*groups, "foreign"])}}


@pytest.mark.parametrize(("port_id", "drift_count"), [(None, 1), ("foreign", 0)])
def test_floating_ip_on_a_foreign_port_is_not_drift(record, port_id, drift_count):
    assert len(detect_changes(record, {find_resource(record, "FloatingIp").id: {"port_id": port_id}})) == drift_count


def test_listener_without_stored_cidrs_is_not_opened(record):
    listener = find_resource(record, "Listener")
    changes = {listener.id: {"allowed_cidrs": ["192.0.2.0/24"]}}
    assert len(detect_changes(record, changes)) == 1
    del listener.inputs["allowedCidrs"]
    assert detect_changes(record, changes) == ()


def test_load_balancer_is_not_recreated_without_its_port(record):
    balancer = find_resource(record, "LoadBalancer")
    (drift,) = detect_changes(record, {balancer.id: None})
    assert drift.has_correction(CorrectionKind.RECREATE)
    drifts = detect_changes(record, {balancer.id: None, balancer.inputs["vipPortId"]: None})
    assert [drift.correction for drift in drifts] == [None, None]


def test_drift_of_a_removed_node_is_omitted(record):
    drifts = detect_changes(record, {record.nodes["workers-1"].ports["main"].id: {"admin_state_up": False}})
    after = replace(record, nodes={name: node for name, node in record.nodes.items() if name != "workers-1"})
    assert (len(drifts), omit_removed(drifts, record, after, ())) == (1, ())


def test_volume_that_a_refresh_dropped_is_lost():
    state = load_recording()["state"]
    volume_id = read_record(state).nodes["masters-0"].volumes["etcd"].id
    entries = state["deployment"]["resources"]
    entries[:] = [entry for entry in entries if volume_id not in entry.get("id", "")]
    (drift,) = detect_changes(read_record(state), {volume_id: None})
    assert (drift.name, drift.id, drift.correction) == ("trial-masters-0.etcd", volume_id, None)


def test_lost_volume_is_rejected_until_it_is_marked_absent():
    cloud = FakeCloud(DATA_VOLUME)
    cloud.delete("volume", cloud.record.nodes["workers-0"].volumes["data"].id)
    assert "of workers-0 no longer exists in the cloud\n    Its data is lost" in get_rejection(cloud.plan())
    assert_accepted(cloud.plan("nodes: {workers-0: {volumes: {data: {state: absent}}}}"))


def test_lost_port_is_rejected_only_if_a_new_server_needs_it():
    cloud = FakeCloud(DATA_VOLUME)
    cloud.delete("port", cloud.record.nodes["workers-0"].ports["main"].id)
    assert_accepted(cloud.plan())
    assert "Run `pulumi refresh`" in get_rejection(cloud.plan(cloud.make_replace_edit("workers-0")))
    cloud.record = replace_node(cloud.record, "workers-0", server=None)
    assert "Run `pulumi refresh`" in get_rejection(cloud.plan())
