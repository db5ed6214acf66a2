"""The entries that drifted resources had before a refresh, which copies the cloud's values into their inputs.

The stack guard keeps them in its outputs until the next update, so that `drift` still knows the deployed values.
"""

import json

from oscluster import naming
from oscluster.state.dependencies import restrict_dependencies, sort_by_dependencies
from oscluster.state.exported_state import ExportedState, StateEntry

BASELINE_OUTPUT = "refreshBaseline"


def read_baseline(state: ExportedState) -> list[StateEntry]:
    """Return the entries that the last refresh saved."""
    entries = state["deployment"].get("resources") or ()
    outputs = next((entry.get("outputs") for entry in entries if entry["type"] == naming.STACK_GUARD), None)
    baseline: list[StateEntry] = json.loads((outputs or {}).get(BASELINE_OUTPUT, "[]"))
    return baseline


def undo_refresh(state: ExportedState, baseline: list[StateEntry]) -> ExportedState:
    """Return `state` with the entries of `baseline`, except those whose resource has since been recreated."""
    if not baseline:
        return state
    entries = state["deployment"]["resources"]
    current = {entry["urn"]: entry for entry in entries if not entry.get("delete")}
    saved = {
        entry["urn"]: entry
        for entry in baseline
        if entry["parent"] in current and current.get(entry["urn"], entry).get("id") == entry["id"]
    }
    urns = current.keys() | saved.keys()
    restored = [entry for entry in entries if entry.get("delete") or entry["urn"] not in saved]
    restored += [restrict_dependencies(entry, urns) for entry in saved.values()]
    return state | {"deployment": state["deployment"] | {"resources": sort_by_dependencies(restored)}}


def write_baseline(state: ExportedState, baseline: list[StateEntry]) -> ExportedState:
    """Return `state` with `baseline` in place of the saved entries."""
    entries = [
        entry | {"outputs": serialize_baseline(baseline)} if entry["type"] == naming.STACK_GUARD else entry
        for entry in state["deployment"]["resources"]
    ]
    return state | {"deployment": state["deployment"] | {"resources": entries}}


def serialize_baseline(baseline: list[StateEntry]) -> dict[str, str]:
    """Return the guard's outputs. As a string, the entries' secrets stay encrypted."""
    return {BASELINE_OUTPUT: json.dumps(baseline)} if baseline else {}
