"""Create deleted resources again from the state, and record their new IDs.

An engine run would also apply the pending edits of the stack file and of the program.
"""

import json
from collections.abc import Sequence

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.orphans import OrphanFinder
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.drift import send_request
from oscluster.operations.importer.create_requests import build_create_request, get_created_id
from oscluster.plan.drift.model import Drift
from oscluster.state.exported_state import ExportedState
from oscluster.state.reader import read_record
from oscluster.state.resources import StateResource, list_resources


class Recreation:
    def __init__(self, state: ExportedState, cloud: OpenStackClient) -> None:
        self.state, self.cloud = state, cloud
        """The state with the IDs of the resources that were created so far."""
        self.failures: list[Diagnostic] = []
        self._created_ids: set[str] = set()
        record = read_record(state)
        self._finder = OrphanFinder(cloud, record.id, record.ids)

    def create_resources(self, drifts: Sequence[Drift]) -> None:
        """Create the resources of `drifts` in the state's dependency order, and continue after a failure."""
        drifts_by_urn = {drift.urn: drift for drift in drifts}
        urns = [entry["urn"] for entry in self.state["deployment"]["resources"] if entry["urn"] in drifts_by_urn]
        for urn in dict.fromkeys(urns):
            try:
                self._create_resource(urn)
            except OsclusterError as error:
                message = f"{drifts_by_urn[urn].message}; its creation failed: {error.diagnostics[0].message}"
                self.failures.append(Diagnostic(message, "Resolve the error, and run this command again."))

    def _create_resource(self, urn: str) -> None:
        resources = {resource.entry["urn"]: resource for resource in list_resources(self.state)}
        resource = resources[urn]
        if resource.id in self._created_ids and resource.kind == "ServerGroup":
            return  # Adopted pools share the group, so it has several entries.
        if resource.kind == "Members":
            return  # It has the ID of its pool, which now exists, so the members are an in-place correction.
        balancer = resources[resource.entry["parent"]].get_child("LoadBalancer")
        request = build_create_request(resource, balancer.id if balancer and balancer is not resource else "")
        new_id = self._find_successor(resource) or get_created_id(resource, send_request(self.cloud, request).json())
        self._finder.known_ids.add(new_id)
        self._created_ids.add(new_id)
        self._replace_id(resource.id, new_id)
        if resource.kind == "LoadBalancer":
            successor = self.cloud.get(request.service, f"{request.path}/{new_id}")["loadbalancer"]
            self._replace_id(resource.outputs["vipPortId"], successor["vip_port_id"])

    def _replace_id(self, old_id: str, new_id: str) -> None:
        """Replace each occurrence of the UUID `old_id` in the state: in inputs, outputs and composite IDs."""
        self.state = json.loads(json.dumps(self.state).replace(old_id, new_id))

    def _find_successor(self, resource: StateResource) -> str | None:
        """Return the ID of an equivalent object that an interrupted run or a user has already created."""
        return next(iter(self._finder.find_created_from(resource.kind, resource.inputs)), None)
