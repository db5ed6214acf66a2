"""A plan requires that the resources it names exist, and that the quota suffices."""

from dataclasses import replace

import pytest

from oscluster.plan.inventory import Quota
from tests.support.cloud import FakeCloud, make_image, make_resource
from tests.support.stacks import assert_accepted, get_rejection, get_warnings

EXISTING_NETWORK = "networks: {site: {existing: site}}"


def test_new_stack_requires_quota_for_all_resources():
    plan = FakeCloud().plan(
        "pools: {masters: {floating_ip: true, root_volume: {size_gb: 30}, volumes: {d: {size_gb: 5}}}}"
    )
    assert plan.required_quota == {
        "servers": 6,
        "cores": 6,
        "RAM (MB)": 6 * 2048,
        "server groups": 2,
        "volumes": 6,
        "gigabytes": 105,
        "networks": 1,
        "subnets": 1,
        "routers": 1,
        "ports": 8,
        "floating IPs": 3,
        "security groups": 1,
        "rules": 3,
    }


def test_only_usage_increase_is_compared_with_free_quota():
    cloud = FakeCloud("")
    cloud.quotas = {"servers": Quota(8, 6), "cores": Quota(7, 6), "routers": Quota(0, 1)}
    assert_accepted(cloud.plan("pools: {workers: {count: 4}}"))
    table = [line.split() for line in get_rejection(cloud.plan("pools: {workers: {count: 6}}")).splitlines()[1:-1]]
    assert table == [["needed", "free", "short", "by"], ["servers", "3", "2", "1"], ["cores", "3", "1", "2"]]


def test_insufficient_quota_is_a_warning_with_check_quota_false():
    cloud = FakeCloud()
    cloud.quotas = {"servers": Quota(1)}
    assert "quota is too small" in get_warnings(assert_accepted(cloud.plan("check_quota: false")))


def test_replacement_and_volume_resize_require_only_the_increase():
    cloud = FakeCloud("nodes: {workers-0: {volumes: {d: {size_gb: 5}}}}")
    plan = cloud.plan(
        "nodes: {workers-0: {flavor: large, volumes: {d: {size_gb: 8}}}}", cloud.make_replace_edit("workers-0")
    )
    assert plan.required_quota == {"cores": 3, "RAM (MB)": 6144, "gigabytes": 3}


def test_unchanged_stack_requests_neither_quotas_nor_zones():
    assert not {"quota", "zone"} & FakeCloud("defaults: {zones: az1}").plan().inventory_requests.keys()


def test_forbidden_check_is_a_warning():
    cloud = FakeCloud()
    del cloud.resources["zone"]
    cloud.inventory = replace(cloud.inventory, skipped=("zones",))
    assert "does not provide the data: zones" in get_warnings(
        assert_accepted(cloud.plan("defaults: {zones: anywhere}"))
    )


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("defaults: {image: ubunut}", "no image 'ubunut'\n    Did you mean `ubuntu`? Choose from: debian, ubuntu."),
        ("defaults: {flavor: huge}", "Choose from: diskless, large, small."),
        ("defaults: {zones: az9}", "Choose from: az1, az2, az3."),
        ("defaults: {volumes: {d: {size_gb: 1, type: nvme}}}", "Choose from: hdd, ssd."),
        ("defaults: {volumes: {d: {size_gb: 1, zone: az1}}}", "Choose from: nova."),
        ("defaults: {security_groups: audit}", "Choose from: monitoring."),
        ("external_network: ext", "Choose from: public."),
        ("networks: {site: {existing: campus}}", "Choose from: site."),
        ("networks: {site: {existing: campus, subnet: site-v4}}", "no network 'campus'"),
        ("networks: {site: {existing: site, subnet: other}}", "Choose from: site-v4."),
        ("router: {existing: edge}", "Choose from: shared."),
        ("nodes: {workers-0: {floating_ip: 192.0.2.1}}", "no floating IP '192.0.2.1'"),
        ("endpoints: {api: {pool: masters, ports: 1, provider: f5}}", "Choose from: amphora, ovn."),
    ],
)
def test_unknown_resource_name_error_lists_available_names(edit, expected):
    assert expected in get_rejection(FakeCloud().plan(edit))


def test_ambiguous_image_name_error_lists_ids():
    cloud = FakeCloud()
    cloud.resources["image"].append(make_image("ubuntu", id="duplicate"))
    assert "by ID: duplicate, ubuntu-id" in get_rejection(cloud.plan())


@pytest.mark.parametrize("pool", ["masters", "workers", "bastion"])
def test_diskless_flavor_requires_root_volume_for_every_role(pool):
    diskless = {"pools": {pool: {"count": 1, "flavor": "diskless"}}}
    assert "has no disk\n    Write `root_volume:" in get_rejection(FakeCloud().plan(diskless))
    assert_accepted(FakeCloud().plan(diskless, "defaults: {root_volume: {size_gb: 20}}"))


