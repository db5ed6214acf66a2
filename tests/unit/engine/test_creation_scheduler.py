"""The order in which resources reach the engine. A deadlock fails the test after a timeout."""

import asyncio
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pulumi
import pytest

from oscluster.components import Cluster
from oscluster.engine import creation_scheduler
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.testing import mock_plan, mock_program
from tests.support.stacks import plan_edits_offline, plan_new_stack

FLOATING_IPS_EDIT = "{defaults: {floating_ip: true}, ssh: {allow_from: 203.0.113.0/24}}"
TIMEOUT_SECONDS = 20


class MockCloud(pulumi.runtime.Mocks):
    """Accept servers sequentially. With `boot_ends_at`, finish no boot until that resource kind is requested."""

    def __init__(self, boot_ends_at=None, can_list_servers=True):
        self.steps, self.servers, self.can_list_servers = [], [], can_list_servers
        self.boot_ends_at, self.boot_finished, self.nova_lock = boot_ends_at, threading.Event(), threading.Lock()
        self.concurrency, self.max_concurrency = Counter(), Counter()

    def call(self, args):
        return {}, []

    def new_resource(self, args):
        kind = args.typ.rpartition(":")[2]
        self.concurrency[kind] += 1
        self.max_concurrency[kind] = max(self.max_concurrency[kind], self.concurrency[kind])
        if kind == "Instance":
            with self.nova_lock:
                time.sleep(0.01)
                self.servers.append({"name": args.inputs["name"]})
                self.steps.append((kind, args.name))
            assert not self.boot_ends_at or self.boot_finished.wait(TIMEOUT_SECONDS)
        else:
            self.steps.append((kind, args.name))
            time.sleep(0.05 if kind == "Port" else 0)
        if kind == self.boot_ends_at:
            self.boot_finished.set()
        self.concurrency[kind] -= 1
        outputs = {"name": args.name, "allFixedIps": ["10.10.0.9"], "output": args.inputs.get("input")}
        return args.name, outputs | args.inputs

    def list(self, *_):
        if not self.can_list_servers:
            raise OsclusterError(Diagnostic("the compute service does not answer"))
        return list(self.servers)

    def get_step_indexes(self, kind):
        return [index for index, (step_kind, _) in enumerate(self.steps) if step_kind == kind]


@pytest.fixture(autouse=True)
def short_poll_interval(monkeypatch):
    monkeypatch.setattr(creation_scheduler, "POLL_SECONDS", 0.005)


def run_scheduled(plan, cloud):
    def declare_cluster():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(64))
        loop.call_later(TIMEOUT_SECONDS, loop.stop)
        options = pulumi.ResourceOptions(transformations=[creation_scheduler.CreationScheduler(plan, cloud)])
        return Cluster(plan.name, plan, options).outputs()

    return mock_program(declare_cluster, plan.name, cloud)


def test_first_server_is_requested_before_last_port(monkeypatch):
    monkeypatch.setattr(creation_scheduler, "MAX_CONCURRENT_PORTS", 2)
    run_scheduled(plan_new_stack("pools: {workers: {count: 9}}"), cloud := MockCloud())
    assert cloud.max_concurrency["Port"] <= 2
    assert min(cloud.get_step_indexes("Instance")) < max(cloud.get_step_indexes("Port"))


def test_floating_ips_are_created_while_all_servers_boot():
    run_scheduled(
        plan_new_stack(FLOATING_IPS_EDIT, "pools: {masters: {zones: [a, b, c]}}"),
        cloud := MockCloud(boot_ends_at="FloatingIp"),
    )
    assert max(cloud.get_step_indexes("Instance")) < min(cloud.get_step_indexes("FloatingIp"))


def test_floating_ips_are_not_deferred_without_snat():
    plan = plan_new_stack(FLOATING_IPS_EDIT, "router: {snat: false}")
    cloud = MockCloud(boot_ends_at="FloatingIp")
    cloud.list = lambda *_: []
    assert len(run_scheduled(plan, cloud).of("FloatingIp")) == 6


def test_new_server_is_requested_before_unchanged_nodes():
    run_scheduled(plan_edits_offline({}, "pools: {workers: {count: 4}}"), cloud := MockCloud())
    assert [step for step in cloud.steps if step[0] in ("Port", "Instance")][:2] == [
        ("Port", "lab-workers-3.main"),
        ("Instance", "lab-workers-3"),
    ]


def test_failed_server_listing_releases_deferred_steps():
    assert (
        len(
            run_scheduled(
                plan_new_stack(FLOATING_IPS_EDIT), MockCloud(boot_ends_at="FloatingIp", can_list_servers=False)
            ).of("FloatingIp")
        )
        == 6
    )


def test_completed_server_step_releases_deferred_steps():
    cloud = MockCloud()
    cloud.list = lambda *_: []
    assert len(run_scheduled(plan_new_stack(FLOATING_IPS_EDIT), cloud).of("FloatingIp")) == 6


@pytest.mark.parametrize(
    "edits",
    [
        ["nodes: {workers-2: {addresses: {main: 10.10.0.7}}}"],
        ["pools: {workers: {after: masters, batch_size: 1}}"],
        [
            {},
            "{networks: {main: {cidr: 10.10.0.0/24}, data: {cidr: 10.11.0.0/24}}, pools: {workers: {count: 5}},"
            " nodes: {masters-0: {addresses: {data: 10.11.0.7}}}}",
        ],
    ],
)
def test_scheduler_terminates_and_adds_no_dependency(monkeypatch, edits):
    monkeypatch.setattr(creation_scheduler, "MAX_CONCURRENT_PORTS", 1)
    plan = plan_edits_offline(FLOATING_IPS_EDIT, *edits) if edits[1:] else plan_new_stack(FLOATING_IPS_EDIT, *edits)

    def get_dependencies(stack):
        return {resource.urn: set(resource.options.dependencies) for resource in stack.resources}

    assert get_dependencies(run_scheduled(plan, MockCloud())) == get_dependencies(mock_plan(plan))
