"""An entry of the registry."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from oscluster.plan.drift.comparison import ApiFields, Attribute, Comparison, StackSnapshot
from oscluster.plan.drift.model import Drift
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.plan import Plan
from oscluster.plan.resource_types.creation import Creation
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.plan.resource_types.listing import Listing
from oscluster.spec import Spec
from oscluster.state.exported_state import PropertyMap
from oscluster.state.record import StackRecord
from oscluster.state.resources import StateResource

type NameLister = Callable[[str, StackRecord], Iterable[str]]
"""Returns the logical names of a type's resources, given the cluster's name and a record."""

type PredictedStep = tuple[Literal["delete", "replace"], str]
"""An operation of the engine, and the logical name of its resource."""


@dataclass(frozen=True, kw_only=True)
class ResourceType:
    """A type that stacks create."""

    pulumi_class: str
    noun: str
    listing: Listing
    list_names: NameLister
    kind: ResourceKind | None = None
    """Set if the inventory lists the type."""
    id_format: str = "{id}"
    """The provider's ID, from the resource's inputs and the API's fields."""
    has_ownership_tag: bool = False
    match_fields: Mapping[str, str] = frozendict(name="name")
    """The API field for each input that identifies the resource. An untagged type includes its parent's ID, if any."""
    import_module: str = ""
    """The provider's module. Set if a resource can be imported without a pending create."""
    import_parents: tuple[str, ...] = ()
    """The components that can contain a resource whose cloud name is its logical name."""
    import_fields: Mapping[str, str] = frozendict()
    """The API field for each input that such an import copies."""
    derive_import_inputs: Callable[[ApiFields], PropertyMap] = lambda _: {}
    """Returns the inputs of such an import that are not a copy of a field."""
    find_import_target: Callable[[ImportContext, ApiFields], ImportTarget | None] | None = None
    """Returns the target of an orphaned object, for a type without `import_parents`."""
    list_import_targets: Callable[[ImportContext], Iterable[ImportTarget]] | None = None
    """Returns the declared resources to look for, if the type's objects cannot be listed or attributed without them."""
    is_used: Callable[[Spec], bool] = lambda _: True
    """Whether to list the type in search of orphaned resources. Set for a type that a cloud may not support."""
    must_be_adopted: bool = False
    """Whether an adoption must find the object although its deletion loses nothing: a new one would reroute traffic."""
    destructive_changes: tuple[str, ...] = ()
    """What its deletion loses, named as in `DestructiveChange.kind`. Empty if it loses no data and no address."""
    is_compared: bool = True
    """Whether drift detection checks the type's existence and `attributes`."""
    attributes: tuple[Attribute, ...] = ()
    """The managed attributes, in the order of their corrections."""
    listed_as: ResourceKind | None = None
    """For a type without `kind`, the list that has an object with its ID."""
    is_deleted: Callable[[StackSnapshot, StateResource], bool] = lambda *_: False
    """The existence check of a type that another type's objects embed."""
    find_embedded: Callable[[StackSnapshot, StateResource], ApiFields | None] = lambda *_: None
    """Returns the object of such a type, if it has `attributes`."""
    creation: Creation | None = None
    """How `drift --fix` creates a deleted object again."""
    loss_hint: str = ""
    """The hint for a deleted object. Empty if recreating it loses nothing."""
    is_transferred: Callable[[Comparison], bool] = lambda _: False
    """Whether the object now serves another stack, so that its attributes are not compared."""
    find_unmanaged: Callable[[Comparison], Iterable[Drift]] = lambda _: ()
    is_replaced: Callable[[StateResource, StackRecord, Collection[str]], bool] = lambda *_: False
    """Whether a plan replaces the resource, given its next record and its replaced nodes. Its drift is then omitted."""
    predict_steps: Callable[[Plan], Iterable[PredictedStep]] = lambda _: ()
    """Returns the deletes and replacements that follow from neither `list_names` nor `destructive_changes`."""

    @property
    def inventory_kind(self) -> ResourceKind | None:
        return self.kind or self.listed_as

    @property
    def token(self) -> str:
        name = self.pulumi_class
        return f"openstack:{self.import_module}/{name[0].lower()}{name[1:]}:{name}"


def predict_removals(list_names: NameLister, plan: Plan) -> Iterator[PredictedStep]:
    """Yield a delete for each name that the previous record of `plan` has and its next record lacks."""
    removed_names = set(list_names(plan.name, plan.previous_record)) - set(list_names(plan.name, plan.next_record))
    return (("delete", name) for name in removed_names)
