"""Read the `MagnumRecord` from Pulumi's state."""

import json
from collections.abc import Iterator

from oscluster import naming
from oscluster.redaction import SECRET_SIGNATURE_KEY, is_secret
from oscluster.state.magnum_record import ClusterRecord, MagnumRecord, NodeGroupRecord, SizeRecord, TemplateRecord
from oscluster.state.record_inputs import (
    MagnumClusterRecordInput,
    MagnumNodeGroupRecordInput,
    MagnumTemplateRecordInput,
)
from oscluster.state.resources import StateResource


def read_magnum_record(root: StateResource) -> MagnumRecord:
    """Return the Magnum resources under the `Cluster` component `root`, ignoring components without a resource."""
    return MagnumRecord(
        templates={
            name: _read_template(component)
            for name, component in root.get_components_by_name(naming.MAGNUM_TEMPLATE).items()
            if component.get_child("ClusterTemplate")
        },
        clusters={
            name: _read_cluster(component, cluster)
            for name, component in root.get_components_by_name(naming.MAGNUM_CLUSTER).items()
            if (cluster := component.get_existing_child("Cluster"))
        },
        unencrypted_labels=dict(_read_unencrypted_labels(root)),
    )


def is_unread(resource: StateResource) -> bool:
    """Return whether the create of a cluster or node group failed before the provider read it back.

    A failed update also leaves `initErrors`, but keeps the outputs.
    """
    return bool(resource.entry.get("initErrors")) and not resource.outputs.get("createdAt")


def _read_unencrypted_labels(parent: StateResource) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the ID and `labels` output of each Magnum resource whose `labels` input has a secret in plaintext."""
    for child in parent.children:
        if child.kind in (naming.MAGNUM_TEMPLATE, naming.MAGNUM_CLUSTER, naming.MAGNUM_NODE_GROUP):
            yield from _read_unencrypted_labels(child)
        elif (labels := child.inputs.get("labels")) and SECRET_SIGNATURE_KEY not in labels:
            plaintext = child.outputs.get("labels", {}).get("plaintext")
            if plaintext and any(is_secret(*label) for label in labels.items()):
                yield child.id.rpartition("/")[2], json.loads(plaintext)


def _read_template(component: StateResource) -> TemplateRecord:
    record_input: MagnumTemplateRecordInput = component.record_input
    templates = component.get_children_by_suffix("ClusterTemplate")
    return TemplateRecord({version: template.id for version, template in templates.items()}, record_input["settings"])


def _read_cluster(component: StateResource, cluster: StateResource) -> ClusterRecord:
    record_input: MagnumClusterRecordInput = component.record_input
    return ClusterRecord(
        immutable_settings=record_input["fixed"],
        size=_read_size(component, cluster),
        template=record_input["template"],
        template_id=cluster.outputs.get("clusterTemplateId", ""),
        existing_template_id=record_input["borrowed"],
        groups={
            name: read_node_group(child, group)
            for name, child in component.get_components_by_name(naming.MAGNUM_NODE_GROUP).items()
            if (group := child.get_existing_child("NodeGroup"))
        },
        id=cluster.id,
        is_unread=is_unread(cluster),
    )


def read_node_group(component: StateResource, group: StateResource) -> NodeGroupRecord:
    record_input: MagnumNodeGroupRecordInput = component.record_input
    size = _read_size(component, group, record_input.get("has_bounds", False))
    return NodeGroupRecord(record_input["fixed"], size, group.id.rpartition("/")[2], is_unread(group))


def _read_size(component: StateResource, resource: StateResource, has_bounds: bool = False) -> SizeRecord:
    """Read the counts from the outputs of `resource`, because the engine compares new inputs with old outputs."""
    stored_count, min_count, max_count = (
        int(resource.outputs.get(key) or 0) for key in ("nodeCount", "minNodeCount", "maxNodeCount")
    )
    stash = component.get_child("Stash")
    return SizeRecord(
        desired_count=int(stash.inputs["input"]) if stash else stored_count,
        stored_count=stored_count,
        min_count=min_count,
        max_count=max_count or None,
        has_bounds=bool(min_count or max_count or has_bounds),
    )
