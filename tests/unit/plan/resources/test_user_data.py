from base64 import b64encode
from email import message_from_string

import pytest
import yaml

from oscluster.plan import make_plan
from oscluster.state.digests import compute_digest
from tests.support.cloud import FakeCloud
from tests.support.stacks import (
    BASE,
    assert_accepted,
    get_rejection,
    get_warnings,
    load_text,
    make_public_key,
    make_spec,
    plan_edits_offline,
    plan_new_stack,
)

MORE_KEYS = {"ssh": {"more_keys": {"ci": make_public_key("a")}}}
TWO_GATEWAYS = "networks: {a: {cidr: 10.0.0.0/24}, b: {cidr: 10.1.0.0/24, routed: true}}"
ONE_POOL = "pools: {masters: null}"


def make_user_data_edit(text):
    return {"defaults": {"user_data": text}}


def render_user_data(*edits):
    return plan_new_stack(*edits).nodes["workers-1"].server.user_data.render({"address:main": "10.10.0.7"})


def test_placeholders_are_filled_and_other_percent_signs_are_literal():
    text = "%cluster% %pool% %role% %index% %node% %address:main% %var:v% date +%Y%m 100%"
    expected = "lab workers worker 1 workers-1 10.10.0.7 %node% date +%Y%m 100%"
    assert render_user_data(make_user_data_edit(text), "defaults: {vars: {v: '%node%'}}") == expected


def test_size_limit_matches_nova_limit():
    assert len(b64encode(render_user_data(make_user_data_edit("x" * 49_149)).encode())) <= 65_535
    assert "49,150 bytes" in get_rejection(make_plan(make_spec(make_user_data_edit("é" * 24_575))))


def test_oversized_variable_expansion_is_rejected_without_rendering():
    spec = make_spec({"defaults": {"user_data": "%var:v%" * 50_000, "vars": {"v": "x" * 500_000}}})
    assert "25,000,000,000 bytes" in get_rejection(make_plan(spec))


@pytest.mark.parametrize("text", ["#!/bin/sh\ntrue\n", "#cloud-config\nmotd: café\n"])
def test_more_keys_add_mime_part_and_preserve_user_text(text):
    user_part, generated_part = message_from_string(
        render_user_data(make_user_data_edit(text), MORE_KEYS)
    ).get_payload()
    assert user_part.get_payload(decode=True).decode() == text
    assert yaml.safe_load(generated_part.get_payload()) == {"ssh_authorized_keys": [make_public_key("a")]}


TALOS_CONFIG = "version: v1alpha1\nmachine: {type: controlplane}  # é\n"
FOREIGN_SETTINGS = [
    {"user_data": '{"ignition": {}}'},
    {"user_data": TALOS_CONFIG},
    {"user_data": "#!talos\n" + TALOS_CONFIG},
    {"user_data": "# MIME-Version: 1.0\n" + TALOS_CONFIG},
    {"user_data": "#ps1\nGet-Date\r\n"},
    {"user_data": "#!/bin/sh\n", "image": "flatcar-stable"},
    {"image": "Fedora-CoreOS-41"},
    {"image": "talos-1.11"},
]


@pytest.mark.parametrize("settings", FOREIGN_SETTINGS)
def test_user_data_without_cloud_init_is_unchanged_and_default_route_warns(settings):
    plan = plan_new_stack({"defaults": settings}, TWO_GATEWAYS)
    user_data = plan.nodes["workers-0"].server.user_data
    assert (user_data and user_data.render({})) == settings.get("user_data")
    assert "keep only the default route of a" in get_warnings(plan)


@pytest.mark.parametrize("settings", FOREIGN_SETTINGS)
def test_more_keys_and_mount_without_cloud_init_are_rejected(settings):
    assert "cannot add `ssh.more_keys`" in get_rejection(
        make_plan(make_spec({"defaults": settings}, MORE_KEYS, ONE_POOL))
    )
    mount = "pools: {workers: {volumes: {data: {size_gb: 1, mount: /data}}}}"
    assert "mount %volume:data% in `user_data`" in get_rejection(make_plan(make_spec({"defaults": settings}, mount)))


def test_os_distro_identifies_image_without_cloud_init():
    cloud = FakeCloud()
    cloud.get_attributes("image", "ubuntu-id")["os_distro"] = "fedora-coreos"
    assert assert_accepted(cloud.plan(TWO_GATEWAYS)).nodes["workers-0"].server.user_data is None


@pytest.mark.parametrize(("text", "is_accepted"), [("#cloud-config\n", True), (TALOS_CONFIG, False)])
def test_format_of_user_data_is_that_of_its_secret(text, is_accepted):
    cloud, edits = FakeCloud(), (make_user_data_edit("%secret:boot%"), MORE_KEYS)
    cloud.inventory.secrets["boot"] = text
    plan_new_stack(*edits)
    assert (not cloud.plan(*edits).diagnostics) == is_accepted


