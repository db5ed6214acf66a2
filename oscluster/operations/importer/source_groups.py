"""Assign the source's security groups and server groups to the groups of the stack file, or else to `SOURCE_GROUPS`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from oscluster.cloud.orphans import Attributes, OrphanFinder, matches_value
from oscluster.operations.importer.object_matcher import CloudObject
from oscluster.plan.drift.default_egress import is_default_egress
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.state.exported_state import PropertyMap
from oscluster.state.resources import StateResource

_RULE_FIELDS = RESOURCE_TYPES["SecGroupRule"].match_fields


def match_security_groups(
    declared: Sequence[StateResource], finder: OrphanFinder, owned_ids: Collection[str]
) -> dict[str, CloudObject]:
    """Return the objects of the `declared` groups and rules that exist, by placeholder ID.

    A source group stands for a declared one if it has the same ports, and no rule that the declared one lacks.
    """
    declared_ports, actual_ports = defaultdict(set), defaultdict(set)
    for port in (each for each in declared if each.kind == "Port"):
        for group_id in port.inputs.get("securityGroupIds", ()):
            declared_ports[group_id].add(port.id)
    for port_id, attributes in finder.list_resources("Port").items():
        for group_id in attributes.get("security_groups") or ():
            actual_ports[group_id].add(port_id)
    sources = {id_: each for id_, each in finder.list_resources("SecGroup").items() if id_ in owned_ids}
    rules = [each for each in declared if each.kind == "SecGroupRule"]
    matches: dict[str, CloudObject] = {}
    for group in (each for each in declared if each.kind == "SecGroup"):
        group_rules = [rule for rule in rules if rule.inputs["securityGroupId"] == group.id]
        for source_id, source in sources.items():
            if source_id in declared_ports or actual_ports[source_id] != declared_ports[group.id]:
                continue
            ids = {placeholder: match.id for placeholder, match in matches.items()} | {group.id: source_id}
            if (rule_matches := _match_rules(group, group_rules, source, ids)) is not None:
                matches |= {group.id: CloudObject(source_id, sources.pop(source_id))} | rule_matches
                break
    return matches


def _match_rules(
    group: StateResource, rules: Sequence[StateResource], source: Attributes, ids: Mapping[str, str]
) -> dict[str, CloudObject] | None:
    """Return the rules of `source` by the placeholder of their equal in `rules`, or None if one has no equal."""
    has_default_egress, matches = not group.inputs.get("deleteDefaultRules"), {}
    if has_default_egress and not any(map(is_default_egress, source["security_group_rules"])):
        return None
    for actual in source["security_group_rules"]:
        if rule := next((each for each in rules if _is_same_rule(each.inputs, actual, ids)), None):
            matches[rule.id] = CloudObject(actual["id"], actual)
        elif not (has_default_egress and is_default_egress(actual)):
            return None
    return matches


def _is_same_rule(inputs: PropertyMap, actual: Attributes, ids: Mapping[str, str]) -> bool:
    return not actual.get("remote_address_group_id") and all(
        matches_value(ids.get(inputs.get(key, ""), inputs.get(key)), actual.get(field))
        for key, field in _RULE_FIELDS.items()
    )


def list_shared_server_groups(declared: Sequence[StateResource], owned_ids: Collection[str]) -> set[str]:
    """Return the IDs of the server groups that must outlive a pool: another pool uses them, or the stack only does."""
    pool_counts = Counter(each.id for each in declared if each.kind == "ServerGroup")
    return {id_ for id_, pool_count in pool_counts.items() if pool_count > 1 or id_ not in owned_ids}


def list_source_resources(
    finder: OrphanFinder, group_ids: Collection[str]
) -> Iterator[tuple[str, CloudObject, PropertyMap]]:
    """Yield the Pulumi class, object and inputs of each group in `group_ids`, and of the security groups' rules."""
    for id_, group in finder.list_resources("ServerGroup").items():
        if id_ in group_ids:
            yield "ServerGroup", CloudObject(id_, group), {"name": group["name"], "policies": group["policies"][0]}
    groups = {id_: group for id_, group in finder.list_resources("SecGroup").items() if id_ in group_ids}
    for id_, group in groups.items():
        yield "SecGroup", CloudObject(id_, group), {"name": group["name"]}
    for rule in (rule for group in groups.values() for rule in group["security_group_rules"]):
        inputs = {key: rule[field] for key, field in _RULE_FIELDS.items() if rule.get(field)}
        yield "SecGroupRule", CloudObject(rule["id"], rule), inputs
