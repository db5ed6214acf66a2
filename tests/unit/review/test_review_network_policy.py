"""The verdicts for `isolated`, `egress` and `ports`."""

import pytest

from oscluster.plan import make_plan
from oscluster.review.compare import review_edit
from oscluster.review.render.overview import render_overview
from oscluster.review.review import Level
from tests.support.stacks import make_spec

BASE = """
ssh: {allow_from: 203.0.113.0/24}
networks: {main: {cidr: 10.10.0.0/24, dns: 9.9.9.9}, data: {cidr: 10.11.0.0/24}, vlan: {cidr: 10.12.0.0/24}}
defaults: {image: ubuntu, flavor: small, config_drive: true, networks: [main, data]}
pools:
  masters: {count: 1, floating_ip: true, ingress: [{ports: 80, allow_from: 192.0.2.0/24, networks: data}]}
  workers: {count: 1, ports: {main: {trunk: {vlan: 100}}}}
  storage:
    role: other
    count: 1
    isolated: true
    ingress: [{ports: 2049, from_pools: workers}]
    egress: [{ports: 53, protocol: udp, allow_to: 9.9.9.9}, {ports: 443, allow_to: 192.0.2.0/24}]
"""
DNS_RULE = "{ports: 53, protocol: udp, allow_to: 9.9.9.9}"


def review_pool_edit(edit):
    review = review_edit("lab", make_spec(base=BASE), make_spec(f"pools: {{{edit}}}", base=BASE))
    assert not review.diagnostics
    return review


@pytest.mark.parametrize(
    ("edit", "expected_risk", "expected_text"),
    [
        ("storage: {isolated: false}", "new ingress", "opens: everything on storage-0, from the cluster's nodes"),
        ("workers: {isolated: true}", "access removed", "closes: everything on workers-0, from the cluster's nodes"),
        ("storage: {ingress: {protocol: any, from_pools: masters}}", "new ingress", "opens: everything on storage-0"),
        ("storage: {ingress: {ports: 1, allow_from: 10.10.0.0/24}}", "new ingress", "opens: tcp 1 on storage-0"),
        ("workers: {allowed_addresses: 10.0.0.0/8}", "new ingress", "opens: everything on masters-0, workers-0, from"),
        ("storage: {ingress: []}", "access removed", "closes: tcp 2049 on storage-0, from the pool workers"),
        ("storage: {egress: null}", "new egress", "opens egress: everything from storage-0, to everyone"),
        (
            f"storage: {{egress: [{DNS_RULE}]}}",
            "access removed",
            "closes egress: tcp 443 from storage-0, to 192.0.2.0/24",
        ),
        (f"workers: {{egress: [{DNS_RULE}]}}", "access removed", "closes egress: everything from workers-0"),
        ("masters: {ingress: [{ports: 80, allow_from: 192.0.2.0/24}]}", "new ingress", "opens: tcp 80 on masters-0"),
        ("workers: {ports: {data: {port_security: false}}}", "new ingress", "no firewall on the ports of workers-0"),
        ("workers: {ports: {main: {trunk: {vlan: 101}}}}", "connectivity reduced", "all VLANs on main"),
        ("workers: {ports: {main: {trunk: {vlan: null}}}}", "addresses released", "address on vlan"),
    ],
)
def test_edit_is_reported_with_its_risk(edit, expected_risk, expected_text):
    findings = [finding for findings in review_pool_edit(edit).sections.values() for finding in findings]
    assert [finding.risk for finding in findings if expected_text in finding.text] == [expected_risk], findings


@pytest.mark.parametrize(
    "edit",
    ["storage: {count: 2}", "cache: {role: other, count: 1, isolated: true, ingress: {ports: 1, from_pools: workers}}"],
)
def test_edit_within_policy_is_safe(edit):
    review = review_pool_edit(edit)
    assert (review.level, review.sections.get("Ways in")) == (Level.SAFE, None)


def test_range_that_another_pool_already_has_is_safe():
    old, new = (f"pools: {{{pool}: {{allowed_addresses: 100.64.0.0/16}}}}" for pool in ("workers", "masters"))
    assert review_edit("lab", make_spec(old, base=BASE), make_spec(old, new, base=BASE)).level == Level.SAFE


def test_restricting_one_pool_reports_no_change_on_others():
    sections = review_pool_edit(f"workers: {{egress: [{DNS_RULE}]}}").sections
    assert "Ways in" not in sections
    assert len(sections["Connectivity"]) == 1


def test_overview_lists_policies_and_limited_rules():
    lines = [" ".join(line.split()) for line, _ in render_overview(make_plan(make_spec(base=BASE)))]
    assert "storage yes udp 53 to 9.9.9.9/32; tcp 443 to 192.0.2.0/24" in lines
    assert "tcp 80 on masters through the network data, from 192.0.2.0/24" in lines
