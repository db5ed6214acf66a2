"""Magnum's templates, clusters and node groups."""

from collections.abc import Iterator
from functools import partial

from oscluster import naming
from oscluster.plan.drift import magnum
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import ResourceType, predict_removals
from oscluster.state.record import StackRecord

_LOST_MAGNUM_HINT = "Run `pulumi refresh`; the next `pulumi up` then creates a replacement."


def _list_template_names(cluster: str, record: StackRecord) -> Iterator[str]:
    for name, template in record.magnum.templates.items():
        yield from (naming.get_nested_name(cluster, name, version) for version in template.versions)


def _list_cluster_names(cluster: str, record: StackRecord) -> Iterator[str]:
    return (naming.get_component_name(cluster, name) for name in record.magnum.clusters)


def _list_node_group_names(cluster: str, record: StackRecord) -> Iterator[str]:
    for name, magnum_cluster in record.magnum.clusters.items():
        yield from (naming.get_nested_name(cluster, name, group) for group in magnum_cluster.groups)


TYPES = (
    ResourceType(
        pulumi_class="ClusterTemplate",
        noun="Magnum template",
        kind=ResourceKind.MAGNUM_TEMPLATE,
        listing=Listing(service="container-infra", path="clustertemplates", id_field="uuid"),
        id_format="{uuid}",
        loss_hint=_LOST_MAGNUM_HINT,
        list_names=_list_template_names,
    ),
    ResourceType(
        pulumi_class="Cluster",
        noun="Magnum cluster",
        kind=ResourceKind.MAGNUM_CLUSTER,
        listing=Listing(service="container-infra", path="clusters/detail", id_field="uuid"),
        id_format="{uuid}",
        match_fields={"name": "name", "clusterTemplateId": "cluster_template_id"},
        destructive_changes=("Magnum cluster",),
        attributes=magnum.CLUSTER_ATTRIBUTES,
        loss_hint=_LOST_MAGNUM_HINT,
        list_names=_list_cluster_names,
        predict_steps=partial(predict_removals, _list_cluster_names),
    ),
    ResourceType(
        pulumi_class="NodeGroup",
        noun="Magnum node group",
        listing=Listing(service="container-infra", path="clusters/{clusterId}/nodegroups", id_field="uuid"),
        id_format="{clusterId}/{uuid}",
        destructive_changes=("Magnum node group",),
        attributes=magnum.NODE_GROUP_ATTRIBUTES,
        is_deleted=magnum.is_node_group_deleted,
        find_embedded=magnum.find_node_group,
        loss_hint=_LOST_MAGNUM_HINT,
        list_names=_list_node_group_names,
        predict_steps=partial(predict_removals, _list_node_group_names),
    ),
)
