"""Convert the egress rules of a pool's security groups."""

from collections.abc import Sequence

from oscluster.convert.common.networks import read_ingress_rule
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import EgressRuleConfig
from oscluster.convert.heat.resource_index import ResourceIndex
from oscluster.convert.heat.security_groups import SECURITY_GROUP_TYPE, has_remote_group
from oscluster.convert.heat.stack import SECURITY_GROUP_RULE_TYPE, Resource


def read_pool_egress(
    resources: ResourceIndex, groups_by_server: Sequence[Sequence[object]]
) -> list[EgressRuleConfig] | None:
    """Return the `egress` of a pool whose servers have these groups, or None if it is unrestricted."""
    groups = [[resources.resolve_name(each, SECURITY_GROUP_TYPE) for each in server] for server in groups_by_server]
    sources = {
        group: _list_egress_sources(resources, group)
        for server in groups
        for group in server
        if isinstance(group, Resource) and group.type_name == SECURITY_GROUP_TYPE
    }
    # Heat deletes the default egress rules only from a group that has an inline egress rule.
    restricted_groups = [group for group in sources if any(map(_is_egress, group.properties.get_maps("rules")))]
    rule_sources = [source for group_sources in sources.values() for source in group_sources]
    if not all(server and all(group in restricted_groups for group in server) for server in groups):
        for source, _ in rule_sources:
            source.notes.add_omission("an egress rule: another rule of the pool allows all egress", source.location)
        return None
    rules = [rule for source, protocol in rule_sources if (rule := _read_rule(source, protocol))]
    if any(rule == {"protocol": "any", "allow_to": ["0.0.0.0/0"]} for rule in rules):
        return None
    if any(set(server) != sources.keys() for server in groups):
        source = rule_sources[0][0]
        source.notes.add_assumption("each node has the egress rules of all nodes of its pool", source.location)
    return list({repr(rule): rule for rule in rules}.values())


def _is_egress(rule: SourceMap) -> bool:
    return rule.get("direction") == "egress"


def _list_egress_sources(resources: ResourceIndex, group: Resource) -> list[tuple[SourceMap, str]]:
    """Return each egress rule of `group` with its default protocol."""
    rule_resources = resources.find_referrers(group, SECURITY_GROUP_RULE_TYPE, "security_group")
    sources = [(rule, "any") for rule in group.properties.get_maps("rules")]
    sources += [(rule.properties, "tcp") for rule in rule_resources]
    return [(rule, protocol) for rule, protocol in sources if _is_egress(rule)]


def _read_rule(source: SourceMap, default_protocol: str) -> EgressRuleConfig | None:
    if has_remote_group(source):
        return None  # Egress to the cluster's nodes is always allowed.
    default_cidr = "::/0" if source.get_string("ethertype") == "IPv6" else "0.0.0.0/0"
    if not (rule := read_ingress_rule(source, default_protocol, default_cidr)):
        return None
    if "ports" in rule:
        return EgressRuleConfig(ports=rule["ports"], protocol=rule["protocol"], allow_to=rule["allow_from"])
    return EgressRuleConfig(protocol=rule["protocol"], allow_to=rule["allow_from"])
