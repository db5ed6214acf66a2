"""Delay the declaration of servers until the state machine releases them, so that one update can serve a whole roll."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import cast

import pulumi

from oscluster import naming
from oscluster.engine.boot_watcher import BootWatcher
from oscluster.engine.creation_scheduler import delay_registration
from oscluster.engine.exit import abort_program
from oscluster.engine.threads import run_in_thread
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.export.output_types import NodeOutput
from oscluster.plan import Plan
from oscluster.plan.resources.plans import NodePlan
from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.stack.roll_request import BuiltNode
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.components import Cluster
lazy from oscluster.operations.nodes.checkpoints import write_start_checkpoint


def remove_boot_dependencies(plan: Plan, gated_nodes: Collection[str]) -> Plan:
    """Return `plan` without the dependencies that could contradict the order in which `gated_nodes` are released."""

    def convert_node(node: NodePlan) -> NodePlan:
        if node.name not in gated_nodes:
            return node
        retained = [name for name in node.boot_dependencies if node.change == "add" and name not in gated_nodes]
        return replace(node, boot_dependencies=tuple(retained))

    nodes = {name: convert_node(node) for name, node in plan.nodes.items()}
    pools = tuple(replace(pool, nodes=tuple(nodes[node.name] for node in pool.nodes)) for pool in plan.pools)
    return replace(plan, nodes=nodes, pools=pools)


class ServerGates:
    """A stack transformation, so that it applies even if the user's program drops the options of `prepare`."""

    def __init__(
        self,
        plan: Plan,
        cloud: OpenStackClient,
        gated_nodes: Collection[str],
        tracked_nodes: Collection[str],
        release_servers: Callable[[ServerGates], Awaitable[None]],
    ) -> None:
        """Each of `tracked_nodes` gets a checkpoint before its server is created.

        `release_servers` runs once the `Cluster` is declared, and the program ends only after it.
        """
        self._release_servers = release_servers
        self._plan, self._cloud, self._tracked_nodes = plan, cloud, tracked_nodes
        self.gated_nodes = gated_nodes
        self._gates = {naming.get_component_name(plan.name, name): asyncio.Event() for name in gated_nodes}
        self._steps: defaultdict[object, list[pulumi.CustomResource]] = defaultdict(list)
        """The resources that the components declare, by parent."""
        self._boot_locks: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._boot_semaphores = {
            name: asyncio.Semaphore(pool.batch_size) for name, pool in plan.spec.pools.items() if pool.batch_size
        }
        self._released_nodes: list[str] = []
        self._boot_watcher = BootWatcher(cloud)
        self.replaced_pools: set[str] = set()
        """The pools in which a replacement server has booted."""
        self.all_drained = asyncio.Event()
        """Set once the removed nodes may be deleted."""
        self._cluster: Cluster

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if args.type_ == naming.CLUSTER:
            self._cluster = cast("Cluster", args.resource)
            pulumi.Output.all(self._run_after_declaration())
        elif args.type_.endswith((":Instance", ":VolumeAttach")):
            self._steps[args.opts.parent].append(cast("pulumi.CustomResource", args.resource))
            if args.type_.endswith(":Instance") and args.name in self._gates:
                return delay_registration(args, asyncio.create_task(self._gates[args.name].wait()))
        return None

    async def _run_after_declaration(self) -> None:
        # Drain nothing until the engine is known to work.
        await self._cluster.urn.future()
        if not hasattr(self._cluster, "magnum"):
            abort_program("the `Cluster` component raised an exception; `pulumi preview` shows it")
        await self._release_servers(self)

    @property
    def has_closed_gates(self) -> bool:
        return not all(gate.is_set() for gate in self._gates.values())

    async def wait_for_release(self, name: str) -> None:
        if gate := self._gates.get(naming.get_component_name(self._plan.name, name)):
            await gate.wait()

    async def wait_for_released_steps(self) -> None:
        """Wait until the engine has stored the servers that were released, and their volume attachments."""
        for name in self._released_nodes:
            with suppress(Exception):  # the engine reports a failed step
                await self._wait_for_steps(self._cluster.nodes[name])

    async def wait_for_servers(self) -> None:
        """Wait for the steps of all servers, which must have been released. Raise if one fails."""
        for name, node in self._cluster.nodes.items():
            try:
                await self._wait_for_steps(node)
            except Exception:  # the engine reports the cause
                raise OsclusterError(Diagnostic(f"no removed node was drained, because {name} has failed")) from None

    async def build_node(self, name: str) -> BuiltNode | None:
        """Release the server of node `name`, and wait until it is active. Return None if the engine skips it."""
        cluster = self._cluster
        node, plan = cluster.nodes[name], self._plan.nodes[name]
        port_id, booted_server = await node.primary_port.id.future(), None
        if name in self.gated_nodes:
            previous = self._plan.previous_record.nodes.get(name)
            old_server_id = previous.server.id if previous and previous.server else ""
            # The port may be new, or this update may have overwritten its tags.
            if port_id and name in self._tracked_nodes:
                await run_in_thread(write_start_checkpoint, self._cloud, name, port_id, old_server_id)
            async with await self._acquire_boot_permit(plan):
                self._released_nodes.append(name)
                self._gates[node.name].set()
                step = asyncio.ensure_future(node.server.id.future())
                booted_server = await self._boot_watcher.wait_for_boot(step, port_id or "", old_server_id)
            if plan.change == "replace":
                self.replaced_pools.add(plan.pool)
        if plan.volumes:
            await self._wait_for_steps(node)
        if not port_id or not (output := await cluster.resolve_node(name, booted_server)):
            return None
        return BuiltNode(port_id=port_id, output=cast("NodeOutput", await pulumi.Output.from_input(output).future()))

    async def _wait_for_steps(self, node: pulumi.Resource) -> None:
        for resource in self._steps[node]:
            await resource.id.future()

    async def _acquire_boot_permit(self, node: NodePlan) -> AsyncExitStack:
        """Enforce the limits of `compute_boot_dependencies`, in the order of release."""
        stack, key = AsyncExitStack(), node.server.server_group_key
        if key and (key.is_hard or node.role in QUORUM_ROLES):
            await stack.enter_async_context(self._boot_locks[node.pool, key, node.server.zone])
        if semaphore := self._boot_semaphores.get(node.pool):
            await stack.enter_async_context(semaphore)
        return stack
