"""Convert the OpenStack-Ansible variables that define Magnum templates and clusters."""

import re
from collections.abc import Callable
from pathlib import Path

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_files import parse_yaml, read_text
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import (
    MagnumConfig,
    MagnumResourceConfig,
    MissingValue,
    StackConfig,
    drop_empty_values,
)
from oscluster.convert.osa.jinja import JinjaEvaluator
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation

type KeyMappings = dict[str, tuple[Callable[..., str | int | bool | None], *tuple[str, ...]]]
"""By stack file key: the getter, then the source keys in the role, in Ansible's modules and in Magnum's API."""

ROLE_COE_VARIABLE = "openstack_resources_coe"
USER_COE_VARIABLE = "openstack_user_coe"
TEMPLATES_VARIABLE = "magnum_cluster_templates"
SHARED_KEYS: KeyMappings = {
    "flavor": (SourceMap.get_string, "flavor_id", "flavor"),
    "master_flavor": (SourceMap.get_string, "master_flavor_id", "master_flavor"),
    "keypair": (SourceMap.get_string, "keypair_id", "keypair"),
    "network": (SourceMap.get_string, "fixed_network"),
    "subnet": (SourceMap.get_string, "fixed_subnet"),
    "docker_volume_size_gb": (SourceMap.get_integer, "docker_volume_size"),
    "floating_ip": (SourceMap.get_boolean, "floating_ip_enabled", "is_floating_ip_enabled"),
    "master_load_balancer": (SourceMap.get_boolean, "master_lb_enabled", "is_master_lb_enabled"),
}
TEMPLATE_KEYS: KeyMappings = {
    "image": (SourceMap.get_string, "image_id", "image"),
    "coe": (SourceMap.get_string, "coe"),
    **SHARED_KEYS,
    "external_network": (SourceMap.get_string, "external_network_id", "external_network"),
    "dns": (SourceMap.get_string, "dns_nameserver"),
    **{key: (SourceMap.get_string, key) for key in ("docker_storage_driver", "network_driver", "volume_driver")},
    **{key: (SourceMap.get_string, key) for key in ("server_type", "http_proxy", "https_proxy", "no_proxy")},
    "public": (SourceMap.get_boolean, "public", "is_public"),
    "registry": (SourceMap.get_boolean, "registry_enabled", "is_registry_enabled"),
    "tls_disabled": (SourceMap.get_boolean, "tls_disabled", "is_tls_disabled"),
}
CLUSTER_KEYS: KeyMappings = {
    "template": (SourceMap.get_string, "template_uuid", "cluster_template_id"),
    "master_count": (SourceMap.get_integer, "master_count"),
    "node_count": (SourceMap.get_integer, "node_count"),
    **SHARED_KEYS,
    "discovery_url": (SourceMap.get_string, "discovery_url"),
    "timeout": (SourceMap.get_integer, "timeout"),
}


def read_osa(paths: list[Path], notes: NoteCollector) -> StackConfig:
    variables = _read_variables(paths, notes)
    coe_sections = [variables.get_map(ROLE_COE_VARIABLE), variables.get_map(USER_COE_VARIABLE)]
    templates: dict[str, MagnumResourceConfig] = {}
    clusters: dict[str, MagnumResourceConfig] = {}
    for template in variables.get_maps(TEMPLATES_VARIABLE) + [*coe.get_maps("templates") for coe in coe_sections]:
        nested_clusters = template.get_maps("clusters")
        template_name = _add_resource(templates, "template", template, TEMPLATE_KEYS, {"image": MissingValue()})
        for cluster in nested_clusters:
            _add_resource(clusters, "cluster", cluster, CLUSTER_KEYS, {"template": template_name})
    for coe in coe_sections:
        for cluster in coe.get_maps("clusters"):
            _add_resource(clusters, "cluster", cluster, CLUSTER_KEYS, {"template": MissingValue()})
        coe.report_unread_keys()
    variables.report_unread_keys()
    magnum = drop_empty_values(MagnumConfig(templates=templates, clusters=clusters))
    return drop_empty_values(StackConfig(magnum=magnum))


def _read_variables(paths: list[Path], notes: NoteCollector) -> SourceMap:
    """Return the merged variables of `paths`, with the Jinja in the Magnum variables evaluated."""
    jinja = JinjaEvaluator(notes)
    for path in paths:
        document = parse_yaml(jinja.mask_tags(read_text(path), str(path)).encode(), str(path), notes)
        if isinstance(document, SourceMap):
            jinja.variables.merge_entries(document)
        elif document is not None:
            hint = f"Pass the file that sets `{USER_COE_VARIABLE}`, such as user_variables.yml, not the role's tasks."
            raise OsclusterError(Diagnostic("the file is not a map of variables", hint, SourceLocation(str(path))))
    variables = SourceMap(notes, SourceLocation(str(paths[0])))
    variables.merge_entries(jinja.variables)
    for name in variables.keys() & {ROLE_COE_VARIABLE, USER_COE_VARIABLE, TEMPLATES_VARIABLE}:
        variables[name] = jinja.resolve_value(variables[name], variables.get_location(name), (name,))
    if variables.get(ROLE_COE_VARIABLE) == variables.get(USER_COE_VARIABLE):  # The playbook assigns one to the other.
        variables.pop(ROLE_COE_VARIABLE, None)
    return variables


def _add_resource(
    resources: dict[str, MagnumResourceConfig],
    resource_type: str,
    source: SourceMap,
    key_mappings: KeyMappings,
    defaults: MagnumResourceConfig,
) -> str:
    """Add the template or cluster in `source` to `resources`, and return its name."""
    if not (name := source.get_string("name")):
        name = f"{resource_type}-{len(resources) + 1}"
        source.notes.add_assumption(f"the name `{name}`", source.location)
    if name in resources:
        message = f"the previous {resource_type} `{name}`: the last definition applies"
        source.notes.add_omission(message, source.get_location("name"))
    config: MagnumResourceConfig = {key: getter(source, *aliases) for key, (getter, *aliases) in key_mappings.items()}
    is_absent = source.get_string("state") == "absent"
    config |= {"labels": _read_labels(source), "state": "absent" if is_absent else None}
    resources[name] = defaults | drop_empty_values(config)
    source.report_unread_keys(f"{resource_type} `{name}`")
    return name


def _read_labels(source: SourceMap) -> dict[str, str]:
    """Return the `labels` of `source`. Ansible's modules accept a map, or a string such as `a=1,b=2`."""
    if not isinstance(text := source.get("labels"), str):
        return source.get_map("labels").get_string_entries()
    source.mark_read("labels")  # Each label is checked for secrets separately.
    labels = SourceMap(source.notes, source.get_location("labels"))
    for assignment in re.split(r",(?=\s*[\w./-]+=)", text.strip()):
        key, _, value = assignment.partition("=")
        labels[key.strip()] = value
    return labels.get_string_entries()
