"""Read the stack outputs from the state."""

from collections.abc import Iterable

from oscluster.redaction import SECRET_SIGNATURE_KEY
from oscluster.state.exported_state import PropertyMap, StateEntry


def read_stored_outputs(entries: Iterable[StateEntry]) -> PropertyMap:
    """Return the outputs that the last completed update saved."""
    return next((entry.get("outputs") for entry in entries if entry["type"] == "pulumi:pulumi:Stack"), None) or {}


def is_node_exported(outputs: PropertyMap, name: str) -> bool:
    """Return whether node `name` was part of a completed update. The user's program need not export `nodes`."""
    nodes = outputs.get("nodes")
    return name in nodes if isinstance(nodes, dict) and SECRET_SIGNATURE_KEY not in nodes else bool(outputs)
