"""Validate Magnum templates, clusters and node groups."""

import re

from oscluster.formatting import format_rejected_value, format_value, suggest_names
from oscluster.spec.models.magnum import MagnumCluster, NodeGroup, Template, filter_present
from oscluster.spec.parsing.error_values import format_key_at
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector

# Magnum accepts 242 characters, including the stack name as a prefix.
_MAX_NAME_LENGTH = 190
_DEFAULT_NODE_GROUPS = ("default-master", "default-worker")
_SERVER_TYPES = ("vm", "bm")


def check_magnum(spec: Spec, collector: DiagnosticCollector) -> None:
    magnum = spec.file.magnum
    for name, template in filter_present(magnum.templates).items():
        _check_template(("magnum", "templates", name), template, collector)
    for name, cluster in filter_present(magnum.clusters).items():
        path = ("magnum", "clusters", name)
        _check_cluster(path, cluster, collector)
        for group_name, group in filter_present(cluster.node_groups).items():
            _check_node_group((*path, "node_groups", group_name), group, collector)


def _check_template(path: KeyPath, template: Template, collector: DiagnosticCollector) -> None:
    name = str(path[-1])
    if "::" in name or len(name) > _MAX_NAME_LENGTH:
        hint = f"Use up to {_MAX_NAME_LENGTH} characters, without `::`."
        collector.add_error(
            path, f"{format_key_at(collector.spec.get_location(*path), name)} is not a valid template name", hint
        )
    if not template.image:
        collector.require_key(path, "image", "Set `image` to an image that has the property `os_distro`.")
    if (server_type := template.server_type) and server_type not in _SERVER_TYPES:
        message = f"{format_rejected_value(server_type)} is not one of the allowed values"
        collector.add_error((*path, "server_type"), message, suggest_names(server_type, _SERVER_TYPES))
    _check_network(path, template, collector)


def _check_cluster(path: KeyPath, cluster: MagnumCluster, collector: DiagnosticCollector) -> None:
    name, spec = str(path[-1]), collector.spec
    if not re.fullmatch(rf"[A-Za-z0-9_.-]{{1,{_MAX_NAME_LENGTH}}}", name):
        hint = f"Use up to {_MAX_NAME_LENGTH} letters, digits and `-_.`."
        collector.add_error(
            path, f"{format_key_at(spec.get_location(*path), name)} is not a valid Magnum cluster name", hint
        )
    if not spec.name[0].isalpha():
        message = f"a Magnum cluster name must start with a letter, but its prefix is {format_value(spec.name)}"
        collector.add_error(("name",), message, "Set `name` to one that starts with a letter.")
    if not cluster.template:
        collector.require_key(path, "template", "Set `template` to a template in this file or in the cloud.")
    elif (template := spec.file.magnum.templates.get(cluster.template)) and template.state == "absent":
        hint = "Use another template, or also set `state: absent` on the cluster."
        collector.add_error((*path, "template"), f"the template {format_value(cluster.template)} is absent", hint)
    if cluster.master_count > 1 and cluster.master_load_balancer is False:
        message = f"{cluster.master_count} masters require a load balancer"
        collector.add_error((*path, "master_load_balancer"), message, "Remove this line, or write `master_count: 1`.")
    _check_network(path, cluster, collector)


def _check_network(path: KeyPath, entry: Template | MagnumCluster, collector: DiagnosticCollector) -> None:
    spec = collector.spec
    if entry.network and entry.network in spec.file.networks.keys() | spec.networks.keys():
        collector.check_reference((*path, "network"), "network", entry.network, spec.networks)
        if entry.subnet:
            message = f"{entry.network} is declared under `networks`, which determines its subnet"
            collector.add_error((*path, "subnet"), message, "Remove `subnet`.")


def _check_node_group(path: KeyPath, group: NodeGroup, collector: DiagnosticCollector) -> None:
    if path[-1] in _DEFAULT_NODE_GROUPS:
        hint = "Choose another name. The cluster's `master_count` and `node_count` size the default groups."
        collector.add_error(path, f"{path[-1]} is reserved for a default node group of Magnum", hint)
    hint = "Keep `min_count` <= `count` <= `max_count`."
    if group.count is None:
        collector.require_key(path, "count", "Add the node count, such as `count: 2`.")
    elif group.count < (group.min_count or 0):
        collector.add_error((*path, "count"), f"{group.count} is below `min_count`, {group.min_count}", hint)
    elif group.max_count and group.count > group.max_count:
        collector.add_error((*path, "count"), f"{group.count} is above `max_count`, {group.max_count}", hint)
