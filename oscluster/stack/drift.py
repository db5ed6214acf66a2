"""Fetch the drift of a stack from its state alone, whatever its stack file contains now."""

from oscluster.errors import OsclusterError
from oscluster.plan.drift.detection import detect_drift, get_inventory_requests
from oscluster.plan.drift.model import Drift
from oscluster.plan.inventory import CloudInventory
from oscluster.plan.planner import check_cloud_identity
from oscluster.stack.region import correct_region
from oscluster.state.exported_state import ExportedState, StateEntry
from oscluster.state.reader import read_record
from oscluster.state.refresh_baseline import read_baseline, undo_refresh
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.cloud.inventory import fetch_inventory


def fetch_drift(cloud: OpenStackClient, state: ExportedState) -> tuple[Drift, ...]:
    """Return the drift of `state`. Raise `OsclusterError` if `cloud` is another project or region."""
    record = correct_region(read_record(undo_refresh(state, read_baseline(state))), state, cloud)
    if diagnostics := check_cloud_identity(record, CloudInventory(cloud.project_id, cloud.region)):
        raise OsclusterError(*diagnostics)
    return detect_drift(record, fetch_inventory(cloud, get_inventory_requests(record)))


def fetch_refresh_baseline(cloud: OpenStackClient, state: ExportedState) -> list[StateEntry]:
    """Return the entries of the drifted resources, with their deployed inputs."""
    urns = {drift.urn for drift in fetch_drift(cloud, state)}
    entries = undo_refresh(state, read_baseline(state))["deployment"].get("resources", ())
    return [entry for entry in entries if entry["urn"] in urns and not entry.get("delete")]
