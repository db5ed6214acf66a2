"""Expand a stack as Heat does: parameters, conditions, nested templates and groups."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from math import prod
from typing import Any, NamedTuple

from oscluster.convert.common.pools import check_node_count, read_removed_indexes
from oscluster.convert.common.source_files import parse_yaml
from oscluster.convert.common.source_map import SourceMap, Unresolved, get_nested_value, has_secret_name
from oscluster.convert.heat.budget import walk_values
from oscluster.convert.heat.environment import Environment
from oscluster.convert.heat.functions import (
    PURE_FUNCTIONS,
    UNSUPPORTED_FUNCTIONS,
    call_pure_function,
    parse_boolean,
    substitute_strings,
)
from oscluster.convert.heat.launch_configurations import build_server_definition
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.redaction import is_secret_name


class GroupSchema(NamedTuple):
    member_key: str
    size_keys: tuple[str, ...]


MAX_NESTING_DEPTH = 10
MAX_IDENTICAL_MEMBERS = 50  # In a larger group that does not use its index, one member represents all.
STEPS_PER_RESOURCE = 25
INSTANCE_GROUP_TYPE = "OS::Heat::InstanceGroup"
SECURITY_GROUP_RULE_TYPE = "OS::Neutron::SecurityGroupRule"
GROUP_TYPES = {
    INSTANCE_GROUP_TYPE: GroupSchema("LaunchConfigurationName", ("Size",)),
    "OS::Heat::ResourceGroup": GroupSchema("resource_def", ("count",)),
    "OS::Heat::AutoScalingGroup": GroupSchema("resource", ("desired_capacity", "min_size")),
}
REFERENCE_TYPE_PREFIXES = ("OS::Neutron", "OS::Nova")  # Their `name` and `id` attributes reference the resource.
FUNCTIONS = {"get_param", "get_resource", "get_attr", "if", "Ref"} | PURE_FUNCTIONS | UNSUPPORTED_FUNCTIONS


@dataclass(frozen=True)
class UnresolvedAttribute(Unresolved):
    """An attribute of `owner`, such as its address."""

    owner: Resource = field(compare=False, repr=False)


def get_attribute_owner(value: object) -> Resource | None:
    return value.owner if isinstance(value, UnresolvedAttribute) else None


@dataclass(eq=False, repr=False, kw_only=True)
class Resource:
    name: str
    definition: SourceMap
    scope: Scope
    parent: Resource | None
    location: SourceLocation
    member_index: int | None = None
    is_created: bool = True
    """False for the one member that an empty group keeps to provide its pool's settings."""
    copy_count: int = 1
    """The number of identical group members that this resource represents."""

    @cached_property
    def lineage(self) -> tuple[Resource, ...]:
        """The ancestors, outermost first, and then this resource."""
        return (*(self.parent.lineage if self.parent else ()), self)

    @property
    def instance_count(self) -> int:
        """The number of instances that Heat creates."""
        return prod(ancestor.copy_count for ancestor in self.lineage) if self.is_created else 0

    @cached_property
    def _resolved_type(self) -> SourceMap | str:
        raw_type = self.scope.evaluate_value(self.definition.get("type"))
        type_name = raw_type.strip() if raw_type and isinstance(raw_type, str) else "?"
        return self.scope.environment.resolve_type(type_name, self.location)

    @property
    def type_name(self) -> str:
        """The resource type, or an empty string if it resolves to a nested template."""
        return self._resolved_type if isinstance(self._resolved_type, str) else ""

    @cached_property
    def properties(self) -> SourceMap:
        """The evaluated properties. A group's member definition is evaluated later, once for each member."""
        raw_properties = self.definition.get_map("properties")
        member_key = GROUP_TYPES[self.type_name].member_key if self.type_name in GROUP_TYPES else None
        properties = SourceMap(raw_properties.notes, self.location)
        for key, raw_value in raw_properties.items():
            value = raw_value if key == member_key else self._evaluate_property(raw_value)
            properties.set_entry(key, value, raw_properties.get_location(key))
        return properties

    @cached_property
    def external_id(self) -> Any:
        """The ID of the existing cloud resource that this one represents, or None if Heat creates it."""
        return self.scope.evaluate_value(self.definition.get("external_id")) or None

    @cached_property
    def launch_configuration(self) -> Resource | None:
        """The resource that defines the members of this `OS::Heat::InstanceGroup`."""
        target = self.scope.evaluate_value(self.properties.get("LaunchConfigurationName"))
        return target if isinstance(target, Resource) else None

    @cached_property
    def nested_scope(self) -> Scope | None:
        if isinstance(self._resolved_type, str):
            return None
        if sum(not ancestor.type_name for ancestor in self.lineage) > MAX_NESTING_DEPTH:
            message = f"templates are nested more than {MAX_NESTING_DEPTH} levels deep"
            raise OsclusterError(Diagnostic(message, "Check whether a template includes itself.", self.location))
        return Scope(
            template=self._resolved_type, arguments=self.properties, environment=self.scope.environment, owner=self
        )

    @cached_property
    def group_size(self) -> int | None:
        """The number of members of this group, or None if it is unresolved."""
        keys = GROUP_TYPES[self.type_name].size_keys
        size = self.properties.get_integer(*keys) if self.properties.keys() & keys else 1
        return size if size is None else check_node_count(size, self.properties.get_location(keys[0]))

    @cached_property
    def removed_indexes(self) -> set[int]:
        return read_removed_indexes(self.properties, "removal_policies")

    @property
    def _index_variable(self) -> str:
        return self.properties.get_string("index_var") or "%index%"

    def walk_resources(self) -> Iterator[Resource]:
        """Yield this resource and its descendants."""
        self.scope.environment.budget.consume_steps(STEPS_PER_RESOURCE, self.location)
        yield self
        if self.nested_scope:
            yield from self.nested_scope.walk_resources()
        elif self.type_name in GROUP_TYPES:
            for member in self._create_members():
                yield from member.walk_resources()

    def get_attribute(self, path: list[Any]) -> Any:
        """Return the value of `get_attr` for the attribute at `path`."""
        match path:
            case [str(name), *_] if self.nested_scope:
                output = self.nested_scope.template.get_map("outputs").get_map(name)
                if "value" in output:
                    return get_nested_value({name: self.nested_scope.evaluate_value(output["value"])}, path)
            case ["value", *subpath] if self.type_name == "OS::Heat::Value":
                if has_secret_name(self.name, value := self.properties.get("value")):
                    return Unresolved(f"resource `{self.name}` is a secret")
                return get_nested_value(value, subpath)
            case ["port_id"] if self.type_name == "OS::Neutron::Trunk":
                return self.properties.get("port")
            case ["name" | "id"] | ["show", "id"] | ["subnets", "0"]:
                if self.type_name.startswith(REFERENCE_TYPE_PREFIXES):
                    return self.external_id or self
        return UnresolvedAttribute(f"an attribute of `{self.name}` that the source files do not determine", self)

    def _create_members(self) -> Iterator[Resource]:
        definition, size = self._get_member_definition(), self.group_size or 1
        copy_count = size if size > MAX_IDENTICAL_MEMBERS and not self._uses_index_variable(definition) else 1
        for index in islice((index for index in count() if index not in self.removed_indexes), size // copy_count):
            yield Resource(
                name=self.name,
                definition=self._substitute_index(definition, index),
                scope=self.scope,
                parent=self,
                location=definition.get_location("type"),
                member_index=index,
                is_created=self.is_created and self.group_size != 0,
                copy_count=copy_count,
            )

    def _get_member_definition(self) -> SourceMap:
        if self.type_name != INSTANCE_GROUP_TYPE:
            return self.properties.get_map(GROUP_TYPES[self.type_name].member_key)
        if self.launch_configuration:
            self.properties.mark_read("LaunchConfigurationName")
            return build_server_definition(self.properties, self.launch_configuration.properties)
        # An unknown configuration may set security groups, so the default group does not apply.
        unknown_configuration = SourceMap(self.properties.notes, self.location)
        unknown_configuration["SecurityGroups"] = Unresolved("the launch configuration was not found")
        return build_server_definition(self.properties, unknown_configuration)

    def _uses_index_variable(self, definition: SourceMap) -> bool:
        values = walk_values([definition, self.scope.evaluate_value(definition)])
        return any(isinstance(value, str) and self._index_variable in value for value in values)

    def _evaluate_property(self, raw_value: Any) -> Any:
        value = self.scope.evaluate_value(raw_value)
        # A parameter's value can contain the index variable of each enclosing group in the same template.
        for member in self.lineage:
            if member.parent and member.member_index is not None and member.scope is self.scope:
                value = member.parent._substitute_index(value, member.member_index)
        return value

    def _substitute_index(self, value: Any, index: int) -> Any:
        budget = self.scope.environment.budget
        return substitute_strings(value, {self._index_variable: str(index)}, budget, self.location)


@dataclass(eq=False, repr=False, kw_only=True)
class Scope:
    """One instance of `template`, with `arguments` as the values of its parameters."""

    template: SourceMap
    arguments: SourceMap
    environment: Environment
    owner: Resource | None = None

    @cached_property
    def resources(self) -> dict[str, Resource]:
        definitions = self.template.get_map("resources")
        return {
            name: Resource(
                name=name,
                definition=definitions.get_map(name),
                scope=self,
                parent=self.owner,
                location=definitions.get_location(name),
                is_created=self.owner.is_created if self.owner else True,
            )
            for name in definitions
        }

    def walk_resources(self) -> Iterator[Resource]:
        """Yield each resource that Heat creates, and its descendants."""
        notes = self.template.notes
        for resource in self.resources.values():
            is_enabled = parse_boolean(self._evaluate_condition(resource.definition.get("condition", "true")))
            if is_enabled is False:
                notes.add_omission("the resource's condition is false", resource.location)
            elif resource.external_id:
                notes.add_omission("a resource with `external_id`: references use the existing one", resource.location)
            elif is_enabled is None and resource.type_name == SECURITY_GROUP_RULE_TYPE:
                notes.add_omission("a firewall rule whose condition cannot be evaluated", resource.location)
            else:
                if is_enabled is None:
                    notes.add_assumption("the resource's condition is true", resource.location)
                yield from resource.walk_resources()

    def evaluate_value(self, value: Any) -> Any:
        """Return `value` with each function call replaced by its result."""
        budget = self.environment.budget
        if isinstance(value, list):
            budget.consume_steps(len(value), self.template.location)
            return [self.evaluate_value(item) for item in value]
        if not isinstance(value, SourceMap):
            return value
        budget.consume_steps(4 + len(value), value.location)
        if len(value) == 1 and (name := next(iter(value))) in FUNCTIONS:
            result = self._call_function(name, value[name], value.get_location(name))
            budget.consume_steps_for_value(result, value.location)
            return result
        return value.map_entries(self.evaluate_value)

    def _call_function(self, name: str, raw_arguments: Any, location: SourceLocation) -> Any:
        match name, raw_arguments:
            case "if", [condition, true_value, *false_values] if len(false_values) < 2:
                is_true = parse_boolean(self._evaluate_condition(condition))
                if is_true is None:
                    return Unresolved("the condition of an `if` cannot be evaluated")
                return self.evaluate_value(true_value if is_true else next(iter(false_values), None))
            case "and" | "or", list():
                arguments = [self._evaluate_condition(condition) for condition in raw_arguments]
            case "not", _:
                arguments = self._evaluate_condition(raw_arguments)
            case _ if name in UNSUPPORTED_FUNCTIONS:
                return Unresolved(f"`{name}` is not evaluated")
            case _:
                arguments = self.evaluate_value(raw_arguments)
        match name, arguments if isinstance(arguments, list) else [arguments]:
            case "get_resource" | "Ref", [str(target)] if target in self.resources:
                resource = self.resources[target]
                alias_target = resource.get_attribute(["OS::stack_id"])
                return resource.external_id or (alias_target if isinstance(alias_target, Resource | str) else resource)
            case "get_param" | "Ref", [str(parameter_name), *path]:
                return get_nested_value(self._get_parameter(parameter_name), path)
            case "get_attr", [str(target), *path] if target in self.resources:
                return self.resources[target].get_attribute(path)
        return call_pure_function(name, arguments, self.environment.budget, location)

    def _evaluate_condition(self, condition: Any) -> Any:
        conditions = self.template.get_map("conditions")
        return self.evaluate_value(conditions.get(condition, condition) if isinstance(condition, str) else condition)

    def _get_parameter(self, name: str) -> Any:
        if name == "OS::stack_name":
            return "%cluster%"
        schema = self.template.get_map("parameters").get_map(name)
        if schema.get_boolean("hidden") or (schema.get("type") not in ("boolean", "number") and is_secret_name(name)):
            return Unresolved(f"parameter `{name}` is a secret")
        candidates = (self.arguments.get(name), self.environment.parameter_defaults.get(name), schema.get("default"))
        value = next((candidate for candidate in candidates if candidate is not None), None)
        match schema.get("type"), value:
            case _, None:
                return Unresolved(f"parameter `{name}` has no value")
            case "comma_delimited_list", str():
                return [item.strip() for item in value.split(",") if item.strip()]
            case "json", str() if value.lstrip().startswith(("{", "[")):
                self.environment.budget.consume_steps(len(value), schema.location)
                return parse_yaml(value.encode(), f"{schema.location.file}, parameter {name}", schema.notes)
        return value
