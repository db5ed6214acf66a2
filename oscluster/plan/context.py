"""The inputs of the planner, lookups in the inventory, and the diagnostics that planning produces."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, overload

from oscluster.errors import Diagnostic
from oscluster.formatting import format_value, suggest_names
from oscluster.plan.api_objects import Port, Server, Volume
from oscluster.plan.inventory import CloudInventory, CloudResource, ResourceKind
from oscluster.spec import Spec
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.digests import get_changed_keys
from oscluster.state.record import StackRecord

type _ResourcesById[T] = Mapping[str, CloudResource[T]] | None


@dataclass
class PlanContext:
    spec: Spec
    record: StackRecord
    inventory: CloudInventory
    diagnostics: list[Diagnostic] = field(default_factory=list, init=False)
    warnings: list[Diagnostic] = field(default_factory=list, init=False)
    inventory_requests: dict[ResourceKind, set[str]] = field(default_factory=lambda: defaultdict(set), init=False)
    """The names that were looked up, by kind. An offline plan thereby determines which lists to fetch."""
    quota_requests: frozenset[str] = field(default=frozenset(), init=False)
    needs_digest_key: bool = field(default=False, init=False)
    resolved_ids: dict[str, str] = field(default_factory=dict, init=False)
    _resources_by_id: dict[ResourceKind, dict[str, CloudResource]] = field(default_factory=dict, init=False)

    def add_error(self, path: KeyPath, message: str, hint: str) -> None:
        self.diagnostics.append(Diagnostic(message, hint, self.spec.get_location(*path)))

    def add_warning(self, path: KeyPath, message: str, hint: str = "") -> None:
        self.warnings.append(Diagnostic(message, hint, self.spec.get_location(*path)))

    def add_quota_error(self, path: KeyPath, message: str, hint: str) -> None:
        add_diagnostic = self.add_error if self.spec.file.check_quota else self.add_warning
        add_diagnostic(path, message, hint)

    def request_quotas(self, *names: str) -> None:
        self.quota_requests = self.quota_requests.union(names)

    def request_digest_key(self) -> None:
        """Make the stack store a key for the digests of its secrets."""
        self.needs_digest_key = True

    def list_resources(self, kind: ResourceKind, *names: str) -> Sequence[CloudResource] | None:
        """Request `kind` and `names`, and return all resources of `kind`, or None if the inventory lacks the list."""
        self.inventory_requests[kind].update(names)
        return self.inventory.listings.get(kind)

    @overload
    def get_resources_by_id(self, kind: Literal[ResourceKind.SERVER]) -> _ResourcesById[Server]: ...
    @overload
    def get_resources_by_id(self, kind: Literal[ResourceKind.PORT]) -> _ResourcesById[Port]: ...
    @overload
    def get_resources_by_id(self, kind: Literal[ResourceKind.VOLUME]) -> _ResourcesById[Volume]: ...
    @overload
    def get_resources_by_id(self, kind: ResourceKind) -> Mapping[str, CloudResource] | None: ...
    def get_resources_by_id(self, kind: ResourceKind) -> Mapping[str, CloudResource] | None:
        if (resources := self.list_resources(kind)) is None:
            return None
        if kind not in self._resources_by_id:
            self._resources_by_id[kind] = {resource.id: resource for resource in resources}
        return self._resources_by_id[kind]

    def find_resource(
        self,
        kind: ResourceKind,
        name: str,
        path: KeyPath,
        is_required: bool = True,
        predicate: Callable[[CloudResource], bool] = lambda _: True,
    ) -> CloudResource | None:
        """Return the only resource that satisfies `predicate` and whose ID or name is `name`.

        Otherwise report an error at `path`, or a warning unless `is_required`. Without the list, `name` is used as the
        ID.
        """
        if (resources := self.list_resources(kind, name)) is None:
            return CloudResource(name, name)
        candidates = list(filter(predicate, resources))
        matches = [each for each in candidates if each.id == name] or [each for each in candidates if each.name == name]
        if len(matches) == 1:
            return matches[0]
        if matches:
            message = f"the cloud has {len(matches)} {kind}s named {format_value(name)}"
            hint = f"Specify one by ID: {', '.join(sorted(match.id for match in matches))}."
        else:
            message = f"the cloud has no {kind} {format_value(name)}"
            hint = suggest_names(name, (candidate.name for candidate in candidates))
        add_diagnostic = self.add_error if is_required else self.add_warning
        add_diagnostic(path, message, hint)
        return None

    def resolve_existing(
        self, kind: ResourceKind, name: str, path: KeyPath, predicate: Callable[[CloudResource], bool] = lambda _: True
    ) -> CloudResource:
        """Find `name` and record its ID, so that it resolves to the same resource for as long as that exists."""
        resource = (
            self.get_resolved_resource(kind, name)
            or self.find_resource(kind, name, path, predicate=predicate)
            or CloudResource(name, name)
        )
        self.resolved_ids[f"{kind}:{name}"] = resource.id
        return resource

    def get_resolved_resource(self, kind: ResourceKind, name: str) -> CloudResource | None:
        """Return the resource that `name` resolved to in the previous update, if it still exists."""
        self.list_resources(kind, name)
        if (previous_id := self.record.resolved_ids.get(f"{kind}:{name}")) is None:
            return None
        resources = self.get_resources_by_id(kind)
        return CloudResource(previous_id, name) if resources is None else resources.get(previous_id)

    def require_service(self, service: str, path: KeyPath, hint: str) -> None:
        if self.inventory.services is not None and service not in self.inventory.services:
            self.add_error(path, f"this setting requires the {service} service, which the cloud does not have", hint)

    def check_immutable(
        self, path: KeyPath, previous: Mapping[str, str], desired: Mapping[str, str], hint: str
    ) -> None:
        """Report an error for each key that differs between `previous` and `desired`."""
        for key in get_changed_keys(previous, desired):
            old, new = (format_value(values[key]) if key in values else "none" for values in (previous, desired))
            self.add_error((*path, key), f"`{key}` of {path[-1]} cannot change from {old} to {new}", hint)


def stringify_settings(**settings: object) -> dict[str, str]:
    """Return the truthy `settings`, converted to strings."""
    return {key: str(value) for key, value in settings.items() if value}
