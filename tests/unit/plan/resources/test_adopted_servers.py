"""The planning of servers and server groups that another tool created."""

from dataclasses import replace

from oscluster.plan.inventory import Quota
from oscluster.plan.resources.placement import GROUP_MEMBERS_QUOTA
from oscluster.plan.resources.staleness import UNKNOWN_DIGEST
from tests.support.cloud import FakeCloud, make_resource, replace_node
from tests.support.stacks import assert_accepted, get_rejection


def test_user_data_makes_no_server_stale_whose_own_is_unknown():
    cloud = FakeCloud("pools: {masters: {count: 1}, workers: {count: 1}}")
    server = cloud.record.nodes["workers-0"].server
    adopted = replace(server, digests={**server.digests, "user_data": UNKNOWN_DIGEST})
    cloud.record = replace_node(cloud.record, "workers-0", server=adopted)
    assert cloud.plan().stale_nodes == {}
    assert cloud.plan("defaults: {user_data: boot}").stale_nodes == {"masters-0": ("user_data",)}


def test_members_outside_the_pool_count_against_the_quota_of_its_server_group():
    cloud = FakeCloud("")
    cloud.quotas[GROUP_MEMBERS_QUOTA] = Quota(5)
    cloud.get_attributes("server group", "workers.soft-anti-affinity.0.0")["members"].append("foreign")
    nodes = cloud.plan("pools: {workers: {count: 5}}").nodes
    assert [nodes[name].server.server_group_key.number for name in ("workers-3", "workers-4")] == [0, 1]


def test_group_that_an_adopted_port_of_another_stack_uses_is_not_deleted():
    cloud = FakeCloud("pools: {workers: {ingress: [{ports: 80, allow_from: 203.0.113.0/24}]}}")
    cloud.record = replace(cloud.record, security_group_ids={"pool-workers": "group"})
    server, edit = make_resource("server", status="ACTIVE", metadata={}), "pools: {workers: {ingress: []}}"
    cloud.resources["server"].append(server)
    port = make_resource("legacy-port", device_id=server.id, security_groups=["group"], network_id="", fixed_ips=[])
    cloud.resources["port"].append(port)
    assert_accepted(cloud.plan(edit))
    server.attributes["metadata"]["oscluster:stack"] = "stack-2"
    assert "which the ports of another stack use: legacy-port" in get_rejection(cloud.plan(edit))
