"""The order of rules, members and ports when an endpoint's pools change. A deadlock fails the test after a timeout."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pulumi

from oscluster.components import Cluster
from oscluster.engine.firewall_migration import FirewallMigration
from oscluster.engine.member_order import MemberOrder
from oscluster.state.resources import StateResource
from oscluster.testing import mock_program
from tests.support.cloud import FakeCloud

TIMEOUT_SECONDS = 20


class StepRecorder(pulumi.runtime.Mocks):
    """Record each step when it ends. Those of `slow_kind` take longest."""

    def __init__(self, slow_kind):
        self.steps, self.slow_kind = [], slow_kind

    def call(self, args):
        return {}, []

    def new_resource(self, args):
        kind = args.typ.rpartition(":")[2]
        time.sleep(0.3 if kind == self.slow_kind else 0)
        self.steps.append((kind, args.name))
        return args.name, {"allFixedIps": ["10.10.0.9"], "output": args.inputs.get("input")} | args.inputs


def make_endpoints_edit(**pools):
    return {"endpoints": {name: {"pool": pool, "ports": 80} for name, pool in pools.items()}}


def list_steps(old_pools, edit, slow_kind):
    cloud = FakeCloud(make_endpoints_edit(**old_pools))
    plan, resources = cloud.plan(edit), []
    for name, pools in old_pools.items():
        members = [
            {"address": node.ports["main"].address} for node in cloud.record.nodes.values() if node.pool in pools
        ]
        entry = {"urn": f"lab-{name}.tcp.80", "type": "openstack:x:Members", "custom": True}
        resources.append(StateResource(entry | {"inputs": {"members": members}}))
    plan = replace(plan, previous_record=replace(plan.previous_record, resources=tuple(resources)))

    def declare_cluster():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(64))
        loop.call_later(TIMEOUT_SECONDS, loop.stop)
        options = pulumi.ResourceOptions(transformations=[FirewallMigration(plan, None), MemberOrder(plan)])
        return Cluster(plan.name, plan, options).outputs()

    mock_program(declare_cluster, plan.name, recorder := StepRecorder(slow_kind))
    return recorder.steps


def get_last_index(steps, kind):
    return max(index for index, step in enumerate(steps) if step[0] == kind)


def test_port_keeps_its_groups_until_it_has_left_the_load_balancer():
    steps = list_steps({"web": ["masters", "workers"]}, make_endpoints_edit(web="masters"), "Members")
    assert get_last_index(steps, "Members") < steps.index(("Port", "lab-workers-0.main"))


def test_members_wait_for_the_rule_of_a_new_member_port():
    steps = list_steps({"web": ["workers"]}, {"endpoints": {"web": {"ports": "80:8080"}}}, "SecGroupRule")
    assert get_last_index(steps, "SecGroupRule") < get_last_index(steps, "Members")


def test_port_changes_its_group_only_after_the_rules_exist():
    edit = "nodes: {workers-0: {ingress: {ports: 81, allow_from: 192.0.2.0/24}}}"
    steps = list_steps({"web": ["workers"]}, edit, "SecGroupRule")
    assert get_last_index(steps, "SecGroupRule") < steps.index(("Port", "lab-workers-0.main"))


def test_pools_that_exchange_endpoints_do_not_deadlock():
    steps = list_steps({"a": ["masters"], "b": ["workers"]}, make_endpoints_edit(a="workers", b="masters"), None)
    assert [kind for kind, _ in steps].count("Members") == 2
