"""Map the plan of the firewall to arguments."""

from oscluster.naming import OwnershipTags
from oscluster.plan.resources.plans import FirewallPlan

from ..args import Managed
from ..firewall import EgressRuleArgs, FirewallArgs, IngressRuleArgs


def build_firewall_args(plan: FirewallPlan, tags: OwnershipTags) -> FirewallArgs:
    ingress: dict[str, list[IngressRuleArgs]] = {group: [] for group in plan.groups}
    egress: dict[str, list[EgressRuleArgs]] = {group: [] for group in plan.groups_without_defaults}
    for rule in plan.rules:
        cidr, ports, remote_group = rule.source or None, rule.ports and str(rule.ports), rule.remote_group or None
        protocol, version = rule.protocol, rule.ip_version
        if rule.direction == "egress":
            egress[rule.group].append(
                EgressRuleArgs(
                    destination=cidr, remote_group=remote_group, ports=ports, protocol=protocol, ip_version=version
                )
            )
        else:
            ingress[rule.group].append(
                IngressRuleArgs(
                    source=cidr, remote_group=remote_group, ports=ports, protocol=protocol, ip_version=version
                )
            )
    return FirewallArgs(groups=ingress, egress=egress, managed=Managed(ownership_tags=tags))
