"""Build state entries for resources whose create was reported as failed, so that no pending operation describes them.

An entry has the inputs that identify its resource and its dependencies. The next `pulumi up` writes the other inputs.
"""

from collections.abc import Iterator, Mapping

from oscluster import naming
from oscluster.cloud.listings import LISTERS
from oscluster.cloud.orphans import Attributes, OrphanFinder
from oscluster.plan import Plan, make_plan
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resource_types import RESOURCE_TYPES, ResourceType
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.spec import Spec
from oscluster.state.exported_state import ExportedState, PropertyMap, StateEntry
from oscluster.state.resources import StateResource, list_resources


class StateImporter(ImportContext):
    def __init__(self, state: ExportedState, finder: OrphanFinder, spec: Spec) -> None:
        self.finder, self.spec = finder, spec
        self.resources = list(list_resources(state))
        self.by_name = {(resource.kind, resource.name): resource for resource in self.resources}
        self.by_id = {each.id: each for each in self.resources if each.id and each.kind != "Members"}

    def list_entries(self, kind: str) -> Iterator[tuple[str, StateEntry | None]]:
        """Yield the ID of each orphaned resource of `kind`, with its entry, or None if it has no import target."""
        resource_type = RESOURCE_TYPES[kind]
        if not resource_type.is_used(self.spec):
            return
        if resource_type.list_import_targets:
            for expected in resource_type.list_import_targets(self):
                for id_ in self.finder.find_created_from(kind, expected.inputs):
                    yield id_, self._build_entry(resource_type.token, expected)
            return
        for id_, attributes in self.finder.find_orphans(kind).items():
            if (target := self._find_target(resource_type, attributes)) or resource_type.has_ownership_tag:
                yield id_, self._build_entry(resource_type.token, target) if target else None

    def make_offline_plan(self) -> Plan:
        return make_plan(self.spec)

    def list_state_resources(self, kind: str) -> list[StateResource]:
        return [resource for resource in self.resources if resource.kind == kind]

    def find_owner(self, resource_id: str) -> StateResource | None:
        return self.by_id[resource_id].parent if resource_id in self.by_id else None

    def list_objects(self, pulumi_class: str) -> Mapping[str, Attributes]:
        return self.finder.list_resources(pulumi_class)

    def find_orphans(self, pulumi_class: str, inputs: PropertyMap) -> Mapping[str, Attributes]:
        return self.finder.find_orphans(pulumi_class, inputs)

    def fetch_object(self, pulumi_class: str, object_id: str) -> Attributes:
        listing = RESOURCE_TYPES[pulumi_class].listing
        response = self.finder.cloud.get(listing.service, listing.get_object_path(object_id))
        attributes: Attributes = response[listing.object_key]
        return attributes

    def fetch_flavor_ids(self) -> Mapping[str, str]:
        return {flavor.name: flavor.id for flavor in LISTERS[ResourceKind.FLAVOR](self.finder.cloud, ())}

    def _find_target(self, resource_type: ResourceType, attributes: Attributes) -> ImportTarget | None:
        if resource_type.find_import_target:
            return resource_type.find_import_target(self, attributes)
        name = attributes["name"]
        inputs = {key: attributes[field] for key, field in resource_type.import_fields.items() if field in attributes}
        for token in resource_type.import_parents:
            if parent := self.by_name.get((token, name.rpartition(".")[0] if token == naming.NODE else name)):
                return ImportTarget(
                    parent, name, {"name": name, **inputs, **resource_type.derive_import_inputs(attributes)}
                )
        return None

    def _build_entry(self, token: str, target: ImportTarget) -> StateEntry:
        dependencies = [self.by_id[text] for text in _iterate_strings(target.inputs) if text in self.by_id]
        provider = next(each for each in self.resources if each.entry["type"] == "pulumi:providers:openstack")
        entry: StateEntry = {
            "urn": f"{target.parent.entry['urn'].rpartition('::')[0]}${token}::{target.name}",
            "custom": True,
            "type": token,
            "inputs": {key: value for key, value in target.inputs.items() if value not in (None, [])},
            "parent": target.parent.entry["urn"],
            "provider": f"{provider.entry['urn']}::{provider.id}",
            "dependencies": sorted({dependency.entry["urn"] for dependency in (*dependencies, *target.depends_on)}),
        }
        if target.deleted_with:
            entry["deletedWith"] = target.deleted_with.entry["urn"]
        if target.replacement_trigger:
            entry["replacementTrigger"] = target.replacement_trigger
        if target.secret_outputs:
            entry["additionalSecretOutputs"] = list(target.secret_outputs)
        return entry


def _iterate_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_strings(item)