@pytest.mark.parametrize(
    ("attributes", "edit", "expected"),
    [
        ({"min_disk": 21}, "", "has 20 GB of disk, but ubuntu requires 21"),
        ({"virtual_size": 9 * 2**30 + 1}, "defaults: {root_volume: {size_gb: 9}}", "which requires 10"),
        ({"min_ram": 4096}, "", "has 2048 MB of RAM, but ubuntu requires 4096"),
        ({"status": "deactivated"}, "", "is deactivated"),
    ],
)
def test_unbootable_image_is_rejected(attributes, edit, expected):
    cloud = FakeCloud()
    cloud.resources["image"] = [make_image("ubuntu", **attributes)]
    assert expected in get_rejection(cloud.plan(edit))


@pytest.mark.parametrize(
    "edit", ["defaults: {volumes: {d: {size_gb: 1}}}", "endpoints: {a: {pool: masters, ports: 1}}"]
)
def test_missing_service_is_rejected(edit):
    cloud = FakeCloud()
    cloud.inventory = replace(cloud.inventory, services=frozenset())
    assert "which the cloud does not have" in get_rejection(cloud.plan(edit))


def test_external_network_is_selected_only_if_unique_and_then_reused():
    deployed_cloud, empty_cloud = FakeCloud(""), FakeCloud()
    for cloud in (deployed_cloud, empty_cloud):
        cloud.resources["external network"].insert(0, make_resource("other"))
    assert "Choose from: other, public." in get_rejection(empty_cloud.plan())
    assert assert_accepted(deployed_cloud.plan()).router.external_network_id == "public-id"
    assert (
        assert_accepted(empty_cloud.plan("{router: {existing: shared}, defaults: {floating_ip: true}}"))
        .nodes["masters-0"]
        .floating_ip.network
        == "public"
    )


def test_missing_external_network_error_suggests_external_network_none():
    cloud = FakeCloud()
    cloud.resources["external network"] = []
    assert "`external_network: none`" in get_rejection(cloud.plan())
    assert assert_accepted(cloud.plan(EXISTING_NETWORK, "external_network: none")).router is None


def test_renamed_existing_network_keeps_resolved_id():
    cloud = FakeCloud(EXISTING_NETWORK)
    cloud.resources["network"] = [
        make_resource("site", id="same-name"),
        replace(cloud.resources["network"][0], name="renamed"),
    ]
    assert assert_accepted(cloud.plan()).networks["site"].existing_id == "site-id"


@pytest.mark.parametrize(
    ("address", "expected"),
    [("10.0.0.5", "is outside 192.168.0.0/24"), ("192.168.0.1", "is the gateway"), ("192.168.0.9", "port printer-id")],
)
def test_unavailable_address_on_existing_network_is_rejected(address, expected):
    cloud = FakeCloud()
    cloud.resources["port"].append(
        make_resource("printer", network_id="site-id", fixed_ips=[{"ip_address": "192.168.0.9"}])
    )
    assert expected in get_rejection(
        cloud.plan(EXISTING_NETWORK, {"nodes": {"workers-0": {"addresses": {"site": address}}}})
    )


def test_floating_ip_bound_to_foreign_port_is_rejected():
    cloud = FakeCloud()
    cloud.resources["floating IP"].append(make_resource("192.0.2.1", port_id="foreign"))
    assert "is bound to the port foreign" in get_rejection(cloud.plan("nodes: {workers-0: {floating_ip: 192.0.2.1}}"))


def test_compute_limit_of_zero_is_a_warning_for_new_nodes():
    cloud = FakeCloud()
    cloud.quotas = {"cores": Quota(0)}
    assert "a limit of 0 for cores" in get_warnings(assert_accepted(cloud.plan()))
    cloud.quotas = {"ports": Quota(0)}
    assert "quota is too small" in get_rejection(cloud.plan())


def test_compute_limit_of_zero_rejects_a_replacement_unless_check_quota_is_false():
    cloud = FakeCloud("")
    cloud.quotas = {"cores": Quota(0, 6)}
    assert "check_quota: false" in get_rejection(cloud.plan(cloud.make_replace_edit("workers-0")))
    assert_accepted(cloud.plan("check_quota: false", cloud.make_replace_edit("workers-0")))


def test_load_balancer_requires_quota_only_for_its_additions():
    cloud = FakeCloud("endpoints: {web: {pool: workers, ports: 80}}")
    assert not cloud.plan().required_quota
    required_quota = cloud.plan("endpoints: {web: {ports: [80, 443]}}", "pools: {workers: {count: 5}}").required_quota
    assert [required_quota[name] for name in ("load balancers", "listeners", "pool members")] == [0, 1, 5 + 2]
