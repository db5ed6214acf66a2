"""Plan Magnum clusters. Only the node count and the template of an existing cluster can change."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from oscluster import naming
from oscluster.plan import api_objects
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.magnum.health import REFRESH_HINT, find_failures, get_live_node_groups
from oscluster.plan.magnum.labels import get_labels_to_encrypt
from oscluster.plan.magnum.node_groups import (
    check_autoscaling_removal,
    get_default_group_size,
    plan_node_groups,
    plan_resize,
)
from oscluster.plan.magnum.plans import DEFAULT_WORKERS, ClusterPlan, NodeCountPlan, TemplatePlan
from oscluster.plan.magnum.settings import (
    check_immutable_settings,
    check_names,
    check_still_declared,
    reject_unread,
    report_missing_resource,
    serialize_settings,
)
from oscluster.spec.models.magnum import MagnumCluster, filter_present
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.digests import get_changed_keys
from oscluster.state.magnum_record import ClusterRecord

_PATH = ("magnum", "clusters")
# A cluster copies these settings from its template at creation.
_INHERITED_KEYS = {
    *("flavor", "master_flavor", "keypair", "network", "subnet"),
    *("floating_ip", "master_load_balancer", "docker_volume_size_gb"),
}
_API_FIELDS = {"flavor": "flavor_id", "master_flavor": "master_flavor_id", "keypair": "keypair_id"}


class _ResolvedTemplate(NamedTuple):
    id: str
    settings: Mapping[str, object] | None = None
    """By stack file key; None if unknown."""
    labels: Mapping[str, object] | None = None


def plan_clusters(context: PlanContext, templates: Mapping[str, TemplatePlan]) -> dict[str, ClusterPlan]:
    declared = context.spec.file.magnum.clusters
    check_still_declared(context, _PATH, ResourceKind.MAGNUM_CLUSTER, context.record.magnum.clusters, declared)
    return {
        name: _plan_cluster(context, name, cluster, templates.get(cluster.template or ""))
        for name, cluster in filter_present(declared).items()
    }


def _plan_cluster(
    context: PlanContext, name: str, cluster: MagnumCluster, managed_template: TemplatePlan | None
) -> ClusterPlan:
    path, previous = (*_PATH, name), context.record.magnum.clusters.get(name)
    context.list_resources(ResourceKind.MAGNUM_CLUSTER, *([previous.id] if previous else []))
    cloud_clusters = context.get_resources_by_id(ResourceKind.MAGNUM_CLUSTER)
    live = cloud_clusters.get(previous.id) if cloud_clusters and previous else None
    if managed_template:
        template = _ResolvedTemplate(
            managed_template.id, managed_template.settings.get_settings(), managed_template.settings.labels
        )
    else:
        template = _resolve_existing_template(context, path, cluster.template or "", previous)
    labels = {**(live.attributes["labels"] if live else {}), **(template.labels or {}), **cluster.labels}
    plan = ClusterPlan(
        name=name,
        settings=_apply_defaults(cluster, template),
        size=get_default_group_size(cluster.node_count, labels),
        template_id=template.id,
        uses_existing_template=not managed_template,
        groups=plan_node_groups(context, path, cluster, previous, live),
        immutable_settings=serialize_settings(context, cluster.get_settings("template", "node_count", "timeout")),
        location=context.spec.get_location(*path),
    )
    if not previous:
        _check_new_cluster(context, path, plan, template)
        return replace(plan, size=replace(plan.size, ignores_count="node_count" not in cluster.model_fields_set))
    check_immutable_settings(
        context, path, ResourceKind.MAGNUM_CLUSTER, previous.immutable_settings, plan.immutable_settings
    )
    if cloud_clusters is not None and not live:
        report_missing_resource(context, path, ResourceKind.MAGNUM_CLUSTER, previous.id)
    elif previous.is_unread:
        reject_unread(context, path, ResourceKind.MAGNUM_CLUSTER, previous.id, live.attributes if live else None)
    plan = replace(
        plan,
        size=_plan_worker_count(context, (*path, "node_count"), plan, previous, live, template),
        labels_to_encrypt=get_labels_to_encrypt(context, path, previous.id, live.attributes if live else None),
        upgrades=template.id != (live.attributes["cluster_template_id"] if live else previous.template_id),
    )
    if plan.upgrades:
        _add_upgrade_warnings(context, path, plan, previous, managed_template)
    return replace(plan, status=live.attributes["status"], faults=tuple(find_failures(plan, live))) if live else plan


def _plan_worker_count(
    context: PlanContext,
    path: KeyPath,
    plan: ClusterPlan,
    previous: ClusterRecord,
    live: CloudResource[api_objects.MagnumCluster] | None,
    template: _ResolvedTemplate,
) -> NodeCountPlan:
    """Return the size of the default node group of an existing cluster."""
    live_group = get_live_node_groups(live).get(DEFAULT_WORKERS)
    live_count = live_group.get("node_count") if live_group else None
    if "node_count" not in plan.settings.model_fields_set:
        current_count = previous.size.stored_count if live_count is None else live_count
        return NodeCountPlan(
            count=previous.size.desired_count, autoscaled=True, current_count=current_count, ignores_count=True
        )
    size = plan_resize(context, path, plan.size, previous.size, live_count)
    if live and template.labels is not None and template.id != live.attributes["cluster_template_id"]:
        recorded = context.record.magnum.templates.get(previous.template)
        recorded_labels = (
            {key.removeprefix("labels."): text for key, text in recorded.settings.items()} if recorded else {}
        )
        was_autoscaled, is_autoscaled = (
            get_default_group_size(size.count, {**labels, **plan.settings.labels}).autoscaled
            for labels in (recorded_labels or live.attributes["labels"], template.labels)
        )
        if was_autoscaled and not is_autoscaled:
            check_autoscaling_removal(context, path, size, previous.size)
    return size


def _resolve_existing_template(
    context: PlanContext, path: KeyPath, name: str, previous: ClusterRecord | None
) -> _ResolvedTemplate:
    """Resolve `name`, reusing the ID in `previous`, so that a new template with that name starts no upgrade."""
    if previous and previous.existing_template_id and previous.template == name:
        return _ResolvedTemplate(previous.existing_template_id)
    resource = context.find_resource(ResourceKind.MAGNUM_TEMPLATE, name, (*path, "template"))
    if not resource or not resource.attributes:
        return _ResolvedTemplate(name)
    return _ResolvedTemplate(
        resource.id,
        {key: resource.attributes.get(api_field) for key, api_field in _API_FIELDS.items()},
        resource.attributes["labels"],
    )


def _apply_defaults(cluster: MagnumCluster, template: _ResolvedTemplate) -> MagnumCluster:
    """Return `cluster` with the settings that Magnum requires but has no default for."""
    defaults: dict[str, object] = {}
    if cluster.master_count > 1:
        defaults["master_load_balancer"] = True
    if template.settings is not None and not (cluster.master_flavor or template.settings.get("master_flavor")):
        defaults["master_flavor"] = cluster.flavor or template.settings.get("flavor")
    return cluster.model_copy(update=defaults)


def _check_new_cluster(context: PlanContext, path: KeyPath, plan: ClusterPlan, template: _ResolvedTemplate) -> None:
    cluster_settings = context.spec.file.magnum.clusters[plan.name].get_settings()
    check_names(context, path, cluster_settings)
    inherited = {key: value for key, value in (template.settings or {}).items() if key not in cluster_settings}
    if plan.uses_existing_template:
        for kind in (ResourceKind.FLAVOR, ResourceKind.KEY_PAIR):
            context.list_resources(kind)  # the inventory is fetched before the template's settings are known
        check_names(context, (*path, "template"), inherited)
    else:
        check_names(context, ("magnum", "templates", plan.settings.template or ""), inherited)
    if template.settings is not None and not (inherited | cluster_settings).get("flavor"):
        # A converted file may lack one, and must still be valid.
        add_diagnostic = context.add_error if context.inventory.project else context.add_warning
        add_diagnostic(
            path, f"neither {plan.name} nor its template has a `flavor`", "Add one, such as `flavor: m1.large`."
        )
    name, project = naming.get_component_name(context.spec.name, plan.name), context.inventory.project
    for existing in context.list_resources(ResourceKind.MAGNUM_CLUSTER) or ():
        if existing.name == name and existing.attributes.get("project_id", project) == project:
            message = f"the project has a Magnum cluster {name} ({existing.id}) that is not in the stack's state"
            context.add_error(
                path, message, "Choose another name, or delete that cluster with `openstack coe cluster delete`."
            )


def _add_upgrade_warnings(
    context: PlanContext,
    path: KeyPath,
    plan: ClusterPlan,
    previous: ClusterRecord,
    managed_template: TemplatePlan | None,
) -> None:
    if plan.template_id == previous.template_id:
        context.add_warning(
            (*path, "template"),
            f"the template of {plan.name} in Magnum differs from the one in the state",
            REFRESH_HINT,
        )
    previous_template = context.record.magnum.templates.get(previous.template)
    changed_keys = (
        get_changed_keys(previous_template.settings, managed_template.recorded)
        if managed_template and previous_template
        else []
    )
    if unapplied_keys := [
        f"`{key}`" for key in changed_keys if key in _INHERITED_KEYS and key not in plan.immutable_settings
    ]:
        message = (
            f"the upgrade of {plan.name} may not apply {', '.join(unapplied_keys)}: "
            "a cluster copies those settings at creation"
        )
        context.add_warning(
            (*path, "template"), message, "Only new clusters use them. For another flavor, add a node group."
        )
