"""`oscluster status` on a cluster with a failed node, and with foreign resources on its network."""

import json
import shlex

import pytest
import yaml

from tests.e2e.harness import wait_until


@pytest.fixture(scope="module")
def harness(create_harness, sandbox):
    harness = create_harness()
    endpoint = {"pool": "masters", "ports": 6443, "via": "load_balancer"}
    harness.write_file({"pools": {"masters": {"count": 1}, "workers": {"count": 1}}, "endpoints": {"api": endpoint}})
    sandbox.set(harness.project, fail_boot=["*-workers-0"])
    harness.up("--continue-on-error", expect_success=False)
    sandbox.set(harness.project, fail_boot=[])
    (subnet,) = harness.list_neutron_resources("subnets")
    harness.port = harness.cloud.network.create_port(network_id=subnet["network_id"], name="Ann's port; $HOME")
    harness.balancer = harness.cloud.load_balancer.create_load_balancer(
        name="kube_service_web", description="Kubernetes external service default/web", vip_subnet_id=subnet["id"]
    )
    return harness


@pytest.fixture(scope="module")
def report(harness):
    """Return the JSON status for a stack file that `up` would reject."""
    changes = {"pools": {"masters": {"flavor": "m1.medium"}}, "networks": {"main": {"cidr": "10.99.0.0/24"}}}
    with harness.edit_temporarily(changes), harness.assert_no_writes():
        return json.loads(harness.run_oscluster("status", harness.stack, "--format", "json").stdout)[harness.stack]


def test_node_status_matches_nova(harness, report):
    servers = harness.get_servers_by_name()
    assert {name: (node["server_id"], node["status"]) for name, node in report["nodes"].items()} == {
        "masters-0": (servers["masters-0"]["id"], "ACTIVE"),
        "workers-0": (servers["workers-0"]["id"], "ERROR"),
    }
    assert servers["workers-0"]["fault"]["message"] in report["dead"]["workers-0"]
    assert report["stale"] == {"masters-0": ["flavor"]}
    assert "`cidr` of main cannot change" in report["next_up"]["problems"][0]
    expected_nodes = {"workers-0": {"replace": servers["workers-0"]["id"][:8]}}
    assert yaml.load(report["paste"], yaml.BaseLoader) == {"nodes": expected_nodes}


def test_only_foreign_resources_are_listed_as_destroy_blockers(harness, report):
    balancer, port = report["blockers"]
    assert (balancer["id"], port["id"]) == (harness.balancer.id, harness.port.id)
    assert balancer["owner"] == "Kubernetes external service default/web"
    client = ["openstack", "--os-cloud", harness.project.cloud]
    assert list(map(shlex.split, port["commands"])) == [[*client, "port", "delete", harness.port.id]]


def test_printed_yaml_replaces_failed_node_and_preserves_stale_node(harness, report):
    snapshots = harness.get_server_snapshots()
    harness.edit_file({"pools": {"masters": {"flavor": "m1.medium"}}})
    text = harness.run_oscluster("status", harness.stack).stdout
    assert "masters-0: flavor" in text
    harness.edit_file(yaml.load(text[text.index("\nnodes:\n") :], yaml.BaseLoader))
    harness.up()
    assert {server["status"] for server in harness.list_servers()} == {"ACTIVE"}
    assert harness.get_server_snapshots()["masters-0"] == snapshots["masters-0"]


@pytest.mark.soak
def test_printed_commands_remove_the_blockers_of_destroy(harness, report):
    text = harness.run_oscluster("status", harness.stack).stdout
    assert "port Ann's port; $HOME on trial-main; owner: this project" in text
    assert f"loadbalancer delete --cascade --wait {harness.balancer.id}\n" in text
    harness.cloud.load_balancer.delete_load_balancer(harness.balancer, cascade=True)
    harness.cloud.network.delete_port(harness.port)
    wait_until(lambda: harness.balancer.id not in harness.list_all_resources())
    harness.destroy()
    assert harness.list_all_resources() == {}
