"""Decide which security groups become the stack's: those that the file can express without changing their effect."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.rules import ALL_ADDRESSES, list_permissions, parse_rule
from oscluster.errors import Diagnostic
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.permissions import ALL_SERVICES, Permission, is_allowed

# The Kubernetes cloud controller attaches and deletes these groups by itself.
CONTROLLER_GROUP_PREFIX = "lb-sg-"


def list_groups(context: DiscoveryContext, port: ApiFields, group_ids: Set[str] | None = None) -> list[ApiFields]:
    """Return the visible security groups of `port`, limited to `group_ids` if that is given."""
    groups = context.live[ResourceKind.SECURITY_GROUP]
    return [groups[id_] for id_ in port["security_groups"] if id_ in groups and (group_ids is None or id_ in group_ids)]


def select_owned_groups(context: DiscoveryContext, endpoint_port_ids: Set[str]) -> set[str]:
    """Return the IDs of the groups whose rules the stack file takes over."""
    live = context.live
    ports = [*member.secured_ports for member in context.members]
    groups = {group["id"]: group for port in ports for group in list_groups(context, port)}
    cluster_port_ids = {port["id"] for port in ports} | endpoint_port_ids
    shared_ids = {
        *port["security_groups"] for port in live[ResourceKind.PORT].values() if port["id"] not in cluster_port_ids
    }
    references = {*node.settings.security_groups for node in context.file.distinct_nodes} if context.file else set()
    listed_ids = {*live.find_ids(ResourceKind.SECURITY_GROUP, reference) for reference in references}
    owned_ids = {
        id_
        for id_, group in groups.items()
        if context.owns(group)
        and id_ not in listed_ids
        and group["name"] != "default"
        and not group["name"].startswith(CONTROLLER_GROUP_PREFIX)
    }
    for id_ in [id_ for id_, group in groups.items() if group.get("stateful") is False]:
        message = f"{context.format_resource(ResourceKind.SECURITY_GROUP, id_)} is stateless"
        context.errors.append(Diagnostic(message, "Neutron allows no stateful group, as the stack's are, beside it."))
    # A group that stays existing can be the reason for another.
    while reasons := _find_exclusion_reasons(context, owned_ids, shared_ids):
        for id_, reason in reasons.items():
            context.add_omission(
                f"{context.format_resource(ResourceKind.SECURITY_GROUP, id_)} stays existing: {reason}"
            )
        owned_ids -= reasons.keys()
    return owned_ids


def _find_exclusion_reasons(context: DiscoveryContext, owned_ids: Set[str], shared_ids: Set[str]) -> dict[str, str]:
    """Return why each group of `owned_ids` that cannot become the stack's cannot."""
    reasons = dict.fromkeys(sorted(owned_ids & shared_ids), "other ports use it")
    reasons |= dict.fromkeys(sorted(owned_ids & context.live.shared_ids), "it is shared with other projects")
    for group_id, group in context.live[ResourceKind.SECURITY_GROUP].items():
        for rule in group["security_group_rules"]:
            remote_id = rule["remote_group_id"]
            if group_id not in owned_ids:
                if remote_id in owned_ids:
                    reasons.setdefault(remote_id, f"a rule of the group {group['name']} refers to it")
            elif not parse_rule(rule):
                reasons.setdefault(group_id, f"no key expresses its rule {rule['id']}, such as for one ICMP type")
            elif remote_id and remote_id not in owned_ids:
                reasons.setdefault(group_id, f"its rule {rule['id']} refers to a group that stays existing")
    for pool, members in context.members_by_pool.items():
        if (egress := find_egress(context, members, owned_ids)) is not None:
            for group in _list_distinct_groups(context, members, owned_ids):
                if not all(is_allowed(egress, *each) for each in list_permissions([group], "egress")):
                    reasons.setdefault(group["id"], f"its egress rules apply to only some ports of {pool}")
    return reasons


def _list_distinct_groups(context: DiscoveryContext, members: Sequence[Member], ids: Set[str]) -> Iterable[ApiFields]:
    ports = [*member.secured_ports for member in members]
    return {group["id"]: group for port in ports for group in list_groups(context, port, ids)}.values()


def find_egress(context: DiscoveryContext, members: Sequence[Member], owned_ids: Set[str]) -> set[Permission] | None:
    """Return the egress that `owned_ids` allow on every port of `members`, or None if no port is restricted."""
    # Ports with the same groups have the same permissions.
    ports_by_groups: dict[frozenset[str], list[ApiFields]] = defaultdict(list)
    for port in [*member.secured_ports for member in members]:
        ports_by_groups[frozenset(port["security_groups"])].append(port)
    allowed, is_restricted = [], False
    for ports in ports_by_groups.values():
        allowed.append(permissions := list_permissions(list_groups(context, ports[0]), "egress"))
        versions = {"IPv6" if ":" in ip["ip_address"] else "IPv4" for port in ports for ip in port["fixed_ips"]}
        is_restricted |= not all(is_allowed(permissions, ALL_SERVICES, ALL_ADDRESSES[version]) for version in versions)
    if not is_restricted:
        return None
    owned = list_permissions(_list_distinct_groups(context, members, owned_ids), "egress")
    return {each for each in owned if all(is_allowed(permissions, *each) for permissions in allowed)}
