from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from oscluster.cloud.client import NotFoundError
from oscluster.cloud.designate import list_record_sets
from oscluster.plan.checks.dns import MINIMUM_TTL, RECORDS_QUOTA
from oscluster.plan.inventory import Quota, ResourceKind
from oscluster.review.compare import review_edit
from oscluster.review.review import Level
from tests.support.cloud import FakeCloud, make_resource, replace_node
from tests.support.stacks import (
    apply_edits,
    assert_accepted,
    get_diagnostics,
    get_rejection,
    make_spec,
    plan_edits_offline,
    plan_new_stack,
)

DNS = "{dns_records: {zone: Example.org}, pools: {masters: null, workers: {count: 1}}}"


def name_endpoint(dns_name, key="api"):
    return {"endpoints": {key: {"pool": "workers", "ports": 80, "dns_name": dns_name}}}


def list_keys(plan):
    return [str(key) for key in plan.dns.targets]


def make_record_set(name, record_type="A", **attributes):
    return make_resource(name, id=f"z/{name}", zone_id="z", type=record_type, records=["192.0.2.1"], **attributes)


@pytest.fixture
def cloud():
    cloud = FakeCloud()
    cloud.inventory = replace(cloud.inventory, services=cloud.inventory.services | {"dns"})
    cloud.resources["DNS zone"] = [make_resource("example.org.", id="z", pool_id="p", project_id="project-1")]
    cloud.resources["DNS record set"] = []
    return cloud


@pytest.mark.parametrize(
    ("dns_name", "expected_name"),
    [
        ("API", "api.example.org"),
        ("api.%cluster%", "api.lab.example.org"),
        ("api.example.org", "api.example.org"),
        ("api.example.org.", "api.example.org"),
        ("myexample.org", "myexample.org.example.org"),
        ("*.apps", "*.apps.example.org"),
        ("@", "example.org"),
    ],
)
def test_name_is_relative_to_the_zone(dns_name, expected_name):
    assert plan_new_stack(DNS, name_endpoint(dns_name)).dns.get_name("api", is_endpoint=True) == expected_name


@pytest.mark.parametrize(
    ("edits", "expected_message"),
    [
        ([name_endpoint("api")], "`dns_name` requires `dns_records`"),
        (["dns_records: {ttl: 60}"], "`zone` is missing"),
        (["dns_records: {zone: org}", name_endpoint("api")], "is not the name of a DNS zone"),
        ([DNS, name_endpoint(True)], "`dns_name` is a name, not true"),
        ([DNS, name_endpoint("a..b")], "is not a DNS name"),
        ([DNS, name_endpoint("a" * 64)], "is not a DNS name"),
        ([DNS, name_endpoint("api.example.com.")], "is not in the zone example.org."),
        ([DNS, name_endpoint("lab_workers_0")], "workers-0 and the endpoint api have the same DNS name"),
        ([DNS, "pools: {workers: {count: 9, hostname: '%node%_'}}"], "is not a DNS name"),
    ],
)
def test_invalid_name_is_one_error(edits, expected_message):
    (diagnostic,) = get_diagnostics(yaml.safe_dump(apply_edits(*edits)))
    assert expected_message in diagnostic.message


def test_only_the_first_network_has_records():
    networks = "networks: {a: {cidr: 10.1.0.0/24, ipv6: {cidr: 'fd00::/64'}}, b: {cidr: 10.2.0.0/24}}"
    assert list_keys(plan_new_stack(DNS, networks)) == ["lab-workers-0.example.org.A", "lab-workers-0.example.org.AAAA"]
    assert len(list_keys(plan_new_stack(DNS, networks, "defaults: {networks: [b, a]}"))) == 1
    assert list_keys(plan_new_stack(DNS, "dns_records: {node_addresses: none}")) == []


def test_record_keeps_the_host_name_of_a_stale_server():
    rename = {"defaults": {"hostname": "new-%index%"}}
    assert list_keys(plan_edits_offline(DNS, rename)) == ["lab-workers-0.example.org.A"]
    assert "would have the same DNS name" in get_rejection(
        plan_edits_offline(DNS, rename | name_endpoint("lab-workers-0"))
    )
    replacement = {"nodes": {"workers-0": {"replace": "3f2a9c1e"}}}
    assert list_keys(plan_edits_offline(DNS, rename | replacement)) == ["new-0.example.org.A"]


def test_stack_without_records_requests_nothing_from_designate():
    plan = plan_new_stack()
    assert not {ResourceKind.DNS_ZONE, ResourceKind.RECORD_SET} & plan.inventory_requests.keys()
    assert [name for name in plan.quota_requests if "DNS" in name] == []


@pytest.mark.parametrize("record_type", ["A", "AAAA", "CNAME"])
def test_name_with_foreign_address_record_is_rejected(cloud, record_type):
    cloud.resources["DNS record set"] = [make_record_set("lab-workers-0.example.org.", "TXT")]
    assert_accepted(cloud.plan(DNS))
    cloud.resources["DNS record set"] = [make_record_set("LAB-workers-0.example.org.", record_type)]
    assert "this stack did not create it" in get_rejection(cloud.plan(DNS))


