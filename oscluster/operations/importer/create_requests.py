"""Build the API request that creates a deleted resource again, from its entry in the state."""

from oscluster.plan.drift.model import ApiRequest
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.state.exported_state import PropertyMap
from oscluster.state.resources import StateResource


def build_create_request(resource: StateResource, balancer_id: str) -> ApiRequest:
    """Return the request for `resource`. `balancer_id` is the load balancer that contains it, if any."""
    listing, creation = RESOURCE_TYPES[resource.kind].listing, RESOURCE_TYPES[resource.kind].creation
    assert creation
    fields = creation.build_fields(resource)
    if creation.action_path:
        return ApiRequest("PUT", listing.service, creation.action_path.format_map(resource.inputs), fields)
    body = {listing.object_key: fields} if listing.is_wrapped else fields
    return ApiRequest("POST", listing.service, listing.path.format_map(resource.inputs), body, balancer_id)


def get_created_id(resource: StateResource, response: PropertyMap) -> str:
    """Return the provider's ID of the successor of `resource`, from the `response` to its create request."""
    resource_type = RESOURCE_TYPES[resource.kind]
    if resource_type.creation and resource_type.creation.action_path:
        return str(response[resource_type.creation.action_id_field])
    created = response[resource_type.listing.object_key] if resource_type.listing.is_wrapped else response
    return resource_type.id_format.format_map({**resource.inputs, **created})
