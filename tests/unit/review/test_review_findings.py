import pytest

from oscluster.review.review import Level
from tests.support.edits import DROP
from tests.support.stack_files import edit_workers

ABSENT = {"state": "absent"}
API_ENDPOINT = {"endpoints": {"api": {"pool": "masters", "ports": 6443, "allow_from": "198.51.100.0/24"}}}
DATA_VOLUME = edit_workers(volumes={"data": {"size_gb": 5}})
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43


def get_finding_texts(review, title=None):
    return [finding.text for name, findings in review.sections.items() if title in (None, name) for finding in findings]


def test_identical_files_are_unchanged(review_stack_edit):
    review = review_stack_edit({}, API_ENDPOINT | DATA_VOLUME)
    assert (review.level, review.verdict, get_finding_texts(review)) == (Level.UNCHANGED, "No change", [])


def test_scale_up_is_safe_and_reports_totals(review_stack_edit):
    review = review_stack_edit(edit_workers(count=10))
    assert review.verdict == "Safe, nothing is lost: 6 new nodes"
    assert get_finding_texts(review) == [
        "new: workers-4..9 (small, ubuntu)",
        "nodes: 7 -> 13 (+6)",
        "cores: 7 -> 13 (+6)",
        "RAM (MB): 7,168 -> 13,312 (+6,144)",
        "disk (GB): 70 -> 130 (+60)",
    ]


def test_totals_without_flavor_sizes_count_servers_by_flavor(review_stack_edit):
    totals = get_finding_texts(review_stack_edit(edit_workers(count=5), {"flavors": DROP}), "Totals")
    assert totals[1] == "of flavor small: 7 -> 8 (+1)"
    assert "`flavors` in the file has no size for small" in totals[2]


def test_stale_node_reports_changed_settings_and_totals_after_roll(review_stack_edit):
    review = review_stack_edit(edit_workers(flavor="big", user_data="#!/bin/sh"))
    assert (review.level, len(review.stale), review.replaced) == (Level.SAFE, 4, ())
    assert get_finding_texts(review, "Nodes") == [
        "stale, unchanged until a roll: workers-0..3 (flavor small -> big, user_data)"
    ]
    assert "cores: 7, and 35 after a roll" in get_finding_texts(review, "Totals")


def test_lower_count_reports_removed_nodes_and_reason(review_stack_edit):
    review = review_stack_edit(edit_workers(count=1))
    assert review.verdict == "CAREFUL: 3 nodes removed"
    assert get_finding_texts(review, "Nodes") == ["removed: workers-1..3 (`count` is 1)"]
    assert get_finding_texts(review, "Lost") == ["root disk: workers-1..3", "address on main: workers-1..3"]


@pytest.mark.parametrize(
    ("initial_edit", "edit", "expected_risk", "expected_text"),
    [
        (DATA_VOLUME, edit_workers(volumes={"data": ABSENT}), "DATA VOLUMES DELETED", "data volume data (5 GB each)"),
        ({}, {"pools": {"masters": {"floating_ip": "absent"}}}, "floating IPs removed", "floating IP: masters-0..2"),
        (API_ENDPOINT, {"endpoints": {"api": ABSENT}}, "endpoints deleted", "the floating IP of the endpoint api"),
        ({"protect": True}, {"protect": DROP}, "protection disabled", "protect is off"),
        ({}, {"nodes": {"masters-1": {"replace": "3f2a9c1e"}}}, "1 server replaced", "2 of 3 master nodes running"),
        ({}, {"pools": {"masters": ABSENT}}, "3 nodes removed", "masters-0..2 (`state: absent`)"),
        (
            {"pools": {"masters": {"count": 2}}},
            {"nodes": {"masters-1": {"replace": "3f2a9c1e"}}},
            "master nodes lose quorum",
            "1 of 2 master nodes running during the change: no quorum",
        ),
        ({}, edit_workers(ingress={"ports": 22, "allow_from": "0.0.0.0/0"}), "OPEN TO EVERYONE", "tcp 22 on workers"),
        ({}, {"ssh": {"allow_from": "::/0"}}, "OPEN TO EVERYONE", "tcp 22 on every node, from everyone"),
        ({}, {"ssh": {"allow_from": "203.0.112.0/23"}}, "new ingress", "from 203.0.112.0/23"),
        (
            {},
            API_ENDPOINT,
            "new ingress",
            "opens: tcp 6443 on masters-0..2 through endpoint api port 6443, from the cluster's nodes, 198.51.100.0/24",
        ),
        ({}, edit_workers(floating_ip=True), "new ingress", "public address: workers-0..3"),
        ({}, edit_workers(security_groups="default"), "new ingress", "opens: what the security groups default allow"),
        (
            edit_workers(ingress={"ports": 80, "allow_from": "0.0.0.0/0"}) | {"nodes": {"workers-1": {"ingress": []}}},
            {"nodes": DROP},
            "OPEN TO EVERYONE",
            "opens: tcp 80 on workers-1, from everyone",
        ),
        (
            {"networks": {"data": {"cidr": "10.11.0.0/24"}}},
            {"networks": {"data": {"port_security": False}}},
            "new ingress",
            "no firewall on the network data",
        ),
    ],
)
def test_deletions_and_new_ingress_appear_in_verdict(
    review_stack_edit, initial_edit, edit, expected_risk, expected_text
):
    review = review_stack_edit(edit, initial_edit)
    assert review.level == Level.CAREFUL
    assert expected_risk in review.verdict
    assert expected_text in "\n".join(get_finding_texts(review))


