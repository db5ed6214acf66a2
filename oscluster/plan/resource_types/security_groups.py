"""Neutron's security groups and their rules."""

from collections.abc import Iterator

from oscluster import naming
from oscluster.plan.drift import neutron
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resource_types.creation import Creation
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import ResourceType
from oscluster.state.firewall_rules import get_rule_suffix
from oscluster.state.record import StackRecord

_GROUP_FIELDS = ("id", "name", "description", "tags", "security_group_rules")
_RULE_CREATE_FIELDS = (
    "security_group_id direction ethertype protocol port_range_min port_range_max remote_ip_prefix remote_group_id"
)


def _list_rule_names(cluster: str, record: StackRecord) -> Iterator[str]:
    return (naming.get_child_name(cluster, get_rule_suffix(rule)) for rule in record.rules)


def _find_group_target(context: ImportContext, group: ApiFields) -> ImportTarget | None:
    cluster = context.spec.name
    firewall = context.by_name.get((naming.FIREWALL, cluster))
    name = naming.get_child_name(cluster, naming.get_child_suffix(group["name"], cluster))
    return ImportTarget(firewall, name, {"name": group["name"]}) if firewall else None


def _list_rule_targets(context: ImportContext) -> Iterator[ImportTarget]:
    """Yield only the rules that the spec declares: any other was created outside the stack."""
    if not (firewall := context.by_name.get((naming.FIREWALL, context.spec.name))):
        return
    groups = firewall.get_children_by_suffix("SecGroup")
    for rule in context.make_offline_plan().firewall.rules:
        remote_group = groups.get(rule.peer_group or "")
        if (group := groups.get(rule.group)) and (rule.source or remote_group):
            inputs = {
                "securityGroupId": group.id,
                "direction": rule.direction,
                "ethertype": f"IPv{rule.ip_version}",
                "protocol": rule.neutron_protocol,
                "portRangeMin": rule.ports and rule.ports.first,
                "portRangeMax": rule.ports and rule.ports.last,
                "remoteIpPrefix": rule.source or None,
                "remoteGroupId": remote_group and remote_group.id,
            }
            yield ImportTarget(firewall, naming.get_child_name(firewall.name, get_rule_suffix(rule)), inputs)


TYPES = (
    ResourceType(
        pulumi_class="SecGroup",
        noun="security group",
        kind=ResourceKind.SECURITY_GROUP,
        listing=Listing(service="network", path="security-groups", query={"fields": _GROUP_FIELDS}),
        has_ownership_tag=True,
        import_module="networking",
        attributes=neutron.SECURITY_GROUP_ATTRIBUTES,
        find_unmanaged=neutron.find_unmanaged_rules,
        list_names=lambda cluster, record: (naming.get_child_name(cluster, key) for key in record.security_groups),
        find_import_target=_find_group_target,
        creation=Creation("name description"),
    ),
    ResourceType(
        pulumi_class="SecGroupRule",
        noun="rule",
        listing=Listing(service="network", path="security-group-rules"),
        match_fields={
            "securityGroupId": "security_group_id",
            "direction": "direction",
            "ethertype": "ethertype",
            "protocol": "protocol",
            "portRangeMin": "port_range_min",
            "portRangeMax": "port_range_max",
            "remoteIpPrefix": "remote_ip_prefix",
            "remoteGroupId": "remote_group_id",
        },
        import_module="networking",
        is_deleted=neutron.is_rule_deleted,
        list_names=_list_rule_names,
        list_import_targets=_list_rule_targets,
        creation=Creation(_RULE_CREATE_FIELDS),
    ),
)
