"""Reduce the per-resource cost of Pulumi's Python SDK.

The SDK has no setting for its stack traces or its debug messages. If a release renames either, only the cost returns.
"""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pulumi
from pulumi.runtime import resource
from pulumi.runtime.proto import source_pb2

from oscluster.tuning import reduce_gc_frequency

_PREVIEW_THREAD_COUNT = 32


def tune_sdk() -> None:
    # The resources' stack traces are a quarter of the state, and the engine rewrites the state at every step.
    resource._get_stack_trace = source_pb2.StackTrace
    _disable_sdk_debug_messages()
    reduce_gc_frequency()
    if pulumi.runtime.is_dry_run():
        # The SDK's default is four times the engine's parallelism, but the steps of a preview never block.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_PREVIEW_THREAD_COUNT))


def _disable_sdk_debug_messages() -> None:
    """Rebind `log` in the SDK's runtime modules, so that `pulumi.log.debug` still works for the user's program.

    The SDK logs four messages per resource, and each is a blocking call to the engine, even without `--debug`.
    """
    sdk_log = SimpleNamespace(**vars(pulumi.log) | {"debug": lambda *_, **__: None})
    for name, module in sys.modules.copy().items():
        if name.startswith("pulumi.runtime.") and vars(module).get("log") is pulumi.log:
            vars(module)["log"] = sdk_log
