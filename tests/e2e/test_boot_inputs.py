"""What Nova and Neutron receive for a node's boot. No guest boots here."""

from base64 import b64decode

import pytest

from tests.e2e.release import use_release

TALOS_CONFIG = "version: v1alpha1\r\nmachine: {type: controlplane}  # é, 100%\n"
NETWORKS = {
    "a": {"cidr": "10.1.0.0/24"},
    "b": {"cidr": "10.2.0.0/24", "routed": True},
    "unrouted": {"cidr": "10.3.0.0/24"},
    "static": {"cidr": "10.4.0.0/24", "dhcp": False},
}


def get_server(harness, name):
    return harness.admin.compute.get_server(harness.get_servers_by_name()[name]["id"])


@pytest.mark.soak
def test_released_servers_stay_current_and_new_ones_get_corrected_inputs(create_harness):
    harness = create_harness()
    pools = {
        "talos": {"networks": ["unrouted", "a", "b"], "user_data": TALOS_CONFIG},
        "static": {"networks": "static"},
    }
    harness.write_file({"networks": NETWORKS, "defaults": {"role": "worker", "count": 1}, "pools": pools})
    with use_release(harness):
        harness.up()
    old_server, before = get_server(harness, "talos-0"), harness.get_server_snapshots()
    assert (b"multipart/mixed" in b64decode(old_server.user_data), bool(old_server.config_drive)) == (True, False)

    harness.edit_file({"pools": {"talos": {"count": 2}}})
    output = harness.up()

    assert "the nodes of static have no DNS resolver" in output
    assert "keep only the default route of a" in output
    assert harness.get_server_snapshots().items() >= before.items()
    assert harness.get_outputs()["stale_nodes"] == {}
    new_server = get_server(harness, "talos-1")
    assert (b64decode(new_server.user_data), bool(new_server.config_drive)) == (TALOS_CONFIG.encode(), True)
    harness.assert_empty_preview(refresh=True)


@pytest.mark.soak
def test_user_data_file_reaches_nova_byte_for_byte(create_harness):
    harness = create_harness()
    content = f"\ufeff{TALOS_CONFIG}password: e\u0301\r\n".encode()
    (harness.path.parent / "talos.yaml").write_bytes(content)
    harness.write_file({"pools": {"workers": {"count": 1, "user_data_file": "talos.yaml"}}})
    harness.up()
    assert b64decode(get_server(harness, "workers-0").user_data) == content
    harness.assert_empty_preview()


@pytest.mark.soak
def test_mounted_volume_grows_and_is_deleted_and_new_ipv6_subnet_gets_egress(create_harness):
    harness = create_harness()
    volumes = {name: {"size_gb": 1, "mount": f"/srv/{name}"} for name in ("kept", "removed")}
    harness.write_file({"networks": {"a": NETWORKS["a"]}, "pools": {"workers": {"count": 1, "volumes": volumes}}})
    harness.up()
    server_id = harness.get_servers_by_name()["workers-0"]["id"]
    group_id = harness.get_outputs()["security_group_ids"]["nodes"]

    def list_ipv6_egress_rules():
        return list(
            harness.cloud.network.security_group_rules(
                security_group_id=group_id, direction="egress", ether_type="IPv6"
            )
        )

    harness.cloud.network.delete_security_group_rule(*list_ipv6_egress_rules())
    volume_edits = {"kept": {"size_gb": 2}, "removed": {"state": "absent"}}
    harness.edit_file(
        {"networks": {"a": {"ipv6": {"cidr": "fd00:1::/64"}}}, "pools": {"workers": {"volumes": volume_edits}}}
    )
    harness.up()

    assert harness.get_servers_by_name()["workers-0"]["id"] == server_id
    assert [(volume["size"], volume["status"]) for volume in harness.list_volumes()] == [(2, "in-use")]
    assert harness.get_outputs()["stale_nodes"] == {"workers-0": ["mount"]}
    assert len(list_ipv6_egress_rules()) == 1
    harness.assert_empty_preview(refresh=True)
    harness.destroy()
    assert harness.list_volumes() == []
