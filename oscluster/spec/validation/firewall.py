"""Validate `ingress`, `egress` and `isolated`."""

from collections import Counter

from oscluster.spec.models.firewall import Egress, Ingress, Rule
from oscluster.spec.models.pools import Pool, Settings
from oscluster.spec.parsing.limits import MAX_INGRESS_RULES
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector


def check_ingress(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    spec = collector.spec
    _check_rule_count(path, "ingress", settings.ingress, collector)
    for index, rule in enumerate(settings.ingress):
        key_path = (*path, "ingress", index)
        if not rule.allow_from and not rule.from_pools:
            hint = "Add the source CIDRs, or `from_pools`; 0.0.0.0/0 allows all addresses."
            collector.require_key(key_path, "allow_from", hint, "from_pools")
        _check_rule_ports(key_path, rule, collector)
        for pool in rule.from_pools:
            collector.check_reference((*key_path, "from_pools"), "pool", pool, spec.pools)
        if "networks" in rule.model_fields_set and not rule.networks:
            hint = "List the networks, or remove `networks` to apply the rule to all."
            collector.add_error((*key_path, "networks"), "`networks` is empty, which would not limit the rule", hint)
        for network in rule.networks:
            collector.check_reference((*key_path, "networks"), "network", network, spec.networks)


def check_policy(path: KeyPath, pool: Pool, collector: DiagnosticCollector) -> None:
    _check_rule_count(path, "egress", pool.egress or (), collector)
    for index, rule in enumerate(pool.egress or ()):
        key_path = (*path, "egress", index)
        if not rule.allow_to:
            collector.require_key(key_path, "allow_to", "Add the destination CIDRs; 0.0.0.0/0 allows all addresses.")
        _check_rule_ports(key_path, rule, collector)
    if (owner := collector.spec.owner) and pool.has_network_policy:
        key = "isolated" if pool.isolated else "egress"
        message = f"`{key}` cannot be set in a stack with `join`: its nodes need the security group of {owner.name}"
        collector.add_error((*path, key), message, f"Remove `{key}`, or move the pool to the file of {owner.name}.")


def count_policy_rules(spec: Spec) -> dict[KeyPath, int]:
    """Return an upper bound of the rules that each pool's `egress` and `isolated` add, by the pool's key path."""
    pools = {name: pool for name, pool in spec.pools.items() if pool.has_network_policy}
    pair_count = len({cidr for node in spec.distinct_nodes for cidr in node.settings.allowed_addresses})
    endpoint_count = sum(len(endpoint.ports) for endpoint in spec.endpoints.values())
    # For each other pool: one rule per direction and IP version.
    implicit_count = 4 * len(pools) + 2 * (len(spec.networks) + pair_count) + endpoint_count
    # Each port of a rule with `from_pools` also admits those pools' `allowed_addresses`.
    pool_rule_counts: Counter[str] = Counter()
    for node in spec.distinct_nodes:
        if node.path[0] == "pools" or node.settings.ingress != spec.pools[node.pool].ingress:
            pool_rule_counts[node.pool] += sum(rule.rule_count for rule in node.settings.ingress if rule.from_pools)
    return {
        ("pools", name, "isolated" if pool.isolated else "egress"): implicit_count
        + pool_rule_counts[name] * pair_count
        + len(spec.file.ssh.allow_from)
        + min(sum(rule.rule_count for rule in pool.egress or ()), MAX_INGRESS_RULES)
        for name, pool in pools.items()
    }


def _check_rule_count(
    path: KeyPath, key: str, rules: tuple[Ingress | Egress, ...], collector: DiagnosticCollector
) -> None:
    if (rule_count := sum(rule.rule_count for rule in rules)) > MAX_INGRESS_RULES:
        message = f"`{key}` expands to {rule_count:,} firewall rules, which exceeds the limit of {MAX_INGRESS_RULES:,}"
        collector.add_error((*path, key), message, "Use ranges of ports, and wider CIDRs.")


def _check_rule_ports(path: KeyPath, rule: Rule, collector: DiagnosticCollector) -> None:
    has_ports = rule.protocol in {"tcp", "udp", "sctp"}
    if has_ports and not rule.ports:
        collector.require_key(path, "ports", "Add the ports; 1-65535 allows all.", "protocol")
    if rule.ports and not has_ports:
        collector.add_error((*path, "ports"), f"the protocol {rule.protocol} has no ports", "Remove `ports`.")
