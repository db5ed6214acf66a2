"""Intersect ingress rules, to find those that all ports of a node share."""

from ipaddress import ip_network
from itertools import product

from oscluster.convert.common.stack_config import IngressRuleConfig


def intersect_rules(left: list[IngressRuleConfig], right: list[IngressRuleConfig]) -> list[IngressRuleConfig]:
    """Return rules that allow only the traffic that both `left` and `right` allow."""
    if left == right:
        return left
    return deduplicate_rules([rule for pair in product(left, right) if (rule := _intersect_rule_pair(*pair))])


def deduplicate_rules(rules: list[IngressRuleConfig]) -> list[IngressRuleConfig]:
    return list({repr(rule): rule for rule in rules}.values())


def is_rule_covered(rule: IngressRuleConfig, rules: list[IngressRuleConfig]) -> bool:
    """Return whether one of `rules` allows all the traffic that `rule` allows."""
    return rule in rules or any(_intersect_rule_pair(rule, other) == rule for other in rules)


def format_port_range(min_port: int, max_port: int) -> int | str:
    return min_port if min_port == max_port else f"{min_port}-{max_port}"


def _intersect_rule_pair(left: IngressRuleConfig, right: IngressRuleConfig) -> IngressRuleConfig | None:
    if left["protocol"] == "any":
        left, right = right, left
    # Overlapping CIDRs are nested, so their intersection is the one with the longer prefix.
    cidrs = [
        str(max(first, second, key=lambda cidr: cidr.prefixlen))
        for first, second in product(map(ip_network, left["allow_from"]), map(ip_network, right["allow_from"]))
        if first.overlaps(second)
    ]
    if not cidrs or right["protocol"] not in ("any", left["protocol"]):
        return None
    if "ports" not in left:
        return IngressRuleConfig(protocol=left["protocol"], allow_from=cidrs)
    ranges = [str(rule["ports"]).split("-") for rule in (left, right) if "ports" in rule]
    min_port, max_port = max(int(bounds[0]) for bounds in ranges), min(int(bounds[-1]) for bounds in ranges)
    if min_port > max_port:
        return None
    return IngressRuleConfig(ports=format_port_range(min_port, max_port), protocol=left["protocol"], allow_from=cidrs)
