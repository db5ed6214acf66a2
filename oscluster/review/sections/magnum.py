"""The Magnum section of a review and of `show`. It prints only recorded settings, which contain no secrets."""

from collections.abc import Iterator, Mapping

from oscluster.plan import Plan
from oscluster.plan.magnum.plans import ClusterPlan, NodeCountPlan, TemplatePlan
from oscluster.plan.magnum.settings import format_settings
from oscluster.redaction import redact_key
from oscluster.review.review import Finding, format_count, format_list
from oscluster.state.digests import get_changed_keys
from oscluster.state.magnum_record import ClusterRecord, SizeRecord, TemplateRecord

GROUP_TITLES = ("Magnum cluster", "Template", "Masters", "Node group", "Workers", "Autoscaled")


def review_magnum_changes(plan: Plan) -> list[Finding]:
    before, magnum = plan.previous_record.magnum, plan.magnum
    findings: list[Finding] = []
    for name, template in magnum.templates.items():
        findings += _review_template(template, before.templates.get(name))
    findings += [
        Finding("-", f"template {name} is deleted") for name in before.templates if name not in magnum.templates
    ]
    for name, cluster in magnum.clusters.items():
        findings += _review_cluster(cluster, before.clusters.get(name))
    return findings + [
        Finding(
            "-",
            f"cluster {name} is deleted, with its nodes and their workloads",
            "a Magnum cluster is deleted",
            loses_data=True,
        )
        for name in before.clusters
        if name not in magnum.clusters
    ]


def review_magnum_faults(plan: Plan) -> list[Finding]:
    failed = [name for name, cluster in plan.magnum.clusters.items() if cluster.faults]
    return [Finding("!", f"unhealthy: cluster {name}", "a Magnum cluster is unhealthy") for name in failed]


def _review_template(template: TemplatePlan, previous: TemplateRecord | None) -> Iterator[Finding]:
    if not previous:
        yield Finding("+", f"template {template.name}")
    elif previous.settings != template.recorded:
        changes = _format_setting_changes(previous.settings, template.recorded)
        yield Finding("~", f"template {template.name} gets a new version: {changes}")


def _format_setting_changes(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    old_texts, new_texts = format_settings(old), format_settings(new)
    return format_list(
        redact_key(key, has_value=bool(old.get(key) or new.get(key)))
        + (
            " changed"
            if old_texts.get(key) == new_texts.get(key)
            else f" {old_texts.get(key, 'unset')} -> {new_texts.get(key, 'unset')}"
        )
        for key in get_changed_keys(old, new)
    )


def _review_cluster(cluster: ClusterPlan, previous: ClusterRecord | None) -> Iterator[Finding]:
    name, template, groups = cluster.name, cluster.settings.template, previous.groups if previous else {}
    if not previous:
        nodes = f"{format_count(cluster.settings.master_count, 'master')}, {format_count(cluster.size.count, 'worker')}"
        yield Finding("+", f"cluster {name}, from the template {template}: {nodes}")
    elif cluster.upgrades:
        target = f"the new version of {template}" if previous.template == template else f"the template {template}"
        text = f"cluster {name}: upgrade to {target}; Magnum may rebuild the nodes sequentially"
        yield Finding("!", text, "a Magnum cluster is upgraded")
    yield from _review_resize(f"cluster {name}", cluster.size)
    for key, group in cluster.groups.items():
        title, size = f"node group {key} of {name}", group.size
        if key not in groups:
            yield Finding("+", f"{title}: {format_count(size.count, 'node')}")
        elif _format_bounds(groups[key].size) != _format_bounds(size):
            yield Finding("~", f"{title}: bounds {_format_bounds(groups[key].size)} -> {_format_bounds(size)}")
        yield from _review_resize(title, size)
    for key in [key for key in groups if key not in cluster.groups]:
        yield Finding("-", f"node group {key} of {name} is deleted, with its nodes", "a Magnum node group is deleted")


def _review_resize(title: str, size: NodeCountPlan) -> Iterator[Finding]:
    text = f"{title}: resize from {size.current_count} to {format_count(size.count, 'worker')}"
    if size.is_resized and size.count < (size.current_count or 0):
        yield Finding("-", f"{text}; Magnum selects the nodes to delete", "Magnum nodes removed")
    elif size.is_resized:
        yield Finding("+", text)


def _format_bounds(size: NodeCountPlan | SizeRecord) -> str:
    return f"{size.min_count}..{size.max_count or 'any'}"


def build_node_group_rows(plan: Plan) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for name, cluster in plan.magnum.clusters.items():
        for group, size in cluster.sizes.items():
            bounds = _format_bounds(size) if size.autoscaled else ""
            rows.append((name, cluster.settings.template, cluster.settings.master_count, group, size.count, bounds))
    return rows
