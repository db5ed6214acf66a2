"""The unrestricted egress rules of the cluster's security group, which Neutron adds unless a cloud removes them.

They are not Pulumi resources: Neutron rejects a duplicate, so a rule is created only where the cloud shows none.
"""

from collections.abc import Iterable

from oscluster.plan.drift.comparison import ApiFields, Attribute, Comparison, Difference
from oscluster.plan.drift.model import ApiRequest
from oscluster.state.firewall_rules import CLUSTER_GROUP
from oscluster.state.record import StackRecord

_RULE_FILTERS = ("protocol", "port_range_min", "remote_group_id", "remote_address_group_id")


def is_default_egress(rule: ApiFields) -> bool:
    is_unrestricted = rule.get("remote_ip_prefix") in (None, "0.0.0.0/0", "::/0")
    return rule.get("direction") == "egress" and is_unrestricted and not any(map(rule.get, _RULE_FILTERS))


def find_missing_egress(record: StackRecord, group_id: str, live_rules: Iterable[ApiFields]) -> Difference | None:
    """Return the difference if `live_rules` allow no egress for an IP version that the nodes of `record` use."""
    expected = {f"IPv{rule.ip_version}" for rule in record.rules if rule.group == CLUSTER_GROUP and not rule.source}
    actual = {rule["ethertype"] for rule in live_rules if is_default_egress(rule)}
    requests = tuple(
        ApiRequest(
            "POST",
            "network",
            "security-group-rules",
            {"security_group_rule": {"security_group_id": group_id, "direction": "egress", "ethertype": ethertype}},
        )
        for ethertype in sorted(expected - actual)
    )
    return Difference(_describe_rules(expected), _describe_rules(actual), requests) if requests else None


def _describe_rules(ethertypes: Iterable[str]) -> list[str]:
    return [f"egress {ethertype}" for ethertype in sorted(ethertypes)]


def _compare_egress(comparison: Comparison) -> Difference | None:
    record, group_id = comparison.snapshot.record, comparison.resource.id
    if group_id != record.security_group_ids.get(CLUSTER_GROUP):
        return None
    return find_missing_egress(record, group_id, comparison.live["security_group_rules"])


DEFAULT_EGRESS = Attribute("security_group_rules", _compare_egress)
