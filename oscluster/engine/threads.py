"""Run blocking calls inside the Pulumi program.

Do not use `asyncio.to_thread` there. Its pool has `--parallel` threads, each of which a registration can hold until its
step ends, so a hook that waits for one can deadlock the update.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from oscluster.tuning import PARALLEL

_EXECUTOR = ThreadPoolExecutor(PARALLEL)


async def run_in_thread[*Arguments, Result](function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    context = copy_context()
    return await asyncio.wrap_future(_EXECUTOR.submit(lambda: context.run(function, *arguments)))
