import pytest
import yaml

from oscluster.commands.status.report import build_node_report, is_healthy
from oscluster.commands.status.text import render_status
from tests.support.cloud import replace_node
from tests.support.live_clusters import NEW_IMAGE, make_cloud, set_checkpoint


def parse_replace_lines(report):
    return yaml.load(report["paste"], yaml.BaseLoader)


def render_report(report, blockers=()):
    return render_status("lab", report | {"blockers": blockers})


def test_stale_nodes_get_no_replace_line():
    report = build_node_report(make_cloud().plan(NEW_IMAGE))
    assert len(report["stale"]) == 6
    assert report["paste"] == ""
    assert "replace:" not in render_report(report)


@pytest.mark.parametrize("status", ["BUILD", "UNKNOWN", "SHUTOFF"])
def test_server_that_may_be_healthy_gets_no_replace_line(status):
    cloud = make_cloud()
    cloud.set_status("workers-0", status)
    cloud.set_status("workers-1", "ERROR")
    assert parse_replace_lines(build_node_report(cloud.plan(NEW_IMAGE))) == cloud.make_replace_edit("workers-1")


def test_replace_line_that_would_lose_quorum_is_commented_out():
    cloud = make_cloud()
    for node in ("masters-0", "masters-1"):
        cloud.get_attributes("port", cloud.record.nodes[node].ports["main"].id)["device_id"] = ""
    report = build_node_report(cloud.plan())
    assert parse_replace_lines(report) == cloud.make_replace_edit("masters-0")
    assert "masters-1 now would lose quorum" in report["paste"]


def test_only_failed_master_gets_replace_line():
    cloud = make_cloud()
    cloud.set_status("masters-2", "ERROR", fault={"message": "No valid host"})
    report = build_node_report(cloud.plan("pools: {masters: {flavor: large}}"))
    assert parse_replace_lines(report) == cloud.make_replace_edit("masters-2")
    assert "lab: 5 of 6 nodes running, 3 stale" in render_report(report)
    assert "ERROR: No valid host" in render_report(report)
    assert "fail because of masters-2" in render_report(report)


def test_replace_line_for_existing_node_entry_is_commented_out():
    cloud = make_cloud()
    cloud.set_status("workers-1", "ERROR")
    report = build_node_report(cloud.plan("nodes: {workers-1: {flavor: large}}"))
    assert not parse_replace_lines(report)["nodes"]
    assert "add `replace` to its entry on line" in report["paste"]


def test_plan_with_errors_is_reported():
    report = build_node_report(make_cloud().plan("pools: {masters: null}"))
    assert report["nodes"]["masters-0"]["status"] == "ACTIVE"
    assert "would:\n  be rejected: " in render_report(report)


def test_shared_hosts_are_reported_per_pool():
    cloud = make_cloud()
    for node, host in {"masters-0": "a", "masters-2": "a", "workers-0": "a", "workers-1": "", "workers-2": ""}.items():
        cloud.set_status(node, "ACTIVE", hostId=host)
    expected_hosts = [{"pool": "masters", "host": "a", "nodes": ["masters-0", "masters-2"]}]
    assert build_node_report(cloud.plan())["shared_hosts"] == expected_hosts


def test_unfinished_roll_shows_next_stage():
    cloud = make_cloud()
    set_checkpoint(cloud, "workers-0", f"built:{cloud.get_server_id('workers-0')}")
    assert "workers-0: resumes at `join`" in render_report(build_node_report(cloud.plan()))


def test_control_characters_in_blocker_name_are_escaped():
    blocker = {"kind": "port", "id": "1", "name": "a\n  rm x\x1b", "network": "n", "owner": "o", "commands": []}
    assert "port a\\n  rm x\\x1b on n" in render_report(build_node_report(make_cloud().plan()), [blocker])


def test_migrating_node_counts_as_running():
    cloud = make_cloud()
    cloud.set_status("workers-0", "MIGRATING")
    assert "lab: 6 of 6 nodes running" in render_report(build_node_report(cloud.plan()))


@pytest.mark.parametrize(("status", "expected"), [("ACTIVE", True), ("SHUTOFF", False), ("ERROR", False)])
def test_check_requires_running_nodes_and_ignores_pending_edits(status, expected):
    cloud = make_cloud()
    cloud.set_status("workers-0", status)
    assert is_healthy(build_node_report(cloud.plan(NEW_IMAGE))) == expected
    assert is_healthy(build_node_report(cloud.plan({"pools": {"workers": {"count": 9}}}))) == expected


def test_suspended_server_has_refresh_and_destroy_hints():
    cloud = make_cloud()
    cloud.set_status("workers-0", "SUSPENDED")
    text = render_report(build_node_report(cloud.plan()))
    assert f"openstack server resume {cloud.record.nodes['workers-0'].server.id}" in text
    assert "`pulumi refresh` fails" in text
    assert "does not retry a 503" in text


def test_address_of_detached_port_is_not_reported_as_the_node_address():
    cloud = make_cloud()
    cloud.get_attributes("port", cloud.record.nodes["workers-0"].ports["main"].id)["device_id"] = ""
    nodes = build_node_report(cloud.plan())["nodes"]
    assert [name for name, node in nodes.items() if node["address"] is None] == ["workers-0"]


def test_leftover_surge_node_is_an_unfinished_roll():
    cloud = make_cloud()
    cloud.record = replace_node(cloud.record, "workers-2", is_surge=True)
    report = build_node_report(cloud.plan("pools: {workers: {count: 2}}"))
    assert (report["unfinished_roll"], is_healthy(report)) == ({"workers-2": "drain"}, False)
