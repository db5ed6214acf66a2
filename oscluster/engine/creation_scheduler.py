"""Order the steps of an update so that new servers reach Nova as early as possible: their boot takes longest.

By default the engine requests all ports concurrently, so that all are ready only at the end. Floating IPs then queue
ahead of Nova's own calls to Neutron, and unchanged nodes ahead of new ones. The scheduler only delays steps: it adds no
dependency to the state.
"""

import asyncio
from collections.abc import Awaitable, Container
from contextlib import suppress
from functools import cached_property
from typing import cast

import pulumi

from oscluster import naming
from oscluster.engine.delays import add_delay
from oscluster.engine.threads import run_in_thread
from oscluster.errors import OsclusterError
from oscluster.plan import Plan
lazy from oscluster.cloud.client import OpenStackClient

MAX_CONCURRENT_PORTS = 16
POLL_SECONDS = 1.0


class CreationScheduler:
    """A transformation for the `Cluster` that throttles new ports, and defers other steps until the servers boot."""

    def __init__(self, plan: Plan, cloud: OpenStackClient, gated_nodes: Container[str] = ()) -> None:
        """No step waits for the servers of `gated_nodes`, which may boot much later."""
        self._cloud = cloud
        self._initial_servers: dict[str, str | None] = {}
        """The host name of each new server without boot dependencies, by logical name."""
        self._throttled_ports: set[str] = set()
        self._deferred_resources: set[tuple[str, str]] = set()
        """Pairs of resource class and logical name."""
        for node in plan.nodes.values():
            name = naming.get_component_name(plan.name, node.name)
            ports = {naming.get_child_name(name, network): port for network, port in node.ports.items()}
            if node.change == "keep":
                # This also defers the server and floating IP. Not a new port: others may wait for its fixed address.
                self._deferred_resources |= {
                    ("Port", port_name) for port_name, port in ports.items() if not port.is_new
                }
            if node.change != "add":
                continue
            self._throttled_ports |= {port_name for port_name, port in ports.items() if not port.address}
            if not node.boot_dependencies and node.name not in gated_nodes:
                self._initial_servers[name] = node.server.hostname
            # Without SNAT, a booting node needs its floating IP for outbound traffic.
            if not plan.router or plan.router.snat is not False:
                self._deferred_resources |= {("FloatingIp", name), ("FloatingIpAssociate", name)}
        self._port_semaphore = asyncio.Semaphore(MAX_CONCURRENT_PORTS)
        self._port_steps: list[asyncio.Task[None]] = []
        self._server_steps: list[asyncio.Task[None]] = []

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        kind = args.type_.rpartition(":")[2]
        if kind == "Instance" and args.name in self._initial_servers:
            self._server_steps.append(asyncio.create_task(_wait_for_step(args.resource)))
        elif kind == "Port" and args.name in self._throttled_ports:
            acquisition = asyncio.create_task(self._port_semaphore.acquire())
            self._port_steps.append(asyncio.create_task(self._release_after_step(acquisition, args.resource)))
            return delay_registration(args, acquisition)
        elif self._initial_servers and (kind, args.name) in self._deferred_resources:
            return delay_registration(args, self._boot_start_task)
        return None

    async def _release_after_step(self, acquisition: Awaitable[object], port: pulumi.Resource) -> None:
        await acquisition
        await _wait_for_step(port)
        self._port_semaphore.release()

    @cached_property
    def _boot_start_task(self) -> asyncio.Task[None]:
        return asyncio.create_task(self._wait_for_boot_start())

    async def _wait_for_boot_start(self) -> None:
        """Wait until Nova lists all initial servers, or one's step ends: the others may be queued or have failed."""
        await asyncio.gather(*self._port_steps)
        while not await self._poll_server_steps() and await run_in_thread(self._has_unlisted_servers):
            pass

    async def _poll_server_steps(self) -> bool:
        completed, _ = await asyncio.wait(self._server_steps, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        return bool(completed)

    def _has_unlisted_servers(self) -> bool:
        try:
            hostnames = {server["name"] for server in self._cloud.list("compute", "servers", "servers")}
        except OsclusterError:
            return False  # scheduling affects only speed
        return not hostnames.issuperset(self._initial_servers.values())


async def _wait_for_step(resource: pulumi.Resource) -> None:
    """Wait for the step of `resource`, and ignore a failure, which the engine reports."""
    with suppress(Exception):
        await cast("pulumi.CustomResource", resource).id.future()


def delay_registration(
    args: pulumi.ResourceTransformationArgs, condition: Awaitable[object]
) -> pulumi.ResourceTransformationResult:
    """Delay the registration of the resource in `args` until `condition` completes, without adding a dependency."""

    async def wait_for_condition() -> list[pulumi.Resource]:
        await condition
        return []

    return add_delay(args, pulumi.Output.from_input(wait_for_condition()))
