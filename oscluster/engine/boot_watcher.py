"""Poll Nova for a new server, because the provider notices the end of a boot up to 10 seconds late."""

import asyncio
from contextlib import suppress
from typing import Any

from oscluster.engine.threads import run_in_thread
from oscluster.errors import OsclusterError
from oscluster.plan.api_objects import Server
from oscluster.plan.inventory import CloudResource
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.cloud.servers import fetch_server

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.5, 5.0
_POLL_FRACTION = 0.05
"""The interval between two polls, as a fraction of the time that the boot has taken so far."""
_MAX_POLLS_PER_SECOND = 10


class BootWatcher:
    def __init__(self, cloud: OpenStackClient) -> None:
        self._cloud, self._watcher_count = cloud, 0
        self._boot_durations: list[float] = []

    async def wait_for_boot(
        self, step: asyncio.Future[Any], port_id: str, old_server_id: str
    ) -> CloudResource[Server] | None:
        """Return the new server on `port_id` once it is active, or None if the provider's `step` ends first."""
        clock = asyncio.get_running_loop().time
        start_time, server = clock(), None
        # A boot rarely takes under half as long as the fastest so far. If it does, `step` still ends the wait.
        delay = max(_MIN_POLL_SECONDS, min(self._boot_durations, default=0) / 2)
        self._watcher_count += 1
        try:
            while not (server and _is_active(server)):
                await asyncio.wait([step], timeout=delay)
                if step.done():
                    server = None
                    break
                with suppress(OsclusterError):  # the provider reports a failure
                    server = await run_in_thread(self._fetch_new_server, server, port_id, old_server_id)
                delay = min((clock() - start_time) * _POLL_FRACTION, _MAX_POLL_SECONDS)
                delay = max(delay, _MIN_POLL_SECONDS, self._watcher_count / _MAX_POLLS_PER_SECOND)
        finally:
            self._watcher_count -= 1
        self._boot_durations.append(clock() - start_time)
        return CloudResource(server["id"], server["name"], server) if server else None

    def _fetch_new_server(self, known_server: Server | None, port_id: str, old_server_id: str) -> Server | None:
        if known_server:
            return fetch_server(self._cloud, known_server["id"])
        server_id = port_id and self._cloud.get("network", f"ports/{port_id}")["port"]["device_id"]
        return None if server_id in ("", old_server_id) else fetch_server(self._cloud, server_id)


def _is_active(server: Server) -> bool:
    return server["status"] == "ACTIVE" and not server.get("OS-EXT-STS:task_state")
