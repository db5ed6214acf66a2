"""Restricted clouds, existing floating IPs and volumes, and a cluster of several stacks."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.examples import EXAMPLES, get_ingress_rules, get_octavia_resource, get_ports
from tests.e2e.harness import StackHarness
from tests.e2e.recording import record_state_if_requested
from tests.support.edits import DROP


class TestRestrictedCloud:
    """One cluster, on a cloud with two external networks, only OVN, and low quotas."""

    @pytest.fixture(scope="class")
    @classmethod
    def harness(cls, create_harness):
        harness = create_harness(
            quotas={"instances": 3, "cores": 3, "floatingip": 2, "server_group_members": 2, "volumes": 1}
        )
        harness.sandbox.set(harness.project, only_ovn=True, external_networks="several")
        harness.reserved_ip = harness.cloud.network.create_ip(
            floating_network_id=harness.cloud.network.find_network("public-2").id
        )
        harness.existing_volume = harness.cloud.block_storage.create_volume(name="archive", size=1)
        harness.cloud.block_storage.wait_for_status(harness.existing_volume, "available", interval=0.3)
        harness.initial_resources = harness.list_all_resources()
        harness.write_file(
            {
                "external_network": "public-2",
                "pools": {"workers": {"count": 3}},
                "nodes": {
                    "workers-0": {
                        "floating_ip": harness.reserved_ip.floating_ip_address,
                        "volumes": {"old": {"existing": "archive"}},
                    }
                },
                "endpoints": {
                    "api": {"pool": "workers", "ports": 6443, "floating_ip": True, "allow_from": "192.0.2.0/24"}
                },
            }
        )
        return harness

    def test_quota_and_lookup_errors_are_reported_together(self, harness):
        workers = {"count": 5, "affinity": "anti-affinity", "volumes": {"data": {"size_gb": 1, "type": "nvme"}}}
        output = harness.assert_rejected({"external_network": DROP, "pools": {"workers": workers}})
        assert "servers 5 3 2" in " ".join(output.split())
        for expected_text in (
            "short by",
            "2 external networks",
            "public, public-2",
            "no volume type 'nvme'",
            "5 members of a server",
        ):
            assert expected_text in output

    def test_soft_server_group_is_split_and_load_balancer_is_configured_for_ovn(self, harness):
        harness.up()
        harness.assert_empty_preview(refresh=True)
        groups = harness.cloud.compute.get("/os-server-groups").json()["server_groups"]
        assert sorted(len(group["members"]) for group in groups) == [1, 2]
        assert [pool["lb_algorithm"] for pool in get_octavia_resource(harness, "pools")] == ["SOURCE_IP_PORT"]
        assert ("tcp", 6443, "192.0.2.0/24") in get_ingress_rules(harness, get_ports(harness)["workers-2.main"])

    def test_foreign_address_pairs_are_preserved_and_exhausted_quota_allows_updates(self, harness):
        port = get_ports(harness)["workers-1.main"]
        harness.cloud.network.update_port(port["id"], allowed_address_pairs=[{"ip_address": "10.244.0.0/16"}])
        harness.edit_file({"tags": "blue"})
        harness.up("--refresh")
        port = get_ports(harness)["workers-1.main"]
        assert (port["tags"], port["allowed_address_pairs"][0]["ip_address"]) == (["blue"], "10.244.0.0/16")

    def test_destroy_preserves_reserved_address_and_existing_volume(self, harness):
        snapshot = harness.get_server_snapshots()["workers-0"]
        assert harness.reserved_ip.floating_ip_address in snapshot["addresses"]
        assert snapshot["volumes"] == [harness.existing_volume.id]
        harness.destroy()
        assert harness.list_all_resources() == harness.initial_resources


class TestJoinedStacks:
    def test_joined_stacks_deploy_concurrently_and_share_network_and_firewall(self, create_harness):
        core = create_harness(stack="large-core")
        shutil.copy(EXAMPLES / "large-core.yaml", core.path)
        core.up()
        core_resources = core.list_all_resources()
        joined_stacks = [
            StackHarness(core.sandbox, core.directory, name, project=core.project) for name in ("east", "west")
        ]
        for joined_stack in joined_stacks:
            joined_stack.write_file(EXAMPLES / "large-workers.yaml")
        with ThreadPoolExecutor() as executor:
            list(executor.map(StackHarness.up, joined_stacks))
            joined_stacks[0].assert_empty_preview()
            record_state_if_requested(core, "large-core")
            record_state_if_requested(joined_stacks[0], "large-workers")
            ports = [
                port for port in core.list_neutron_resources("ports") if port["device_owner"].startswith("compute:")
            ]
            ((network, (group,)),) = {(port["network_id"], tuple(port["security_groups"])) for port in ports}
            assert (len(ports), core_resources[network]) == (3, "networks large-k8s")
            assert group in [rule["remote_group_id"] for rule in core.list_neutron_resources("security-group-rules")]
            list(executor.map(StackHarness.destroy, joined_stacks))
        assert core.list_all_resources() == core_resources
