"""Tags that other programs add to the stack's ports."""

import pytest

PORT_NAMES = ("workers-0.main", "api")


def get_ports(harness):
    ports = harness.list_neutron_resources("ports")
    return [next(port for port in ports if port["name"].endswith(f"-{name}")) for name in PORT_NAMES]


def get_tags(harness):
    return [set(port["tags"]) for port in get_ports(harness)]


def send_tag_request(harness, method, tag):
    for port in get_ports(harness):
        harness.cloud.network.request(f"/ports/{port['id']}/tags/{tag}", method).raise_for_status()


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    endpoints = {"api": {"pool": "workers", "via": "virtual_ip"}}
    harness.write_file({"pools": {"workers": {"count": 1}}, "endpoints": endpoints, "tags": "blue"})
    harness.up()
    send_tag_request(harness, "PUT", "billing")
    return harness


def test_editing_tags_without_refresh_preserves_foreign_tags(harness):
    harness.edit_file({"tags": "green"})
    harness.up()
    assert get_tags(harness) == [{"green", "billing"}] * 2
    harness.assert_empty_preview(refresh=True)


@pytest.mark.soak
def test_removing_all_tags_leaves_only_current_foreign_tags(harness):
    send_tag_request(harness, "DELETE", "billing")
    send_tag_request(harness, "PUT", "backup")
    harness.assert_empty_preview()
    harness.edit_file({"tags": []})
    harness.up()
    assert get_tags(harness) == [{"backup"}] * 2
    send_tag_request(harness, "DELETE", "backup")
    harness.assert_empty_preview(refresh=True)
    harness.edit_file({"tags": "red"})
    harness.up("--refresh")
    assert get_tags(harness) == [{"red"}] * 2
    harness.assert_empty_preview()