def test_narrowed_rule_is_reported_only_as_closed(review_stack_edit):
    review = review_stack_edit({"ssh": {"allow_from": "203.0.113.7/32"}})
    assert review.verdict == "CAREFUL: access removed, changes in place"
    assert get_finding_texts(review, "Ways in") == ["closes: tcp 22 on every node, from 203.0.113.0/24"]


def test_load_balancer_backend_traffic_is_not_external_ingress(review_stack_edit):
    review = review_stack_edit({"endpoints": {"etcd": {"pool": "masters", "ports": 2379}}})
    assert review.level == Level.SAFE
    assert get_finding_texts(review, "Ways in") == ["opens: tcp 2379 on masters-0..2, from 10.10.0.0/16"]


@pytest.mark.parametrize(
    ("edit", "expected_text"),
    [
        ({"tags": "a"}, "tags [] -> [a]"),
        ({"protect": True}, "protect is on"),
        ({"networks": {"main": {"dns": "9.9.9.9"}}}, "networks.main.dns [] -> [9.9.9.9]"),
        ({"networks": {"new": {"cidr": "10.11.0.0/24"}}}, "network new"),
        ({"router": {"snat": True}}, "router.snat unset -> true"),
        ({"endpoints": {"api": {"idle_timeout": 7200}}}, "endpoints.api.idle_timeout 3600 -> 7200"),
        ({"ssh": {"user": "ops"}}, "ssh.user unset -> ops"),
        ({"ssh": {"more_keys": {"ci": PUBLIC_KEY}}}, "ssh.more_keys.ci added"),
        (edit_workers(metadata={"rack": "a"}), "workers-0..3: metadata.rack added"),
        (edit_workers(labels={"tier": "a"}), "workers-0..3: labels.tier added (for the exports)"),
        (edit_workers(volumes={"data": {"size_gb": 9}}), "workers-0..3: volumes.data.size_gb 5 -> 9"),
        (edit_workers(vars={"unused": "a"}), "vars.unused added (for new servers)"),
        (edit_workers(roll={"drain": "./drain"}), "pools.workers.roll.drain added"),
        (edit_workers(max_remove=2), "pools.workers.max_remove unset -> 2"),
        ({"nodes": {"workers-2": {"metadata": {"a": "b"}}}}, "workers-2: metadata.a added"),
        ({"nodes": {"workers-9": {"flavor": "big"}}}, "nodes.workers-9 added, which affects no node now"),
    ],
)
def test_every_edit_produces_a_finding(review_stack_edit, edit, expected_text):
    review = review_stack_edit(edit, API_ENDPOINT | DATA_VOLUME)
    assert review.level == Level.SAFE
    assert expected_text in "\n".join(get_finding_texts(review))


def test_unchanged_replace_entry_replaces_nothing(review_stack_edit):
    assert review_stack_edit(edit_workers(count=5), {"nodes": {"workers-1": {"replace": "3f2a9c1e"}}}).replaced == ()


def test_only_new_warnings_are_shown(review_stack_edit):
    assert review_stack_edit({"ssh": DROP}).verdict.endswith("(1 warning)")
    assert not review_stack_edit(edit_workers(count=5), {"ssh": DROP}).warnings
