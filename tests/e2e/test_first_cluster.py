"""stacks/dev.yaml, from the first `up` to `destroy`. The tests share one cluster, and run in order."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.e2e.harness import CHECKOUT

NODES = ["masters-0", "workers-0", "workers-1", "workers-2"]


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness()
    harness.write_file(CHECKOUT / "stacks/dev.yaml")
    return harness


def read_scheduler_hints(sandbox, server_id):
    """Return the scheduler hints of `server_id` from Nova's database, because no API exposes them."""
    with closing(sqlite3.connect(f"file:{sandbox.root}/db/nova_api.db?mode=ro", uri=True, timeout=60)) as database:
        (spec,) = database.execute("select spec from request_specs where instance_uuid = ?", [server_id]).fetchone()
    return json.loads(spec)["nova_object.data"]["scheduler_hints"]


def test_unknown_names_are_rejected_together_with_suggestions(cluster):
    text = cluster.assert_rejected(
        {
            "external_network": "pubic",
            "defaults": {"image": "ubuntu-42.04", "flavor": "m1.smal", "zones": "az9"},
            "networks": {"storage": {"existing": "ceph"}},
        }
    )
    for expected_error, expected_suggestion in [
        ("no external network 'pubic'", "public"),
        ("no image 'ubuntu-42.04'", "debian-13"),
        ("no flavor 'm1.smal'", "m1.large"),
        ("no zone 'az9'", "az1, az2, az3"),
        ("no network 'ceph'", "public"),
    ]:
        assert expected_suggestion in text.partition(expected_error)[2].splitlines()[1], expected_error
    assert cluster.list_all_resources() == {}


def test_up_with_low_parallelism_succeeds_and_suggests_parallel_flag(cluster):
    assert "pulumi up --parallel 256" in cluster.up("--parallel", "2")
    assert {name: server["status"] for name, server in cluster.get_servers_by_name().items()} == dict.fromkeys(
        NODES, "ACTIVE"
    )


def test_only_first_network_is_routed_and_dhcp_is_disabled(cluster):
    subnets = {subnet["cidr"]: subnet for subnet in cluster.list_neutron_resources("subnets")}
    assert {cidr: (subnet["enable_dhcp"], subnet["gateway_ip"]) for cidr, subnet in subnets.items()} == {
        "10.10.0.0/24": (False, "10.10.0.1"),
        "10.11.0.0/24": (False, None),
    }
    (router,) = cluster.list_neutron_resources("routers")
    assert cluster.cloud.network.get_network(router["external_gateway_info"]["network_id"]).name == "public"
    (interface,) = [port for port in cluster.list_neutron_resources("ports") if port["device_id"] == router["id"]]
    assert interface["fixed_ips"][0]["subnet_id"] == subnets["10.10.0.0/24"]["id"]


def test_nodes_have_both_networks_config_drive_and_floating_ip(cluster):
    fixed_ip_by_floating_ip = {
        ip["floating_ip_address"]: ip["fixed_ip_address"] for ip in cluster.list_neutron_resources("floatingips")
    }
    assert len(fixed_ip_by_floating_ip) == len(NODES)
    for server in cluster.get_servers_by_name().values():
        k8s, data, public = cluster.get_addresses(server["id"])
        assert (k8s[:8], data[:8], fixed_ip_by_floating_ip[public]) == ("10.10.0.", "10.11.0.", k8s)
        assert server["config_drive"] == "True"


def test_ingress_is_limited_to_cluster_and_allow_from(cluster):
    groups = {group for port in cluster.list_neutron_resources("ports") for group in port["security_groups"]}
    rules = [
        rule for rule in cluster.list_neutron_resources("security-group-rules") if rule["security_group_id"] in groups
    ]
    sources = {rule["remote_group_id"] or rule["remote_ip_prefix"] for rule in rules if rule["direction"] == "ingress"}
    assert sources & groups
    assert sources - groups == {"203.0.113.0/24"}


def test_outputs_match_cloud_addresses(cluster):
    outputs, snapshots = cluster.get_outputs(), cluster.get_server_snapshots()
    k8s, data, public = zip(*(snapshots[name]["addresses"] for name in NODES), strict=True)
    assert (outputs["masters_ips"], outputs["workers_ips"]) == ([public[0]], list(public[1:]))
    assert outputs["pool_ips"]["workers"] == {"k8s": list(k8s[1:]), "data": list(data[1:])}
    assert outputs["primary_node"] == "masters-0"
    for index, name in enumerate(NODES):
        node = outputs["nodes"][name]
        assert (node["id"], node["floating_ip"]) == (snapshots[name]["id"], public[index])
        assert node["addresses"] == {"k8s": k8s[index], "data": data[index]}
        assert f"{k8s[index]} trial-{name}\n" in outputs["hosts"]
    actual_networks = {(network["id"], network["mtu"]) for network in cluster.list_neutron_resources("networks")}
    assert {(network["id"], network["mtu"]) for network in outputs["networks"].values()} == actual_networks


def test_anti_affinity_schedules_pool_on_distinct_hosts(cluster):
    before = cluster.get_server_snapshots()
    hints = {"capabilities:node": "compute-%index%", "rack": "%pool%"}
    # The count equals the zone's host count, so random placement is unlikely to use distinct hosts.
    pool = {"count": 4, "zones": "az1", "affinity": "anti-affinity", "networks": "k8s", "floating_ip": False}
    cluster.edit_file({"pools": {"etcd": pool | {"scheduler_hints": hints}}})
    cluster.up()
    servers = [cluster.get_servers_by_name()[f"etcd-{index}"] for index in range(4)]
    assert len({server["hostId"] for server in servers}) == 4
    (group,) = [group for group in cluster.cloud.compute.server_groups() if group.policy == "anti-affinity"]
    assert set(group.member_ids) == {server["id"] for server in servers}
    assert before.items() <= cluster.get_server_snapshots().items()


def test_scheduler_hints_are_sent_with_placeholders_expanded(cluster, sandbox):
    servers = cluster.get_servers_by_name()
    for index in range(4):
        hints = read_scheduler_hints(sandbox, servers[f"etcd-{index}"]["id"])
        assert (hints["capabilities:node"], hints["rack"]) == ([f"compute-{index}"], ["etcd"])


def test_preview_is_empty_before_and_after_refresh(cluster):
    with cluster.assert_no_writes():
        cluster.assert_empty_preview(refresh=True)


def test_destroy_deletes_all_resources(cluster):
    assert cluster.list_all_resources()
    cluster.destroy()
    assert cluster.list_all_resources() == {}
