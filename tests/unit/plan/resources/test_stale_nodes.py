"""Settings that apply only to new servers."""

import pytest

from oscluster.state.digests import format_digests, parse_digests
from tests.support.cloud import FakeCloud, make_image
from tests.support.stacks import (
    assert_accepted,
    get_rejection,
    get_warnings,
    make_public_key,
    plan_edits_offline,
    plan_new_stack,
)

TWO_NETWORKS = "networks: {main: {cidr: 10.10.0.0/24}, data: {cidr: 10.11.0.0/24}}"
SCALE_UP = "pools: {workers: {count: 4}}"
SECRET = "defaults: {user_data: 'token: %secret:token%'}"


@pytest.mark.parametrize(
    ("edit", "expected_setting"),
    [
        ("defaults: {image: debian}", "image"),
        ("defaults: {flavor: large}", "flavor"),
        ("defaults: {user_data: 'boot %node%'}", "user_data"),
        (f"ssh: {{public_key: {make_public_key('a')}}}", "key"),
        ("defaults: {zones: az2}", "zone"),
        ("defaults: {affinity: anti-affinity}", "affinity"),
        ("defaults: {scheduler_hints: {rack: 'r%index%'}}", "scheduler_hints"),
        ("defaults: {root_volume: {size_gb: 30}}", "root_volume"),
        ("defaults: {hostname: '%node%'}", "hostname"),
        (TWO_NETWORKS, "networks"),
    ],
)
def test_edit_makes_existing_nodes_stale_and_applies_to_new_servers(edit, expected_setting):
    cloud = FakeCloud("{defaults: {zones: az1}, pools: {masters: null}}")
    servers = {name: node.server for name, node in cloud.record.nodes.items()}
    plan = cloud.up(edit, SCALE_UP)
    assert plan.stale_nodes == dict.fromkeys(servers, (expected_setting,))
    assert {name: cloud.record.nodes[name].server for name in servers} == servers
    cloud.up(cloud.make_replace_edit("workers-0"))
    assert list(cloud.plan().stale_nodes) == ["workers-1", "workers-2"]


def test_reverted_edit_leaves_no_stale_nodes():
    assert plan_edits_offline("", "defaults: {image: debian}", "defaults: {image: ubuntu}").stale_nodes == {}


def test_new_image_with_same_name_makes_nodes_stale():
    cloud = FakeCloud("")
    cloud.resources["image"] = [make_image("ubuntu", id="newer")]
    assert set(assert_accepted(cloud.plan()).stale_nodes.values()) == {("image",)}


def test_same_image_and_flavor_by_id_make_no_node_stale():
    assert assert_accepted(FakeCloud("").plan("defaults: {image: ubuntu-id, flavor: small-id}")).stale_nodes == {}


@pytest.mark.parametrize(("kind", "name"), [("image", "ubuntu"), ("flavor", "small")])
def test_deleted_image_or_flavor_is_rejected_only_for_new_servers(kind, name):
    cloud = FakeCloud("")
    cloud.delete(kind, f"{name}-id")
    plan = assert_accepted(cloud.plan("pools: {workers: {count: 2}}"))
    assert (plan.stale_nodes, getattr(plan.nodes["workers-0"].server, f"{kind}_id")) == ({}, f"{name}-id")
    assert f"no {kind} '{name}'" in get_warnings(plan)
    for edit in (SCALE_UP, cloud.make_replace_edit("workers-0")):
        assert f"the cloud has no {kind} '{name}'" in get_rejection(cloud.plan(edit))


def test_stale_node_keeps_attached_port_until_replaced():
    cloud = FakeCloud(TWO_NETWORKS)
    assert list(cloud.up("defaults: {networks: main}").nodes["workers-0"].ports) == ["main", "data"]
    assert list(cloud.up(cloud.make_replace_edit("workers-0")).nodes["workers-0"].ports) == ["main"]


def test_key_comment_and_unused_var_make_no_node_stale():
    key = make_public_key("a")
    assert plan_edits_offline({"ssh": {"public_key": key}}, {"ssh": {"public_key": f"{key} me@home"}}).stale_nodes == {}
    assert plan_edits_offline("defaults: {user_data: a, vars: {x: 1}}", "defaults: {vars: {x: 2}}").stale_nodes == {}


def test_second_user_gets_separate_key_pair_without_stale_nodes():
    cloud = FakeCloud("")
    (first,) = cloud.record.key_pairs
    cloud.resources["key pair"] = []
    plan = cloud.up(SCALE_UP)
    assert plan.key_pair.name_suffixes[1:] == (first,)
    assert (plan.stale_nodes, cloud.plan().key_pair) == ({}, plan.key_pair)


def test_generated_key_is_kept_while_a_server_authorizes_it():
    cloud = FakeCloud("pools: {masters: null, workers: {count: 1}}")
    assert cloud.up({"ssh": {"public_key": make_public_key("a")}}).key_pair.keeps_private_key
    assert not cloud.up(cloud.make_replace_edit("workers-0")).key_pair.keeps_private_key


def test_changed_secret_makes_nodes_stale_and_missing_secret_is_rejected():
    cloud = FakeCloud()
    assert "pulumi config set --secret token" in get_rejection(cloud.plan(SECRET))
    cloud.inventory.secrets["token"] = "hunter2"
    assert "hunter2" not in repr(cloud.up(SECRET))
    assert cloud.plan().stale_nodes == {}
    cloud.inventory.secrets["token"] = "hunter3"
    assert set(cloud.plan().stale_nodes.values()) == {("user_data",)}


def test_all_digests_fit_one_metadata_value():
    cloud = FakeCloud()
    cloud.inventory.secrets["token"] = "hunter2"
    settings = "defaults: {root_volume: {size_gb: 9}, config_drive: true, scheduler_hints: {a: b}}"
    digests = (
        cloud.plan(SECRET, settings, {"ssh": {"more_keys": {"ci": make_public_key("a")}}})
        .nodes["workers-0"]
        .server.digests
    )
    assert len(format_digests(digests)) <= 255
    assert parse_digests(format_digests(digests)) == digests


def test_default_server_digests_match_released_values():
    digests = plan_new_stack().nodes["workers-0"].server.digests
    assert format_digests(digests) == "flavor=81db8e hostname=ed5097 image=7804a5 key=e0cb80"