def test_unusable_zone_is_rejected(cloud):
    assert "no DNS zone" in get_rejection(cloud.plan(DNS, "dns_records: {zone: example.com}"))
    cloud.resources["DNS zone"].append(make_resource("apps.example.org.", pool_id="p"))
    assert "belongs to the zone apps.example.org." in get_rejection(cloud.plan(DNS, name_endpoint("a.apps")))
    cloud.get_attributes("DNS zone", "z")["type"] = "SECONDARY"
    assert "secondary zone" in get_rejection(cloud.plan(DNS))
    del cloud.resources["DNS zone"]
    cloud.inventory = replace(cloud.inventory, skipped=("DNS zones",))
    assert "cannot list DNS zones" in get_rejection(cloud.plan(DNS))
    assert "requires the dns service" in get_rejection(FakeCloud().plan(DNS))


def test_limits_apply_to_new_and_changed_records(cloud):
    cloud.resources["DNS record set"] = [make_record_set("example.org.", "NS"), make_record_set("www.example.org.")]
    cloud.quotas = {RECORDS_QUOTA: Quota(2), MINIMUM_TTL: Quota(300)}
    assert "has 1 of at most 2" in get_rejection(cloud.plan(DNS, "pools: {workers: {count: 2}}"))
    cloud.up(DNS)
    assert "below the cloud's minimum of 300" in get_rejection(cloud.plan("dns_records: {ttl: 60}"))
    cloud.quotas = {RECORDS_QUOTA: Quota(0), MINIMUM_TTL: Quota(900)}
    assert_accepted(cloud.plan())


@pytest.mark.parametrize(
    ("edit", "is_risk"),
    [("dns_records: {zone: example.com}", True), ("dns_records: null", True), ("pools: {workers: {count: 0}}", False)],
)
def test_deleted_name_is_a_risk_unless_its_node_is_removed(edit, is_risk):
    review = review_edit("lab", make_spec(DNS), make_spec(DNS, edit))
    assert review.level >= Level.CAREFUL or not is_risk
    assert [
        bool(finding.risk) for finding in review.sections["DNS"] if "lab-workers-0.example.org" in finding.text
    ] == [is_risk]


def test_only_404_confirms_that_an_omitted_record_set_is_deleted():
    def get_record_set(service, path):
        if path != "zones/z/recordsets/omitted":
            raise NotFoundError(path)
        return {"id": "omitted", "name": "a."}

    client = SimpleNamespace(list=lambda *_, **__: [{"id": "listed", "name": "b."}], get=get_record_set)
    assert [each.id for each in list_record_sets(client, {"z/listed", "z/omitted", "z/gone"})] == [
        "z/listed",
        "z/omitted",
    ]


def test_orphaned_record_set_is_reported_whether_or_not_the_plan_has_its_name(cloud):
    """A roll renames a record before the server, and ignores the errors of the plan that replaces no server."""
    cloud.up(DNS)
    cloud.up("defaults: {hostname: 'new-%index%'}")
    cloud.resources["DNS record set"] = [make_record_set("new-0.example.org.", description="oscluster:stack-1")]
    cloud.quotas = {RECORDS_QUOTA: Quota(1)}
    error = get_rejection(cloud.plan())
    assert "the state lacks the DNS record set new-0.example.org.A" in error
    assert get_rejection(cloud.plan(roll={"workers-0": cloud.get_server_id("workers-0")})) == error


@pytest.mark.parametrize("name", ["debugging", "do not delete", "www.example.com."])
def test_server_renamed_in_nova_keeps_its_record(cloud, name):
    cloud.up(DNS)
    server = cloud.record.nodes["workers-0"].server
    cloud.record = replace_node(cloud.record, "workers-0", server=replace(server, hostname=name))
    assert list_keys(assert_accepted(cloud.plan())) == ["lab-workers-0.example.org.A"]


def test_stale_server_whose_host_name_is_no_dns_name_gets_that_of_the_file():
    old = {"pools": {"masters": None, "workers": {"count": 1, "hostname": "w%index%_"}}}
    plan = assert_accepted(
        plan_edits_offline(old, "{dns_records: {zone: example.org}, pools: {workers: {hostname: 'w%index%'}}}")
    )
    assert list_keys(plan) == ["w0.example.org.A"]


@pytest.mark.parametrize(
    ("edit", "expected_texts"),
    [
        ("endpoints: {api: {dns_name: web}, web: {dns_name: api}}", ["api.example.org.", "web.example.org."]),
        ("dns_records: {node_addresses: fixed}", ["lab-workers-0.example.org."]),
        ("pools: {workers: {hostname: new}}", ["workers-0: the next roll"]),
        ("dns_records: {ttl: 60}", []),
    ],
)
def test_name_that_gets_another_address_is_a_risk(edit, expected_texts):
    base = (DNS, "defaults: {floating_ip: true}", name_endpoint("api"), name_endpoint("web", "web"))
    review = review_edit("lab", make_spec(*base), make_spec(*base, edit))
    assert review.level == (Level.CAREFUL if expected_texts else Level.SAFE)
    assert all(text in str(review.sections["DNS"]) for text in expected_texts)
