"""The resources that only an adopted stack has. Each is derived from its entry in the state."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from oscluster.plan.plan import Plan
from oscluster.state.adoption import SOURCE_GROUPS, SourceGroupsRecordInput, has_unfinished_hook, is_adopted_entry
from oscluster.state.digests import compute_digest
from oscluster.state.firewall_rules import get_rule_suffix
from oscluster.state.resources import StateResource


@dataclass(frozen=True, kw_only=True)
class AdoptedPlan:
    resources: Mapping[tuple[str, str], StateResource] = frozendict()
    """The adopted resources and their replacements, by type token and logical name."""
    record: SourceGroupsRecordInput | None = None
    """None if the stack has no source groups."""
    source_resources: tuple[StateResource, ...] = ()
    """The groups and rules under `SOURCE_GROUPS` that stay."""
    removed_resources: tuple[StateResource, ...] = ()
    is_unfinished: bool = False
    """Whether no update has kept any of the imported resources yet."""
    node_names: tuple[str, ...] = ()
    """The nodes that need a `PortRetention`. It stays after a replacement, which the engine may skip."""


def plan_adopted_resources(plan: Plan) -> AdoptedPlan:
    if not (adopted := [each for each in plan.previous_record.resources if is_adopted_entry(each.entry)]):
        return AdoptedPlan()
    sources = [each for each in adopted if each.parent and each.parent.kind == SOURCE_GROUPS]
    record: SourceGroupsRecordInput | None = next((each.parent.record_input for each in sources if each.parent), None)
    nodes = plan.previous_record.nodes.items()
    port_ids = {name: {network: port.id for network, port in node.ports.items()} for name, node in nodes}
    digests = compute_firewall_digests(plan, port_ids).items()
    is_unchanged = not record or all(record["firewalls"].get(id_, digest) == digest for id_, digest in digests)
    server_group_ids = set(map(plan.previous_record.server_group_ids.get, plan.next_record.server_group_keys))
    # The file allows all that the source's rules do. Once it changes, they could keep open what it closes.
    # Their groups stay attached, since a rule outside the stack may name one as its remote group.
    removed = [
        each
        for each in sources
        if (each.kind == "SecGroupRule" and not is_unchanged)
        or (each.kind == "ServerGroup" and each.id not in server_group_ids)
    ]
    adopted_ids, removed_ids = {each.id for each in adopted}, {each.id for each in removed}
    return AdoptedPlan(
        resources={(each.entry["type"], each.name): each for each in adopted},
        record=record or SourceGroupsRecordInput(firewalls={}),
        source_resources=tuple(each for each in sources if each.id not in removed_ids),
        removed_resources=tuple(removed),
        is_unfinished=all(has_unfinished_hook(each.entry) for each in adopted),
        node_names=tuple(
            name for name, node in nodes if name in plan.nodes and node.server and node.server.id in adopted_ids
        ),
    )


def compute_firewall_digests(plan: Plan, port_ids: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Return the digest of the groups and rules of each port, by its ID. `port_ids` is by node and network."""
    rules = defaultdict(list)
    for rule in plan.firewall.rules:
        rules[rule.group].append(get_rule_suffix(rule))
    group_digests = {group: compute_digest([group, *sorted(rules[group])]) for group in plan.firewall.groups}
    return {
        port_id: compute_digest(sorted(group_digests[group] for group in port.groups))
        for name, node in plan.nodes.items()
        for network, port in node.ports.items()
        if (port_id := port_ids.get(name, {}).get(network))
    }
