"""Declare what an adopted cluster has in addition, and keep the settings that its stack file cannot express."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
from pulumi_openstack import compute, loadbalancer, networking

from oscluster import naming
from oscluster.formatting import to_camel_case, to_snake_case
from oscluster.plan import Plan
from oscluster.plan.resources.adopted import plan_adopted_resources
from oscluster.state.adoption import PORT_RETENTION, PRESERVED_INPUTS, SOURCE_GROUPS
from oscluster.state.exported_state import PropertyMap
from oscluster.state.resources import StateResource

from ..args import Managed
from ..component import Component
from ..node import Node

_SOURCE_CLASSES: Mapping[str, Any] = frozendict(
    SecGroup=networking.SecGroup, SecGroupRule=networking.SecGroupRule, ServerGroup=compute.ServerGroup
)
# Octavia does not clear these, so a member that is declared without them would differ after each refresh.
_MEMBER_INPUTS = ("name", "subnet_id", "monitor_address", "monitor_port")


class AdoptedResources:
    """The adopted part of a `Cluster`. For a stack that was not adopted, each method does nothing."""

    def __init__(self, plan: Plan) -> None:
        self._node_plans, self._plan = plan.nodes, plan_adopted_resources(plan)
        self._cluster_name = plan.name
        self._security_groups: list[pulumi.Resource] = []

    def extend_options(self, opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions | None:
        """Return the `Cluster`'s `opts` with the transformation of the adopted resources."""
        if not self._plan.resources:
            return opts
        return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(transformations=[self._transform]))

    def declare_source_groups(self, cluster: Component) -> None:
        """Declare the source's groups and rules from their stored inputs. Call it before any port is declared."""
        if self._plan.record is None:
            return
        component = Component(
            SOURCE_GROUPS, cluster.name, Managed(record=self._plan.record), cluster.get_child_options()
        )
        ids: dict[str, pulumi.Output[str]] = {}
        for stored in sorted(self._plan.source_resources, key=lambda each: each.kind == "SecGroupRule"):
            inputs = {
                to_snake_case(key): ids.get(value, value) if isinstance(value, str) else value
                for key, value in stored.inputs.items()
                if value and not key.startswith("__")
            }
            resource = _SOURCE_CLASSES[stored.kind](stored.name, **inputs, opts=component.get_child_options())
            ids[stored.id] = resource.id
            if stored.kind == "SecGroup":
                self._security_groups.append(resource)
        component.register_outputs({})

    def declare_port_retentions(self, nodes: Mapping[str, Node]) -> None:
        """Declare for each adopted server the dependent that keeps Nova from deleting its ports."""
        for name in self._plan.node_names:
            node, node_plan = nodes[name], self._node_plans[name]
            server = node_plan.existing_server or node_plan.server
            port_ids = [node.ports[network].id for network in server.networks if network in node.ports]
            inputs = {"serverId": node.server.id, "portIds": port_ids}
            pulumi.CustomResource(PORT_RETENTION, node.name, inputs, node.get_child_options(delete_before_replace=True))

    def _transform(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        is_moved = args.type_ == naming.CLUSTER and (args.name != self._cluster_name or args.opts.parent)
        if is_moved and self._plan.is_unfinished:
            # Its resources would have other URNs than the imported ones, and the engine would create a second cluster.
            raise pulumi.RunError(f"an adopted `Cluster` must be named {self._cluster_name!r}, and have no parent")
        if not (stored := self._plan.resources.get((args.type_, args.name))):
            return None
        props: dict[str, Any] = dict(args.props)
        if stored.kind == "Members":
            props["members"] = _keep_member_inputs(props["members"], stored.outputs.get("members") or ())
        options = pulumi.ResourceOptions(
            ignore_changes=_list_ignored_inputs(props, stored),
            # Neutron deletes a security group only after its ports.
            depends_on=self._security_groups if stored.kind in ("Port", "LoadBalancer") else None,
            retain_on_delete=stored.entry.get("retainOnDelete") if stored.kind == "ServerGroup" else None,
        )
        return pulumi.ResourceTransformationResult(props, pulumi.ResourceOptions.merge(args.opts, options))


def _list_ignored_inputs(props: Mapping[str, object], stored: StateResource) -> list[str]:
    """Return the preserved inputs, and those that the stack has never set.

    After a refresh the provider would clear the latter, and for one such as a volume's `snapshot_id` by a replacement.
    """
    stored_keys = stored.inputs.keys() - set(stored.inputs.get("__defaults") or ())
    unset_keys = {to_camel_case(key) for key, value in props.items() if value is None} - stored_keys
    return sorted(unset_keys.union(key for key in PRESERVED_INPUTS if key in stored.entry["ignoreChanges"]))


def _keep_member_inputs(
    members: Sequence[loadbalancer.MembersMemberArgs], stored_members: Sequence[PropertyMap]
) -> list[dict[str, object]]:
    stored_by_address = {member["address"]: member for member in stored_members}

    def get_stored_input(address: pulumi.Input[str], key: str) -> pulumi.Output[object]:
        output: pulumi.Output[str] = pulumi.Output.from_input(address)
        return output.apply(lambda text: stored_by_address.get(text, {}).get(to_camel_case(key)) or None)

    return [{key: get_stored_input(each.address, key) for key in _MEMBER_INPUTS} | vars(each) for each in members]
