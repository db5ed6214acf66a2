"""The inputs and the result of comparing one managed attribute with the cloud."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from oscluster.plan.drift.model import FIX_HINT, ApiRequest
from oscluster.plan.inventory import CloudInventory, ResourceKind
from oscluster.state.record import NodeRecord, StackRecord
from oscluster.state.resources import StateResource

type ApiFields = Mapping[str, Any]
"""An API object of any type, whose fields the registry names."""


class StackSnapshot:
    """The record and the inventory of a stack, indexed by ID."""

    def __init__(self, record: StackRecord, inventory: CloudInventory) -> None:
        self.record = record
        self._objects = {
            kind: {resource.id: resource.attributes for resource in resources}
            for kind, resources in inventory.listings.items()
        }

    def find_object(self, kind: ResourceKind, object_id: str) -> ApiFields | None:
        return self._objects.get(kind, {}).get(object_id)

    def is_deleted(self, kind: ResourceKind, object_id: str) -> bool:
        return kind in self._objects and object_id not in self._objects[kind]

    @cached_property
    def node_ports(self) -> dict[str, tuple[NodeRecord, str]]:
        """The node and the network name of each node's port, by port ID."""
        return {port.id: (node, name) for node in self.record.nodes.values() for name, port in node.ports.items()}


@dataclass(frozen=True)
class Comparison:
    """A resource in the state, and its object in the cloud."""

    snapshot: StackSnapshot
    resource: StateResource
    live: ApiFields
    service: str
    path: str
    """The path of the object in the API of `service`."""
    body_key: str

    def build_update(self, **fields: object) -> ApiRequest:
        """Return the request that sets `fields` of the object."""
        body = {self.body_key: fields} if self.body_key else fields
        return ApiRequest("PUT", self.service, self.path, body, self.load_balancer_id)

    @property
    def load_balancer_id(self) -> str:
        endpoint = self.resource.parent if self.service == "load-balancer" else None
        balancer = endpoint.get_child("LoadBalancer") if endpoint else None
        return balancer.id if balancer else ""


class Difference(NamedTuple):
    expected: object
    actual: object
    requests: tuple[ApiRequest, ...] = ()
    """Empty if the difference cannot be corrected in place."""
    hint: str = FIX_HINT


class Attribute(NamedTuple):
    """A managed attribute. It is compared only if the API object has `field`: a policy can hide one."""

    field: str
    compare: Callable[[Comparison], Difference | None]
