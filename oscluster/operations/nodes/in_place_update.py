"""Resize a node's server, and attach or detach its ports. Each function reads its progress from the cloud."""

from collections import Counter
from collections.abc import Callable

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.polling import poll_until
from oscluster.cloud.servers import send_server_action
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.power import POLL_SECONDS, wait_for_server
from oscluster.plan import Plan
from oscluster.plan.api_objects import Flavor
from oscluster.plan.checks.health import format_status_hint, get_status_rule
from oscluster.plan.inventory import CloudResource, ResourceKind

CORES_QUOTA, RAM_QUOTA = "cores", "RAM (MB)"
_TIMEOUT_SECONDS = 300
_UNCONFIRMED_STATUS = "VERIFY_RESIZE"


class InPlaceUpdate:
    def __init__(self, cloud: OpenStackClient, plan: Plan, name: str) -> None:
        self._cloud, self._plan, self._node = cloud, plan, plan.nodes[name]
        self._recorded = plan.previous_record.nodes[name]
        assert self._recorded.server
        self._server = self._recorded.server

    def check_possible(self) -> None:
        """Raise if Nova would reject the update, so that the node is not drained for it."""
        node, location = self._node, self._plan.spec.get_location(*self._plan.spec.nodes[self._node.name].path)
        if missing := [network for network in node.server.networks if network not in self._recorded.ports]:
            raise OsclusterError(Diagnostic(f"{node.name} has no port on {missing[0]} yet", "Run `pulumi up` first."))
        server = self._find_resource(ResourceKind.SERVER, self._server.id)
        if server and server.attributes.get("locked"):
            message = f"cannot update {node.name}: server {server.id} is locked"
            raise OsclusterError(Diagnostic(message, f"Run: openstack server unlock {server.id}"))
        if server and get_status_rule(status := server.attributes["status"]).state == "stopped":
            message = f"cannot update {node.name} in place while it is {status}"
            raise OsclusterError(Diagnostic(message, format_status_hint(status, server.id)))
        if server and "flavor" in node.stale_settings:
            flavor = self._get_desired_flavor()
            old_gb, new_gb = server.attributes.get("flavor", {}).get("disk", 0), flavor.attributes["disk"]
            if not self._server.root_gb and new_gb < old_gb:
                message = f"cannot resize {node.name} to {flavor.name}: its {old_gb} GB root disk cannot shrink"
                hint = "Choose another flavor, or remove `flavor` from `roll.in_place` to replace the server."
                raise OsclusterError(Diagnostic(message, hint, location))

    def compute_required_quota(self) -> Counter[str]:
        """Return the cores and RAM that the resize adds."""
        server = self._find_resource(ResourceKind.SERVER, self._server.id)
        if not server or "flavor" not in self._node.stale_settings:
            return Counter()
        old, new = server.attributes["flavor"], self._get_desired_flavor().attributes
        return +Counter({CORES_QUOTA: new["vcpus"] - old["vcpus"], RAM_QUOTA: new["ram"] - old["ram"]})

    def apply_changes(self) -> None:
        """Attach and detach the ports, and then resize the server. A resize remains unconfirmed."""
        server = wait_for_server(self._cloud, self._server.id)
        if not self._node.stale_settings:
            return
        flavor = self._get_desired_flavor() if "flavor" in self._node.stale_settings else None
        if flavor and server["flavor"]["original_name"] != flavor.name:
            self.revert_resize()  # An interrupted roll may have resized it to a flavor that the file no longer has.
        desired, attached = self._node.server.networks, self._server.networks
        for network in (network for network in desired if network not in attached):
            self._attach_port(self._recorded.ports[network].id)
        for network in (network for network in attached if network not in desired):
            self._detach_port(self._recorded.ports[network].id)
        if flavor:
            self._resize_server(flavor)

    def confirm_resize(self) -> None:
        self._finish_resize("confirmResize")

    def revert_resize(self) -> bool:
        """Restore the previous flavor, and return whether the server had an unconfirmed resize."""
        return self._finish_resize("revertResize")

    def _find_resource(self, kind: ResourceKind, resource_id: str) -> CloudResource | None:
        return next((each for each in self._plan.inventory.listings[kind] if each.id == resource_id), None)

    def _get_desired_flavor(self) -> CloudResource[Flavor]:
        settings = self._plan.spec.nodes[self._node.name].settings
        flavor = self._find_resource(ResourceKind.FLAVOR, self._node.server.flavor_id)
        if not flavor or settings.flavor not in (flavor.id, flavor.name):
            message = f"cannot resize {self._node.name}: the cloud has no unique flavor {settings.flavor}"
            raise OsclusterError(Diagnostic(message, "Correct `flavor`."))
        return flavor

    def _resize_server(self, flavor: CloudResource[Flavor]) -> None:
        if wait_for_server(self._cloud, self._server.id)["flavor"]["original_name"] != flavor.name:
            send_server_action(self._cloud, self._server.id, "resize", {"flavorRef": flavor.id})
        server = wait_for_server(self._cloud, self._server.id)
        if server["status"] == "ERROR" or server["flavor"]["original_name"] != flavor.name:
            message = f"Nova did not resize {self._node.name} to {flavor.name}; its server is {server['status']}"
            raise OsclusterError(Diagnostic(message, f"For the cause, run: openstack server event list {server['id']}"))

    def _finish_resize(self, action: str) -> bool:
        def is_unconfirmed() -> bool:
            return wait_for_server(self._cloud, self._server.id)["status"] == _UNCONFIRMED_STATUS

        if not is_unconfirmed():
            return False
        hint = ""
        try:
            send_server_action(self._cloud, self._server.id, action)
        except OsclusterError as error:
            # Nova shows no task for a confirmation that an interrupted roll requested, and rejects a second one.
            hint = str(error)
        self._wait_until(lambda: not is_unconfirmed(), f"`{action}`", hint)
        return True

    def _attach_port(self, port_id: str) -> None:
        if not self._is_attached(port_id):
            body = {"interfaceAttachment": {"port_id": port_id}}
            self._cloud.request("POST", "compute", f"servers/{self._server.id}/os-interface", body)

    def _detach_port(self, port_id: str) -> None:
        if self._is_attached(port_id):
            self._cloud.request("DELETE", "compute", f"servers/{self._server.id}/os-interface/{port_id}")
            self._wait_until(lambda: not self._is_attached(port_id), f"the detach of port {port_id}")

    def _is_attached(self, port_id: str) -> bool:
        return bool(self._cloud.get("network", f"ports/{port_id}")["port"]["device_id"] == self._server.id)

    def _wait_until(self, condition: Callable[[], bool], operation: str, hint: str = "") -> None:
        if not poll_until(condition, timeout_seconds=_TIMEOUT_SECONDS, poll_seconds=POLL_SECONDS):
            message = f"Nova has not finished {operation} for {self._node.name} after {_TIMEOUT_SECONDS} s"
            raise OsclusterError(Diagnostic(message, hint))
