"""Replacements of servers on which other resources depend."""

import pytest
from pulumi import automation

from tests.e2e.foreign_cluster import CIDR, OFFICE, ForeignCluster
from tests.e2e.hook_log import HOOKS, list_hook_steps

pytestmark = pytest.mark.soak

WORKERS = ("workers-0", "workers-1")
USER_RESOURCES = """
    import pulumi_openstack as openstack

    for name, node in cluster.nodes.items():
        openstack.networking.SecGroup(f"own-{name}", name=f"own-{name}", description=node.server.id)
    return context.finish("""


def test_roll_keeps_the_ports_that_nova_created_for_every_adopted_server(create_harness):
    harness = create_harness()
    cluster = ForeignCluster(harness)
    group_id, server_group_id = (
        cluster.create_security_group("all", None, (22, OFFICE)),
        cluster.create_server_group("a"),
    )
    for node in WORKERS:
        cluster.create_server(node, [group_id], server_group_id)
    cluster.wait_for_servers()
    pools = {"workers": {"count": 2, "hostname": "legacy-%node%"}}
    harness.write_file({"networks": {"main": {"cidr": CIDR, "dns": ["9.9.9.9"]}}, "pools": pools})
    harness.run(*cluster.get_adopt_command())
    before = harness.get_server_snapshots()

    harness.run_oscluster("roll", harness.stack, *WORKERS)

    for name, snapshot in harness.get_server_snapshots().items():
        assert (snapshot["id"] != before[name]["id"], snapshot["addresses"]) == (True, before[name]["addresses"])


def test_automation_api_runs_the_hooks_sequentially_with_a_dependent_of_each_node(create_harness):
    harness = create_harness()
    program = harness.directory / "__main__.py"
    program.write_text(program.read_text().replace("\n    return context.finish(", USER_RESOURCES))
    harness.write_file({"pools": {"workers": {"count": 2, "roll": HOOKS | {"max_unavailable": 2}}}})
    harness.up()
    before = harness.get_server_snapshots()
    harness.edit_file({"pools": {"workers": {"count": 3}}})
    options = automation.LocalWorkspaceOptions(env_vars=harness.env)
    stack = automation.select_stack(harness.stack, work_dir=str(harness.directory), opts=options)

    stack.up(parallel=1, replace=["**:Instance::*-workers-0", "**:Instance::*-workers-1"])

    steps = list_hook_steps(harness, "drain", "join")
    assert steps[0] == "join workers-2"
    assert sorted(steps[1:]) == [f"{hook} {node}" for hook in ("drain", "join") for node in WORKERS]
    server_ids = {name: server["id"] for name, server in harness.get_servers_by_name().items()}
    assert set(server_ids.values()).isdisjoint(snapshot["id"] for snapshot in before.values())
    groups = {group["name"]: group["description"] for group in harness.list_neutron_resources("security-groups")}
    assert {name: groups[f"own-{name}"] for name in server_ids} == server_ids
