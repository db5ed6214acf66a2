"""The references between the entries of a state."""

from collections.abc import Container
from graphlib import TopologicalSorter

from oscluster.state.exported_state import StateEntry


def sort_by_dependencies(entries: list[StateEntry]) -> list[StateEntry]:
    """Return `entries` with each after all that it refers to, as Pulumi requires."""
    indexes = {entry["urn"]: index for index, entry in enumerate(entries)}
    indexes |= {entry["urn"]: index for index, entry in enumerate(entries) if not entry.get("delete")}
    graph = {}
    for index, entry in enumerate(entries):
        urns = [entry["urn"], entry.get("parent", ""), entry.get("deletedWith", ""), *(entry.get("dependencies") or ())]
        urns += [entry.get("provider", "").rpartition("::")[0]]
        urns += [urn for group in (entry.get("propertyDependencies") or {}).values() for urn in group or ()]
        graph[index] = {indexes[urn] for urn in urns if urn in indexes} - {index}
    if all(dependency < index for index, dependencies in graph.items() for dependency in dependencies):
        return entries
    return [entries[index] for index in TopologicalSorter(graph).static_order()]


def restrict_dependencies(entry: StateEntry, urns: Container[str]) -> StateEntry:
    """Return `entry` with only its references to `urns`."""
    restricted = entry | {
        "dependencies": [urn for urn in entry.get("dependencies") or () if urn in urns],
        "propertyDependencies": {
            key: [urn for urn in group or () if urn in urns]
            for key, group in (entry.get("propertyDependencies") or {}).items()
        },
    }
    if restricted.get("deletedWith", "") not in urns:
        restricted.pop("deletedWith", None)
    return restricted
