"""The output of `pulumi stack export`, as far as oscluster reads or writes it."""

from typing import Any, NotRequired, Required, TypedDict

type PropertyMap = dict[str, Any]
"""The inputs or outputs of a resource, whose schema depends on the provider and the type."""


class StateEntry(TypedDict, total=False):
    urn: Required[str]
    type: Required[str]
    custom: bool
    id: str
    inputs: PropertyMap
    outputs: PropertyMap
    parent: str
    provider: str
    dependencies: list[str]
    propertyDependencies: dict[str, list[str] | None]
    deletedWith: str
    delete: bool
    external: bool
    protect: bool
    taint: bool
    retainOnDelete: bool
    pendingReplacement: bool
    replacementTrigger: int
    ignoreChanges: list[str]
    resourceHooks: dict[str, list[str]]
    initErrors: list[str]
    additionalSecretOutputs: list[str]


class PendingOperation(TypedDict):
    type: str
    """Such as `creating`, `updating` or `deleting`."""
    resource: StateEntry


class Deployment(TypedDict):
    resources: NotRequired[list[StateEntry]]
    pending_operations: NotRequired[list[PendingOperation]]


class ExportedState(TypedDict):
    deployment: Deployment
