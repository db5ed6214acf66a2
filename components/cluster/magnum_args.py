"""Map the Magnum plans to arguments."""

from collections.abc import Mapping

from oscluster.plan.magnum.plans import ClusterPlan, NodeGroupPlan, TemplatePlan
from oscluster.state.record_inputs import (
    MagnumClusterRecordInput,
    MagnumNodeGroupRecordInput,
    MagnumTemplateRecordInput,
)

from ..magnum_cluster import MagnumClusterArgs
from ..magnum_common import ManagedNodeGroup
from ..magnum_node_group import MagnumNodeGroupArgs
from ..magnum_template import MagnumTemplate, MagnumTemplateArgs, ManagedMagnumTemplate
from ..network import Network

# `model_dump` copies the other keys of the stack file, which have the same names as the arguments.


def build_template_args(plan: TemplatePlan, networks: Mapping[str, Network]) -> MagnumTemplateArgs:
    settings = plan.settings
    return MagnumTemplateArgs(
        **settings.model_dump(exclude={"state", "network", "external_network"}),
        network=networks.get(settings.network or "", settings.network),
        external_network_id=plan.external_network_id,
        version=plan.version,
        managed=ManagedMagnumTemplate(
            record=MagnumTemplateRecordInput(name=plan.name, settings=dict(plan.recorded)),
            kept_versions=plan.kept_versions,
            labels_to_encrypt=plan.labels_to_encrypt,
        ),
    )


def build_cluster_args(
    plan: ClusterPlan, templates: Mapping[str, MagnumTemplate], networks: Mapping[str, Network]
) -> MagnumClusterArgs:
    settings = plan.settings
    template = templates.get(settings.template or "")
    record = MagnumClusterRecordInput(
        name=plan.name,
        fixed=dict(plan.immutable_settings),
        template=settings.template or "",
        borrowed="" if template else plan.template_id,
    )
    return MagnumClusterArgs(
        **settings.model_dump(exclude={"state", "network", "template", "node_count", "node_groups", "timeout"}),
        network=networks.get(settings.network or "", settings.network),
        template_id=template.template_id if template else plan.template_id,
        node_count=plan.size.count,
        node_groups={group.name: _build_node_group_args(group) for group in plan.groups.values()},
        timeout_minutes=settings.timeout,
        managed=ManagedNodeGroup(
            record=record, ignores_count=plan.size.ignores_count, labels_to_encrypt=plan.labels_to_encrypt
        ),
    )


def _build_node_group_args(plan: NodeGroupPlan) -> MagnumNodeGroupArgs:
    size = plan.size
    record = MagnumNodeGroupRecordInput(name=plan.name, fixed=dict(plan.immutable_settings))
    if size.autoscaled and not (size.min_count or size.max_count):
        record["has_bounds"] = True  # The provider stores `min_count: 0` and an unset bound identically.
    return MagnumNodeGroupArgs(
        **plan.settings.model_dump(exclude={"state", "count", "min_count", "max_count"}),
        count=size.count,
        min_count=size.min_count,
        max_count=size.max_count,
        managed=ManagedNodeGroup(
            record=record, ignores_count=size.ignores_count, labels_to_encrypt=plan.labels_to_encrypt
        ),
    )
