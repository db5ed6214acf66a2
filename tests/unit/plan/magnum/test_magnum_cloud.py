"""Magnum plans and status reports, against an in-memory cloud."""

from dataclasses import replace

import pytest

from oscluster.commands.status.report import build_node_report
from oscluster.commands.status.text import render_status
from oscluster.plan.inventory import CloudResource
from oscluster.review.render.summary import render_summary
from tests.support.cloud import make_image, make_resource
from tests.support.magnum import PROXY, FakeMagnumCloud, edit_cluster, edit_node_group, edit_template, make_node_group
from tests.support.stacks import assert_accepted, get_rejection, get_warnings


@pytest.fixture
def cloud():
    return FakeMagnumCloud().deploy()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (edit_template(image="x"), "templates.k8s.image: the cloud has no image 'x'"),
        (edit_template(image="plain"), "lacks the property `os_distro`"),
        (edit_template(keypair="x"), "no key pair 'x'"),
        (edit_template(external_network="x"), "no external network 'x'"),
        (edit_template(flavor=None), "neither apps nor its template has a `flavor`"),
        (edit_cluster(master_flavor="x"), "apps.master_flavor: the cloud has no flavor 'x'"),
        (edit_cluster(network="x"), "no network 'x'"),
        (edit_cluster(subnet="x"), "no subnet 'x'"),
        (edit_cluster(template="sight"), "Did you mean `site`?"),
        (edit_node_group(flavor="x"), "gpu.flavor: the cloud has no flavor 'x'"),
        (edit_node_group(image="x"), "no image 'x'"),
    ],
)
def test_missing_cloud_resource_is_rejected(edit, expected):
    assert expected in get_rejection(FakeMagnumCloud().plan(edit))


def test_missing_magnum_service_or_forbidden_listing_is_rejected():
    cloud = FakeMagnumCloud()
    del cloud.resources["Magnum cluster"]
    assert "does not list its clusters" in get_rejection(cloud.plan())
    cloud.services = set()
    assert "requires the container-infra service" in get_rejection(cloud.plan())


def test_existing_template_with_unknown_key_pair_is_rejected():
    cloud = FakeMagnumCloud(edit_cluster(template="foreign"))
    cloud.resources["Magnum template"].append(
        make_resource("foreign", flavor_id="small", keypair_id="admin", labels={})
    )
    assert "apps.template: the cloud has no key pair 'admin'" in get_rejection(cloud.plan())


def test_cluster_or_group_missing_from_state_is_not_duplicated(cloud):
    cloud.cluster["nodegroups"].append(make_node_group("big", 1))
    assert "has a node group big that is not in" in get_rejection(
        cloud.plan(edit_cluster(node_groups={"big": {"count": 1}}))
    )
    cloud.record = FakeMagnumCloud().record
    assert "has a Magnum cluster lab-apps (apps-id) that is not in" in get_rejection(cloud.plan())


def test_deleted_or_reuploaded_image_changes_nothing(cloud):
    cloud.resources |= {"image": [make_image("coreos", id="new")], "flavor": []}
    plan = assert_accepted(cloud.plan())
    assert (plan.next_record, plan.warnings) == (plan.previous_record, ())


def test_reused_name_of_existing_template_starts_no_upgrade():
    cloud = FakeMagnumCloud(edit_cluster(template="site")).deploy()
    cloud.resources["Magnum template"][0] = make_resource("site", id="newer", labels={})
    assert render_summary(assert_accepted(cloud.plan())) == ""
    assert "upgrade to the template newer" in render_summary(cloud.plan(edit_cluster(template="newer")))


def test_changed_default_external_network_warns_without_upgrade(cloud):
    cloud.resources["external network"].append(make_resource("other"))
    plan = assert_accepted(cloud.plan({"external_network": "other"}))
    assert (render_summary(plan), plan.warnings[0].message) == (
        "",
        "the template k8s keeps its external network, public-id",
    )


def test_secret_digest_depends_on_digest_key():
    cloud = FakeMagnumCloud(edit_template(http_proxy=PROXY))
    first = cloud.plan()
    cloud.record = replace(cloud.record, digest_key="another")
    assert first.next_record.has_digest_key
    assert (
        first.next_record.magnum.templates["k8s"].settings != cloud.plan().next_record.magnum.templates["k8s"].settings
    )


