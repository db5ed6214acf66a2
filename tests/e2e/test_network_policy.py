"""`egress`, `isolated` and `ports` in Neutron. `test_network_policy_guests.py` tests their effect on packets."""

import time

import pytest

from oscluster.spec import load_spec
from tests.e2e.examples import EXAMPLES, get_ports
from tests.e2e.harness import wait_until
from tests.e2e.recording import record_state_if_requested
from tests.e2e.test_drift import run_drift
from tests.e2e.test_repair import read_resource_ids, remove_state_entries

WEB_RULE = {"ports": 80, "allow_from": "198.51.100.0/24"}


def get_groups(harness):
    return {group["name"].removeprefix("trial-"): group for group in harness.list_neutron_resources("security-groups")}


def list_rules(harness, port_name, direction):
    """Return the protocol, port and peer of each IPv4 rule that applies to the port."""
    group_ids, groups = get_ports(harness)[port_name]["security_groups"], get_groups(harness)
    names = {group["id"]: name for name, group in groups.items()}
    return {
        (rule["protocol"], rule["port_range_min"], names.get(rule["remote_group_id"]) or rule["remote_ip_prefix"])
        for group_id in group_ids
        for rule in groups[names[group_id]]["security_group_rules"]
        if (rule["direction"], rule["ethertype"]) == (direction, "IPv4")
    }


def get_vlan_ids(harness, node="workers-0"):
    (trunk,) = (each for each in harness.list_neutron_resources("trunks") if each["name"] == f"trial-{node}.k8s")
    names = {port["id"]: name for name, port in get_ports(harness).items()}
    return {names[subport["port_id"]]: subport["segmentation_id"] for subport in trunk["sub_ports"]}


