"""The program's side of a roll: it builds the nodes that `oscluster roll` asks for."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Client

import pulumi

from oscluster import naming
from oscluster.engine.exit import abort_program
from oscluster.engine.server_gates import ServerGates
from oscluster.stack.roll_request import STOPPED_MESSAGE, BuildResponse, RollRequest


class RollService:
    def __init__(self, socket_path: str) -> None:
        self._connection = Client(socket_path, "AF_UNIX")
        self.request: RollRequest = json.loads(self._connection.recv_bytes())

    def mark_surge_node(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        """Mark a surge node in its record, which is stored before any of its resources."""
        record_input = args.props.get(naming.RECORD_INPUT) if args.type_ == naming.NODE and args.props else None
        if not isinstance(record_input, dict) or record_input["name"] not in self.request["surge"]:
            return None
        props = {**args.props, naming.RECORD_INPUT: record_input | {"surge": True}}
        return pulumi.ResourceTransformationResult(props, args.opts)

    async def serve_requests(self, gates: ServerGates) -> None:
        """Build nodes until the roll ends or is killed. Abort the update if a server was not released by then."""
        gates.all_drained.set()
        # The SDK's calls can occupy every thread of the default executor.
        with ThreadPoolExecutor(max_workers=1) as executor:
            builds = []
            while node := await asyncio.wrap_future(executor.submit(self._receive_node)):
                builds.append(asyncio.create_task(self._build_node(gates, node)))
        await asyncio.gather(*builds)
        if gates.has_closed_gates:
            await gates.wait_for_released_steps()
            abort_program(STOPPED_MESSAGE)

    def _receive_node(self) -> str | None:
        with suppress(EOFError, OSError):
            node: str | None = json.loads(self._connection.recv_bytes())
            return node
        return None

    async def _build_node(self, gates: ServerGates, node: str) -> None:
        try:
            response = BuildResponse(node=node, result=await gates.build_node(node))
        except Exception as error:
            abort_program(f"cannot build {node}: {error}")
        with suppress(OSError):
            self._connection.send_bytes(json.dumps(response).encode())
