"""An adoption that uses what it does not own, and that has a trunk, a virtual IP and a stopped server."""

import pytest

from tests.e2e.foreign_cluster import CIDR, OFFICE, ForeignCluster
from tests.e2e.harness import wait_until

pytestmark = pytest.mark.soak


def test_destroy_leaves_what_the_source_only_used(create_harness):
    harness = create_harness()
    cluster = ForeignCluster(harness)
    shared_group_id = cluster.create_security_group("shared", (22, OFFICE))
    server_group_id, volume_id = cluster.create_server_group("shared"), cluster.create_volume(name="shared")
    floating_ip = cluster.create_neutron("floatingips", floating_network_id=cluster.external_id)
    cluster.owned_ids.clear()
    unowned = harness.list_all_resources()

    vlan_network_id = cluster.create_neutron("networks", name="legacy-vlan")["id"]
    cluster.create_neutron("subnets", network_id=vlan_network_id, cidr="10.9.0.0/24", ip_version=4, gateway_ip=None)
    port_id = cluster.create_port([shared_group_id])
    subport = cluster.create_neutron("ports", network_id=vlan_network_id, security_groups=[shared_group_id])
    subports = [{"port_id": subport["id"], "segmentation_type": "vlan", "segmentation_id": 100}]
    cluster.create_neutron("trunks", name="legacy", port_id=port_id, sub_ports=subports)
    cluster.create_server("masters-0", [], server_group_id, port_id=port_id, volume_id=volume_id)
    cluster.wait_for_servers()
    node = cluster.nodes["masters-0"]
    node.port_ids["vlan"] = subport["id"]
    virtual_ip = cluster.create_neutron("ports", network_id=cluster.network_id, name="legacy-vip")
    cluster.endpoint_ids["api"] = virtual_ip["id"]
    pairs = [{"ip_address": virtual_ip["fixed_ips"][0]["ip_address"]}]
    harness.cloud.network.update_port(node.port_ids["main"], allowed_address_pairs=pairs)
    harness.cloud.network.update_ip(floating_ip["id"], port_id=node.port_ids["main"])
    harness.cloud.compute.stop_server(node.server_id)
    wait_until(lambda: harness.list_servers()[0]["status"] == "SHUTOFF")
    cluster.network_ids, cluster.router_id = {"vlan": vlan_network_id}, None
    vlan_network = {"cidr": "10.9.0.0/24", "dns": [], "allocation_pools": "10.9.0.1-10.9.0.254"}
    settings = {"networks": "main", "security_groups": "shared", "ports": {"main": {"trunk": {"vlan": 100}}}}
    harness.write_file(
        {
            "networks": {"main": {"existing": "legacy-net"}, "vlan": vlan_network},
            "pools": {"masters": {"count": 1, "hostname": "legacy-%node%", **settings}},
            "nodes": {
                "masters-0": {
                    "floating_ip": floating_ip["floating_ip_address"],
                    "volumes": {"data": {"existing": "shared"}},
                }
            },
            "endpoints": {"api": {"pool": "masters", "via": "virtual_ip", "ports": 6443, "allow_from": CIDR}},
        }
    )
    before = harness.get_server_snapshots()

    # An update that would not keep the imported resources fails, until one has kept them.
    program, resources = harness.directory / "__main__.py", harness.list_all_resources()
    source = program.read_text()
    program.write_text(source.replace("Cluster(context.plan.name,", 'Cluster("renamed",'))
    assert "must be named 'trial'" in harness.run(*cluster.get_adopt_command(), expect_success=False).text
    program.write_text("")
    assert "oscluster-adopt-has-not-finished" in harness.up(expect_success=False)
    assert resources.items() <= harness.list_all_resources().items()
    program.write_text(source)

    harness.run(*cluster.get_adopt_command())
    harness.assert_empty_preview(refresh=True)
    harness.run_oscluster("drift", "trial")
    assert harness.get_server_snapshots() == before
    assert harness.list_servers()[0]["status"] == "SHUTOFF"

    harness.destroy()
    assert harness.list_all_resources() == unowned