class TestExample:
    @pytest.fixture(scope="class")
    def harness(self, create_harness):
        harness = create_harness()
        harness.write_file(EXAMPLES / "network-policy.yaml")
        # The sandbox has no PCI devices, and Nova needs none for this type.
        harness.edit_file({"pools": {"workers": {"ports": {"fast": {"vnic_type": "baremetal"}}}}})
        harness.up()
        record_state_if_requested(harness, "network-policy")
        return harness

    def test_cloud_matches_file(self, harness):
        ingress = {(None, None, "members-storage"), ("tcp", 22, "members-bastion")}
        assert list_rules(harness, "storage-0.k8s", "ingress") == ingress
        assert list_rules(harness, "storage-0.storage", "ingress") == ingress | {("tcp", 2049, "members-workers")}
        cluster_peers = ("nodes", "members-storage", "10.10.0.0/24", "10.11.0.0/24")
        assert list_rules(harness, "storage-0.k8s", "egress") == {
            *((None, None, peer) for peer in cluster_peers),
            *(("tcp", 443, "0.0.0.0/0"), ("udp", 53, "9.9.9.9/32"), ("udp", 67, "255.255.255.255/32")),
        }
        ports = get_ports(harness)
        fast_port, subport = ports["workers-0.fast"], ports["workers-0.storage"]
        assert (fast_port["binding:vnic_type"], fast_port["port_security_enabled"]) == ("baremetal", False)
        assert get_vlan_ids(harness) == {"workers-0.storage": 100}
        assert subport["mac_address"] == ports["workers-0.k8s"]["mac_address"]
        assert get_groups(harness)["members-workers"]["id"] in subport["security_groups"]
        assert (
            harness.get_outputs()["nodes"]["workers-0"]["addresses"]["storage"] == subport["fixed_ips"][0]["ip_address"]
        )
        assert run_drift(harness) == []
        harness.assert_empty_preview(refresh=True)

    @pytest.mark.soak
    def test_fix_reverts_changes_that_override_policy(self, harness):
        port, groups = get_ports(harness)["storage-0.k8s"], get_groups(harness)
        egress_rules = list_rules(harness, "storage-0.k8s", "egress")
        harness.cloud.network.update_port(port["id"], security_groups=[*port["security_groups"], groups["nodes"]["id"]])
        rule = harness.cloud.network.create_security_group_rule(
            security_group_id=groups["pool-storage"]["id"], direction="egress"
        )
        assert {entry["id"] for entry in run_drift(harness)} == {port["id"], rule.id}
        assert run_drift(harness, "--fix", "--yes") == []
        assert list_rules(harness, "storage-0.k8s", "egress") == egress_rules

        port, deleted_id = get_ports(harness)["storage-0.storage"], groups["pool-storage@storage"]["id"]
        harness.cloud.network.update_port(port["id"], security_groups=list(set(port["security_groups"]) - {deleted_id}))
        harness.cloud.network.delete_security_group(deleted_id)
        assert run_drift(harness, "--fix", "--yes") == []
        assert list_rules(harness, "storage-0.storage", "egress") == egress_rules
        assert ("tcp", 2049, "members-workers") in list_rules(harness, "storage-0.storage", "ingress")

    @pytest.mark.soak
    def test_repair_imports_trunk_and_policy_rules(self, harness):
        resource_ids = read_resource_ids(harness)
        remove_state_entries(harness, lambda entry: entry["type"].endswith(":SecGroupRule"), pending=False)
        remove_state_entries(harness, lambda entry: entry["type"].endswith((":Trunk", ":Instance")), pending=False)
        harness.run_oscluster("repair", harness.stack, "--yes")
        harness.up()
        assert read_resource_ids(harness) == resource_ids
        assert get_vlan_ids(harness) == {"workers-0.storage": 100}
        harness.assert_empty_preview()

    @pytest.mark.soak
    def test_port_edits_preserve_server_and_foreign_subport(self, harness):
        snapshots, ports = harness.get_server_snapshots(), get_ports(harness)
        foreign_port = harness.cloud.network.create_port(name="pod", network_id=ports["workers-0.k8s"]["network_id"])
        (trunk,) = harness.list_neutron_resources("trunks")
        subport = {"port_id": foreign_port.id, "segmentation_type": "vlan", "segmentation_id": 7}
        harness.cloud.network.add_trunk_subports(trunk["id"], [subport])
        harness.refresh()
        port_edits = {"k8s": {"trunk": {"storage": 101}}, "fast": {"port_security": None}}
        harness.edit_file({"pools": {"workers": {"ports": port_edits}}})
        harness.up()
        assert get_vlan_ids(harness) == {"workers-0.storage": 101, "pod": 7}
        fast_port = get_ports(harness)["workers-0.fast"]
        assert fast_port["port_security_enabled"]
        assert get_groups(harness)["nodes"]["id"] in fast_port["security_groups"]
        assert harness.get_server_snapshots() == snapshots
        harness.assert_empty_preview(refresh=True)

        harness.edit_file({"nodes": {"workers-0": {"replace": snapshots["workers-0"]["id"]}}})
        harness.up()
        harness.assert_only_replaced(snapshots, "workers-0")
        assert get_vlan_ids(harness) == {"workers-0.storage": 101, "pod": 7}
        harness.cloud.network.delete_trunk_subports(trunk["id"], [{"port_id": foreign_port.id}])
        harness.cloud.network.delete_port(foreign_port)

    def test_destroy_deletes_trunk_after_its_server(self, harness):
        harness.destroy()
        assert harness.list_all_resources() == {}
        assert harness.list_neutron_resources("trunks") == []


