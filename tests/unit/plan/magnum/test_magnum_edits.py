"""Offline plans and reviews of edits to the `magnum` section."""

import json
from dataclasses import replace

import pytest

from oscluster.errors import OsclusterError
from oscluster.plan import CloudInventory, make_plan
from oscluster.plan.checks.destructive_changes import check_destructive_changes
from oscluster.plan.context import PlanContext
from oscluster.review.compare import review_edit
from oscluster.review.render.cluster_json import serialize_cluster
from oscluster.review.render.formats import render_json
from oscluster.review.render.overview import render_overview
from oscluster.review.render.summary import render_summary
from oscluster.review.review import Level
from oscluster.review.sections.steps import Step, review_steps
from oscluster.state.magnum_record import MagnumRecord
from tests.support.magnum import PROXY, edit_cluster, edit_node_group, edit_template, make_magnum_spec, plan_magnum_edit
from tests.support.stacks import assert_accepted, get_rejection, get_warnings

SECOND_TEMPLATE = {"magnum": {"templates": {"next": {"image": "coreos", "flavor": "small"}}}}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (edit_template(image=None), "`image` is missing"),
        (edit_template(server_type="metal"), "'metal' is not one of the allowed values"),
        (edit_template(state="absent"), "the template 'k8s' is absent"),
        (edit_template(http_proxy=PROXY + "\n"), "the value is not a name"),
        ({"magnum": {"templates": {"a::b": {"image": "coreos"}}}}, "'a::b' is not a valid template name"),
        ({"magnum": {"clusters": {"my apps": {"template": "k8s"}}}}, "not a valid Magnum cluster name"),
        ({"name": "1st"}, "must start with a letter"),
        (edit_cluster(template=None), "`template` is missing"),
        (edit_cluster(master_count=3, master_load_balancer=False), "3 masters require a load balancer"),
        (edit_cluster(network="lan") | {"networks": {"lan": {"state": "absent"}}}, "the network 'lan' is absent"),
        (
            edit_cluster(network="lan", subnet="x") | {"networks": {"lan": {"cidr": "10.0.0.0/24"}}},
            "determines its subnet",
        ),
        (edit_cluster(node_groups={"default-worker": {"count": 1}}), "reserved for a default node group"),
        (edit_node_group(count=None), "`count` is missing"),
        (edit_node_group(count=0), "0 is below `min_count`, 1"),
        (edit_node_group(count=6), "6 is above `max_count`, 5"),
    ],
)
def test_invalid_magnum_setting_has_one_diagnostic(edit, expected):
    with pytest.raises(OsclusterError) as error:
        make_magnum_spec(edit)
    (diagnostic,) = error.value.diagnostics
    assert expected in diagnostic.message


def test_unchanged_file_changes_nothing():
    plan = assert_accepted(plan_magnum_edit({}, start=edit_template(http_proxy=PROXY)))
    assert (plan.next_record, render_summary(plan), plan.warnings) == (plan.previous_record, "", ())


@pytest.mark.parametrize(
    "setting",
    [
        *({key: "other"} for key in ("flavor", "master_flavor", "keypair", "network", "subnet", "discovery_url")),
        *({"master_count": 3}, {"floating_ip": False}, {"master_load_balancer": True}, {"docker_volume_size_gb": 5}),
        {"labels": {"a.b": ""}},
    ],
    ids=str,
)
def test_edit_that_replaces_a_cluster_is_rejected_at_its_key(setting):
    text = get_rejection(plan_magnum_edit(edit_cluster(**setting)))
    assert f"magnum.clusters.apps.{next(iter(setting))}" in text
    assert "would replace the Magnum cluster apps" in text
    assert "add a Magnum cluster under a new name" in text


@pytest.mark.parametrize(
    "setting", [{"flavor": "x"}, {"image": "x"}, {"labels": {"a": "b"}}, {"docker_volume_size_gb": 5}]
)
def test_edit_that_replaces_a_node_group_is_rejected(setting):
    assert "would replace the node group gpu" in get_rejection(plan_magnum_edit(edit_node_group(**setting)))


@pytest.mark.parametrize(
    ("edit", "line"),
    [
        ({"magnum": {"templates": {"k8s": None}}}, "`k8s: {state: absent}` under `templates`"),
        ({"magnum": {"clusters": {"apps": None}}}, "`apps: {state: absent}` under `clusters`"),
        (edit_cluster(node_groups=None), "`gpu: {state: absent}` under `node_groups`"),
    ],
)
def test_deleted_entry_is_rejected_with_state_absent_hint(edit, line):
    assert line in get_rejection(plan_magnum_edit(edit))


