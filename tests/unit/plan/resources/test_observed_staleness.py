"""Staleness follows the image, flavor and zone that Nova shows."""

from dataclasses import replace

import pytest

from tests.support.cloud import FakeCloud, make_flavor, replace_node

NODE = "workers-0"
ZONE_FIELD = "OS-EXT-AZ:availability_zone"
SMALL = {"original_name": "small", "vcpus": 1, "ram": 2048}
LARGE = {"original_name": "large", "vcpus": 4, "ram": 8192}


def deploy(*edits, **attributes):
    cloud = FakeCloud("{defaults: {zones: [az1, az2]}, pools: {masters: null, workers: {count: 1}}}", *edits)
    cloud.set_status(NODE, "ACTIVE", **{"image": {"id": "ubuntu-id"}, "flavor": SMALL, ZONE_FIELD: "az1"} | attributes)
    return cloud


def get_stale_settings(cloud, *edits):
    return cloud.plan(*edits).nodes[NODE].stale_settings


@pytest.mark.parametrize(
    ("attributes", "edit", "setting"),
    [
        ({"flavor": LARGE}, "defaults: {flavor: large}", "flavor"),
        ({"flavor": LARGE}, "defaults: {flavor: large-id}", "flavor"),
        ({"image": {"id": "debian-id"}}, "defaults: {image: debian}", "image"),
        ({ZONE_FIELD: "az3"}, "defaults: {zones: [az3]}", "zone"),
    ],
)
def test_manually_changed_server_is_stale_unless_the_file_matches(attributes, edit, setting):
    assert get_stale_settings(deploy(), edit) == (setting,)
    cloud = deploy(**attributes)
    assert (get_stale_settings(cloud), get_stale_settings(cloud, edit)) == ((setting,), ())


@pytest.mark.parametrize("attributes", [{ZONE_FIELD: "az2"}, {ZONE_FIELD: ""}, {"image": ""}])
def test_listed_zone_shelved_server_and_root_volume_are_not_stale(attributes):
    assert get_stale_settings(deploy(**attributes)) == ()


@pytest.mark.parametrize("edit", ["", "defaults: {image: ubuntu-id, flavor: small-id}"])
def test_deleted_image_and_flavor_are_not_stale(edit):
    cloud = deploy(edit)
    cloud.delete("image", "ubuntu-id")
    cloud.delete("flavor", "small-id")
    assert get_stale_settings(cloud) == ()


def test_rebuild_and_resize_are_detected_after_image_and_flavor_are_deleted():
    cloud = deploy(image={"id": "debian-id"}, flavor=LARGE)
    cloud.delete("image", "ubuntu-id")
    cloud.delete("flavor", "small-id")
    assert get_stale_settings(cloud) == ("flavor", "image")


@pytest.mark.parametrize("initial_flavor", ["small", "small-id"])
@pytest.mark.parametrize("flavor", ["renamed", "small-id"])
def test_renamed_flavor_is_not_stale(initial_flavor, flavor):
    cloud = deploy({"defaults": {"flavor": initial_flavor}})
    cloud.resources["flavor"] = [replace(make_flavor("small"), name="renamed")]
    assert get_stale_settings(cloud, {"defaults": {"flavor": flavor}}) == ()


def test_renamed_server_is_not_stale_after_refresh():
    cloud = deploy()
    cloud.record = replace_node(cloud.record, NODE, server=replace(cloud.record.nodes[NODE].server, hostname="other"))
    assert get_stale_settings(cloud) == ()
    assert get_stale_settings(cloud, "defaults: {hostname: '%node%'}") == ("hostname",)
