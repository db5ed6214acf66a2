"""What the state records about an adoption. The type tokens and the marker input are frozen."""

from typing import TypedDict

from oscluster.state.exported_state import ExportedState, StateEntry

SOURCE_GROUPS = "oscluster:index:SourceGroups"
"""The component of the adopted security groups and server groups that are not one group of the stack file."""
PORT_RETENTION = "oscluster:index:PortRetention"

MARKER_INPUT = "description"
"""In `ignoreChanges`, it identifies an adopted resource: the components ignore it for no other."""
PRESERVED_INPUTS = (MARKER_INPUT, "name", "lbMethod", "maxRetries")
"""The inputs that a stack file cannot set. They are ignored if their value in the cloud was not the declared one."""
UNFINISHED_HOOK = "oscluster-adopt-has-not-finished"
"""A delete hook of each imported entry. No program registers it, so the engine fails instead of deleting the resource.

The first update that keeps the resource stores the program's options instead.
"""


class SourceGroupsRecordInput(TypedDict):
    firewalls: dict[str, str]
    """By port ID: the digest of its rules at the adoption."""


def is_adopted_entry(entry: StateEntry) -> bool:
    return entry["type"].startswith("openstack:") and MARKER_INPUT in (entry.get("ignoreChanges") or ())


def has_unfinished_hook(entry: StateEntry) -> bool:
    return UNFINISHED_HOOK in entry.get("resourceHooks", {}).get("BeforeDelete", ())


def is_adopted(state: ExportedState) -> bool:
    """Return whether an adoption has written `state`. It may not have finished."""
    return any(map(is_adopted_entry, state["deployment"].get("resources") or ()))
