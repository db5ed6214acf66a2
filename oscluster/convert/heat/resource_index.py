"""Query the expanded resources of a Heat stack, and track which of them are converted."""

import re
from collections import defaultdict

from oscluster.convert.common.source_map import SourceMap, is_secret_identifier
from oscluster.convert.heat.functions import parse_boolean
from oscluster.convert.heat.stack import GROUP_TYPES, Resource
from oscluster.redaction import REDACTED

type Reference = Resource | str | None
"""A resource of the Heat stack, or the name or ID of an existing cloud resource."""

GENERIC_NAME_PATTERN = re.compile(r"(my[_-]?)?(server|instance|host|vm|node|net|network|volume|vol)", re.IGNORECASE)
NO_OP_TYPES = {"OS::Heat::None", "OS::Heat::Value", *GROUP_TYPES}
UNKNOWN_TYPE_HINT = "Pass the environment file whose `resource_registry` defines this type."


class ResourceIndex:
    def __init__(self, resources: list[Resource]) -> None:
        self._resources = resources
        self._enabled_resources = set(resources)
        self._converted_resources: set[Resource] = set()
        self._resources_by_name: dict[tuple[str, ...], dict[str, Resource]] = {}
        self._referrers: dict[tuple[str, tuple[str, ...]], dict[Reference, list[Resource]]] = {}

    def find_by_type(self, *type_names: str) -> list[Resource]:
        return [resource for resource in self._resources if resource.type_name in type_names]

    def find_external_name(self, external_id: str) -> str | None:
        """Return the name of the template's resource that has `external_id`."""
        scopes = dict.fromkeys(resource.scope for resource in self._resources)
        resources = (*scope.resources.values() for scope in scopes)
        return next((resource.name for resource in resources if resource.external_id == external_id), None)

    def resolve_name[Value](self, value: Value, *type_names: str) -> Value | Resource:
        """Return the resource of one of `type_names` whose `name` property is `value`, or else `value`.

        A template can reference its own resource by name instead of with `get_resource`.
        """
        if type_names not in self._resources_by_name:
            self._resources_by_name[type_names] = {
                name: resource
                for resource in self.find_by_type(*type_names)
                if isinstance(name := resource.properties.get("name"), str)
            }
        return self._resources_by_name[type_names].get(value, value) if isinstance(value, str) else value

    def consume_properties(self, resource: Resource) -> SourceMap:
        """Mark `resource` as converted, and return its properties."""
        self._converted_resources.add(resource)
        return resource.properties

    def get_reference(self, source: SourceMap, *keys: str) -> Reference:
        key, value = source.find_entry(*keys)
        if isinstance(value, Resource):
            return value if value in self._enabled_resources else None
        return source.get_string(key)

    def consume_referenced_properties(self, source: SourceMap, key: str, type_name: str) -> SourceMap | None:
        """Consume the properties of the resource that `source` references at `key`, if its type is `type_name`."""
        target = self.get_reference(source, key)
        if isinstance(target, Resource) and target.type_name == type_name:
            return self.consume_properties(target)
        return None

    def find_referrers(self, target: Resource, type_name: str, *keys: str) -> list[Resource]:
        """Return the resources of type `type_name` that reference `target` at one of `keys`."""
        if (type_name, keys) not in self._referrers:
            self._referrers[type_name, keys] = defaultdict(list)
            for resource in self.find_by_type(type_name):
                self._referrers[type_name, keys][self.get_reference(resource.properties, *keys)].append(resource)
        referrers = self._referrers[type_name, keys][target]
        return [referrer for referrer in referrers if referrer.is_created or not target.is_created]

    def report_unconverted_resources(self) -> None:
        """Report each resource that was not converted, and the unread properties of the others."""
        for resource in self._resources:
            notes = resource.definition.notes
            if resource in self._converted_resources:
                resource.properties.report_unread_keys(f"`{resource.name}`")
                if resource.definition.get("deletion_policy") not in (None, "delete", "Delete"):
                    location = resource.definition.get_location("deletion_policy")
                    notes.add_omission("the deletion policy: `pulumi destroy` deletes the resource", location)
            elif has_unknown_type(resource):
                message = f"type `{format_type_name(resource)}` was not found, so its nodes and networks are not read"
                notes.add_omission(message, resource.location, UNKNOWN_TYPE_HINT)
            elif resource.type_name and resource.type_name not in NO_OP_TYPES:
                notes.add_omission(f"this {resource.type_name}", resource.location)


def consume_admin_state(properties: SourceMap) -> None:
    """Leave `admin_state_up` unread if it is false, so that it is reported: a stack file cannot disable a resource."""
    if parse_boolean(properties.get("admin_state_up")) is not False:
        properties.mark_read("admin_state_up")


def has_unknown_type(resource: Resource) -> bool:
    """Return whether the type of `resource` is neither built into Heat nor resolved to a template."""
    return bool(resource.type_name) and not re.fullmatch(r"(OS|AWS)::(?!TripleO)\w+::\w+", resource.type_name)


def format_type_name(resource: Resource) -> str:
    """Return the type of `resource` for a message. A type can be a URL with credentials."""
    return REDACTED if is_secret_identifier(resource.type_name) else resource.type_name


def get_descriptive_name(resource: Resource) -> str:
    """Return the name of `resource`, or of its nearest ancestor if that name is generic, such as `server`."""
    names = (ancestor.name for ancestor in reversed(resource.lineage))
    return next((name for name in names if not GENERIC_NAME_PATTERN.fullmatch(name)), resource.name)
