"""Build the state of an adopted cluster: the entries that the components declare, with the cloud's IDs and outputs.

This takes one list request for each type. An import by the engine reads each resource, and saves the state after each.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oscluster import naming
from oscluster.cloud.orphans import OrphanFinder
from oscluster.components import Cluster
from oscluster.formatting import to_snake_case
from oscluster.operations.importer.engine_entries import EntryBuilder
from oscluster.operations.importer.mapping import ClusterMapping
from oscluster.operations.importer.object_matcher import CloudObject, ObjectMatcher, get_resource_key
from oscluster.operations.importer.provider_outputs import build_outputs
from oscluster.operations.importer.recorder import ProgramRecorder
from oscluster.operations.importer.source_groups import (
    list_shared_server_groups,
    list_source_resources,
    match_security_groups,
)
from oscluster.plan import Plan
from oscluster.plan.resources.adopted import compute_firewall_digests
from oscluster.plan.resources.staleness import UNKNOWN_DIGEST
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.adoption import (
    MARKER_INPUT,
    PRESERVED_INPUTS,
    SOURCE_GROUPS,
    UNFINISHED_HOOK,
    SourceGroupsRecordInput,
)
from oscluster.state.dependencies import restrict_dependencies, sort_by_dependencies
from oscluster.state.digests import format_digests, parse_digests
from oscluster.state.exported_state import PropertyMap, StateEntry
from oscluster.state.resources import StateResource

_SOURCE_TOKENS = {
    "SecGroup": "openstack:networking/secGroup:SecGroup",
    "SecGroupRule": "openstack:networking/secGroupRule:SecGroupRule",
    "ServerGroup": "openstack:compute/serverGroup:ServerGroup",
}


class AdoptedState:
    """The entries for `plan`, which is the result of planning against `build_adopted_record`."""

    def __init__(self, stack: DeployedStack, plan: Plan, mapping: ClusterMapping, finder: OrphanFinder) -> None:
        self._plan, self._finder, self._region = plan, finder, plan.next_record.region
        self.imported: list[tuple[StateResource, CloudObject]] = []
        self.missing: list[StateResource] = []
        """The declared resources that the cloud lacks."""
        self._port_ids = {name: node.port_ids for name, node in mapping.nodes.items()}
        self._builder = EntryBuilder(stack)
        matcher = ObjectMatcher(plan, mapping, finder)
        recorder = ProgramRecorder(matcher)
        recorder.run_program(lambda: Cluster(plan.name, plan), stack.project, Path(stack.cli.stack).name)
        declared = [StateResource(self._builder.build_entry(*each)) for each in recorder.registrations]
        objects = {each.id: each for each in matcher.objects.values()}
        groups = match_security_groups(declared, finder, mapping.owned_ids)
        self._real_ids = {placeholder: group.id for placeholder, group in groups.items()}
        self._placeholders = {each.id for each in declared if each.kind == "SecGroup"} - groups.keys()
        self._shared_ids = list_shared_server_groups(declared, mapping.owned_ids)
        entries = list(self._builder.root_entries)
        for resource in declared:
            found = groups.get(resource.id) or matcher.objects.get(
                get_resource_key(resource.entry["type"], resource.name)
            )
            if found:
                entries.append(self._import_resource(resource, found))
            elif resource.kind == "Keypair":
                entries.append(self._name_key_pair(resource))
            elif resource.entry["type"].startswith("openstack:"):
                self.missing.append(resource)
            else:
                entries.append(resource.entry)
        # A group that the file names under `security_groups` stays an existing one.
        assigned_ids = {*self._real_ids.values(), *objects, *plan.next_record.resolved_ids.values()}
        entries += self._build_source_entries(entries, mapping.owned_ids - (assigned_ids - self._shared_ids))
        urns = {entry["urn"] for entry in entries}
        self.entries = sort_by_dependencies([restrict_dependencies(entry, urns) for entry in entries])

    def _import_resource(self, resource: StateResource, found: CloudObject) -> StateEntry:
        entry, attributes = resource.entry, found.attributes
        inputs = self._resolve_groups(resource.inputs)
        preserved = {
            key: attributes[field] or ""
            for key in PRESERVED_INPUTS
            if key in inputs and (field := _get_api_field(key)) in attributes and attributes[field] != inputs[key]
        }
        inputs |= preserved
        entry["ignoreChanges"] = sorted({*entry.get("ignoreChanges", ()), *preserved, MARKER_INPUT})
        if resource.kind == "Instance":
            _record_server(inputs, attributes)
        elif found.id in self._shared_ids and entry["parent"].split("::")[2].endswith(naming.SERVER_GROUP):
            entry["retainOnDelete"] = True
        outputs = build_outputs(entry["type"], inputs, attributes)
        entry |= {"id": found.id, "inputs": inputs, "outputs": outputs | {"id": found.id, "region": self._region}}
        entry["resourceHooks"] = {"BeforeDelete": [UNFINISHED_HOOK]}
        self.imported.append((resource, found))
        return entry

    def _resolve_groups(self, inputs: PropertyMap) -> PropertyMap:
        """Return `inputs` with the IDs of the security groups that exist, and without the others."""
        resolved = {
            key: self._real_ids.get(value, value) if isinstance(value, str) else value for key, value in inputs.items()
        }
        if group_ids := resolved.get("securityGroupIds"):
            existing_ids = (id_ for id_ in group_ids if id_ not in self._placeholders)
            resolved["securityGroupIds"] = [self._real_ids.get(id_, id_) for id_ in existing_ids]
        return resolved

    def _name_key_pair(self, resource: StateResource) -> StateEntry:
        """Name it before it exists: after a kill, nothing would identify one that the provider named."""
        name = f"{resource.name}-{self._plan.next_record.id}"
        inputs = resource.inputs | {"name": name}
        outputs = build_outputs(resource.entry["type"], inputs, {}) | {"id": name, "region": self._region}
        return resource.entry | {"id": name, "inputs": inputs | {"__defaults": ["name"]}, "outputs": outputs}

    def _build_source_entries(self, entries: list[StateEntry], group_ids: frozenset[str]) -> Iterator[StateEntry]:
        cluster_urn = next(entry["urn"] for entry in entries if entry["type"] == naming.CLUSTER)
        types = f"{cluster_urn.rpartition('::')[0]}${SOURCE_GROUPS}"
        record = SourceGroupsRecordInput(firewalls=compute_firewall_digests(self._plan, self._port_ids))
        component: StateEntry = {
            "urn": f"{types}::{self._plan.name}",
            "type": SOURCE_GROUPS,
            "parent": cluster_urn,
            "inputs": {naming.RECORD_INPUT: record},
        }
        yield component
        ports = [entry for entry in entries if StateResource(entry).kind in ("Port", "LoadBalancer")]
        for kind, found, inputs in list_source_resources(self._finder, group_ids):
            entry: StateEntry = {
                "urn": f"{types}${_SOURCE_TOKENS[kind]}::{naming.get_child_name(self._plan.name, 'source', found.id)}",
                "type": _SOURCE_TOKENS[kind],
                "custom": True,
                "parent": component["urn"],
                "provider": self._builder.provider_references["openstack"],
                "inputs": inputs,
                "ignoreChanges": ["name"] if "name" in inputs else [],
            }
            yield self._import_resource(StateResource(entry), found)
            for port in ports if kind == "SecGroup" else ():
                port["dependencies"].append(entry["urn"])


def _get_api_field(input_key: str) -> str:
    return "lb_algorithm" if input_key == "lbMethod" else to_snake_case(input_key)


def _record_server(inputs: PropertyMap, server: Mapping[str, Any]) -> None:
    """Change the declared `inputs`, which are those of a new server, to those of `server`."""
    inputs["keyPair"] = server.get("key_name") or ""
    inputs.pop("userData", None)
    digests = {"user_data": UNKNOWN_DIGEST} | parse_digests(inputs["metadata"][naming.DIGESTS_KEY])
    inputs["metadata"][naming.DIGESTS_KEY] = format_digests(digests)
