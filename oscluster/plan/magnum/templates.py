"""Plan cluster templates. A change creates a new version, and the old version is deleted once it is unused."""

import re
from collections.abc import Mapping

from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.magnum.labels import get_labels_to_encrypt
from oscluster.plan.magnum.plans import TemplatePlan
from oscluster.plan.magnum.settings import (
    check_names,
    check_still_declared,
    get_keyed_digest,
    hide_settings,
    report_missing_resource,
    serialize_settings,
)
from oscluster.plan.resources.router import resolve_external_network
from oscluster.redaction import is_secret
from oscluster.spec.models.magnum import Template, filter_present
from oscluster.state.digests import compute_digest

_PATH = ("magnum", "templates")
# These are part of the format of stored versions, not secret detection: a change would upgrade existing clusters.
_VERSION_HIDDEN_KEY = re.compile(r"^https?_proxy$|^discovery_url$|passw|secret|token", re.IGNORECASE)
_VERSION_HIDDEN_VALUE = re.compile(r"://[^/\s:]*:[^/\s]*@")


def plan_templates(context: PlanContext) -> dict[str, TemplatePlan]:
    declared, recorded = context.spec.file.magnum.templates, context.record.magnum.templates
    check_still_declared(context, _PATH, ResourceKind.MAGNUM_TEMPLATE, recorded, declared)
    for name in [name for name in recorded if name in declared and declared[name].state == "absent"]:
        if cluster_names := sorted(
            cluster_name
            for version_id in recorded[name].versions.values()
            for cluster_name in _list_foreign_clusters(context, version_id)
        ):
            message = f"the template {name} is in use outside this stack, by {', '.join(cluster_names)}"
            context.add_error((*_PATH, name, "state"), message, "Upgrade or delete those clusters first.")
    return {name: _plan_template(context, name, template) for name, template in filter_present(declared).items()}


def _plan_template(context: PlanContext, name: str, template: Template) -> TemplatePlan:
    path, previous = (*_PATH, name), context.record.magnum.templates.get(name)
    versions: Mapping[str, str] = previous.versions if previous else {}
    recorded = serialize_settings(context, template.get_settings())
    version = _select_version(context, template, versions)
    if version not in versions:
        check_names(context, path, template.get_settings())
    elif (live := context.get_resources_by_id(ResourceKind.MAGNUM_TEMPLATE)) is not None and versions[
        version
    ] not in live:
        report_missing_resource(context, path, ResourceKind.MAGNUM_TEMPLATE, versions[version])
    kept_versions = tuple(
        old_version
        for old_version, version_id in versions.items()
        if old_version != version and _list_foreign_clusters(context, version_id)
    )
    external_id = _resolve_external_network_id(context, name, template, is_new=version not in versions)
    _check_external_network_change(context, name, versions.get(version), external_id)
    live_templates = (
        {
            version_id: resource.attributes
            for version_id, resource in (context.get_resources_by_id(ResourceKind.MAGNUM_TEMPLATE) or {}).items()
        }
        if versions
        else {}
    )
    labels_to_encrypt = {
        stored_version: get_labels_to_encrypt(context, path, version_id, live_templates.get(version_id))
        for stored_version, version_id in versions.items()
        if stored_version in (version, *kept_versions)
    }
    template_id = versions.get(version, f"{name}@{version}")
    return TemplatePlan(
        name=name,
        settings=template,
        version=version,
        kept_versions=kept_versions,
        external_network_id=external_id,
        recorded=recorded,
        id=template_id,
        labels_to_encrypt=labels_to_encrypt,
    )


def _select_version(context: PlanContext, template: Template, existing_versions: Mapping[str, str]) -> str:
    """Return the digest of the settings: keyed if one is a secret, unless the template exists under the unkeyed one.

    It covers names, not ids: an image that is uploaded again under its old name must not start an upgrade.
    """
    settings = template.get_settings()
    hidden_keys = [
        key
        for key, value in settings.items()
        if isinstance(value, str) and (_VERSION_HIDDEN_KEY.search(key) or _VERSION_HIDDEN_VALUE.search(value))
    ]
    unkeyed_version = compute_digest(hide_settings(context, settings, hidden_keys))
    if unkeyed_version in existing_versions or not any(is_secret(*setting) for setting in settings.items()):
        return unkeyed_version
    return get_keyed_digest(context, hide_settings(context, settings, ()))


def _resolve_external_network_id(context: PlanContext, name: str, template: Template, is_new: bool) -> str | None:
    if (template.external_network or context.spec.file.external_network) == "none":
        return None
    if not template.external_network:
        return resolve_external_network(context).id or None
    path = (*_PATH, name, "external_network")
    network = context.find_resource(ResourceKind.EXTERNAL_NETWORK, template.external_network, path, is_required=is_new)
    return network.id if network else None


def _check_external_network_change(
    context: PlanContext, name: str, template_id: str | None, external_id: str | None
) -> None:
    """Warn if `external_id` differs from the template's: a change of the stack's default starts no upgrade."""
    live = (context.get_resources_by_id(ResourceKind.MAGNUM_TEMPLATE) or {}).get(template_id or "")
    if live and (current_external_id := live.attributes["external_network_id"] or None) != external_id:
        hint = "To create a new version, write `external_network` under the template."
        context.add_warning(
            (*_PATH, name), f"the template {name} keeps its external network, {current_external_id or 'none'}", hint
        )


def _list_foreign_clusters(context: PlanContext, template_id: str) -> list[str]:
    """Return the names of the clusters outside this stack that use `template_id`."""
    managed_ids = {cluster.id for cluster in context.record.magnum.clusters.values()}
    clusters = context.list_resources(ResourceKind.MAGNUM_CLUSTER) or ()
    return [
        cluster.name
        for cluster in clusters
        if cluster.attributes["cluster_template_id"] == template_id and cluster.id not in managed_ids
    ]
