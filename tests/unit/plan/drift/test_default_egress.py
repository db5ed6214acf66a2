import pytest

from oscluster.state.reader import read_record
from tests.unit.plan.drift.test_detection import EGRESS_RULE, detect_changes, load_recording

IPV6_RULE = EGRESS_RULE | {"id": "egress6", "ethertype": "IPv6"}


def list_created_ethertypes(example, group_name, live_rules):
    record = read_record(load_recording(example)["state"])
    group_id = record.security_group_ids[group_name]
    rules = [{"id": each.id} for each in record.resources if each.inputs.get("securityGroupId") == group_id]
    drifts = detect_changes(record, {group_id: {"security_group_rules": [*rules, *live_rules]}})
    requests = [request for drift in drifts for request in drift.correction.requests if request.method == "POST"]
    return [request.body["security_group_rule"]["ethertype"] for request in requests]


@pytest.mark.parametrize(
    ("example", "live_rules", "expected_ethertypes"),
    [
        ("bastion", [], ["IPv4"]),
        ("bastion", [EGRESS_RULE], []),
        ("bastion", [EGRESS_RULE | {"remote_ip_prefix": "0.0.0.0/0"}], []),
        ("bastion", [EGRESS_RULE | {"protocol": "tcp"}, IPV6_RULE], ["IPv4"]),
        ("dual-stack", [], ["IPv4", "IPv6"]),
        ("dual-stack", [EGRESS_RULE], ["IPv6"]),
        ("dual-stack", [EGRESS_RULE, IPV6_RULE], []),
    ],
)
def test_correction_creates_only_missing_egress_rules(example, live_rules, expected_ethertypes):
    assert list_created_ethertypes(example, "nodes", live_rules) == expected_ethertypes


def test_pool_group_needs_no_egress_rule():
    assert list_created_ethertypes("bastion", "pool-bastion", []) == []
