"""The base class of the components."""

from typing import Any, TypedDict

import pulumi

from oscluster import naming

from .args import Managed

_UNMANAGED = Managed()


class OwnershipInputs(TypedDict):
    description: str | None
    tags: list[str] | None


class Component(pulumi.ComponentResource):
    def __init__(self, token: str, name: str, managed: Managed | None, opts: pulumi.ResourceOptions | None) -> None:
        managed = managed or _UNMANAGED
        super().__init__(token, name, {naming.RECORD_INPUT: managed.record} if managed.record else None, opts)
        self.name = name
        self.ownership_tags = managed.ownership_tags
        self.retained_description = managed.retained_description

    def get_child_options(self, **options: Any) -> pulumi.ResourceOptions:
        """Return `options` with this component as the parent, from which a child inherits the provider."""
        return pulumi.ResourceOptions(parent=self, **options)

    def get_ownership_inputs(self) -> OwnershipInputs:
        return {"description": self.ownership_tags.description, "tags": list(self.ownership_tags.tags) or None}

    def register_attributes(self, *names: str) -> None:
        """Register the attributes `names` as the component's outputs."""
        self.register_outputs({name: getattr(self, name) for name in names})
