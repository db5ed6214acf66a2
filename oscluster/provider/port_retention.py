"""The resource type that keeps the ports of an adopted server when the server is deleted.

Nova deletes the ports that it created itself, and finds them by their `device_id`. No API shows or changes which those
are. A `PortRetention` depends on its server, so the engine deletes it first on every path, also for `--replace`.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import TypedDict, cast

from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime import proto

lazy from oscluster.cloud.client import NotFoundError, OpenStackClient


class PortRetentionInputs(TypedDict):
    serverId: str
    portIds: list[str]


class PortRetentionHandler:
    def __init__(self, connect: Callable[[], OpenStackClient]) -> None:
        self._connect, self._lock = cache(connect), Lock()
        self._unused_macs: dict[str, str] | None = None
        """The MAC address of each port without a device, by ID."""

    def diff_resource(self, request: proto.DiffRequest) -> proto.DiffResponse:
        old, new = _read_inputs(request.olds), _read_inputs(request.news)
        changes = proto.DiffResponse.DIFF_NONE if old == new else proto.DiffResponse.DIFF_SOME
        replaces = [] if old["serverId"] == new["serverId"] else ["serverId"]
        return proto.DiffResponse(changes=changes, replaces=replaces, deleteBeforeReplace=True)

    def delete_resource(self, request: proto.DeleteRequest) -> None:
        """Clear the ports' device. They stay bound to their host, and carry the server's traffic."""
        inputs = _read_inputs(request.properties)
        for port_id in inputs["portIds"]:
            with suppress(NotFoundError):
                if self._get_client().get("network", f"ports/{port_id}")["port"]["device_id"] == inputs["serverId"]:
                    # Neutron lets no member delete a port that `compute:` owns.
                    self._set_device(port_id, "", "")

    def create_resource(self, request: proto.CreateRequest) -> proto.CreateResponse:
        """Restore the ports' device if a run deleted this resource, but not its server."""
        inputs, unused_macs = _read_inputs(request.properties), self._list_unused_ports()
        for port_id in filter(unused_macs.__contains__, inputs["portIds"]):
            with suppress(NotFoundError):
                # A port that was detached is no longer among the server's addresses.
                server = self._get_client().get("compute", f"servers/{inputs['serverId']}")["server"]
                addresses = (address for network in server["addresses"].values() for address in network)
                if any(address["OS-EXT-IPS-MAC:mac_addr"] == unused_macs[port_id] for address in addresses):
                    owner = f"compute:{server['OS-EXT-AZ:availability_zone']}"
                    self._set_device(port_id, inputs["serverId"], owner)
        return proto.CreateResponse(id=f"ports-of-{inputs['serverId']}", properties=request.properties)

    def _get_client(self) -> OpenStackClient:
        with self._lock:
            return self._connect()

    def _list_unused_ports(self) -> dict[str, str]:
        """List the ports once: an adoption creates one resource for each node."""
        cloud = self._get_client()
        with self._lock:
            if self._unused_macs is None:
                fields = ("id", "device_id", "mac_address")
                ports = cloud.list("network", "ports", "ports", fields=fields, project_id=cloud.project_id)
                self._unused_macs = {port["id"]: port["mac_address"] for port in ports if not port["device_id"]}
            return self._unused_macs

    def _set_device(self, port_id: str, device_id: str, device_owner: str) -> None:
        body = {"port": {"device_id": device_id, "device_owner": device_owner}}
        self._get_client().request("PUT", "network", f"ports/{port_id}", body)


def _read_inputs(properties: Struct) -> PortRetentionInputs:
    return cast(PortRetentionInputs, MessageToDict(properties))
