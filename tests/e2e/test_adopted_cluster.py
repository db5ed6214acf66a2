"""A cluster that plain API calls built is imported without disruption, and is then an ordinary one.

The tests share one cluster, and run in order.
"""

import time

import pytest

from oscluster.sandbox import RequestFault
from tests.e2e.foreign_cluster import CIDR, OFFICE, USER_DATA, ForeignCluster
from tests.e2e.harness import StackHarness, wait_until

HALVES = ("203.0.113.0/25", "203.0.113.128/25")
STACK_FILE = {
    "defaults": {"hostname": "legacy-%node%"},
    "networks": {"main": {"cidr": CIDR, "dns": ["9.9.9.9"]}},
    "pools": {
        "masters": {"count": 1, "root_volume": {"size_gb": 2}},
        "workers": {"count": 2, "floating_ip": True, "ingress": [{"ports": 80, "allow_from": OFFICE}]},
    },
    "nodes": {name: {"volumes": {"data": {"size_gb": 1}}} for name in ("workers-0", "workers-1")},
    "endpoints": {
        "api": {"pool": "masters", "ports": 6443, "floating_ip": True, "allow_from": "0.0.0.0/0", "idle_timeout": 50}
    },
}


def build_cluster(harness):
    """Build 3 nodes that share a server group. Only the security group `all` fits one of the file's."""
    cluster = ForeignCluster(harness)
    common_id = cluster.create_security_group("all", None, (22, OFFICE))
    # The file has one rule for both halves.
    web_id = cluster.create_security_group("web", *((80, half) for half in HALVES))
    group_id = cluster.create_server_group("legacy")
    root_id = cluster.create_volume(size=2, imageRef=cluster.image_id)
    cluster.create_server("masters-0", [common_id], group_id, port_id=cluster.create_port([common_id]), root_id=root_id)
    template_id = cluster.create_volume(name="template")
    # The provider replaces a volume whose `source_vol_id` differs.
    for node, fields in (("workers-0", {"source_volid": template_id}), ("workers-1", {})):
        cluster.create_server(
            node, [common_id, web_id], group_id, volume_id=cluster.create_volume(name="disk", **fields)
        )
    cluster.template_id = template_id
    cluster.wait_for_servers()
    for node in ("workers-0", "workers-1"):
        cluster.create_floating_ip(cluster.nodes[node].port_ids["main"])
    cluster.create_load_balancer("api", 6443, ["masters-0"])
    harness.write_file(STACK_FILE)
    return cluster


@pytest.fixture(scope="module")
def cluster(create_harness):
    return build_cluster(create_harness())


def list_server_actions(harness):
    return {
        name: [action["action"] for action in harness.cloud.compute.server_actions(server["id"])]
        for name, server in harness.get_servers_by_name().items()
    }


def list_open_ports(harness, hostname):
    """Return each TCP port that is open on `hostname`, with its source CIDR."""
    server_id = harness.get_servers_by_name()[hostname]["id"]
    (port,) = (port for port in harness.list_neutron_resources("ports") if port["device_id"] == server_id)
    return {
        (rule["port_range_min"], rule["remote_ip_prefix"])
        for rule in harness.list_neutron_resources("security-group-rules")
        if rule["security_group_id"] in port["security_groups"]
        and rule["direction"] == "ingress"
        and not rule["remote_group_id"]
    }


def test_each_mismatch_is_reported_without_a_write(cluster):
    harness = cluster.harness
    edits = {"networks": {"main": {"dns": ["1.1.1.1"], "dhcp": False}}, "pools": {"masters": {"floating_ip": True}}}
    with harness.edit_temporarily(edits), harness.assert_no_writes():
        text = harness.run(*cluster.get_adopt_command(), expect_success=False).text
    assert "has the `enable_dhcp` 'True', not 'False'" in text
    assert "no match for the floating IP trial-masters-0" in text
    assert not harness.export_state()["deployment"].get("resources")


def test_killed_adoption_resumes_and_disrupts_nothing(cluster):
    harness, start = cluster.harness, time.time()
    servers, resources = harness.get_server_snapshots(), harness.list_all_resources()
    with harness.run_then_kill(*cluster.get_adopt_command()) as process:
        wait_until(lambda: process.poll() is not None or len(harness.list_neutron_resources("security-groups")) > 3)
        assert process.poll() is None, (harness.directory / "killed.log").read_text()
    assert "PRIVATE KEY" not in harness.checkpoint_path.read_text()
    harness.run(*cluster.get_adopt_command())

    assert harness.get_server_snapshots() == servers
    assert list_server_actions(harness) == {name: ["create"] for name in servers}
    assert "DELETE" not in {method for method, _ in harness.list_writes(since=start)}
    after = harness.list_all_resources()
    assert resources.items() <= after.items()
    assert sorted(after[id_] for id_ in after.keys() - resources.keys()) == [
        "keypairs ",
        "security-groups trial-pool-masters",
        "security-groups trial-pool-workers",
    ]
    assert list_open_ports(harness, "legacy-masters-0") == {(22, OFFICE), (6443, CIDR)}
    assert list_open_ports(harness, "legacy-workers-0") == {
        (22, OFFICE),
        (80, OFFICE),
        *((80, half) for half in HALVES),
    }
    assert next(harness.cloud.load_balancer.pools()).lb_algorithm == "LEAST_CONNECTIONS"
    assert harness.get_outputs()["stale_nodes"] == {}
    harness.assert_empty_preview(refresh=True)
    harness.run_oscluster("drift", "trial")


