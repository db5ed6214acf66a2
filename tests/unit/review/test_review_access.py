"""Edits that widen or cut access, and edits that lose data."""

import pytest

from oscluster.review.compare import review_edit
from oscluster.review.review import Level
from tests.support.stacks import make_spec

BASE = """
ssh: {allow_from: 203.0.113.0/24}
networks: {main: {cidr: 10.10.0.0/24, dns: [9.9.9.9, 1.1.1.1], mtu: 1400}, spare: {cidr: 10.11.0.0/24}}
defaults: {image: ubuntu, flavor: small, networks: main}
pools:
  masters: {count: 3, volumes: {etcd: {size_gb: 1}}}
  workers:
    count: 2
    ingress: [{ports: 80, allow_from: 0.0.0.0/0}]
    security_groups: monitoring
    allowed_addresses: 10.244.0.0/16
endpoints:
  api: {pool: masters, ports: ["443:8443", 6443], allow_from: 0.0.0.0/0, floating_ip: true}
  internal: {pool: masters, ports: 2379}
  ovn: {pool: workers, provider: ovn, ports: 8080, allow_from: 198.51.100.0/24, floating_ip: true}
  vip: {pool: workers, via: virtual_ip}
magnum: {clusters: {apps: {template: k8s}}}
"""


def review_base_edit(edit):
    review = review_edit("lab", make_spec(base=BASE), make_spec(edit, base=BASE))
    assert not review.diagnostics
    return review


def get_risk_texts(review, risk):
    return "\n".join(
        finding.text for findings in review.sections.values() for finding in findings if finding.risk == risk
    )


@pytest.mark.parametrize(
    ("edit", "expected_text"),
    [
        ("endpoints: {api: {ports: ['443:22', 6443]}}", "tcp 22 on masters-0..2 through endpoint api port 443"),
        ("endpoints: {api: {pool: workers}}", "tcp 6443 on workers-0, workers-1 through endpoint api port 6443"),
        ("endpoints: {ovn: {ports: [8080, '81:80']}}", "tcp 80 on workers-0, workers-1 through endpoint ovn port 81"),
        (
            "endpoints: {vip: {floating_ip: true}}",
            "tcp 80 on workers-0, workers-1 through the floating IP of endpoint vip",
        ),
        ("nodes: {workers-1: {floating_ip: true}}", "tcp 80 on workers-1 through a floating IP"),
        ("pools: {extra: {role: other, count: 1, ingress: {ports: 80, allow_from: 0.0.0.0/0}}}", "tcp 80 on extra-0"),
    ],
)
def test_port_that_becomes_reachable_from_every_address_is_reported(edit, expected_text):
    assert f"opens: {expected_text}, from everyone" in get_risk_texts(review_base_edit(edit), "OPEN TO EVERYONE")


@pytest.mark.parametrize(
    ("edit", "risk", "expected_text"),
    [
        ("ssh: {allow_from: []}", "access removed", "tcp 22 on every node, from 203.0.113.0/24"),
        ("pools: {bastion: {count: 1}}", "access removed", "tcp 22 on masters-0..2, workers-0, workers-1"),
        ("pools: {workers: {ingress: []}}", "access removed", "tcp 80 on workers-0, workers-1"),
        ("pools: {workers: {security_groups: []}}", "access removed", "the security groups monitoring"),
        ("pools: {workers: {allowed_addresses: []}}", "access removed", "10.244.0.0/16"),
        ("endpoints: {api: {ports: 6443}}", "access removed", "tcp 8443 on masters-0..2 through endpoint api port 443"),
        ("endpoints: {api: {allow_from: 192.0.2.0/24}}", "access removed", "from everyone"),
        ("endpoints: {internal: {pool: workers}}", "access removed", "on masters-0..2 through endpoint internal"),
        ("endpoints: {internal: {protocol: udp}}", "access removed", "tcp 2379 on masters-0..2 through endpoint"),
        ("endpoints: {vip: {pool: masters}}", "access removed", "on workers-0, workers-1 through endpoint vip"),
        ("endpoints: {api: {idle_timeout: 50}}", "connectivity reduced", "closed after 50 s"),
        ("router: {snat: false}", "connectivity reduced", "SNAT is disabled"),
        ("networks: {spare: {dhcp: false}}", "connectivity reduced", "network spare: DHCP is disabled"),
        ("networks: {main: {dns: 9.9.9.9}}", "connectivity reduced", "DNS servers 1.1.1.1"),
        ("networks: {main: {mtu: 1300}}", "connectivity reduced", "MTU 1400 -> 1300"),
        ("ssh: {existing_keypair: other}", "connectivity reduced", "the old SSH key works until the next roll"),
        ("pools: {masters: {role: worker}}", "roles changed", "role master -> worker: masters-0..2"),
    ],
)
def test_edit_that_cuts_access_is_careful_without_data_loss(edit, risk, expected_text):
    review = review_base_edit(edit)
    assert (review.level, review.loses_data) == (Level.CAREFUL, False)
    assert expected_text in get_risk_texts(review, risk)


@pytest.mark.parametrize(
    "edit",
    [
        "pools: {workers: {count: 5}}",
        "pools: {extra: {role: other, count: 1}}",
        "pools: {workers: {networks: [main, spare]}}",
        "ssh: {allow_from: [203.0.113.0/25, 203.0.113.128/25]}",
        "nodes: {workers-0: {ingress: {ports: [80, 80], allow_from: 0.0.0.0/0}}}",
        "networks: {main: {mtu: 1450}}",
    ],
)
def test_edit_that_keeps_reachability_is_safe(edit):
    review = review_base_edit(edit)
    assert (review.level, review.sections.get("Ways in")) == (Level.SAFE, None)


def test_new_pool_with_the_security_group_of_every_node_is_safe():
    initial_edit = "defaults: {security_groups: monitoring}"
    review = review_edit("lab", make_spec(initial_edit), make_spec(initial_edit, "pools: {compute: {count: 1}}"))
    assert review.level == Level.SAFE


@pytest.mark.parametrize(
    ("edit", "loses_data"),
    [
        ("pools: {masters: {volumes: {etcd: {state: absent}}}}", True),
        ("magnum: {clusters: {apps: {state: absent}}}", True),
        ("pools: {workers: {count: 1}}", False),
        ("nodes: {masters-0: {replace: 3f2a9c1e}}", False),
    ],
)
def test_only_volumes_and_magnum_clusters_are_data_loss(edit, loses_data):
    review = review_base_edit(edit)
    assert (review.level, review.loses_data) == (Level.CAREFUL, loses_data)


@pytest.mark.parametrize(
    ("initial_edit", "edit", "loses_data"),
    [
        ("", "pools: {masters: {state: absent}}", True),
        ("", "pools: {masters: {state: absent}, control: {count: 3}}", True),
        ("pools: {etcd: {count: 3}}", "pools: {etcd: {state: absent}}", True),
        ("pools: {control: {count: 1}}", "pools: {control: {state: absent}}", False),
    ],
)
def test_removed_pool_counts_against_quorum(initial_edit, edit, loses_data):
    assert review_edit("lab", make_spec(initial_edit), make_spec(initial_edit, edit)).loses_data == loses_data


def test_network_removed_from_a_pool_is_careful():
    old = make_spec("pools: {workers: {networks: [main, spare]}}", base=BASE)
    review = review_edit("lab", old, make_spec(base=BASE))
    assert "workers-0, workers-1: the next roll detaches spare" in get_risk_texts(review, "connectivity reduced")
