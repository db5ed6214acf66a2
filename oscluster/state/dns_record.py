"""The DNS record sets of a stack."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from oscluster import naming
from oscluster.state.resources import StateResource


class RecordSetKey(NamedTuple):
    """Identifies a record set. Its string form is part of the record set's URN."""

    name: str
    """The absolute name, with its final dot."""
    type: str

    def __str__(self) -> str:
        return f"{self.name}{self.type}"


@dataclass(frozen=True, slots=True)
class RecordSetRecord:
    zone_id: str
    ttl: int
    id: str = field(default="", compare=False)
    """The provider's ID: `ZONE_ID/RECORD_SET_ID`."""


def read_record_sets(cluster: StateResource) -> Mapping[RecordSetKey, RecordSetRecord]:
    """Return the record sets of `cluster`, without those of a component that the user's program added to it."""
    return {
        RecordSetKey(resource.inputs["name"], resource.inputs["type"]): RecordSetRecord(
            resource.inputs["zoneId"], int(resource.inputs.get("ttl") or 0), resource.id
        )
        for component in cluster.get_children(naming.DNS_RECORDS)
        if component.record_input
        for resource in component.get_children("RecordSet")
        if not resource.entry.get("pendingReplacement")
    }
