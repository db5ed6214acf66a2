"""What a registry entry reads and returns to import an orphaned resource."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.plan import Plan
from oscluster.spec import Spec
from oscluster.state.exported_state import PropertyMap
from oscluster.state.resources import StateResource


class ImportTarget(NamedTuple):
    """The parent component, logical name, inputs and resource options with which a resource is imported."""

    parent: StateResource
    name: str
    inputs: PropertyMap
    depends_on: Sequence[StateResource] = ()
    """The dependencies whose IDs are not in `inputs`."""
    deleted_with: StateResource | None = None
    replacement_trigger: int | None = None
    secret_outputs: Sequence[str] = ()


class ImportContext(Protocol):
    """The state and the cloud. `oscluster.operations.importer` implements it, and sends the requests."""

    spec: Spec
    by_name: Mapping[tuple[str, str], StateResource]
    """The resources of the state, by `StateResource.kind` and logical name."""
    by_id: Mapping[str, StateResource]

    def make_offline_plan(self) -> Plan: ...

    def list_state_resources(self, kind: str) -> list[StateResource]: ...

    def find_owner(self, resource_id: str) -> StateResource | None:
        """Return the parent component of the resource `resource_id`, if the state has it."""

    def list_objects(self, pulumi_class: str) -> Mapping[str, ApiFields]:
        """Return the API objects of `pulumi_class` by the provider's ID."""

    def find_orphans(self, pulumi_class: str, inputs: PropertyMap) -> Mapping[str, ApiFields]:
        """Return the objects that the state lacks. `inputs` identifies the parent of a nested type."""

    def fetch_object(self, pulumi_class: str, object_id: str) -> ApiFields:
        """Return the object `object_id`, which may belong to another project."""

    def fetch_flavor_ids(self) -> Mapping[str, str]:
        """Return the ID of each flavor by name."""
