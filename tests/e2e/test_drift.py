"""Each change that bypasses Pulumi is reported by `drift`, is not ignored by `up`, and is reverted by `drift --fix`."""

import json

import pytest

from oscluster.plan.drift.model import EXISTENCE
from oscluster.plan.resource_types import RESOURCE_TYPES
from tests.e2e import dns
from tests.e2e.drift_cases import CORRECTABLE_BATCHES, MAGNUM_BATCH, MAGNUM_EDITS, STACK_FILE, UNCORRECTABLE_BATCH
from tests.e2e.drift_changes import Cluster, add_rule, change_field, delete_object
from tests.e2e.test_magnum import TEMPLATE, MagnumClient

PENDING_EDIT = {"pools": {"workers": {"count": 2}}, "ssh": {"allow_from": "198.51.100.0/24"}}


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    floating_ip = harness.cloud.network.create_ip(floating_network_id=harness.cloud.network.find_network("public").id)
    harness.write_file(STACK_FILE | {"nodes": {"workers-0": {"floating_ip": floating_ip.floating_ip_address}}})
    harness.up()
    return harness


def run_drift(harness, *options):
    """Return the JSON entries of `oscluster drift`, and assert that its exit code matches them."""
    result = harness.run_oscluster("drift", harness.stack, "--format", "json", *options, expect_success=None)
    assert result.returncode in (0, 3), result.text
    entries = json.loads(result.stdout)["drift"]
    assert result.returncode == (3 if entries else 0)
    return entries


def apply_changes(harness, cases):
    """Apply `cases`, and return the entry that `oscluster drift` reports for each."""
    cluster = Cluster(harness)
    ids = [case.apply_change(cluster) or cluster.get_id(case.kind, case.name) for case in cases]
    with harness.assert_no_writes():
        entries = {(entry["resource_type"], entry["id"], entry["attribute"]): entry for entry in run_drift(harness)}
    keys = {case: (RESOURCE_TYPES[case.kind].noun, id_, case.attribute) for case, id_ in zip(cases, ids, strict=True)}
    assert [str(case) for case, key in keys.items() if key not in entries] == [], list(entries)
    return {case: entries[key] for case, key in keys.items()}


def read_values(harness, cases):
    cluster = Cluster(harness)
    return {str(case): case.read_value(cluster) for case in cases}


BATCH_NAMES = [pytest.param(name, marks=() if name == "common" else pytest.mark.soak) for name in CORRECTABLE_BATCHES]


def test_every_managed_attribute_has_a_case():
    cases = [
        *(*dns.CORRECTABLE_CASES, dns.FAILED_RECORD_SET),  # applied by test_services.py
        *UNCORRECTABLE_BATCH,
        *MAGNUM_EDITS,
        *MAGNUM_BATCH,
        *(case for batch in CORRECTABLE_BATCHES.values() for case in batch),
    ]
    managed_attributes = {
        (kind, field)
        for kind, resource_type in RESOURCE_TYPES.items()
        if resource_type.is_compared
        for field in (EXISTENCE, *(attribute.field for attribute in resource_type.attributes))
    }
    assert managed_attributes - {(case.kind, case.attribute) for case in cases} == set()


@pytest.mark.parametrize("batch", BATCH_NAMES)
def test_fix_reverts_changes_and_applies_no_pending_edit(harness, batch):
    cases = CORRECTABLE_BATCHES[batch]
    assert run_drift(harness) == []
    values, snapshots = read_values(harness, [*cases, add_rule()]), harness.get_server_snapshots()
    with harness.edit_temporarily(PENDING_EDIT):
        apply_changes(harness, cases)
        assert run_drift(harness, "--fix", "--yes") == []
    assert read_values(harness, [*cases, add_rule()]) == values
    assert harness.get_server_snapshots() == snapshots
    assert run_drift(harness) == []
    harness.assert_empty_preview(refresh=batch != "common")


@pytest.mark.parametrize("batch", BATCH_NAMES)
def test_up_corrects_or_reports_each_change(harness, batch):
    cases = CORRECTABLE_BATCHES[batch]
    values, snapshots = read_values(harness, cases), harness.get_server_snapshots()
    entries = apply_changes(harness, cases)
    result = harness.run_pulumi("up", "--yes", "--skip-preview", expect_success=None)
    current_values = read_values(harness, cases)
    uncorrected_cases = [case for case in cases if current_values[str(case)] != values[str(case)]]
    assert bool(result.returncode) == bool(uncorrected_cases), result.text
    assert [str(case) for case in uncorrected_cases if entries[case]["id"] not in result.text] == [], result.text
    assert run_drift(harness, "--fix", "--yes") == []
    assert read_values(harness, cases) == values
    assert harness.get_server_snapshots() == snapshots


@pytest.mark.parametrize("batch", BATCH_NAMES)
def test_refresh_hides_no_change(harness, batch):
    cases = CORRECTABLE_BATCHES[batch]
    values, snapshots = read_values(harness, cases), harness.get_server_snapshots()
    apply_changes(harness, cases)
    entries = run_drift(harness)
    for _ in range(1 if batch == "common" else 2):
        harness.refresh()
        assert sorted(run_drift(harness), key=str) == sorted(entries, key=str)
    assert harness.run_oscluster("status", harness.stack, "--check", expect_success=False).returncode == 3
    assert run_drift(harness, "--fix", "--yes") == []
    assert read_values(harness, cases) == values
    assert harness.get_server_snapshots() == snapshots
    harness.assert_empty_preview(refresh=False)


