"""Edits that would delete an address, a volume or a network, and the explicit deletion of each."""

from dataclasses import replace

import pytest

from oscluster.plan import planner
from oscluster.plan.checks.destructive_changes import check_destructive_changes
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudInventory
from tests.support.cloud import FakeCloud, make_resource, replace_node
from tests.support.stacks import assert_accepted, get_rejection, make_spec, plan_edits_offline, plan_new_stack

FULL_STACK = """
networks: {main: {cidr: 10.10.0.0/24}, data: {cidr: 10.11.0.0/24, routed: true}, spare: {cidr: 10.12.0.0/24}}
defaults: {networks: [main, data]}
pools: {workers: {floating_ip: true, volumes: {data: {size_gb: 10, zone: nova}}}}
endpoints: {api: {pool: masters, ports: 6443, floating_ip: true}}
nodes: {masters-0: {addresses: {main: 10.10.0.11}}}
"""


@pytest.mark.parametrize(
    ("removal_edit", "entry_name", "absent_edit"),
    [
        ("pools: {workers: {volumes: null}}", "data", "pools: {workers: {volumes: {data: {state: absent}}}}"),
        ("networks: {spare: null}", "spare", "networks: {spare: {state: absent}}"),
        ("endpoints: null", "api", "endpoints: {api: {state: absent}}"),
        ("pools: {workers: {floating_ip: false}}", None, "pools: {workers: {floating_ip: absent}}"),
        ("endpoints: {api: {floating_ip: null}}", None, "endpoints: {api: {floating_ip: absent}}"),
    ],
)
def test_removed_entry_is_rejected_until_marked_absent(removal_edit, entry_name, absent_edit):
    cloud = FakeCloud(FULL_STACK)
    expected_hint = f"`{entry_name}: {{state: absent}}`" if entry_name else "`floating_ip: absent`"
    assert expected_hint in get_rejection(cloud.plan(removal_edit))
    before = cloud.record
    assert not cloud.up(removal_edit, absent_edit).select_nodes("add", "replace")
    assert cloud.record != before
    assert_accepted(cloud.plan(removal_edit))


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (
            "networks: {data: {cidr: 10.11.0.0/23}}",
            "`cidr` of data cannot change from '10.11.0.0/24' to '10.11.0.0/23'",
        ),
        ("networks: {data: {routed: null}}", "data would lose its router"),
        ("networks: {spare: {cidr: null, existing: site}}", "between a managed network and an `existing` one"),
        ("pools: {workers: {networks: [data, main]}}", "first network of a live node cannot change from main to data"),
        ("nodes: {masters-0: {addresses: {main: 10.10.0.12}}}", "cannot change from 10.10.0.11 to 10.10.0.12"),
        ("nodes: {workers-0: {floating_ip: 192.0.2.1}}", "the floating IP of workers-0 cannot change"),
        ("pools: {workers: {volumes: {data: {size_gb: 9}}}}", "cannot shrink from 10 to 9 GB"),
        ("pools: {workers: {volumes: {data: {zone: other}}}}", "cannot change from nova to other"),
        ("nodes: {workers-0: {volumes: {data: {existing: archive}}}}", "would be replaced by archive"),
        ("endpoints: {api: {via: virtual_ip}}", "`via` of api cannot change"),
        ("name: other", "Write `name: lab`"),
    ],
)
def test_immutable_setting_change_reports_one_error(edit, expected_message):
    assert expected_message in get_rejection(plan_edits_offline(FULL_STACK, edit))


def test_network_deletion_requires_replacing_attached_servers():
    cloud = FakeCloud(FULL_STACK, "{pools: {masters: {count: 1}, workers: null}}")
    deletion_edit = "{networks: {data: {state: absent}}, defaults: {networks: main}}"
    assert "servers of masters still have ports on data" in get_rejection(cloud.plan(deletion_edit))
    assert list(cloud.up(deletion_edit, cloud.make_replace_edit("masters-0")).networks) == ["main", "spare"]


