"""Tell from the ownership tag of an API object which stack created it."""

from collections.abc import Mapping
from typing import Any

from oscluster.naming import STACK_ID_KEY, OwnershipTags

_DESCRIPTION_PREFIX = "oscluster:"


def has_ownership_tag(attributes: Mapping[str, Any], stack_id: str) -> bool:
    metadata = attributes.get("metadata") or {}
    return (
        stack_id == metadata.get(STACK_ID_KEY) or attributes.get("description") == OwnershipTags(stack_id).description
    )


def belongs_to_any_stack(attributes: Mapping[str, Any]) -> bool:
    """Return whether the description in `attributes` is an ownership tag."""
    return (attributes.get("description") or "").startswith(_DESCRIPTION_PREFIX)


def belongs_to_other_stack(attributes: Mapping[str, Any], stack_id: str) -> bool:
    return belongs_to_any_stack(attributes) and not has_ownership_tag(attributes, stack_id)