def test_servers_of_another_stack_are_rejected(cluster):
    harness = cluster.harness
    other = StackHarness(harness.sandbox, harness.directory, stack="other", project=harness.project)
    other.write_file(STACK_FILE)
    with harness.assert_no_writes():
        text = other.run(*cluster.get_adopt_command("other"), expect_success=False).text
    assert text.count("belongs to another oscluster stack") == 3


def test_replaced_node_keeps_port_and_volume_and_new_node_joins_the_server_group(cluster):
    harness, before = cluster.harness, cluster.harness.get_server_snapshots()
    harness.edit_file(
        {
            "defaults": {"user_data": USER_DATA},
            "pools": {"workers": {"count": 3}},
            "nodes": {"workers-0": {"replace": before["legacy-workers-0"]["id"][:8]}},
        }
    )
    harness.up()
    after = harness.get_server_snapshots()
    harness.assert_only_replaced(before | {"legacy-workers-2": after["legacy-workers-2"]}, "legacy-workers-0")
    assert len(after["legacy-workers-0"]["addresses"]) == 2
    assert len(after["legacy-workers-0"]["volumes"]) == 1
    (group,) = harness.cloud.compute.server_groups()
    assert set(group.member_ids) == {server["id"] for server in after.values()}
    assert harness.get_outputs()["stale_nodes"] == {}
    assert (80, HALVES[0]) in list_open_ports(harness, "legacy-workers-1")


@pytest.mark.soak
def test_reverted_replacement_returns_the_port_to_its_server(cluster):
    harness, before = cluster.harness, cluster.harness.get_server_snapshots()
    server_id = before["legacy-workers-1"]["id"]
    faults = [RequestFault(method, "*/servers/*", 409) for method in ("POST", "DELETE")]
    harness.sandbox.set(harness.project, fail_requests=faults)
    with harness.edit_temporarily({"nodes": {"workers-1": {"replace": server_id[:8]}}}):
        harness.up(expect_success=False)
    harness.sandbox.set(harness.project, fail_requests=[])
    assert harness.get_addresses(server_id) == []
    harness.run_oscluster("repair", "trial", "--yes")
    harness.up()
    assert harness.get_server_snapshots() == before


def test_pulumi_replace_keeps_port_and_volume(cluster):
    harness, before = cluster.harness, cluster.harness.get_server_snapshots()
    harness.up("--replace", "**Instance::trial-workers-1")
    harness.assert_only_replaced(before, "legacy-workers-1")
    harness.assert_empty_preview()


@pytest.mark.soak
def test_roll_keeps_addresses_and_deletes_the_old_root_volume(cluster):
    harness, before = cluster.harness, cluster.harness.get_server_snapshots()
    harness.edit_file({"pools": {"masters": {"flavor": "m1.medium", "roll": {"ready": "true"}}}})
    harness.up()
    harness.run_oscluster("roll", "trial", "--yes")
    old, new = before["legacy-masters-0"], harness.get_server_snapshots()["legacy-masters-0"]
    assert (new["flavor"], new["addresses"]) == ("m1.medium", old["addresses"])
    wait_until(lambda: old["volumes"][0] not in harness.list_all_resources())


def test_narrowed_ingress_also_deletes_the_source_rules(cluster):
    harness = cluster.harness
    harness.edit_file({"pools": {"workers": {"ingress": [{"ports": 80, "allow_from": HALVES[0]}]}}})
    harness.run_oscluster("preview", "trial")  # fails on a deletion that the plan did not predict
    harness.up()
    assert list_open_ports(harness, "legacy-workers-1") == {(22, OFFICE), (80, HALVES[0])}
    harness.assert_empty_preview()


def test_destroy_deletes_all_that_was_adopted(cluster):
    cluster.harness.destroy()
    wait_until(lambda: len(cluster.harness.list_volumes()) == 1)
    assert cluster.harness.list_all_resources() == {cluster.template_id: "volumes template"}
