from dataclasses import replace

import pytest

from oscluster.commands.preview import read_steps
from oscluster.errors import Diagnostic
from oscluster.plan import make_plan
from oscluster.review.review import Level
from oscluster.review.sections.steps import Step, review_steps
from oscluster.review.topology import NetworkSettings, Topology
from oscluster.spec import load_spec
from tests.support.stack_files import edit_workers, write_stack_file

INITIAL_EDIT = edit_workers(volumes={"data": {"size_gb": 1}})
EDIT = {"nodes": {"workers-1": {"state": "absent"}, "workers-2": {"replace": "3f2a9c1e"}}, "ssh": {"allow_from": []}}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    path = tmp_path_factory.mktemp("steps") / "my.prod.yaml"
    record = make_plan(load_spec(write_stack_file(path, INITIAL_EDIT))).next_record
    return make_plan(load_spec(write_stack_file(path, INITIAL_EDIT, EDIT)), record)


def test_predicted_steps_are_not_unexpected(plan):
    steps = [
        Step("delete", "Instance", "my.prod-workers-1"),
        Step("delete", "Port", "my.prod-workers-1.main"),
        Step("delete", "Volume", "my.prod-workers-1.data"),
        Step("replace", "Instance", "my.prod-workers-2"),
        Step("replace", "VolumeAttach", "my.prod-workers-2.data"),
        Step("delete", "SecGroupRule", "my.prod.nodes.tcp.22.203.0.113.0/24"),
        *(Step("update", "Port", f"my.prod-masters-{index}.main", ("tags",)) for index in range(3)),
    ]
    review = review_steps("prod", plan, steps)
    assert (review.level, review.unexpected_steps) == (Level.CAREFUL, ())
    assert [finding.text for finding in review.sections["In place"]] == ["masters-0..2: tags (Port main)"]


@pytest.mark.parametrize(
    ("step", "action"),
    [
        (Step("delete", "Instance", "my.prod-workers-0"), "delete"),
        (Step("delete", "Instance", "my.prod-workers-2"), "delete"),
        (Step("replace", "Instance", "my.prod-workers-0"), "replace"),
        (Step("replace", "Volume", "my.prod-workers-2.data"), "replace"),
        (Step("replace", "Subnet", "my.prod-main.v4"), "replace"),
        (Step("delete", "Router", "my.prod"), "delete"),
        (Step("update", "Instance", "my.prod-workers-0", ("flavorId", "imageId")), "rebuild"),
        (Step("update", "Instance", "my.prod-workers-0", ("flavorId", "metadata")), "resize"),
    ],
)
def test_unpredicted_destructive_step_is_reported(plan, step, action):
    review = review_steps("prod", plan, [step])
    assert review.level == Level.UNEXPECTED
    assert review.unexpected_steps[0].startswith(f"{action} {step.kind} {step.name}")


def test_read_steps_merges_replacement_steps_and_skips_components():
    node = "urn:pulumi:prod::oscluster::oscluster:index:Cluster$oscluster:index:Node"
    server = f"{node}$openstack:compute/instance:Instance::prod-workers-0"
    steps = [{"op": op, "urn": server} for op in ("delete-replaced", "replace", "create-replacement", "same")]
    steps.append({"op": "delete", "urn": f"{node}::prod-workers-1"})
    assert read_steps({"steps": steps}, "prod") == ([Step("replace", "Instance", "prod-workers-0")], [])


def test_key_pair_copy_for_the_current_user_is_not_a_change(tmp_path):
    spec = load_spec(write_stack_file(tmp_path / "a.yaml"))
    plan = make_plan(spec, make_plan(spec).next_record)
    assert review_steps("a", plan, [Step("create", "Keypair", "a-e0cb80-1")]).level == Level.UNCHANGED


def test_new_cidr_of_unattached_subnet_is_careful_and_predicted(tmp_path):
    record = make_plan(load_spec(write_stack_file(tmp_path / "a.yaml"))).next_record
    record = replace(record, nodes={}, networks={"main": replace(record.networks["main"], routed=False)})
    edit = {"networks": {"main": {"cidr": "10.30.0.0/24"}}}
    plan = make_plan(load_spec(write_stack_file(tmp_path / "a.yaml", edit)), record)
    before = Topology(record, networks={"main": NetworkSettings()})
    review = review_steps("a", plan, [Step("replace", "Subnet", "a-main.v4")], before)
    assert review.level == Level.CAREFUL
    assert "10.10.0.0/16 -> 10.30.0.0/24" in review.sections["Connectivity"][0].text


def test_magnum_deletes_are_predicted_only_for_absent_resources(tmp_path):
    groups = {"gpu": {"count": 1}, "big": {"count": 1}}
    magnum = {"templates": {"k8s": {"image": "a"}}, "clusters": {"apps": {"template": "k8s", "node_groups": groups}}}
    edit = {"clusters": {"apps": {"node_groups": {"gpu": {"state": "absent"}}}}}
    record = make_plan(load_spec(write_stack_file(tmp_path / "a.yaml", {"magnum": magnum}))).next_record
    plan = make_plan(load_spec(write_stack_file(tmp_path / "a.yaml", {"magnum": magnum}, {"magnum": edit})), record)
    steps = [Step("delete", "NodeGroup", f"a-apps.{group}") for group in groups]
    assert review_steps("a", plan, steps).unexpected_steps == ("delete NodeGroup a-apps.big",)


def test_unhealthy_magnum_cluster_appears_in_verdict(tmp_path):
    magnum = {"templates": {"k8s": {"image": "a"}}, "clusters": {"apps": {"template": "k8s"}}}
    spec = load_spec(write_stack_file(tmp_path / "a.yaml", {"magnum": magnum}))
    plan = make_plan(spec, make_plan(spec).next_record)
    failed = replace(plan.magnum.clusters["apps"], faults=(Diagnostic("it is in UPDATE_FAILED"),))
    plan = replace(plan, magnum=replace(plan.magnum, clusters={"apps": failed}))
    assert review_steps("a", plan, []).verdict == "CAREFUL: a Magnum cluster is unhealthy"
