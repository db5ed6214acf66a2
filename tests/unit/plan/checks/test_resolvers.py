from dataclasses import replace

import pytest

from oscluster.plan import make_plan
from tests.support.cloud import FakeCloud
from tests.support.stacks import assert_accepted, get_rejection, get_warnings, load_text, make_spec, plan_new_stack

STATIC_NETWORKS = "networks: {a: {cidr: 10.0.0.0/24, dhcp: false}, b: {cidr: 10.1.0.0/24, dhcp: false}}"
MESSAGE = "have no DNS resolver"


def test_new_network_without_resolver_is_rejected_online_and_warned_about_offline():
    rejection = get_rejection(FakeCloud().plan(STATIC_NETWORKS))
    assert f"the nodes of masters, workers {MESSAGE}" in rejection
    assert "networks.a, such as `dns: 9.9.9.9`, or write `dns: []`" in rejection
    assert MESSAGE in get_warnings(plan_new_stack(STATIC_NETWORKS))


@pytest.mark.parametrize(
    "edit",
    [
        "{a: {dns: 9.9.9.9}}",
        "{b: {dns: 10.1.0.53}}",
        "{b: {dhcp: true}}",
        "{a: {dns: []}}",
        "{a: {ipv6: {cidr: 'fd00::/64', dns: 'fd00::53'}}}",
    ],
)
def test_resolver_on_any_network_or_empty_dns_is_accepted(edit):
    assert MESSAGE not in get_warnings(assert_accepted(FakeCloud().plan(STATIC_NETWORKS, f"networks: {edit}")))


def test_resolver_on_network_that_the_node_lacks_does_not_count():
    plan = FakeCloud().plan(STATIC_NETWORKS, "{networks: {b: {dhcp: true}}, pools: {workers: {networks: a}}}")
    assert f"the nodes of workers {MESSAGE}" in get_rejection(plan)


def test_deployed_network_only_warns_and_adding_dns_makes_no_node_stale():
    cloud = FakeCloud(STATIC_NETWORKS, "networks: {a: {dns: []}}")
    assert MESSAGE in get_warnings(assert_accepted(cloud.plan("networks: {a: {dns: null}}")))
    assert not assert_accepted(cloud.plan("networks: {a: {dns: 9.9.9.9}}")).stale_nodes


@pytest.mark.parametrize(("name_servers", "is_warned"), [([], True), (["192.168.0.2"], False)])
def test_existing_network_without_resolver_warns(name_servers, is_warned):
    cloud = FakeCloud()
    cloud.get_attributes("subnet", "site-v4-id").update(enable_dhcp=False, dns_nameservers=name_servers)
    plan = assert_accepted(cloud.plan("networks: {site: {existing: site}}"))
    assert (MESSAGE in get_warnings(plan)) == is_warned


def test_joined_stack_inherits_empty_dns_of_its_owner():
    cloud = FakeCloud()
    cloud.get_attributes("subnet", "site-v4-id").update(enable_dhcp=False)
    inventory = replace(cloud.inventory, listings=cloud.resources)
    spec = make_spec("networks: {site: {existing: site}}")
    owner = load_text("networks: {site: {cidr: 192.168.0.0/24, dhcp: false, dns: []}}")
    joined_spec = replace(spec, owner=owner, file=spec.file.model_copy(update={"networks": {}}))
    cloud.resources["network"][0] = replace(cloud.resources["network"][0], name="lab-site")
    assert MESSAGE not in get_warnings(make_plan(joined_spec, None, inventory))
    owner = load_text("networks: {site: {cidr: 192.168.0.0/24, dhcp: false}}")
    assert MESSAGE in get_warnings(make_plan(replace(joined_spec, owner=owner), None, inventory))
