"""`oscluster stop`, `start`, `accept` and `cleanup` on one cluster. The tests run in order."""

import time

import pytest

from oscluster.sandbox import RequestFault
from tests.e2e.harness import wait_until
from tests.e2e.status import get_stale_nodes

ROUTE = {"destination": "10.244.0.0/24", "nexthop": "10.10.0.20"}


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    masters = {"count": 1, "floating_ip": True, "volumes": {"etcd": {"size_gb": 1}}}
    harness.write_file({"pools": {"masters": masters, "workers": {"count": 2, "user_data": "#!/bin/sh\n"}}})
    harness.up()
    harness.snapshots = harness.get_server_snapshots()
    return harness


def get_statuses(harness):
    return {name: server["status"] for name, server in sorted(harness.get_servers_by_name().items())}


def list_action_pools(harness, since):
    """Return the pool of the server of each Nova action, in order."""
    pools = {server["id"]: name.partition("-")[0] for name, server in harness.get_servers_by_name().items()}
    return [pools[path.split("/")[-2]] for _, path in harness.list_writes(since) if path.endswith("/action")]


@pytest.mark.soak
def test_stop_without_confirmation_prints_plan_and_changes_nothing(harness):
    with harness.assert_no_writes():
        result = harness.run_oscluster("stop", harness.stack, expect_success=False)
    assert "1. workers-0, workers-1\n2. masters-0\n" in result.stdout and "--yes" in result.stderr


def test_stop_shuts_down_workers_before_masters_and_causes_no_drift(harness):
    start_time = time.time()
    assert "  workers-1: SHUTOFF\n" in harness.run_oscluster("stop", harness.stack, "--yes").stdout
    assert list_action_pools(harness, start_time) == ["workers", "workers", "masters"]
    assert set(get_statuses(harness).values()) == {"SHUTOFF"}
    harness.assert_empty_preview()


@pytest.mark.soak
def test_shelved_stack_has_empty_preview_after_refresh_and_stays_shelved(harness):
    harness.run_oscluster("stop", harness.stack, "--shelve", "--yes")
    harness.assert_empty_preview(refresh=True)
    harness.up()
    harness.run_oscluster("drift", harness.stack)
    assert set(get_statuses(harness).values()) == {"SHELVED_OFFLOADED"}


def test_start_runs_masters_first_and_keeps_servers_addresses_and_volumes(harness):
    start_time = time.time()
    harness.run_oscluster("start", harness.stack)
    assert list_action_pools(harness, start_time) == ["masters", "workers", "workers"]
    assert set(get_statuses(harness).values()) == {"ACTIVE"}
    assert harness.get_server_snapshots() == harness.snapshots


@pytest.mark.soak
def test_killed_shelve_resumes_and_started_stack_has_empty_preview(harness):
    with harness.run_then_kill("oscluster", "stop", harness.stack, "--shelve", "--yes", "--pool", "workers"):
        wait_until(
            lambda: any(
                server["OS-EXT-STS:task_state"] or server["status"] != "ACTIVE" for server in harness.list_servers()
            )
        )
    harness.run_oscluster("stop", harness.stack, "--shelve", "--yes", "--pool", "workers")
    assert list(get_statuses(harness).values()) == ["ACTIVE", "SHELVED_OFFLOADED", "SHELVED_OFFLOADED"]
    harness.run_oscluster("start", harness.stack)
    harness.assert_empty_preview(refresh=True)
    harness.run_oscluster("status", harness.stack, "--check")


def test_accept_ends_staleness_until_the_value_changes_again(harness):
    harness.edit_file({"pools": {"workers": {"user_data": "#!/bin/sh\n# comment\n"}}})
    harness.run_oscluster("accept", harness.stack, "--setting", "user_data", "workers-1")
    harness.edit_file({"pools": {"workers": {"metadata": {"team": "a"}}}})
    harness.up()
    assert harness.get_outputs()["stale_nodes"] == {"workers-0": ["user_data"]}
    assert harness.get_server_snapshots() == harness.snapshots
    assert get_stale_nodes(harness) == {"workers-0": ["user_data"]}
    with harness.edit_temporarily({"pools": {"workers": {"user_data": "#!/bin/sh\nreboot\n"}}}):
        assert list(get_stale_nodes(harness)) == ["workers-0", "workers-1"]


@pytest.fixture(scope="module")
def workload(harness):
    """Create what a cloud controller, a CNI plugin and a CSI plugin leave, and return the IDs by kind."""
    cloud, (subnet,), (router,) = harness.cloud, *map(harness.list_neutron_resources, ("subnets", "routers"))
    cloud.network.update_router(router["id"], routes=[ROUTE])
    volume = cloud.block_storage.create_volume(name="pvc", size=1)
    wait_until(lambda: cloud.block_storage.get_volume(volume.id).status == "available")
    cloud.compute.create_volume_attachment(harness.snapshots["workers-0"]["id"], volume.id)
    balancer = cloud.load_balancer.create_load_balancer(name="kube_service_web", vip_subnet_id=subnet["id"])
    port = cloud.network.create_port(network_id=subnet["network_id"], name="pod-port")
    return {"volume": volume.id, "balancer": balancer.id, "port": port.id, "network": subnet["network_id"]}


def test_destroy_fails_before_any_deletion_and_names_each_blocker(harness, workload):
    with harness.assert_no_writes():
        output = harness.destroy(expect_success=False)
    for name in ("route 10.244.0.0/24 via 10.10.0.20", "load balancer kube_service_web", "port pod-port"):
        assert f"blocked by the {name}" in output
    assert "oscluster cleanup STACK" in output


@pytest.mark.soak
def test_targeted_destroy_ignores_blockers_of_networks(harness, workload):
    resources = harness.export_state()["deployment"]["resources"]
    (urn,) = (entry["urn"] for entry in resources if entry["urn"].endswith(":Instance::trial-workers-1"))
    harness.run_pulumi("destroy", "--yes", "--skip-preview", "--target", urn)
    assert "workers-1" not in harness.get_servers_by_name()


@pytest.mark.soak
def test_cleanup_continues_after_a_failed_deletion(harness, workload, sandbox):
    sandbox.set(harness.project, fail_requests=[RequestFault("PUT", "*/remove_extraroutes", 409)])
    result = harness.run_oscluster("cleanup", harness.stack, "--yes", expect_success=False)
    sandbox.set(harness.project, fail_requests=[])
    assert "cannot delete the route" in result.stderr
    assert harness.list_all_resources().keys().isdisjoint([workload["port"], workload["balancer"]])


def test_cleanup_keeps_foreign_server_and_volume_and_then_destroy_finishes(harness, workload):
    cloud = harness.cloud
    server = cloud.create_server(
        "other", "ubuntu-24.04", "m1.small", network=workload["network"], auto_ip=False, wait=True
    )
    with harness.assert_no_writes():
        assert "route 10.244.0.0/24" in harness.run_oscluster("cleanup", harness.stack, expect_success=False).stdout
    result = harness.run_oscluster("cleanup", harness.stack, "--yes", expect_success=False)
    assert result.returncode == 3 and f"owner: server {server.id}" in result.stdout
    assert len(harness.get_addresses(server.id)) == 1
    cloud.delete_server(server.id, wait=True)
    harness.destroy()
    assert list(harness.list_all_resources()) == [workload["volume"]]
