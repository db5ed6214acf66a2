"""Pulumi's exported state, as a tree of resources."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from oscluster import naming
from oscluster.state.exported_state import ExportedState, PropertyMap, StateEntry


@dataclass
class StateResource:
    entry: StateEntry
    children: list[StateResource] = field(default_factory=list)
    parent: StateResource | None = field(default=None, compare=False, repr=False)
    _new_name: str = ""
    _new_key: str = ""

    @property
    def name(self) -> str:
        return self._new_name or self.stored_name

    @property
    def stored_name(self) -> str:
        """The logical name in the URN, which differs from `name` until an update has applied a pool's rename."""
        return self.entry["urn"].rpartition("::")[2]

    def set_name(self, name: str, key: str = "") -> None:
        """Override the logical name and, with `key`, the component's name in the stack file. `entry` stays."""
        self._new_name, self._new_key = name, key

    @property
    def kind(self) -> str:
        """The class of a custom resource, such as `Port`, or the type token of a component."""
        token = self.entry["type"]
        return token.rpartition(":")[2] if self.entry.get("custom") else token

    @property
    def id(self) -> str:
        return self.entry.get("id", "")

    @property
    def inputs(self) -> PropertyMap:
        return self.entry.get("inputs") or {}

    @property
    def outputs(self) -> PropertyMap:
        return self.entry.get("outputs") or {}

    @property
    def record_input(self) -> Any:
        """The `record` input. The caller annotates it with the component's type from `record_inputs`."""
        record_input = self.inputs.get(naming.RECORD_INPUT) or {}
        return {**record_input, "name": self._new_key} if self._new_key else record_input

    def get_managed_input(self, key: str) -> Any:
        """Return the input `key`, or None if it is unset or in `ignore_changes`."""
        return None if key in self.entry.get("ignoreChanges", ()) else self.inputs.get(key)

    def get_children(self, kind: str) -> list[StateResource]:
        return [child for child in self.children if child.kind == kind]

    def get_child(self, kind: str) -> StateResource | None:
        return next((child for child in self.children if child.kind == kind), None)

    def get_existing_child(self, kind: str) -> StateResource | None:
        """Return the child of `kind`, unless a replacement has deleted it and not yet created its successor."""
        child = self.get_child(kind)
        return child if child and not child.entry.get("pendingReplacement") else None

    def get_components_by_name(self, token: str) -> dict[str, StateResource]:
        """Return the child components of type `token`, by their name in the stack file."""
        return {child.record_input["name"]: child for child in self.get_children(token)}

    def get_children_by_suffix(self, kind: str) -> dict[str, StateResource]:
        return {naming.get_child_suffix(child.name, self.name): child for child in self.get_children(kind)}


def list_resources(state: ExportedState) -> Iterator[StateResource]:
    """Return the resources in `state`, linked to their children, except those that are pending deletion."""
    entries = state["deployment"].get("resources") or []
    by_urn = {entry["urn"]: StateResource(entry) for entry in entries if not entry.get("delete")}
    for resource in by_urn.values():
        if parent := by_urn.get(resource.entry.get("parent", "")):
            parent.children.append(resource)
            resource.parent = parent
    return iter(by_urn.values())


def list_pending_creates(state: ExportedState) -> list[StateResource]:
    """Return the OpenStack resources with a pending create. The engine recovers from other pending operations."""
    operations = state["deployment"].get("pending_operations") or []
    creating = [StateResource(operation["resource"]) for operation in operations if operation["type"] == "creating"]
    return [resource for resource in creating if resource.entry["type"].startswith("openstack:")]
