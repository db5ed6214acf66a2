import pytest

from oscluster.errors import OsclusterError
from oscluster.operations.nodes.in_place import InPlaceAction, is_updated_in_place
from oscluster.operations.nodes.live_cluster import LiveCluster
from tests.support.cloud import FakeCloud, make_flavor


def plan_cluster(settings, status="ACTIVE", **attributes):
    cloud = FakeCloud({"pools": {"workers": {"roll": {"in_place": "flavor"}}}})
    cloud.resources["flavor"].append(make_flavor("tiny", disk=10))
    flavor = {"original_name": "small", "vcpus": 1, "ram": 2048, "disk": 20}
    cloud.set_status("workers-0", status, flavor=flavor, **attributes)
    return LiveCluster(cloud.plan({"pools": {"workers": settings}}))


@pytest.mark.parametrize(
    ("settings", "status", "expected"),
    [
        ({"flavor": "large"}, "ACTIVE", True),
        ({"flavor": "large", "image": "debian"}, "ACTIVE", False),
        ({"flavor": "large"}, "ERROR", False),
        ({}, "ACTIVE", False),
    ],
)
def test_server_is_kept_only_if_healthy_and_stale_for_in_place_settings_alone(settings, status, expected):
    assert is_updated_in_place(plan_cluster(settings, status), "workers-0") is expected


@pytest.mark.parametrize(
    ("flavor", "attributes", "expected"),
    [
        ("tiny", {}, "20 GB root disk cannot shrink"),
        ("missing", {}, "no unique flavor missing"),
        ("large", {"status": "SHUTOFF"}, "while it is SHUTOFF"),
        ("large", {"locked": True}, "is locked"),
    ],
)
def test_resize_that_would_fail_is_rejected(flavor, attributes, expected):
    with pytest.raises(OsclusterError, match=expected):
        InPlaceAction(plan_cluster({"flavor": flavor}, **attributes), None).check_nodes(["workers-0"])
