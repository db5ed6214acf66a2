"""DNS records, load balancer options and the Kubespray export, on one cluster. The tests run in order."""

import re

import pytest
import yaml

from oscluster.sandbox import RequestFault
from tests.e2e.dns import (
    CORRECTABLE_CASES,
    FAILED_RECORD_SET,
    create_record_set,
    create_zone,
    get_record_sets,
    get_records,
)
from tests.e2e.drift_changes import delete_object
from tests.e2e.examples import EXAMPLES, get_ingress_rules, get_octavia_resource, get_ports
from tests.e2e.recording import record_state_if_requested
from tests.e2e.test_drift import apply_changes, read_values, run_drift
from tests.e2e.test_repair import read_resource_ids, remove_state_entries, run_repair
from tests.support.edits import DROP


@pytest.fixture(scope="module")
def harness(create_harness, sandbox):
    sandbox.up(["designate"])
    harness = create_harness()
    harness.zone = create_zone(harness)
    create_record_set(harness, harness.zone, "www", "A", "192.0.2.80")
    create_record_set(harness, harness.zone, "trial-masters-0", "TXT", '"not an address"')
    harness.write_file(EXAMPLES / "kubespray.yaml")
    harness.edit_file({"dns_records": {"zone": harness.zone["name"]}})
    harness.up()
    record_state_if_requested(harness, "kubespray")
    return harness


def get_listener_child(harness, collection, endpoint):
    (child,) = [each for each in get_octavia_resource(harness, collection) if f"-{endpoint}." in each["name"]]
    return child


def get_member_addresses(harness, endpoint):
    pool_id = get_listener_child(harness, "pools", endpoint)["id"]
    return {member["address"] for member in get_octavia_resource(harness, f"pools/{pool_id}/members")}


def assert_steps_are_predicted(harness, expected_text):
    """Return the review. The command exits 1 unless it predicts each destructive step of the engine."""
    review = harness.run_oscluster("preview", harness.stack).stdout
    assert expected_text in review
    return review


def test_cloud_matches_file_and_outputs(harness):
    outputs, zone_name = harness.get_outputs(), harness.zone["name"].removesuffix(".")
    nodes, api, web = outputs["nodes"], outputs["endpoints"]["api"], outputs["endpoints"]["web"]
    assert get_records(harness, harness.zone) == {
        ("www", "A"): ["192.0.2.80"],
        ("trial-masters-0", "TXT"): ['"not an address"'],
        ("trial-masters-0", "A"): [nodes["masters-0"]["floating_ip"]],
        ("trial-workers-0", "A"): [nodes["workers-0"]["address"]],
        ("trial-ingress-0", "A"): [nodes["ingress-0"]["address"]],
        ("api.trial", "A"): [api["public_address"]],
        ("*.apps.trial", "A"): [web["public_address"]],
    }
    assert nodes["workers-0"]["dns_name"] == f"trial-workers-0.{zone_name}"
    assert (api["dns_name"], api["url"]) == (f"api.trial.{zone_name}", f"https://api.trial.{zone_name}:6443")
    (router,) = harness.list_neutron_resources("routers")
    assert outputs["router_id"] == router["id"]
    groups = {each["name"]: each["id"] for each in harness.list_neutron_resources("security-groups")}
    assert {f"trial-{name}": id_ for name, id_ in outputs["security_group_ids"].items()} == {
        name: id_ for name, id_ in groups.items() if name != "default"
    }

    monitor = get_listener_child(harness, "healthmonitors", "api")
    assert (monitor["type"], monitor["url_path"]) == ("HTTPS", "/readyz")
    assert get_listener_child(harness, "pools", "web")["protocol"] == "PROXYV2"
    assert get_member_addresses(harness, "web") == {nodes[name]["address"] for name in ("ingress-0", "workers-0")}
    for name in ("ingress-0", "workers-0"):
        assert ("tcp", 30080, "10.10.0.0/24") in get_ingress_rules(harness, get_ports(harness)[f"{name}.main"])

    inventory = yaml.safe_load(harness.run_oscluster("export", "kubespray", harness.stack).stdout)["all"]
    variables, network = inventory["vars"], harness.cloud.network.find_network("trial-main")
    assert variables["loadbalancer_apiserver"] == {"address": api["address"], "port": 6443}
    assert (variables["cilium_mtu"], variables["cinder_region"]) == (network.mtu, "RegionOne")
    assert [variables["external_openstack_lbaas_subnet_id"]] == network.subnet_ids
    assert variables["external_openstack_lbaas_floating_network_id"] == router["external_gateway_info"]["network_id"]
    assert inventory["hosts"]["trial-ingress-0"]["node_taints"] == ["dedicated=ingress:NoSchedule"]
    harness.assert_empty_preview(refresh=True)


