"""A network change that Neutron would reject, or would silently ignore, is rejected or applied."""

import pytest

from tests.support.edits import DROP

ONE_NODE = {"pools": {"workers": {"count": 1}}}


def create_subnet(cloud, name, cidr, **network_fields):
    network = cloud.network.create_network(name=name, **network_fields)
    return cloud.network.create_subnet(name=name, network_id=network.id, cidr=cidr, ip_version=4)


def create_router(cloud, name):
    gateway = {"network_id": cloud.network.find_network("public").id}
    return cloud.network.create_router(name=name, external_gateway_info=gateway)


def test_floating_ip_requires_router_of_any_project(create_harness):
    harness = create_harness()
    subnet = create_subnet(harness.cloud, "lan", "10.50.0.0/24")
    harness.write_file(
        {"networks": {"main": {"existing": "lan"}}, "pools": {"workers": {"count": 1, "floating_ip": True}}}
    )
    assert "requires a router between lan and public" in harness.assert_rejected()

    router = create_router(harness.admin, harness.project.id)
    harness.admin.network.add_interface_to_router(router, subnet_id=subnet.id)
    harness.up()
    (floating_ip,) = harness.list_neutron_resources("floatingips")
    assert floating_ip["router_id"] == router.id


def test_overlap_on_existing_router_is_rejected_or_correctable(create_harness):
    harness = create_harness()
    router = create_router(harness.cloud, "shared")
    harness.cloud.network.add_interface_to_router(
        router, subnet_id=create_subnet(harness.cloud, "lan", "10.10.0.0/24").id
    )
    harness.write_file({"router": {"existing": "shared"}, "pools": {"workers": {"count": 2}}})
    assert "10.10.0.0/24 overlaps 10.10.0.0/24 of the subnet lan" in harness.assert_rejected()

    # A member cannot list this subnet, so only Neutron detects the overlap.
    hidden_subnet = create_subnet(harness.admin, harness.project.id, "10.20.0.0/24")
    harness.admin.network.add_interface_to_router(router, subnet_id=hidden_subnet.id)

    def set_prefix(prefix):
        nodes = {"workers-1": {"addresses": {"main": f"{prefix}.50"}}}
        harness.edit_file({"networks": {"main": {"cidr": f"{prefix}.0/24"}}, "nodes": nodes})

    set_prefix("10.20.0")
    assert "overlaps" in harness.up(expect_success=False)
    assert harness.list_servers() == []

    set_prefix("10.30.0")
    harness.up()
    addresses = {name: server["addresses"] for name, server in harness.get_server_snapshots().items()}
    assert [address.rpartition(".")[0] for address in addresses["workers-0"]] == ["10.30.0"]
    assert addresses["workers-1"] == ["10.30.0.50"]
    assert {subnet["cidr"] for subnet in harness.list_neutron_resources("subnets")} == {"10.10.0.0/24", "10.30.0.0/24"}
    harness.assert_empty_preview()


def test_owner_only_attributes_on_shared_network_are_rejected(create_harness):
    harness = create_harness()
    subnet = create_subnet(harness.admin, harness.project.id, "10.50.0.0/24")
    harness.admin.network.create_rbac_policy(
        object_type="network",
        object_id=subnet.network_id,
        action="access_as_shared",
        target_project_id=harness.project.id,
    )
    harness.write_file(
        {
            "external_network": "none",
            "networks": {"campus": {"existing": subnet.network_id}},
            "pools": {"workers": {"count": 1, "allowed_addresses": "10.244.0.0/16"}},
            "endpoints": {"api": {"pool": "workers", "via": "virtual_ip"}},
            "nodes": {"workers-0": {"addresses": {"campus": "10.50.0.50"}}},
        }
    )
    text = harness.assert_rejected()
    for setting in ("a fixed address", "`allowed_addresses`", "a virtual IP"):
        assert f"allows {setting} only to a network's owner" in text

    harness.edit_file({"networks": {"campus": {"owner_privileges": True}}})
    assert "disallowed by policy" in harness.up(expect_success=False)


class TestDeployedStack:
    @pytest.fixture(scope="class")
    def harness(self, create_harness):
        harness = create_harness()
        network = {"cidr": "10.1.0.0/24", "mtu": 1400, "dhcp": False, "allocation_pools": "10.1.0.50-10.1.0.50"}
        harness.write_file(ONE_NODE | {"networks": {"main": network | {"dns": []}}})
        harness.up()
        return harness

    def test_mtu_removal_is_rejected(self, harness):
        assert "`mtu` of main cannot be removed" in harness.assert_rejected({"networks": {"main": {"mtu": DROP}}})

    def test_allocation_pools_removal_restores_default(self, harness):
        before = harness.get_server_snapshots()
        harness.edit_file({"networks": {"main": {"allocation_pools": DROP}}, "pools": {"workers": {"count": 2}}})
        harness.up()
        (subnet,) = harness.list_neutron_resources("subnets")
        assert subnet["allocation_pools"] == [{"start": "10.1.0.2", "end": "10.1.0.254"}]
        assert harness.get_server_snapshots()["workers-0"] == before["workers-0"]
        harness.assert_empty_preview()

    def test_second_stack_cannot_reuse_cluster_name_or_host_name(self, harness, create_harness):
        second = create_harness(stack="second", project=harness.project)
        second.write_file({"name": "trial", "pools": {"masters": {"count": 1}}})
        assert "already has a cluster named trial" in second.assert_rejected()

        pools = {"masters": {"count": 1, "hostname": "trial-workers-%index%"}}
        second.write_file({"networks": {"main": {"existing": "trial-main"}}, "pools": pools})
        assert "is in use on the network main by the running server" in second.assert_rejected()
