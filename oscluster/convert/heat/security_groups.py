"""Convert the security groups of a Heat server's ports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

from oscluster.convert.common.ingress import deduplicate_rules, intersect_rules, is_rule_covered
from oscluster.convert.common.networks import read_ingress_rule
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import IngressRuleConfig, NodeConfig
from oscluster.convert.heat.resource_index import ResourceIndex
from oscluster.convert.heat.stack import SECURITY_GROUP_RULE_TYPE, Resource

SECURITY_GROUP_TYPE = "OS::Neutron::SecurityGroup"
DEFAULT_GROUP = "default"  # Neutron applies it to a port that sets no security groups.


@dataclass(frozen=True, kw_only=True)
class PortFirewall:
    """The security groups of one port that has port security."""

    network: str
    config: NodeConfig
    is_isolated: bool
    """True if only the cluster's nodes can reach the port."""


def read_security_groups(resources: ResourceIndex, references: Iterable[object]) -> NodeConfig:
    """Return `ingress` for the groups in `references` that the template creates, and `security_groups` for the rest."""
    groups = [resources.resolve_name(reference, SECURITY_GROUP_TYPE) for reference in references]
    rules: list[IngressRuleConfig | None] = []
    for group in groups:
        if isinstance(group, Resource) and group.type_name == SECURITY_GROUP_TYPE:
            resources.consume_properties(group).mark_read("name", "description")
            rule_resources = resources.find_referrers(group, SECURITY_GROUP_RULE_TYPE, "security_group")
            # Inline rules and rule resources have different default protocols in Heat.
            rules += [_read_rule(rule, "any") for rule in group.properties.get_maps("rules")]
            rules += [_read_rule(resources.consume_properties(rule), "tcp") for rule in rule_resources]
    return NodeConfig(
        ingress=deduplicate_rules(list(filter(None, rules))),
        security_groups=list(dict.fromkeys(group for group in groups if isinstance(group, str))),
    )


def merge_port_firewalls(server: Resource, firewalls: Sequence[PortFirewall]) -> NodeConfig:
    """Return the rules and groups that all reachable ports in `firewalls` share, and each port's other rules.

    An existing group that only some ports have is reported: `security_groups` applies to every port.
    """
    if not firewalls:
        return NodeConfig()
    reachable_firewalls = [firewall for firewall in firewalls if not firewall.is_isolated] or firewalls
    configs = [firewall.config for firewall in reachable_firewalls]
    rules = reduce(intersect_rules, (config["ingress"] for config in configs))
    groups = [
        group for group in configs[0]["security_groups"] if all(group in other["security_groups"] for other in configs)
    ]
    port_rules: list[IngressRuleConfig] = []
    for firewall in firewalls:
        port_rules += [
            {**rule, "networks": [firewall.network]}
            for rule in firewall.config["ingress"]
            if not is_rule_covered(rule, rules)
        ]
        for group in firewall.config["security_groups"]:
            if group not in groups:
                message = (
                    f"security group `{group}` on `{firewall.network}`: it would apply to the node's other ports too"
                )
                server.properties.notes.add_omission(message, server.location)
    return NodeConfig(ingress=rules + port_rules, security_groups=groups)


def has_remote_group(rule: SourceMap) -> bool:
    return bool(rule.get("remote_mode") == "remote_group_id" or rule.get("remote_group_id") or rule.get("remote_group"))


def _read_rule(rule: SourceMap, default_protocol: str) -> IngressRuleConfig | None:
    rule.mark_read("description")
    ethertype = rule.get_string("ethertype")
    if rule.get_string("direction") == "egress":
        rule.mark_read(*rule)  # `egress` converts or reports it.
    elif has_remote_group(rule):
        rule.notes.add_omission("a rule for a remote group: all traffic between nodes is allowed", rule.location)
    else:
        return read_ingress_rule(rule, default_protocol, "::/0" if ethertype == "IPv6" else "0.0.0.0/0")
    return None
