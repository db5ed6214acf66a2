import pytest

from oscluster.errors import OsclusterError
from oscluster.plan.checks.destructive_changes import find_destructive_changes
from oscluster.review.compare import review_edit
from oscluster.review.review import Level
from tests.support.cloud import FakeCloud
from tests.support.stacks import assert_accepted, get_rejection, make_spec

WORKERS = {
    "count": 3,
    "user_data": "#!/bin/sh\necho %pool%",
    "scheduler_hints": {"name": "%node%"},
    "volumes": {"data": {"size_gb": 1}},
    "ingress": [{"ports": 443, "allow_from": "203.0.113.0/24"}],
}
INITIAL = {"pools": {"workers": WORKERS}}


def make_rename(old_name="workers", new_name="apps", **changes):
    return {"pools": {old_name: None, new_name: {**WORKERS, "role": "worker", "renamed_from": old_name, **changes}}}


def test_rename_adds_removes_and_replaces_nothing():
    plan = FakeCloud(INITIAL).up(make_rename())
    assert {node.change for node in plan.nodes.values()} == {"keep"}
    assert not plan.stale_nodes and not plan.required_quota.total()
    assert not list(find_destructive_changes(plan.previous_record, plan.next_record))
    assert plan.previous_record.rules == plan.next_record.rules


def test_rename_keeps_the_rules_that_refer_to_the_pool():
    def allow_pool(name):
        rule = {"ports": 9100, "from_pools": name, "networks": "main"}
        return {"pools": {"masters": {"isolated": True, "ingress": [rule]}}}

    plan = FakeCloud(INITIAL, allow_pool("workers")).up(make_rename(), allow_pool("apps"))
    before, after = plan.previous_record, plan.next_record
    assert any(rule.remote_group == "members-apps" for rule in after.rules)
    assert (before.rules, before.security_groups) == (after.rules, after.security_groups)


def test_servers_are_compared_under_their_own_pool_name_after_two_renames():
    cloud = FakeCloud(INITIAL)
    cloud.up(make_rename())
    cloud.up(cloud.make_replace_edit("apps-1"))
    cloud.up(make_rename("apps", "web"), {"nodes": None})
    plan = cloud.up({"pools": {"web": {"renamed_from": None}}})
    hostnames = [plan.nodes[f"web-{index}"].existing_server.hostname for index in range(3)]
    assert (hostnames, plan.stale_nodes) == (["lab-workers-0", "lab-apps-1", "lab-workers-2"], {})
    stale_nodes = cloud.plan({"pools": {"web": {"user_data": "#!/bin/sh\necho workers"}}}).stale_nodes
    assert stale_nodes == {"web-1": ("user_data",)}


def test_rename_of_masters_with_a_lower_count_is_rejected():
    edit = {"pools": {"masters": None, "control": {"count": 2, "renamed_from": "masters"}}}
    assert "would delete control-2" in get_rejection(FakeCloud({}).plan(edit))


def test_missing_key_is_suggested():
    edit = make_rename(renamed_from=None)
    assert "`renamed_from: workers`" in get_rejection(FakeCloud(INITIAL).plan(edit))


def test_merge_of_two_deployed_pools_is_rejected():
    cloud = FakeCloud(INITIAL, {"pools": {"apps": {"role": "worker", "count": 1}}})
    assert any("cannot merge" in error.message for error in cloud.plan(make_rename()).diagnostics)


def test_old_name_is_reusable_only_with_other_host_names():
    cloud = FakeCloud(INITIAL)
    cloud.up(make_rename())
    edit = {"pools": {"apps": {"renamed_from": None}, "workers": {"count": 1}}}
    assert "still in use by the server of apps-0" in get_rejection(cloud.plan(edit))
    plan = assert_accepted(cloud.plan(edit, {"pools": {"workers": {"hostname": "new-%index%"}}}))
    assert (plan.added_nodes, plan.next_record.former_pool_names) == (["workers-0"], {})


@pytest.mark.parametrize(
    ("pools", "expected"),
    [
        ({"workers": {"renamed_from": "workers"}}, "still has that pool"),
        ({"workers": {"renamed_from": "masters"}}, "still has that pool"),
        ({"workers": {"renamed_from": "old"}, "masters": {"renamed_from": "old"}}, "both renamed from old"),
    ],
)
def test_invalid_old_name_is_rejected(pools, expected):
    with pytest.raises(OsclusterError, match=expected):
        make_spec({"pools": pools})


def test_offline_review_shows_only_the_rename():
    endpoint = {"ports": 443, "via": "load_balancer", "allow_from": "203.0.113.0/24"}
    old = make_spec(INITIAL, {"endpoints": {"web": endpoint | {"pool": "workers"}}})
    new = make_spec(make_rename(), {"endpoints": {"web": endpoint | {"pool": "apps"}}})
    review = review_edit("lab", old, new)
    findings = [finding.text for section in review.sections.values() for finding in section]
    assert (review.level, findings) == (
        Level.SAFE,
        ["pool workers -> apps (servers, host names, volumes and addresses stay)"],
    )
