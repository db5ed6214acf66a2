"""Omitted keys never shrink a group, and stored versions and digests keep matching."""

from dataclasses import replace

import pytest

from oscluster.plan import make_plan
from oscluster.review.sections.magnum import review_magnum_changes
from tests.support.magnum import (
    FakeMagnumCloud,
    edit_cluster,
    edit_node_group,
    edit_template,
    make_magnum_spec,
    plan_magnum_edit,
)
from tests.support.stacks import assert_accepted, get_rejection


def replace_cluster_record(cloud, **changes):
    clusters = {"apps": replace(cloud.record.magnum.clusters["apps"], **changes)}
    cloud.record = replace(cloud.record, magnum=replace(cloud.record.magnum, clusters=clusters))


def test_new_cluster_without_node_count_has_one_worker():
    assert make_plan(make_magnum_spec(edit_cluster(node_count=None))).magnum.clusters["apps"].size.count == 1


@pytest.mark.parametrize("live_count", [0, 2, 7])
def test_omitted_node_count_keeps_the_live_count(live_count):
    cloud = FakeMagnumCloud().deploy()
    cloud.groups["default-worker"]["node_count"] = live_count
    size = assert_accepted(cloud.plan(edit_cluster(node_count=None))).magnum.clusters["apps"].size
    assert (size.ignores_count, size.is_resized, size.current_count) == (True, False, live_count)


def test_explicit_node_count_of_one_shrinks_the_cluster():
    assert assert_accepted(plan_magnum_edit(edit_cluster(node_count=1))).magnum.clusters["apps"].size.is_resized


@pytest.mark.parametrize("bounds", [{}, {"min_count": 0, "max_count": None}])
def test_omitted_bounds_are_rejected_until_count_is_the_live_count(bounds):
    cloud, no_bounds = (
        FakeMagnumCloud(edit_node_group(**bounds)).deploy(),
        edit_node_group(min_count=None, max_count=None),
    )
    cloud.groups["gpu"]["node_count"] = 4
    assert "gpu would shrink from 4 nodes to 2\n    Write `count: 4`" in get_rejection(cloud.plan(no_bounds))
    assert_accepted(cloud.plan(no_bounds, edit_node_group(count=4)))


def test_omitted_autoscaling_label_is_rejected_while_it_would_shrink_the_cluster():
    cloud = FakeMagnumCloud(edit_template(labels={"auto_scaling_enabled": "true"})).deploy()
    cloud.groups["default-worker"]["node_count"] = 6
    assert "apps would shrink from 6 nodes to 2" in get_rejection(
        cloud.plan(edit_template(labels={"auto_scaling_enabled": None}))
    )


def test_unread_cluster_is_rejected_but_can_be_deleted():
    cloud = FakeMagnumCloud().deploy()
    replace_cluster_record(cloud, is_unread=True)
    assert "oscluster repair" in get_rejection(cloud.plan())
    cloud.cluster |= {"status": "CREATE_FAILED", "status_reason": "No valid host"}
    assert "it is in CREATE_FAILED: No valid host" in get_rejection(cloud.plan())
    assert_accepted(cloud.plan(edit_cluster(state="absent")))


def test_secret_that_the_record_has_in_clear_is_not_shown_when_it_changes():
    cloud = FakeMagnumCloud(
        edit_template(labels={"api_key": "canary-1"}), edit_cluster(labels={"db_pass": "canary-2"})
    ).deploy()
    template = cloud.record.magnum.templates["k8s"]
    templates = {"k8s": replace(template, settings=template.settings | {"labels.api_key": "canary-1"})}
    cloud.record = replace(cloud.record, magnum=replace(cloud.record.magnum, templates=templates))
    replace_cluster_record(
        cloud,
        immutable_settings=cloud.record.magnum.clusters["apps"].immutable_settings | {"labels.db_pass": "canary-2"},
    )
    assert review_magnum_changes(assert_accepted(cloud.plan())) == []

    plan = cloud.plan(edit_template(labels={"api_key": "canary-3"}), edit_cluster(labels={"db_pass": None}))

    assert "labels.db_pass" in get_rejection(plan)
    assert "canary" not in get_rejection(plan) + str(review_magnum_changes(plan))


def test_version_of_a_template_with_a_secret_depends_on_the_digest_key():
    clouds = [FakeMagnumCloud(edit_template(labels={"api_key": "canary"})) for _ in range(2)]
    clouds[1].record = replace(clouds[1].record, digest_key="key-2")
    assert len({cloud.plan().magnum.templates["k8s"].version for cloud in clouds}) == 2


@pytest.mark.parametrize(("added_labels", "expected_labels"), [({}, {"db_pass": "canary"}), ({"new": "1"}, None)])
def test_labels_are_declared_only_if_a_refresh_would_not_change_them(added_labels, expected_labels):
    labels = {"db_pass": "canary"}
    cloud = FakeMagnumCloud(edit_cluster(labels=labels)).deploy()
    cloud.record = replace(cloud.record, magnum=replace(cloud.record.magnum, unencrypted_labels={"apps-id": labels}))
    cloud.cluster |= {"labels_added": labels | added_labels, "labels_skipped": {}, "labels_overridden": {}}
    assert assert_accepted(cloud.plan()).magnum.clusters["apps"].labels_to_encrypt == expected_labels
