"""How the API creates a deleted resource again, from its entry in the state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from oscluster.formatting import to_camel_case
from oscluster.state.exported_state import PropertyMap
from oscluster.state.resources import StateResource


@dataclass(frozen=True)
class Creation:
    """The request that creates an object. By default it is a POST to the path of the type's `Listing`."""

    fields: str
    """The API fields that are copied from the inputs, separated by spaces."""
    derive_fields: Callable[[StateResource], Mapping[str, object]] = lambda _: {}
    """Returns the fields that are not a copy of an input."""
    action_path: str = ""
    """The path of a PUT request to the parent, which creates the object instead. May contain inputs in braces."""
    action_id_field: str = ""
    """The field of that request's response that has the provider's ID."""

    def build_fields(self, resource: StateResource) -> dict[str, object]:
        return {**copy_fields(resource.inputs, self.fields), **self.derive_fields(resource)}


def copy_fields(inputs: PropertyMap, fields: str) -> dict[str, object]:
    """Return the non-empty `inputs` by API field. An input's name is the camel case of its field."""
    values = {field: inputs.get(to_camel_case(field)) for field in fields.split()}
    return {field: value for field, value in values.items() if value}