def test_first_explicit_network_does_not_delete_default_network():
    text = get_rejection(
        plan_edits_offline("pools: {masters: {count: 0}, workers: {count: 0}}", "networks: {k8s: {cidr: 10.0.0.0/24}}")
    )
    assert "`main: {cidr: 10.10.0.0/24}`" in text


def test_pinning_current_addresses_is_accepted():
    cloud = FakeCloud("{networks: {main: {cidr: 100.64.0.0/24}}, defaults: {floating_ip: true}}")
    node = cloud.record.nodes["workers-0"]
    pins = {"addresses": {"main": node.ports["main"].address}, "floating_ip": node.floating_ip.address}
    assert cloud.up({"nodes": {"workers-0": pins}}).next_record.nodes["workers-0"].floating_ip.retained


def test_reserved_floating_ip_moves_only_after_release():
    reserve = "nodes: {workers-0: {floating_ip: 192.0.2.1}}"
    release, assign = "nodes: {workers-0: {floating_ip: absent}}", "nodes: {workers-1: {floating_ip: 192.0.2.1}}"
    assert "still assigned to workers-0" in get_rejection(
        plan_edits_offline(reserve, assign[:-1] + ", workers-0: {floating_ip: absent}}")
    )
    assert assert_accepted(plan_edits_offline(reserve, release, assign)).nodes["workers-1"].floating_ip.is_existing


def test_external_network_change_is_rejected_while_floating_ips_exist():
    cloud = FakeCloud(FULL_STACK)
    cloud.resources["external network"].append(make_resource("other"))
    assert "while floating IPs exist" in get_rejection(cloud.plan("external_network: other"))


@pytest.mark.parametrize("scope", ["project", "region"])
def test_wrong_project_or_region_is_the_only_error(scope):
    cloud = FakeCloud(FULL_STACK)
    cloud.inventory, cloud.resources["port"] = replace(cloud.inventory, **{scope: "elsewhere"}), []
    assert f"this stack is deployed in the {scope}" in get_rejection(cloud.plan())


@pytest.mark.parametrize(
    ("modify_record", "expected_message"),
    [
        (lambda record: replace_node(record, "workers-0", server=None), "server of workers-0"),
        (lambda record: replace_node(record, "workers-0", generation=2), "server of workers-0"),
        (lambda record: replace_node(record, "workers-0", floating_ip=None), "floating IP of workers-0"),
        (
            lambda record: replace_node(record, "workers-0", ports={"main": record.nodes["workers-0"].ports["main"]}),
            "port data of",
        ),
        (lambda record: replace_node(record, "workers-0", volumes={}), "volume data of workers-0"),
        (lambda record: replace(record, networks={}), "network of data"),
        (lambda record: replace(record, endpoints={}), "endpoint of api"),
        (lambda record: replace(record, nodes={}), "server of masters-0"),
    ],
)
def test_destructive_change_check_detects_each_resource_kind(modify_record, expected_message):
    plan = plan_new_stack(FULL_STACK)
    context = PlanContext(plan.spec, plan.next_record, CloudInventory())
    check_destructive_changes(context, plan.next_record, ())
    assert context.diagnostics == []
    check_destructive_changes(context, modify_record(plan.next_record), ())
    assert any(expected_message in diagnostic.message for diagnostic in context.diagnostics)


@pytest.mark.parametrize("edit", ["pools: {workers: null}", "pools: {masters: {count: 2}}"])
def test_destructive_change_check_rejects_removal_without_removal_check(edit, monkeypatch):
    record = plan_new_stack().next_record
    monkeypatch.setattr(planner, "select_removed_nodes", lambda _: [])
    diagnostics = planner.make_plan(make_spec(edit), record).diagnostics
    assert diagnostics
    assert all("without `state: absent`" in diagnostic.message for diagnostic in diagnostics)
