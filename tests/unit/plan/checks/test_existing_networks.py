from dataclasses import replace

import pytest

from tests.support.cloud import FakeCloud, make_resource
from tests.support.stacks import assert_accepted, get_rejection

ON_SITE = "{networks: {site: {existing: site}}, pools: {masters: null, workers: {count: 1}}}"
FLOATING_IP = "pools: {workers: {floating_ip: true}}"


def make_cloud(site_owner="project-1", router_id=None):
    cloud = FakeCloud()
    cloud.get_attributes("network", "site-id")["project_id"] = site_owner
    cloud.resources["router"].append(make_resource("internal", external_gateway_info=None))
    interface = make_resource("interface", device_id=router_id, fixed_ips=[{"subnet_id": "site-v4-id"}])
    cloud.resources["router port"] = [interface] if router_id else []
    return cloud


@pytest.mark.parametrize("router_id", [None, "internal-id"])
def test_floating_ip_without_gateway_is_rejected(router_id):
    plan = make_cloud(router_id=router_id).plan(ON_SITE, FLOATING_IP)
    assert "requires a router between site and public" in get_rejection(plan)


@pytest.mark.parametrize(("owner", "router_id"), [("project-1", "shared-id"), ("project-1", "hidden"), ("other", None)])
def test_floating_ip_with_possible_gateway_is_accepted(owner, router_id):
    assert_accepted(make_cloud(owner, router_id).plan(ON_SITE, FLOATING_IP))


def test_floating_ip_behind_existing_router_without_gateway_is_rejected():
    plan = make_cloud().plan("{router: {existing: internal}, pools: {workers: {count: 1}}}", FLOATING_IP)
    assert "requires a router between main and public" in get_rejection(plan)


def test_deployed_floating_ip_and_subnet_are_not_checked():
    cloud = make_cloud()
    cloud.up("{router: {existing: shared}, networks: {main: {cidr: 192.168.0.0/16}}}", FLOATING_IP)
    cloud.resources["router port"] = make_cloud(router_id="shared-id").resources["router port"]
    cloud.get_attributes("router", "shared-id")["external_gateway_info"] = None
    assert_accepted(cloud.plan())


def test_subnet_overlapping_external_network_is_rejected():
    cloud = make_cloud()
    cloud.resources["subnet"].append(make_resource("outside", network_id="public-id", cidr="10.0.0.0/8", ip_version=4))
    assert "overlaps 10.0.0.0/8 of the subnet outside" in get_rejection(cloud.plan())


def test_deployed_fixed_address_on_foreign_network_permits_more():
    cloud, address = make_cloud("other"), "nodes: {workers-0: {addresses: {site: 192.168.0.9}}}"
    assert "allows a fixed address only" in get_rejection(cloud.plan(ON_SITE, address))
    cloud.up(ON_SITE, address, "networks: {site: {owner_privileges: true}}")
    second_node = "{pools: {workers: {count: 2}}, nodes: {workers-1: {addresses: {site: 192.168.0.10}}}}"
    assert_accepted(cloud.plan("networks: {site: {owner_privileges: null}}", second_node))


@pytest.mark.parametrize(("status", "is_rejected"), [("ACTIVE", True), ("SHUTOFF", False)])
def test_host_name_conflicts_only_with_running_server(status, is_rejected):
    cloud = make_cloud()
    cloud.resources["server"].append(make_resource("Lab.workers_0", id="old", status=status))
    cloud.resources["port"].append(make_resource("old-port", network_id="site-id", device_id="old", fixed_ips=[]))
    assert bool(cloud.plan(ON_SITE).diagnostics) == is_rejected


def test_deployed_ovn_load_balancer_keeps_managed_port():
    cloud = FakeCloud()
    assert (
        cloud.up("endpoints: {api: {pool: masters, ports: 443, provider: ovn}}").endpoints["api"].balancer.creates_port
    )
    assert assert_accepted(cloud.plan()).endpoints["api"].balancer.creates_port

    endpoint = cloud.record.endpoints["api"]
    settings = {key: endpoint.immutable_settings[key] for key in ("via", "network", "provider")}
    cloud.record = replace(cloud.record, endpoints={"api": replace(endpoint, immutable_settings=settings)})
    assert not assert_accepted(cloud.plan()).endpoints["api"].balancer.creates_port
