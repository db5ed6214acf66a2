"""Correct the recorded region of a stack that has no guard yet."""

from dataclasses import replace

from oscluster.plugin import PROVIDER_TYPE
from oscluster.state.exported_state import ExportedState
from oscluster.state.record import StackRecord
from oscluster.state.resources import list_resources
lazy from oscluster.cloud.client import OpenStackClient


def correct_region(record: StackRecord, state: ExportedState, cloud: OpenStackClient) -> StackRecord:
    """Return `record` with the region of `cloud`, if its servers are there.

    With a `regions` list in clouds.yaml, a state without the guard may name its first item instead of the region that
    the provider used.
    """
    if record.region in ("", cloud.region) or any(
        resource.entry["type"] == PROVIDER_TYPE for resource in list_resources(state)
    ):
        return record
    server_ids = {server["id"] for server in cloud.list("compute", "servers", "servers")}
    return replace(record, region=cloud.region) if server_ids & record.ids else record
