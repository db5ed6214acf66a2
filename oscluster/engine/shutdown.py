"""Stop the servers that this run deletes and that the provider would power off without a guest shutdown.

The provider reads `stop_before_destroy` from the state, which lacks it for a server that has had no update since it
was imported or since an older release created it. A delete hook is read from the state too. The state machine's
servers are stopped here as well, because the provider would notice the stop up to 10 seconds late.
"""

import asyncio
import atexit
import time
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any

import pulumi

from oscluster import naming
from oscluster.cloud.servers import fetch_server, send_server_action
from oscluster.engine.creation_scheduler import delay_registration
from oscluster.engine.server_gates import ServerGates
from oscluster.engine.threads import run_in_thread
from oscluster.errors import OsclusterError
from oscluster.plan import Plan
from oscluster.plan.inventory import ResourceKind
from oscluster.state.exported_state import StateEntry
lazy from oscluster.cloud.client import OpenStackClient

# Nova powers a guest off after 60 seconds by default, so only an unreachable host takes this long.
STOP_TIMEOUT_SECONDS = 300
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.1, 1.0


def list_required_ids(entries: Sequence[StateEntry]) -> set[str]:
    """Return the IDs of the resources whose replacement makes the engine delete a dependent first.

    That deletion may need the server, as a `PortRetention` or a user's remote command does.
    """
    urns = {
        urn
        for entry in entries
        if entry.get("custom")
        for dependencies in (entry.get("propertyDependencies") or {}).values()
        for urn in dependencies or ()
        if urn != entry.get("deletedWith")
    }
    return {entry.get("id", "") for entry in entries if entry["urn"] in urns}


class ServerShutdown:
    """A transformation for the Cluster that stops each such server as late as the program can."""

    def __init__(
        self,
        plan: Plan,
        cloud: OpenStackClient,
        excluded_nodes: Container[str],
        gates: ServerGates | None,
        entries: Sequence[StateEntry],
        *,
        is_roll: bool,
    ) -> None:
        """Ignore the servers of `excluded_nodes`, which the engine does not change. `entries` are the state's.

        A roll also deletes a gated server, whose deletion the provider would notice seconds late. That applies only
        once the engine has replaced a server of the same pool, and so accepts such replacements.
        """
        self._plan, self._cloud, self._gates = plan, cloud, gates
        # A protected resource could make the engine reject one replacement after it has accepted another.
        self._deletes_early = is_roll and not any(entry.get("protect") and entry.get("custom") for entry in entries)
        self._required_ids = list_required_ids(entries)
        running_ids = {
            server.id
            for server in plan.inventory.listings.get(ResourceKind.SERVER, ())
            if server.attributes["status"] == "ACTIVE"
        }
        server_ids = {
            name: node.server.id
            for name, node in plan.previous_record.nodes.items()
            if node.server and node.server.id in running_ids and name not in excluded_nodes
            if not node.server.stops_before_delete
            or (gates and name in gates.gated_nodes and node.server.id not in self._required_ids)
        }
        self._replaced_ids = {
            naming.get_component_name(plan.name, name): (name, server_ids[name])
            for name in plan.replaced_nodes
            if name in server_ids
        }
        self._removed_ids = [server_ids[name] for name in plan.removed_nodes if name in server_ids]
        self._resources: list[pulumi.CustomResource] = []

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if self._removed_ids and isinstance(args.resource, pulumi.CustomResource):
            if not self._resources:
                # The engine deletes removed resources once the program ends, which waits for every Output.
                pulumi.Output.all(self._stop_removed_servers())
            self._resources.append(args.resource)
        if args.type_.endswith(":Instance") and args.name in self._replaced_ids:
            return delay_registration(args, asyncio.create_task(self._stop_replaced_server(args)))
        return None

    async def _stop_replaced_server(self, args: pulumi.ResourceTransformationArgs) -> None:
        """Wait for the inputs and dependencies first, so that servers replaced sequentially stop sequentially."""
        name, server_id = self._replaced_ids[args.name]
        if self._gates:
            await self._gates.wait_for_release(name)
        await pulumi.Output.from_input(args.props).future()
        dependencies: pulumi.Output[Any] = pulumi.Output.from_input(args.opts.depends_on)
        if await _are_created(await dependencies.future() or []):
            await self._stop_server(server_id)
            deletes_early = self._deletes_early and server_id not in self._required_ids
            if deletes_early and self._gates and self._plan.nodes[name].pool in self._gates.replaced_pools:
                await self._delete_server(server_id)

    async def _stop_removed_servers(self) -> None:
        """Wait for every other step first, so that a failed create leaves the removed servers running."""
        if self._gates:
            await self._gates.all_drained.wait()
        if await _are_created(self._resources):
            await asyncio.gather(*map(self._stop_server, self._removed_ids))

    async def _stop_server(self, server_id: str) -> None:
        # Like the provider, delete the server even if the stop fails.
        with suppress(OsclusterError):
            await run_in_thread(send_server_action, self._cloud, server_id, "os-stop")
            atexit.register(self._restart_server, server_id)
            await self._wait_while_status(server_id, "ACTIVE")

    async def _delete_server(self, server_id: str) -> None:
        # A 404 ends the wait. After any other error, the provider repeats the request.
        with suppress(OsclusterError):
            await run_in_thread(self._cloud.request, "DELETE", "compute", f"servers/{server_id}")
            await self._wait_while_status(server_id, "SHUTOFF")

    async def _wait_while_status(self, server_id: str, status: str) -> None:
        deadline, interval = time.monotonic() + STOP_TIMEOUT_SECONDS, _MIN_POLL_SECONDS
        while time.monotonic() < deadline and await run_in_thread(self._get_status, server_id) == status:
            await asyncio.sleep(interval)
            interval = min(interval * 1.5, _MAX_POLL_SECONDS)

    def _restart_server(self, server_id: str) -> None:
        """Undo the stop if the server still exists, because the update failed before its deletion."""
        with suppress(OsclusterError):
            if self._get_status(server_id) == "SHUTOFF":
                send_server_action(self._cloud, server_id, "os-start")

    def _get_status(self, server_id: str) -> str:
        return fetch_server(self._cloud, server_id)["status"]


async def _are_created(resources: Sequence[pulumi.Resource]) -> bool:
    """Wait for the steps of `resources`, and return whether each has an ID."""
    return all([await resource.id.future() for resource in resources if isinstance(resource, pulumi.CustomResource)])
