"""Validate the nodes that the pools expand to."""

import re

from oscluster.formatting import format_rejected_value, format_value
from oscluster.spec.parsing.placeholders import fill_placeholders
from oscluster.spec.stack import NodeSpec, Spec
from oscluster.spec.validation.collector import DiagnosticCollector

HOSTNAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
# Nova replaces these characters in a host name.
_HOSTNAME_TRANSLATION = str.maketrans("._", "--")


def check_nodes(spec: Spec, collector: DiagnosticCollector) -> None:
    for node in spec.distinct_nodes:
        for key in ("image", "flavor"):
            if getattr(node.settings, key) is None:
                path = node.path if getattr(spec.pools[node.pool], key) else ("pools", node.pool)
                collector.require_key(path, key, f"Add `{key}: NAME` here, or under `defaults`.")
        if not HOSTNAME_PATTERN.fullmatch(node.hostname):
            hint = "Use up to 63 letters, digits and `-._`. The placeholders are %cluster%, %pool%, %role%, %index%"
            message = f"{format_rejected_value(node.hostname)} is not a host name"
            collector.add_error((*node.path, "hostname"), message, f"{hint} and %node%.")
        for key, value in node.settings.metadata.items():
            if len(fill_placeholders(value, node.placeholder_values)) > 255:
                collector.add_error(
                    (*node.path, "metadata", key),
                    "the value exceeds 255 characters after placeholder substitution",
                    "Shorten it.",
                )
    _check_unique_hostnames(spec, collector)


def _check_unique_hostnames(spec: Spec, collector: DiagnosticCollector) -> None:
    nodes_by_hostname: dict[str, NodeSpec] = {}
    reported_paths = set()
    for node in spec.nodes.values():
        first_node = nodes_by_hostname.setdefault(node.hostname.lower().translate(_HOSTNAME_TRANSLATION), node)
        if first_node is not node and node.path not in reported_paths:
            reported_paths.add(node.path)
            message = f"{first_node.name} and {node.name} have the same host name {format_value(node.hostname)}"
            collector.add_error(
                (*node.path, "hostname"), message, "Put %node%, or %pool% and %index%, in the host name."
            )