def test_count_within_bounds_is_ignored_until_edited(cloud):
    cloud.groups["gpu"]["node_count"] = 4
    plan = assert_accepted(cloud.plan())
    assert plan.magnum.clusters["apps"].groups["gpu"].size.ignores_count
    assert (render_summary(plan), plan.warnings) == ("", ())
    assert "resize from 4 to 3" in render_summary(cloud.plan(edit_node_group(count=3)))


@pytest.mark.parametrize(
    ("labels", "ignores_count"),
    [
        ({"auto_scaling_enabled": "True"}, True),
        ({"max_node_count": "4"}, True),
        ({"auto_scaling_enabled": "true", "max_node_count": "3"}, False),
        ({"auto_scaling_enabled": "false", "max_node_count": "9"}, False),
        ({}, False),
    ],
)
def test_labels_determine_autoscaling_of_default_group(labels, ignores_count):
    cloud = FakeMagnumCloud(edit_template(labels=labels)).deploy()
    cloud.groups["default-worker"]["node_count"] = 4
    plan = assert_accepted(cloud.plan())
    assert plan.magnum.clusters["apps"].size.ignores_count == ignores_count
    assert ("pulumi up --refresh" in get_warnings(plan)) != ignores_count


def test_template_used_by_foreign_cluster_is_retained_and_cannot_be_absent(cloud):
    (old_version,) = cloud.record.magnum.templates["k8s"].versions
    assert cloud.plan(edit_template(dns="9.9.9.9")).magnum.templates["k8s"].kept_versions == ()
    cloud.resources["Magnum cluster"].append(CloudResource("x", "foreign", cloud.cluster))
    assert cloud.plan(edit_template(dns="9.9.9.9")).magnum.templates["k8s"].kept_versions == (old_version,)
    assert "in use outside this stack, by foreign" in get_rejection(
        cloud.plan(edit_template(state="absent"), edit_cluster(state="absent"))
    )


@pytest.mark.parametrize(
    ("kind", "absent_edits"), [("Magnum cluster", []), ("Magnum template", [edit_template(state="absent")])]
)
def test_externally_deleted_resource_is_rejected_unless_absent(cloud, kind, absent_edits):
    cloud.resources[kind] = []
    assert "no longer exists in the cloud" in get_rejection(cloud.plan())
    assert_accepted(cloud.plan(edit_cluster(state="absent"), *absent_edits))


@pytest.mark.parametrize(
    ("status", "is_fault"),
    [
        *((status, True) for status in ("CREATE_FAILED", "UPDATE_FAILED", "CREATE_IN_PROGRESS", "DELETE_IN_PROGRESS")),
        *((status, False) for status in ("UPDATE_IN_PROGRESS", "UPDATE_COMPLETE")),
    ],
)
def test_unhealthy_cluster_is_a_fault_but_plan_is_accepted(cloud, status, is_fault):
    cloud.cluster["status"] = status
    assert bool(assert_accepted(cloud.plan()).magnum.faults) == is_fault


def test_status_aggregates_node_groups(cloud):
    cloud.groups["gpu"] |= {"node_count": 3, "status": "UPDATE_FAILED", "status_reason": "No valid\nhost"}
    text = render_status("lab", build_node_report(cloud.plan(edit_cluster(node_count=4))) | {"blockers": []})
    assert text.startswith("lab: 0 of 1 Magnum clusters complete")
    assert "apps: UPDATE_FAILED, 1 master, 5 workers" in text
    assert "the node group gpu of apps is in UPDATE_FAILED: No valid host" in text
    assert "cluster apps: resize from 2 to 4 workers" in text


def test_status_distinguishes_deleted_and_uncreated_clusters(cloud):
    cloud.resources["Magnum cluster"] = []
    clusters = build_node_report(cloud.plan({"magnum": {"clusters": {"new": {"template": "k8s"}}}}))["magnum"][
        "clusters"
    ]
    assert {name: cluster["status"] for name, cluster in clusters.items()} == {"apps": "GONE", "new": "UNBUILT"}