@pytest.mark.soak
def test_update_after_refresh_defines_the_expected_values(harness):
    apply_changes(harness, [change_field("Subnet", "lab", "dns_nameservers", ["192.0.2.1"])])
    harness.refresh()
    with harness.edit_temporarily({"networks": {"lab": {"dns": "192.0.2.2"}}}):
        harness.up()
        assert run_drift(harness) == []
    harness.up()


@pytest.mark.soak
def test_changed_secret_metadata_is_restored_and_never_printed(harness):
    cluster = Cluster(harness)
    path = cluster.get_path("Instance", "masters-0") + "/metadata"
    for command in (
        ("oscluster", "drift", harness.stack, "--fix", "--yes"),
        ("pulumi", "up", "--yes", "--skip-preview"),
    ):
        cluster.send_request("POST", "Instance", path, {"metadata": {"join_token": "edited-token"}})
        text = harness.run(*command).text
        assert ("join_token" in text, "not-a-real-token" in text, "edited-token" in text) == (True, False, False)
        assert cluster.fetch_object("Instance", "masters-0")["metadata"]["join_token"] == "not-a-real-token"


def test_fix_changes_nothing_without_confirmation_or_during_another_run(harness):
    (entry,) = apply_changes(harness, [add_rule()]).values()
    assert harness.run_oscluster("status", harness.stack, "--check", expect_success=False).returncode == 3
    lock_path = harness.directory / f"state/.pulumi/locks/organization/oscluster/{harness.stack}/lock.json"
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    lock = {"pid": 1, "username": "ann", "hostname": "other-host", "timestamp": "2026-01-01T00:00:00Z"}
    with harness.assert_no_writes():
        assert run_drift(harness, "--fix", "--dry-run") == [entry]
        result = harness.run_oscluster("drift", harness.stack, "--fix", stdin="yes\n", expect_success=False)
        assert entry["id"] in result.stdout
        assert "pass `--yes`" in result.stderr
        lock_path.write_text(json.dumps(lock))
        result = harness.run_oscluster("drift", harness.stack, "--fix", "--yes", expect_success=False)
        lock_path.unlink()
        assert "locked by ann@other-host" in result.stderr
    cluster = Cluster(harness)
    tag_path = cluster.get_path("Port", "masters-0") + "/tags/oscluster:lock:0123abcd:1:ann@other-host"
    cluster.send_request("PUT", "Port", tag_path)
    with harness.assert_no_writes():
        result = harness.run_oscluster("drift", harness.stack, "--fix", "--yes", expect_success=False)
    assert "locked by the roll of ann@other-host" in result.stderr
    assert run_drift(harness, "--fix", "--yes", "--unlock") == []
    harness.run_oscluster("status", harness.stack, "--check")


def test_lost_server_volume_or_address_is_reported_and_never_recreated(harness):
    """This test runs last, because it leaves the shared cluster damaged."""
    delete_object("VolumeAttach", "data").apply_change(Cluster(harness))
    entries = apply_changes(harness, UNCORRECTABLE_BATCH)
    assert [str(case) for case, entry in entries.items() if entry["fixable"] or "--fix" in entry["hint"]] == []
    resources = harness.list_all_resources()
    with harness.assert_no_writes():
        result = harness.run_oscluster("drift", harness.stack, "--fix", "--yes", expect_success=False)
    assert result.returncode == 3, result.text
    assert [entry for entry in entries.values() if entry["hint"].splitlines()[0] not in result.stdout] == []
    assert Cluster(harness).get_id("Volume", "data") in harness.assert_rejected()
    assert harness.list_all_resources() == resources
    harness.edit_file({"pools": {"masters": {"volumes": {"data": {"state": "absent"}}}}})
    text = harness.up(expect_success=False)
    remaining_entries = [entry for case, entry in entries.items() if (case.kind, case.name) != ("Volume", "data")]
    assert [entry for entry in remaining_entries if entry["id"] not in text] == [], text


@pytest.mark.soak
def test_changed_or_deleted_magnum_resources_are_reported_and_never_corrected(create_harness):
    harness = create_harness()
    groups = {"gpu": {"count": 1}, "batch": {"count": 1, "max_count": 5}}
    clusters = {"apps": {"template": "k8s", "node_count": 1, "node_groups": groups}}
    harness.edit_file({"magnum": {"templates": {"k8s": TEMPLATE, "next": TEMPLATE}, "clusters": clusters}})
    harness.up()
    MagnumClient(harness).resize_group("batch", 3)
    assert run_drift(harness) == []
    entries = apply_changes(harness, MAGNUM_EDITS)
    with harness.assert_no_writes():
        assert len(run_drift(harness, "--fix", "--yes")) == len(entries)
        text = harness.up(expect_success=False)
    assert [
        part for part in ("has 3 nodes, not 1", "has 2 nodes, not 1", "uses the template") if part not in text
    ] == []
    harness.up("--refresh")
    assert run_drift(harness) == []
    for case_count in (1, len(MAGNUM_BATCH)):  # first the node group alone, while its cluster exists
        entries = apply_changes(harness, MAGNUM_BATCH[:case_count])
        with harness.assert_no_writes():
            remaining_entries = run_drift(harness, "--fix", "--yes")
            assert [entry for entry in entries.values() if entry not in remaining_entries] == []
            harness.up(expect_success=False)