def test_policy_is_enabled_and_disabled_in_place(create_harness):
    harness = create_harness()
    pools = {"workers": {"count": 1}, "storage": {"role": "other", "count": 2, "ingress": [WEB_RULE]}}
    harness.write_file({"networks": {"main": {"cidr": "10.10.0.0/24", "dns": "9.9.9.9"}}, "pools": pools})
    harness.up()
    snapshots, group_ids = harness.get_server_snapshots(), {group["id"] for group in get_groups(harness).values()}
    rules = {direction: list_rules(harness, "storage-0.main", direction) for direction in ("ingress", "egress")}
    policy = {
        "isolated": True,
        "ingress": [WEB_RULE, {"ports": 2049, "from_pools": "workers"}],
        "egress": [{"ports": 80, "allow_to": "0.0.0.0/0"}, {"ports": 53, "protocol": "udp", "allow_to": "9.9.9.9"}],
    }
    with harness.edit_temporarily({"pools": {"storage": policy}}):
        start_time = time.time()
        harness.up()
        # Every rule exists before a port changes, and every port has its new groups before one loses its old group.
        paths = [path for _, path in harness.list_writes(since=start_time)]
        port_indexes = [index for index, path in enumerate(paths) if "/ports/" in path]
        assert not any(path.endswith("/security-group-rules") for path in paths[port_indexes[0] :])
        assert len({paths[index] for index in port_indexes[:3]}) == 3
        assert len(port_indexes) == 6
        assert not {(None, None, None), (None, None, "0.0.0.0/0")} & list_rules(harness, "storage-0.main", "egress")
        assert (None, None, "nodes") not in list_rules(harness, "storage-0.main", "ingress")
        assert group_ids < {group["id"] for group in get_groups(harness).values()}
        harness.assert_empty_preview()
    harness.up()
    assert {direction: list_rules(harness, "storage-0.main", direction) for direction in rules} == rules
    assert {group["id"] for group in get_groups(harness).values()} == group_ids
    assert harness.get_server_snapshots() == snapshots
    harness.assert_empty_preview()


@pytest.mark.soak
def test_port_security_is_enabled_on_existing_network_without_it(create_harness):
    harness = create_harness()
    network = harness.cloud.network.create_network(name="lan", is_port_security_enabled=False)
    harness.cloud.network.create_subnet(network_id=network.id, cidr="10.60.0.0/24", ip_version=4)
    harness.write_file({"networks": {"main": {"existing": "lan"}}, "pools": {"workers": {"count": 1}}})
    assert "ports: {main: {port_security: true}}" in harness.assert_rejected()
    harness.edit_file({"defaults": {"ports": {"main": {"port_security": True}}}})
    harness.up()
    assert get_ports(harness)["workers-0.main"]["port_security_enabled"]
    assert ("tcp", 22, "203.0.113.0/24") in list_rules(harness, "workers-0.main", "ingress")
    harness.assert_empty_preview(refresh=True)

    harness.edit_file({"defaults": {"ports": None}, "networks": {"main": {"open": True}}})
    harness.up()
    assert not get_ports(harness)["workers-0.main"]["port_security_enabled"]
    harness.assert_empty_preview()


@pytest.mark.soak
def test_server_with_trunk_is_adopted(create_harness):
    harness = create_harness()
    neutron, ports = harness.cloud.network, {}
    for index, name in enumerate(("lan", "storage")):
        network = neutron.create_network(name=name)
        neutron.create_subnet(network_id=network.id, cidr=f"10.6{index}.0.0/24", ip_version=4)
        ports[name] = neutron.create_port(network_id=network.id)
    subport = {"port_id": ports["storage"].id, "segmentation_type": "vlan", "segmentation_id": 100}
    trunk = neutron.create_trunk(name="old", port_id=ports["lan"].id, sub_ports=[subport])
    harness.cloud.create_server(
        "worker-0", image="ubuntu-24.04", flavor="m1.small", nics=[{"port-id": ports["lan"].id}]
    )
    wait_until(lambda: harness.list_servers()[0]["status"] == "ACTIVE")
    harness.run_oscluster("adopt", harness.stack, "--servers", "workers=worker-*", "--yes")
    assert load_spec(harness.path).pools["workers"].ports["lan"].trunk == {"storage": 100}
    assert {trunk.id, ports["storage"].id} <= set(read_resource_ids(harness).values())
    harness.assert_empty_preview(refresh=True)
    harness.destroy()
    assert harness.list_neutron_resources("trunks") == []