def test_records_of_others_are_never_overwritten(harness):
    create_record_set(harness, harness.zone, "trial-workers-1", "CNAME", "example.com.")
    text = harness.assert_rejected({"pools": {"workers": {"count": 2}}, "endpoints": {"web": {"dns_name": "www"}}})
    assert "the CNAME record trial-workers-1." in text
    assert f"the A record www.{harness.zone['name']} exists, and this stack did not create it" in text


def test_replacement_keeps_records_and_edits_keep_addresses(harness):
    snapshots, record_sets = harness.get_server_snapshots(), get_record_sets(harness, harness.zone)
    pool_id = get_listener_child(harness, "pools", "api")["id"]
    check = {"type": "http", "path": "/livez?verbose", "expected_status": "200,401", "interval": 3, "retries": 5}
    harness.edit_file(
        {
            "nodes": {"masters-0": {"replace": snapshots["masters-0"]["id"]}},
            "endpoints": {"api": {"health_check": check}, "web": {"pool": "ingress", "proxy_protocol": DROP}},
        }
    )
    assert_steps_are_predicted(harness, "recreates its pools")
    harness.up()
    harness.assert_only_replaced(snapshots, "masters-0")
    assert get_record_sets(harness, harness.zone) == record_sets
    monitor = get_listener_child(harness, "healthmonitors", "api")
    fields = ("type", "url_path", "expected_codes", "delay", "timeout", "max_retries_down", "pools")
    assert [monitor[field] for field in fields] == ["HTTP", "/livez?verbose", "200,401", 3, 3, 5, [{"id": pool_id}]]
    assert get_listener_child(harness, "pools", "web")["protocol"] == "TCP"
    assert get_listener_child(harness, "healthmonitors", "web")["type"] == "TCP"
    assert get_member_addresses(harness, "web") == set(snapshots["ingress-0"]["addresses"])


def test_drift_is_reported_and_fixed(harness):
    values, records = read_values(harness, CORRECTABLE_CASES), get_records(harness, harness.zone)
    entries = apply_changes(harness, CORRECTABLE_CASES)
    assert entries[CORRECTABLE_CASES[-1]]["actual"] == "tcp/22 from 0.0.0.0/0"
    assert run_drift(harness, "--fix", "--yes") == []
    assert (read_values(harness, CORRECTABLE_CASES), get_records(harness, harness.zone)) == (values, records)
    harness.assert_empty_preview()


@pytest.mark.soak
def test_up_corrects_record_and_fix_recreates_http_monitor(harness):
    cases = [CORRECTABLE_CASES[0], *CORRECTABLE_CASES[4:-1]]
    values = read_values(harness, cases)
    apply_changes(harness, cases[:1])
    harness.up()
    apply_changes(harness, [delete_object("Monitor", "api")])
    assert run_drift(harness, "--fix", "--yes") == []
    assert read_values(harness, cases) == values


@pytest.mark.soak
@pytest.mark.parametrize("is_pending", [True, False])
def test_repair_imports_record_sets_that_the_state_lacks(harness, is_pending):
    ids, record_sets = read_resource_ids(harness), get_record_sets(harness, harness.zone)
    remove_state_entries(harness, lambda entry: entry["type"].endswith(":RecordSet"), is_pending)
    assert "oscluster repair" in harness.assert_rejected()
    run_repair(harness)
    harness.up()
    assert (read_resource_ids(harness), get_record_sets(harness, harness.zone)) == (ids, record_sets)


