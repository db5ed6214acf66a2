"""Allow egress from a new cluster security group before any server boots, on a cloud that adds no egress rule."""

import pulumi

from oscluster import naming
from oscluster.engine.threads import run_in_thread
from oscluster.plan import Plan
from oscluster.plan.drift.default_egress import find_missing_egress
from oscluster.state.firewall_rules import CLUSTER_GROUP, SecurityGroupRule, get_rule_suffix
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.operations.drift import send_request

_GROUP_TYPE = "openstack:networking/secGroup:SecGroup"
_RULE_TYPE = "openstack:networking/secGroupRule:SecGroupRule"


class DefaultEgress:
    """A transformation for the Cluster. The engine creates the group's ports only after its hook has returned."""

    def __init__(self, plan: Plan, cloud: OpenStackClient) -> None:
        self._record, self._cloud = plan.next_record, cloud
        self._group_name = naming.get_component_name(plan.name, CLUSTER_GROUP)
        # An existing group needs IPv6 egress when it gets its IPv6 member rule.
        ipv6_rule = SecurityGroupRule(CLUSTER_GROUP, ip_version=6)
        is_adding_ipv6 = (
            CLUSTER_GROUP in plan.previous_record.security_groups and ipv6_rule not in plan.previous_record.rules
        )
        self._rule_suffix = f".{get_rule_suffix(ipv6_rule)}" if is_adding_ipv6 else None

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        is_group = args.type_ == _GROUP_TYPE and dict(args.props).get("name") == self._group_name
        is_rule = args.type_ == _RULE_TYPE and self._rule_suffix and args.name.endswith(self._rule_suffix)
        if not (is_group or is_rule):
            return None
        hook = pulumi.ResourceHook(f"oscluster-egress-{args.name}", self._run_hook)
        options = pulumi.ResourceOptions(hooks=pulumi.ResourceHookBinding(after_create=[hook]))
        return pulumi.ResourceTransformationResult(args.props, pulumi.ResourceOptions.merge(args.opts, options))

    async def _run_hook(self, args: pulumi.ResourceHookArgs) -> None:
        await run_in_thread(self._create_missing_rules, (args.new_inputs or {}).get("securityGroupId", args.id))

    def _create_missing_rules(self, group_id: str) -> None:
        group = self._cloud.get("network", f"security-groups/{group_id}")["security_group"]
        difference = find_missing_egress(self._record, group_id, group["security_group_rules"])
        for request in difference.requests if difference else ():
            send_request(self._cloud, request)
