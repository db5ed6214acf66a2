"""Validate `dns_records` and the names of its records."""

from collections.abc import Iterator

from oscluster.formatting import format_value
from oscluster.spec.models.dns import is_valid_dns_name, qualify_name
from oscluster.spec.parsing.placeholders import fill_placeholders
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector

_SYNTAX_HINT = "Use letters, digits and inner hyphens: up to 63 between dots, and 253 with the zone."


def get_endpoint_dns_name(spec: Spec, name: str) -> str | None:
    """Return the absolute `dns_name` of the endpoint `name`, if it has one."""
    settings, dns_name = spec.file.dns_records, spec.endpoints[name].dns_name
    if not (settings and settings.zone and dns_name):
        return None
    return qualify_name(fill_placeholders(dns_name, {"cluster": spec.name}), settings.zone)


def check_dns_records(spec: Spec, collector: DiagnosticCollector) -> None:
    if not (settings := spec.file.dns_records):
        for name, endpoint in spec.endpoints.items():
            if endpoint.dns_name and not collector.has_invalid_value((), "dns_records"):
                hint = "Add `dns_records: {zone: ZONE}` at the top level."
                collector.add_error(("endpoints", name, "dns_name"), "`dns_name` requires `dns_records`", hint)
        return
    if not (zone := settings.zone):
        collector.require_key(("dns_records",), "zone", "Add the name of a Designate zone.")
        return
    for name, endpoint in spec.endpoints.items():
        if (endpoint.dns_name or "").lower() in ("true", "false"):
            hint = f"Write a name such as `{name}.%cluster%`, or remove `dns_name`."
            collector.add_error(("endpoints", name, "dns_name"), f"`dns_name` is a name, not {endpoint.dns_name}", hint)
    owners_by_name: dict[str, str] = {}
    reported_paths = set()
    for path, owner, name in _iterate_names(spec, zone, has_nodes=settings.node_addresses != "none"):
        if not is_valid_dns_name(name):
            message, hint = f"{format_value(name)} is not a DNS name", _SYNTAX_HINT
        elif not f".{name}".endswith(f".{zone}"):
            message, hint = f"{name} is not in the zone {zone}", "Write a name relative to the zone, with no final dot."
        elif (other_owner := owners_by_name.setdefault(name, owner)) != owner:
            message, hint = f"{other_owner} and {owner} have the same DNS name {name}", "Change one of them."
        else:
            continue
        if path not in reported_paths:
            reported_paths.add(path)
            collector.add_error(path, message, hint)


def _iterate_names(spec: Spec, zone: str, *, has_nodes: bool) -> Iterator[tuple[KeyPath, str, str]]:
    """Yield the key, the owner and the absolute name of each record."""
    for node in spec.nodes.values() if has_nodes else ():
        yield (*node.path, "hostname"), node.name, qualify_name(node.hostname, zone)
    for name in spec.endpoints:
        if dns_name := get_endpoint_dns_name(spec, name):
            yield ("endpoints", name, "dns_name"), f"the endpoint {name}", dns_name
