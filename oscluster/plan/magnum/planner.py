"""Plan the `magnum` section, build its next record, and find its unrequested deletions."""

from collections.abc import Iterator
from dataclasses import replace

from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.magnum.clusters import plan_clusters
from oscluster.plan.magnum.plans import ClusterPlan, MagnumPlan, NodeCountPlan, TemplatePlan
from oscluster.plan.magnum.settings import redact_record
from oscluster.plan.magnum.templates import plan_templates
from oscluster.state.magnum_record import ClusterRecord, MagnumRecord, NodeGroupRecord, SizeRecord, TemplateRecord

_SERVICE = "container-infra"


def plan_magnum(context: PlanContext) -> MagnumPlan:
    context.record = replace(context.record, magnum=redact_record(context))
    templates = plan_templates(context)
    plan = MagnumPlan(templates, plan_clusters(context, templates))
    if plan.templates or plan.clusters:
        context.require_service(_SERVICE, ("magnum",), "Use a cloud that runs Magnum, or use `pools`.")
        if context.list_resources(ResourceKind.MAGNUM_CLUSTER) is None and _SERVICE in (
            context.inventory.services or ()
        ):
            hint = "Use the credentials of a member of the project. Magnum must have API version 1.9 or later."
            context.add_error(("magnum",), "Magnum does not list its clusters to this user", hint)
    return plan


def build_next_magnum_record(before: MagnumRecord, plan: MagnumPlan) -> MagnumRecord:
    return MagnumRecord(
        {
            name: _build_template_record(template, before.templates.get(name))
            for name, template in plan.templates.items()
        },
        {name: _build_cluster_record(cluster, before.clusters.get(name)) for name, cluster in plan.clusters.items()},
    )


def _build_template_record(template: TemplatePlan, previous: TemplateRecord | None) -> TemplateRecord:
    retained_versions = {version: previous.versions[version] for version in template.kept_versions} if previous else {}
    return TemplateRecord(retained_versions | {template.version: template.id}, template.recorded)


def _build_cluster_record(cluster: ClusterPlan, previous: ClusterRecord | None) -> ClusterRecord:
    group_ids = {name: group.id for name, group in previous.groups.items()} if previous else {}
    return ClusterRecord(
        cluster.immutable_settings,
        _build_size_record(cluster.size),
        cluster.settings.template or "",
        cluster.template_id,
        cluster.template_id if cluster.uses_existing_template else "",
        {
            name: NodeGroupRecord(
                group.immutable_settings,
                replace(_build_size_record(group.size), has_bounds=group.size.autoscaled),
                group_ids.get(name, ""),
            )
            for name, group in cluster.groups.items()
        },
        previous.id if previous else "",
    )


def _build_size_record(size: NodeCountPlan) -> SizeRecord:
    return SizeRecord(
        size.count, (size.current_count or 0) if size.ignores_count else size.count, size.min_count, size.max_count
    )


def find_magnum_deletions(context: PlanContext, after: MagnumRecord) -> Iterator[str]:
    """Yield each cluster and node group that `after` deletes or replaces without `state: absent`."""
    for name, cluster in context.record.magnum.clusters.items():
        declared, next_cluster = context.spec.file.magnum.clusters.get(name), after.clusters.get(name)
        if declared and declared.state == "absent":
            continue
        if not declared or not next_cluster or next_cluster.immutable_settings != cluster.immutable_settings:
            yield f"Magnum cluster {name}"
            continue
        for key, group in cluster.groups.items():
            is_absent = key in declared.node_groups and declared.node_groups[key].state == "absent"
            if not is_absent and not (
                key in next_cluster.groups and next_cluster.groups[key].immutable_settings == group.immutable_settings
            ):
                yield f"node group {key} of {name}"
