from dataclasses import replace

import pytest
import yaml

from oscluster import components as osc
from oscluster.review.compare import review_edit
from tests.support.cloud import FakeCloud
from tests.support.stacks import apply_edits, get_diagnostics, get_rejection, make_spec, plan_new_stack


def make_endpoint(**settings):
    return {"endpoints": {"api": {"pool": "masters", "ports": 443, **settings}}}


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"pool": ["masters", "masters"]}, "a pool is listed twice"),
        ({"pool": ["masters", "others"]}, "there is no pool"),
        ({"pool": []}, "`pool` is missing"),
        ({"health_check": {"path": "/readyz"}}, "`path` requires an HTTP health check"),
        ({"health_check": {"type": "htp", "path": "/readyz"}}, "htp"),
        ({"health_check": {"type": "http", "path": "/a b"}}, "is not a URL path"),
        ({"health_check": {"type": "http", "expected_status": "299-200"}}, "is not an HTTP status"),
        ({"health_check": {"timeout": 11}}, "longer than the interval 10"),
        ({"protocol": "udp", "health_check": {"type": "http"}}, "does not support http health checks"),
        ({"protocol": "udp", "health_check": {"interval": 2}}, "too short for a UDP health check"),
        ({"protocol": "udp", "proxy_protocol": "v1"}, "does not support `proxy_protocol`"),
        ({"via": "virtual_ip", "health_check": {}}, "does not support `health_check`"),
    ],
)
def test_invalid_option_is_one_error(settings, expected_message):
    (diagnostic,) = get_diagnostics(yaml.safe_dump(apply_edits(make_endpoint(**settings))))
    assert expected_message in diagnostic.message


def test_each_pool_must_be_on_the_endpoint_network():
    networks = "{networks: {a: {cidr: 10.1.0.0/24}, b: {cidr: 10.2.0.0/24}}, pools: {workers: {networks: b}}}"
    (diagnostic,) = get_diagnostics(yaml.safe_dump(apply_edits(networks, make_endpoint(pool=["masters", "workers"]))))
    assert "workers-2 is not on the network a" in diagnostic.message


def test_options_are_checked_against_the_provider_that_the_cloud_selects():
    cloud, edit = FakeCloud(), make_endpoint(health_check={"type": "https"})
    assert not cloud.plan(edit).diagnostics
    cloud.delete("load balancer provider", "amphora")
    assert "does not support https health checks" in get_rejection(cloud.plan(edit))


def test_virtual_ip_is_allowed_on_each_pool():
    plan = plan_new_stack(make_endpoint(pool=["masters", "workers"], via="virtual_ip"))
    assert {node.ports["main"].virtual_ips for node in plan.nodes.values()} == {("api",)}


def test_added_pool_requires_member_quota():
    cloud = FakeCloud(make_endpoint(ports=[80, 443]))
    cloud.record = replace(cloud.record, endpoints={"api": replace(cloud.record.endpoints["api"], member_count=3)})
    assert cloud.plan(make_endpoint(ports=[80, 443], pool=["masters", "workers"])).required_quota["pool members"] == 6


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ({}, {"pool": "workers"}, "all its nodes change at once"),
        ({}, {"proxy_protocol": "v2"}, "recreates its pools"),
        ({}, {"health_check": {"type": "http"}}, "unless the new http health check returns 200"),
        ({}, {"pool": ["masters", "workers"]}, None),
        ({"pool": ["masters", "workers"]}, {"pool": "workers"}, None),
        ({"health_check": {"type": "http"}}, {"health_check": {"type": "http", "interval": 5}}, None),
    ],
)
def test_review_reports_edits_that_interrupt_traffic(old, new, expected_text):
    review = review_edit("lab", make_spec(make_endpoint(**old)), make_spec(make_endpoint(**new)))
    texts = [finding.text for finding in review.sections.get("Connectivity", ())]
    assert [expected_text in text for text in texts] == [True] if expected_text else texts == []


@pytest.mark.parametrize(
    ("constructor", "fields", "parameter"),
    [
        (osc.HealthCheckArgs, {"path": "/readyz"}, "type"),
        (osc.HealthCheckArgs, {"type": "http", "path": "readyz"}, "path"),
        (osc.HealthCheckArgs, {"type": "http", "expected_status": "ok"}, "expected_status"),
        (osc.HealthCheckArgs, {"timeout_seconds": 11}, "timeout_seconds"),
        (osc.HealthCheckArgs, {"retries": 11}, "retries"),
        (osc.LoadBalancerArgs, {"listeners": {80: 80}, "proxy_protocol": "v3"}, "proxy_protocol"),
        (osc.LoadBalancerArgs, {"listeners": {80: 80}, "provider": "ovn", "proxy_protocol": "v2"}, "proxy_protocol"),
        (
            osc.LoadBalancerArgs,
            {"listeners": {80: 80}, "protocol": "udp", "health_check": osc.HealthCheckArgs(type="tcp")},
            "health_check",
        ),
        (osc.DnsRecordArgs, {"name": "api.example.org", "address": "192.0.2.1"}, "name"),
        (osc.DnsRecordArgs, {"name": "api.example.org.", "address": "fd00::1"}, "address"),
        (
            osc.DnsRecordsArgs,
            {"zone_id": "z", "records": [osc.DnsRecordArgs(name="a.example.org.", address="192.0.2.1")] * 2},
            "records",
        ),
    ],
)
def test_component_arguments_reject_the_same_options(constructor, fields, parameter):
    with pytest.raises(ValueError, match=rf"{constructor.__name__}\.{parameter} "):
        constructor(**fields)