def test_absent_deletes_each_kind_and_steps_are_predicted():
    plan = assert_accepted(
        plan_magnum_edit({"magnum": edit_template(state="absent")["magnum"] | edit_cluster(state="absent")["magnum"]})
    )
    assert plan.next_record.magnum == MagnumRecord()
    (version,) = plan.previous_record.magnum.templates["k8s"].versions
    deleted_resources = {"NodeGroup": "lab-apps.gpu", "Cluster": "lab-apps", "ClusterTemplate": f"lab-k8s.{version}"}
    steps = [Step("delete", kind, name) for kind, name in deleted_resources.items()]
    assert review_steps("lab", plan, steps).level == Level.CAREFUL
    assert len(review_steps("lab", plan_magnum_edit(edit_node_group(state="absent")), steps).unexpected_steps) == 2


@pytest.mark.parametrize(
    ("record_changes", "expected"),
    [({"immutable_settings": {}}, "the Magnum cluster apps"), ({"groups": {}}, "the node group gpu of apps")],
)
def test_destructive_change_check_rejects_unrequested_deletions(record_changes, expected):
    before = make_plan(make_magnum_spec()).next_record
    after = replace(
        before, magnum=MagnumRecord(clusters={"apps": replace(before.magnum.clusters["apps"], **record_changes)})
    )
    check_destructive_changes(context := PlanContext(make_magnum_spec(), before, CloudInventory()), after, ())
    assert f"would delete {expected}" in get_rejection(context)


@pytest.mark.parametrize("edit", [edit_node_group(count=4, min_count=3), edit_node_group(count=1, max_count=1)])
def test_bounds_that_exclude_current_count_are_rejected(edit):
    assert "gpu has 2 nodes, which is outside its new bounds" in get_rejection(plan_magnum_edit(edit))


@pytest.mark.parametrize(
    ("edit", "level", "expected"),
    [
        (edit_cluster(node_count=3), Level.SAFE, "cluster apps: resize from 2 to 3 workers"),
        (edit_node_group(count=8, max_count=9), Level.SAFE, "node group gpu of apps: bounds 1..5 -> 1..9"),
        (edit_node_group(count=1), Level.CAREFUL, "resize from 2 to 1 worker; Magnum selects the nodes to delete"),
        (edit_node_group(count=1), Level.CAREFUL, "The provider cannot select them"),
        (edit_node_group(state="absent"), Level.CAREFUL, "node group gpu of apps is deleted"),
        (edit_cluster(node_groups={"big": {"count": 1}}), Level.SAFE, "node group big of apps: 1 node"),
        (edit_cluster(timeout=90), Level.SAFE, "timeout unset -> 90"),
        (edit_template(labels={"kube_tag": "v2"}), Level.CAREFUL, "k8s gets a new version: labels.kube_tag v1 -> v2"),
        (edit_template(image="newer"), Level.CAREFUL, "cluster apps: upgrade to the new version of k8s"),
        (edit_template(flavor="large"), Level.CAREFUL, "the upgrade of apps may not apply `flavor`"),
        (edit_cluster(template="site"), Level.CAREFUL, "cluster apps: upgrade to the template site"),
        (SECOND_TEMPLATE, Level.SAFE, "template next"),
    ],
)
def test_review_describes_magnum_edit(edit, level, expected):
    review = review_edit("lab", make_magnum_spec(), make_magnum_spec(edit))
    assert review.level == level
    assert expected in json.dumps(render_json([review]))


def test_cluster_without_flavor_is_a_warning_offline():
    assert "neither apps nor its template has a `flavor`" in get_warnings(
        assert_accepted(make_plan(make_magnum_spec(edit_template(flavor=None))))
    )


def test_reviews_and_records_contain_no_password():
    def make_secret_edits(password):
        url = PROXY.replace("hunter2", password)
        labels = {"grafana_admin_passwd": password, "mirror": url}
        return edit_template(http_proxy=url, https_proxy=url, labels=labels), edit_cluster(
            discovery_url=url, labels=labels
        )

    old, new = make_magnum_spec(*make_secret_edits("hunter1")), make_magnum_spec(*make_secret_edits("hunter2"))
    plan = make_plan(new, make_plan(old).next_record)
    outputs = [
        review_edit("lab", old, new),
        render_summary(plan),
        plan.next_record,
        plan.magnum,
        serialize_cluster(plan),
        *render_overview(plan),
    ]
    assert "http_proxy changed" in render_summary(plan)
    assert len(plan.diagnostics) == 3
    assert "hunter" not in repr(outputs)


def test_show_lists_every_worker_group():
    plan = make_plan(make_magnum_spec())
    assert ["apps", "k8s", "1", "gpu", "2", "1..5"] in [line.split() for line, _ in render_overview(plan)]
    assert serialize_cluster(plan)["magnum"]["clusters"]["apps"]["node_groups"]["gpu"]["max_count"] == 5
