"""Run a Pulumi program on mocks, and record its registrations."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from inspect import isawaitable
from typing import Any

import pulumi
from pulumi.runtime import rpc
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto.resource_pb2 import RegisterResourceRequest, RegisterResourceResponse
from pulumi.runtime.settings import get_root_resource, set_root_resource
from pulumi.runtime.stack import Stack, run_in_stack

STACK_TYPE = "pulumi:pulumi:Stack"


class ProgramRecorder(MockMonitor):
    """Records the resource options and the full parent chain of each URN, which Pulumi's mocks drop."""

    def __init__(self, mocks: pulumi.runtime.Mocks) -> None:
        super().__init__(mocks)
        self.registrations: list[tuple[RegisterResourceRequest, RegisterResourceResponse]] = []
        """In dependency order, without the root stack."""
        self.component_outputs: dict[str, dict[str, Any]] = {}
        self.stack_outputs: dict[str, Any] = {}

    def run_program(self, program: Callable[[], object], project: str, stack: str) -> None:
        """Run `program`, which may be async. Its outputs are its exports, and the entries of a dict that it returns."""

        async def declare_resources() -> None:
            outputs = await result if isawaitable(result := program()) else result
            for name, value in outputs.items() if isinstance(outputs, dict) else ():
                pulumi.export(name, value)

        async def run_in_new_stack() -> None:
            pulumi.runtime.set_mocks(self.mocks, project, stack, preview=False, monitor=self)
            # `set_mocks` creates a root stack that is already finished, on which `pulumi.run` fails.
            set_root_resource(None)  # type: ignore[arg-type]
            await run_in_stack(declare_resources)
            root = get_root_resource()
            assert isinstance(root, Stack)
            self.stack_outputs = await pulumi.Output.from_input(root.outputs).future() or {}

        # Pulumi stores its settings in context variables, so a new context isolates each run.
        Context().run(asyncio.run, run_in_new_stack())

    def make_urn(self, parent: str, type_: str, name: str) -> str:
        parent_type = parent.split("::")[2] if parent else STACK_TYPE
        qualified_type = type_ if parent_type == STACK_TYPE else f"{parent_type}${type_}"
        return f"urn:pulumi:{pulumi.get_stack()}::{pulumi.get_project()}::{qualified_type}::{name}"

    def RegisterResource(self, request: RegisterResourceRequest) -> Any:  # noqa: N802
        response = super().RegisterResource(request)  # type: ignore[no-untyped-call]
        if request.type != STACK_TYPE:
            self.registrations.append((request, response))
        return response

    def RegisterResourceOutputs(self, request: Any) -> Any:  # noqa: N802
        if STACK_TYPE not in request.urn:
            self.component_outputs[request.urn] = rpc.deserialize_properties(request.outputs)
        return super().RegisterResourceOutputs(request)  # type: ignore[no-untyped-call]
