"""Load the files of one overcloud, and classify each by its content."""

from dataclasses import dataclass, field
from pathlib import Path

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_files import read_yaml
from oscluster.convert.common.source_map import SourceMap
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation

ENVIRONMENT_KEYS = {"parameter_defaults", "parameters", "resource_registry"}
NETWORK_KEYS = {"name_lower", "ip_subnet", "ipv6_subnet", "subnets", "vip", "allocation_pools"}
DEPLOYMENT_KEYS = {"count", "instances", "defaults", "hostname_format"}


@dataclass(kw_only=True)
class Overcloud:
    parameters: SourceMap
    roles: dict[str, SourceMap] = field(default_factory=dict)
    networks: dict[str, SourceMap] = field(default_factory=dict)
    deployments: dict[str, SourceMap] = field(default_factory=dict)
    """The entries of overcloud-baremetal-deploy.yaml, by role name."""
    virtual_ips: list[SourceMap] = field(default_factory=list)


def read_overcloud(paths: list[Path], notes: NoteCollector) -> Overcloud:
    overcloud = Overcloud(parameters=SourceMap(notes, SourceLocation(str(paths[0]))))
    for path in paths:
        match read_yaml(path, notes):
            case SourceMap() as environment if environment.keys() & ENVIRONMENT_KEYS and "resources" not in environment:
                for section_name in ("parameter_defaults", "parameters"):
                    overcloud.parameters.merge_entries(environment.get_map(section_name))
                environment.report_unread_keys()
            case [*entries] if all(map(_is_named_entry, entries)):
                _add_entries(overcloud, entries)
            case None:
                notes.add_omission("the file is empty", SourceLocation(str(path)))
            case _:
                message = "the file is neither an environment nor a list of roles, networks, nodes or virtual IPs"
                notes.add_omission(message, SourceLocation(str(path)))
    if not (overcloud.parameters or overcloud.roles or overcloud.deployments or overcloud.networks):
        hint = "Pass the files that you pass to `openstack overcloud deploy` with -r, -n and -e."
        raise OsclusterError(
            Diagnostic("no file has roles, networks or `parameter_defaults`", hint, SourceLocation(str(paths[0])))
        )
    return overcloud


def _is_named_entry(entry: object) -> bool:
    return isinstance(entry, SourceMap) and ("name" in entry or "network" in entry)


def _add_entries(overcloud: Overcloud, entries: list[SourceMap]) -> None:
    keys = {*entry for entry in entries}
    if "network" in keys:
        overcloud.virtual_ips += entries
        return
    if keys & NETWORK_KEYS:
        entries_by_name = overcloud.networks
    else:
        entries_by_name = overcloud.deployments if keys & DEPLOYMENT_KEYS else overcloud.roles
    for entry in entries:
        name = entry.get_string("name") or "unnamed"
        if previous := entries_by_name.get(name):
            message = f"the previous `{name}`, at {previous.get_location('name')}: the last definition applies"
            entry.notes.add_omission(message, entry.location)
        entries_by_name[name] = entry