@pytest.mark.soak
def test_name_moves_in_place_and_added_ipv6_subnet_gets_records(harness):
    before = get_record_sets(harness, harness.zone)
    harness.edit_file(
        {
            "networks": {"main": {"cidr": "10.10.0.0/24", "ipv6": {"cidr": "fd00:10::/64"}}},
            "pools": {"ingress": {"count": 2}},
            "dns_records": {"ttl": 60, "node_addresses": "fixed"},
            "endpoints": {"api": {"dns_name": "@", "health_check": DROP}, "web": {"dns_name": "api.trial"}},
        }
    )
    moved_name = f"api.trial.{harness.zone['name']} resolves to the floating IP of the endpoint web"
    review = assert_steps_are_predicted(harness, "which stop resolving")
    assert (moved_name in review, review.count(" resolves to ")) == (True, 2)
    harness.up()
    after, web = get_record_sets(harness, harness.zone), harness.get_outputs()["endpoints"]["web"]
    assert [after["api.trial", "A"][key] for key in ("id", "records", "ttl")] == [
        *(before["api.trial", "A"]["id"], [web["public_address"]], 60)
    ]
    assert ("*.apps.trial", "A") not in after
    assert (harness.zone["name"], "A") in after
    for name in ("masters-0", "ingress-1"):
        addresses = {each["ip_address"] for each in get_ports(harness)[f"{name}.main"]["fixed_ips"]}
        assert {after[f"trial-{name}", record_type]["records"][0] for record_type in ("A", "AAAA")} == addresses
    assert get_listener_child(harness, "healthmonitors", "api")["max_retries_down"] == 3
    harness.assert_empty_preview(refresh=True)


@pytest.mark.soak
def test_quota_counts_the_record_sets_of_the_zone(harness):
    limit = len(get_record_sets(harness, harness.zone)) + 2  # with the SOA and NS
    path, headers = f"/quotas/{harness.project.id}", {"X-Auth-All-Projects": "true"}
    harness.admin.dns.patch(path, json={"zone_recordsets": limit}, headers=headers, raise_exc=True)
    try:
        assert f"has {limit} of at most {limit}" in harness.assert_rejected({"pools": {"ingress": {"count": 3}}})
    finally:
        harness.admin.dns.delete(path, headers=headers, raise_exc=True)


@pytest.mark.soak
def test_roll_renames_the_record_with_the_server_and_leaves_none_for_surge_nodes(harness):
    before = get_records(harness, harness.zone)
    harness.edit_file({"pools": {"workers": {"hostname": "w%index%", "roll": {"max_surge": 1}}}})
    harness.run_oscluster("roll", harness.stack, "--pool", "workers", "--yes")
    expected = {(name.replace("trial-workers-0", "w0"), kind): records for (name, kind), records in before.items()}
    assert get_records(harness, harness.zone) == expected
    harness.assert_empty_preview()


@pytest.mark.soak
def test_firewall_admits_the_load_balancer_to_every_member_throughout_a_swap(harness, sandbox):
    def list_writes_for_pools(pools, delayed_path):
        """Return the collections that the update writes to. Its first write to `delayed_path` is delayed."""
        fault = RequestFault(path=delayed_path, method="P*", status=429, retry_after=3, times=1)
        sandbox.set(harness.project, fail_requests=[fault])
        write_count = len(harness.list_writes())
        harness.edit_file({"endpoints": {"web": {"pool": pools}}})
        harness.up()
        paths = (path for _, path in harness.list_writes()[write_count:])
        return [match[0] for path in paths if (match := re.search("members|ports|security-group-rules", path))]

    harness.edit_file({"endpoints": {"web": {"pool": "ingress"}}})
    harness.up()
    writes = list_writes_for_pools(["ingress", "workers"], "*/security-group-rules*")
    assert writes == ["security-group-rules", "security-group-rules", "ports", "members"]
    writes = list_writes_for_pools("ingress", "*/members*")
    assert writes == ["members", "members", "ports", "security-group-rules"]
    harness.assert_empty_preview()