@pytest.mark.parametrize(
    ("networks", "expected_gateway", "expected_secondaries"),
    [
        (["b", "a"], "10.1.0.1", [("a", 4)]),
        (["unrouted", "a", "b"], "10.0.0.1", [("b", 4)]),
        (["a", "dual1", "dual2"], "10.0.0.1", [("dual1", 4), ("dual2", 4), ("dual2", 6)]),
    ],
)
def test_first_network_with_gateway_provides_default_route(networks, expected_gateway, expected_secondaries):
    more_networks = {
        f"dual{number}": {"cidr": f"10.2.{number}.0/24", "routed": True, "ipv6": {"cidr": f"fd00:{number}::/64"}}
        for number in (1, 2)
    }
    more_networks["unrouted"] = {"cidr": "10.3.0.0/24"}
    plan = plan_new_stack(TWO_GATEWAYS, {"networks": more_networks, "defaults": {"networks": networks}})
    config = plan.nodes["workers-0"].server.user_data.cloud_config
    assert (config.primary_gateway, list(config.secondary_gateways)) == (expected_gateway, expected_secondaries)


def test_single_gateway_needs_no_user_data():
    assert plan_new_stack(TWO_GATEWAYS, "networks: {b: {routed: false}}").nodes["workers-0"].server.user_data is None


def test_unrouted_first_network_gets_config_drive_without_digest():
    plan = plan_new_stack(TWO_GATEWAYS, "{networks: {b: {routed: false}}, pools: {workers: {networks: [b, a]}}}")
    master, worker = (plan.nodes[name].server for name in ("masters-0", "workers-0"))
    assert (master.config_drive, worker.config_drive) == (False, True)
    assert "drive" not in worker.digests


@pytest.mark.parametrize(("gateway", "has_drive"), [("192.168.0.1", False), (None, True)])
def test_existing_first_network_without_gateway_gets_config_drive(gateway, has_drive):
    cloud = FakeCloud()
    cloud.get_attributes("subnet", "site-v4-id")["gateway_ip"] = gateway
    assert cloud.plan("networks: {site: {existing: site}}").nodes["workers-0"].server.config_drive == has_drive


def test_routing_secondary_network_warns_of_second_default_route():
    two_networks = "networks: {a: {cidr: 10.0.0.0/24}, b: {cidr: 10.1.0.0/24}}"
    routed = "networks: {b: {routed: true}}"
    assert "second default route" in get_warnings(assert_accepted(plan_edits_offline(two_networks, routed)))
    assert "second default route" not in get_warnings(plan_edits_offline(two_networks, routed, ""))


@pytest.mark.parametrize("settings", [{"image": "Fedora-CoreOS-41"}, {"user_data": '{"ignition": {}}'}])
def test_ignition_on_network_without_dhcp_warns(settings):
    no_dhcp = "networks: {a: {cidr: 10.0.0.0/24, dhcp: false}}"
    assert "may boot with no address" in get_warnings(plan_new_stack({"defaults": settings}, no_dhcp))
    assert "may boot with no address" not in get_warnings(plan_new_stack({"defaults": settings})) + get_warnings(
        plan_new_stack(no_dhcp)
    )


def test_network_without_dhcp_enables_config_drive_for_its_nodes():
    networks = "networks: {a: {cidr: 10.0.0.0/24}, b: {cidr: 10.1.0.0/24, dhcp: false}}"
    nodes = plan_new_stack(networks, "pools: {masters: {networks: a}}").nodes
    assert (nodes["masters-0"].server.config_drive, nodes["workers-0"].server.config_drive) == (False, True)


@pytest.mark.parametrize("first_line", ["From nobody Mon Jan  1 00:00:00 2024", "Number-Attachments: 1"])
def test_mime_user_data_keeps_its_parts_whatever_its_first_header(first_line):
    headers = f'{first_line}\nContent-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n'
    text = f"{headers}\n--b\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--b--\n"
    parts = message_from_string(render_user_data(make_user_data_edit(text), MORE_KEYS)).walk()
    types = [part.get_content_type() for part in parts if not part.is_multipart()]
    assert types == ["text/x-shellscript", "text/cloud-config"]


def test_script_that_mentions_mime_version_is_preserved():
    text = "#!/bin/sh\necho 'MIME-Version: 1.0' é\n"
    user_part, _ = message_from_string(render_user_data(make_user_data_edit(text), MORE_KEYS)).get_payload()
    assert user_part.get_payload(decode=True).decode() == text


def make_file_spec(text):
    return load_text(BASE.replace("small", "small, user_data_file: boot"), {"boot": text})


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("\ufeff#ps1\r\necho %node%\r\n", "\ufeff#ps1\r\necho workers-0\r\n"),
        ("#!talos\r\nversion: v1alpha1\r", "#!talos\r\nversion: v1alpha1\r"),
        ("\ufeff#!/bin/sh\r\ntrue\r\n", "#!/bin/sh\ntrue\n"),
    ],
)
def test_file_is_normalized_only_for_cloud_init(text, expected_text):
    assert make_plan(make_file_spec(text)).nodes["workers-0"].server.user_data.render({}) == expected_text


def test_digest_of_file_ignores_byte_order_mark_and_line_endings():
    plan = make_plan(make_file_spec("\ufeffversion: v1alpha1\r\n"))
    assert plan.nodes["workers-0"].server.digests["user_data"] == compute_digest("version: v1alpha1\n")


def test_size_of_file_includes_carriage_returns():
    assert "the user data is 60,000 bytes" in get_rejection(make_plan(make_file_spec("a\r\n" * 20_000)))


def test_byte_order_mark_before_json_is_rejected_only_for_new_servers():
    spec = make_file_spec('\ufeff{"ignition": {}}')
    assert "starts with a byte-order mark" in get_rejection(make_plan(spec))
    record = make_plan(make_file_spec('{"ignition": {}}')).next_record
    assert not assert_accepted(make_plan(spec, record)).stale_nodes
