"""Find orphaned resources: those that an update created, but whose IDs the state lacks."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from oscluster.cloud.client import NotFoundError, OpenStackClient
from oscluster.cloud.listings import fetch_objects
from oscluster.plan.ownership import has_ownership_tag
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.state.exported_state import PropertyMap

type Attributes = Mapping[str, Any]
"""An API object of any type, whose fields the registry names."""

_TRANSITIONAL_STATUSES = ("BUILD", "PENDING_", "_IN_PROGRESS", "creating", "downloading", "extending", "deleting")
_CANONICAL_VALUES = {"0.0.0.0/0": None, "::/0": None, "icmpv6": "ipv6-icmp"}


class OrphanFinder:
    """A snapshot of the cloud, which fetches each list once. A `kind` is a key of `RESOURCE_TYPES`."""

    def __init__(self, cloud: OpenStackClient, stack_id: str, known_ids: Collection[str] = ()) -> None:
        self.cloud, self.stack_id, self.known_ids = cloud, stack_id, set(known_ids)
        self._objects_by_path: dict[str, list[Attributes]] = {}

    def list_resources(self, kind: str, inputs: PropertyMap | None = None) -> dict[str, Attributes]:
        """Return the resources of `kind` by the provider's ID. `inputs` identifies the parent of a nested type."""
        id_format, inputs = RESOURCE_TYPES[kind].id_format, inputs or {}
        return {id_format.format_map({**inputs, **each}): each for each in self.list_objects(kind, inputs)}

    def list_objects(self, kind: str, inputs: PropertyMap) -> list[Attributes]:
        listing = RESOURCE_TYPES[kind].listing
        path = listing.path.format_map(inputs)
        if path not in self._objects_by_path:
            # The ports of a shared router belong to the router's project.
            scope = {"project_id": self.cloud.project_id} if listing.service == "network" and path != "ports" else {}
            try:
                self._objects_by_path[path] = fetch_objects(self.cloud, replace(listing, path=path), **scope)
            except NotFoundError:
                self._objects_by_path[path] = []  # the parent or the service does not exist
        return self._objects_by_path[path]

    def find_orphans(self, kind: str, inputs: PropertyMap | None = None) -> dict[str, Attributes]:
        """Return the resources of `kind` that the state lacks and that may belong to the stack."""
        return {
            id_: attributes
            for id_, attributes in self.list_resources(kind, inputs).items()
            # `Members` has the ID of its pool.
            if (kind == "Members" or id_ not in self.known_ids)
            and not is_deleting(attributes)
            and self._may_belong_to_stack(kind, attributes)
        }

    def _may_belong_to_stack(self, kind: str, attributes: Attributes) -> bool:
        if kind == "ServerGroup":
            servers = self.list_resources("Instance")
            return all(self._may_belong_to_stack("Instance", servers.get(id_, {})) for id_ in attributes["members"])
        if kind in ("ClusterTemplate", "Cluster"):  # the lists can include other projects' resources
            return attributes.get("project_id") in (None, self.cloud.project_id)
        if not RESOURCE_TYPES[kind].has_ownership_tag:
            return True
        return has_ownership_tag(attributes, self.stack_id)

    def find_created_from(self, kind: str, inputs: PropertyMap) -> list[str]:
        """Return the IDs of the orphaned resources that a create with `inputs` could have produced."""
        match_fields = RESOURCE_TYPES[kind].match_fields.items()
        return [
            id_
            for id_, attributes in self.find_orphans(kind, inputs).items()
            if all(matches_value(inputs.get(key), attributes.get(field)) for key, field in match_fields)
        ]

    def is_busy(self, kind: str, id_: str, inputs: PropertyMap) -> bool:
        """Return whether the cloud is still creating, updating or deleting the resource `id_`."""
        attributes = self.list_resources(kind, inputs).get(id_) or {}
        status = attributes.get("provisioning_status") or attributes.get("status") or ""
        if RESOURCE_TYPES[kind].listing.service == "network":
            return False  # a port stays in BUILD until a server binds it
        return is_deleting(attributes) or any(fragment in status for fragment in _TRANSITIONAL_STATUSES)


def is_deleting(attributes: Attributes) -> bool:
    return "deleting" in (attributes.get("OS-EXT-STS:task_state"), attributes.get("status"))


def matches_value(expected: Any, actual: Any) -> bool:
    """Return whether `actual` equals `expected`, or is a list, such as of parents or addresses, that contains it."""
    if isinstance(actual, list) and actual:
        return any(expected in (item.values() if isinstance(item, dict) else [item]) for item in actual)
    expected, actual = (_CANONICAL_VALUES.get(value, value) if value else None for value in (expected, actual))
    return bool(expected == actual)