@pytest.mark.soak
def test_swapped_pool_leaves_the_load_balancer_before_it_is_changed(harness):
    harness.edit_file({"endpoints": {"web": {"pool": ["ingress", "workers"]}}})
    harness.up()
    write_count = len(harness.list_writes())
    harness.edit_file({"endpoints": {"web": {"pool": "workers"}}, "pools": {"ingress": {"state": "absent"}}})
    harness.up()
    (method, path), *later_writes = harness.list_writes()[write_count:]
    assert (method, path.rpartition("/")[2]) == ("PUT", "members")
    assert [path for _, path in later_writes if "/lbaas/" in path] == []
    assert get_member_addresses(harness, "web") == {harness.get_outputs()["nodes"]["workers-0"]["address"]}
    assert [name for name, _ in get_record_sets(harness, harness.zone) if "ingress" in name] == []


def test_destroy_keeps_records_of_others_even_under_a_former_name(harness):
    """This test runs last, because it destroys the shared cluster."""
    name = harness.get_outputs()["nodes"]["workers-0"]["hostname"]
    record_set_id = get_record_sets(harness, harness.zone)[name, "A"]["id"]
    harness.cloud.dns.delete(f"/zones/{harness.zone['id']}/recordsets/{record_set_id}", raise_exc=True)
    foreign = create_record_set(harness, harness.zone, name, "A", "192.0.2.9")
    (entry,) = apply_changes(harness, [FAILED_RECORD_SET]).values()
    assert not entry["fixable"]
    result = harness.run_oscluster("drift", harness.stack, "--fix", "--yes", "--format", "json", expect_success=False)
    assert "Duplicate RecordSet" in result.text
    harness.destroy()
    record_sets = get_record_sets(harness, harness.zone)
    assert {each for each, _ in record_sets} - {"trial-workers-1"} == {"www", "trial-masters-0", name}
    assert [each["type"] for each in record_sets.values() if each["description"]] == []
    assert record_sets[name, "A"]["records"] == foreign["records"]


def test_ovn_rejects_the_options_that_validation_rejects(create_harness, sandbox):
    harness = create_harness()
    sandbox.set(harness.project, only_ovn=True)
    endpoint = {"pool": "workers", "ports": 80, "proxy_protocol": "v2", "health_check": {"type": "http"}}
    harness.write_file({"pools": {"workers": {"count": 1}}, "endpoints": {"web": endpoint}})
    text = harness.assert_rejected()
    assert "does not support `proxy_protocol`" in text
    assert "does not support http health checks" in text
    assert [request for request in sandbox.requests(harness.project) if request.service == "designate"] == []

    def post(collection, **fields):
        return harness.cloud.load_balancer.post(f"/lbaas/{collection}s", json={collection: fields})

    network = harness.cloud.network.create_network()
    subnet = harness.cloud.network.create_subnet(network_id=network.id, cidr="10.0.0.0/24", ip_version=4)
    balancer_id = post("loadbalancer", vip_subnet_id=subnet.id).json()["loadbalancer"]["id"]
    pool = {"loadbalancer_id": balancer_id, "lb_algorithm": "SOURCE_IP_PORT"}
    assert [post("pool", protocol=protocol, **pool).status_code for protocol in ("PROXY", "PROXYV2")] == [501, 501]
    monitor = {"pool_id": post("pool", protocol="TCP", **pool).json()["pool"]["id"], "delay": 5, "timeout": 5}
    responses = [post("healthmonitor", type=each, max_retries=2, **monitor) for each in ("HTTP", "HTTPS", "TCP")]
    assert [response.status_code for response in responses] == [501, 501, 201]
