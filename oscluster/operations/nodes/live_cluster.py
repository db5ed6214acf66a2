"""The current status of a stack's nodes in the cloud."""

from collections.abc import Container
from threading import Lock
from typing import TypedDict

from oscluster.cloud.client import NotFoundError, OpenStackClient
from oscluster.cloud.listings import LISTERS
from oscluster.cloud.servers import fetch_server
from oscluster.errors import OsclusterError
from oscluster.export.output_types import NodeOutput
from oscluster.operations.nodes.checkpoints import RollCheckpoints
from oscluster.plan import CloudInventory, Plan
from oscluster.plan.api_objects import Server
from oscluster.plan.checks.health import get_status_rule, is_node_running
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.planner import check_cloud_identity
from oscluster.state.record import StackRecord


class NodeAttributes(TypedDict):
    """The keys are public: they appear in the JSON of `oscluster status`, and name the hooks' variables."""

    hostname: str | None
    pool: str
    index: int
    role: str
    zone: str | None
    server_id: str | None
    status: str
    address: str | None
    addresses: dict[str, str | None]
    floating_ip: str | None


def check_same_cloud(record: StackRecord, cloud: OpenStackClient) -> None:
    """Raise if `cloud` is another project or region than that of `record`: every resource would appear deleted."""
    if diagnostics := check_cloud_identity(record, CloudInventory(cloud.project_id, cloud.region)):
        raise OsclusterError(*diagnostics)


class LiveCluster:
    """It starts as the inventory of `plan`. The state machine updates it from several threads."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.checkpoints = plan, RollCheckpoints(plan)
        self._servers = {server.id: server for server in plan.inventory.listings.get(ResourceKind.SERVER, ())}
        self._faulty_nodes = set(plan.faults)
        self._new_networks: dict[str, tuple[str, ...]] = {}
        self._lock = Lock()
        self.new_outputs: frozendict[str, NodeOutput] = frozendict()
        """The entries of the output `nodes` for the nodes that were built after `plan` was made."""

    def set_node_output(self, name: str, output: NodeOutput) -> None:
        with self._lock:
            self.new_outputs = self.new_outputs | {name: output}

    def set_networks(self, name: str, networks: tuple[str, ...]) -> None:
        """Record that the existing server of node `name` is now attached to `networks`."""
        self._new_networks[name] = networks

    def refresh_servers(self, cloud: OpenStackClient, busy_nodes: Container[str]) -> None:
        """Fetch the servers again, except those of `busy_nodes`, whose own threads may have a later status."""
        server_ids = {self.get_server_id(name) for name in self.plan.nodes if name not in busy_nodes} - {""}
        servers = {server.id: server for server in LISTERS[ResourceKind.SERVER](cloud, server_ids)}
        for server_id in server_ids:
            if server := servers.get(server_id):
                self._servers[server_id] = server
            else:
                self._servers.pop(server_id, None)

    def refresh_server(self, cloud: OpenStackClient, name: str) -> None:
        """Fetch the server of node `name` after a change. From then on, only its status decides its health."""
        server_id = self.get_server_id(name)
        self._faulty_nodes.discard(name)
        try:
            server = fetch_server(cloud, server_id)
            self._servers[server_id] = CloudResource(server_id, server["name"], server)
        except NotFoundError:
            self._servers.pop(server_id, None)

    def get_server_id(self, name: str) -> str:
        """Return the server ID of node `name`, or "" if the state has no server for it."""
        if output := self.new_outputs.get(name):
            return output["id"]
        node = self.plan.previous_record.nodes.get(name)
        return node.server.id if node and node.server else ""

    def get_server(self, name: str) -> CloudResource[Server] | None:
        return self._servers.get(self.get_server_id(name))

    def get_status(self, name: str) -> str:
        """Return Nova's status for node `name`, GONE if its server was deleted, or UNBUILT if the state has none."""
        if server := self.get_server(name):
            return server.attributes["status"]
        return "GONE" if self.get_server_id(name) else "UNBUILT"

    def is_running(self, name: str) -> bool:
        return is_node_running(self.get_status(name), name in self._faulty_nodes)

    def is_failed(self, name: str) -> bool:
        """Return whether node `name` has failed permanently, unlike a stopped one."""
        is_lost = not self.get_server(name) or get_status_rule(self.get_status(name)).state == "failed"
        return is_lost or name in self._faulty_nodes

    def get_node_attributes(self, name: str) -> NodeAttributes:
        """Return the attributes of node `name`, which must be in the state or in the stack file."""
        recorded, planned = self.plan.previous_record.nodes.get(name), self.plan.nodes.get(name)
        node = planned or self.plan.previous_record.nodes[name]
        server = (recorded.server if recorded else None) or (planned.server if planned else None)
        ports = recorded.ports if recorded else {}
        networks = self._new_networks.get(name, server.networks if server else ())
        addresses = {network: ports[network].address for network in networks if network in ports}
        live_server = self.get_server(name)
        live_zone = live_server.attributes.get("OS-EXT-AZ:availability_zone") if live_server else None
        attributes = NodeAttributes(
            hostname=server.hostname if server else None,
            pool=node.pool,
            index=node.index,
            role=node.role,
            zone=live_zone or (recorded.zone if recorded else None),
            server_id=self.get_server_id(name) or None,
            status=self.get_status(name),
            address=next(iter(addresses.values()), None),
            addresses=addresses,
            floating_ip=recorded.floating_ip.address if recorded and recorded.floating_ip else None,
        )
        if output := self.new_outputs.get(name):
            attributes["hostname"], attributes["floating_ip"] = output["hostname"], output.get("floating_ip")
            attributes["address"], attributes["addresses"] = output["address"], dict(output["addresses"])
        return attributes
