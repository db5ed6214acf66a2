"""Bring servers to a power state. Progress is read from Nova, so a rerun resumes an interrupted operation."""

import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.listings import LISTERS
from oscluster.cloud.polling import poll_until
from oscluster.cloud.servers import fetch_server, send_server_action
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan.api_objects import Server
from oscluster.plan.inventory import ResourceKind

POLL_SECONDS = 1.0
# Shelving uploads the root disk.
TIMEOUT_SECONDS = 1800
_MAX_CONCURRENCY = 16
_SHELVED_STATUSES = ("SHELVED", "SHELVED_OFFLOADED")
_DELETED_SERVER: Server = {"status": "GONE"}


@dataclass(frozen=True)
class PowerTarget:
    verb: str
    statuses: Collection[str]
    """The Nova statuses in which a server needs no action."""
    actions: Mapping[str, str]
    """The Nova action for each status from which the target is reachable."""

    def is_reached(self, server: Server) -> bool:
        return server["status"] in self.statuses and (server["status"] == "MIGRATING" or not is_server_busy(server))


STOPPED = PowerTarget("stop", ("SHUTOFF", "PAUSED", "SUSPENDED", *_SHELVED_STATUSES), {"ACTIVE": "os-stop"})
SHELVED = PowerTarget(
    "shelve", _SHELVED_STATUSES, dict.fromkeys(("ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED"), "shelve")
)
RUNNING = PowerTarget(
    "start",
    ("ACTIVE", "MIGRATING"),
    {"SHUTOFF": "os-start", "PAUSED": "unpause", "SUSPENDED": "resume", **dict.fromkeys(_SHELVED_STATUSES, "unshelve")},
)


def is_server_busy(server: Server) -> bool:
    """Return whether Nova is running a task on `server`, during which it rejects other actions."""
    return bool(server.get("OS-EXT-STS:task_state"))


def fetch_servers(cloud: OpenStackClient, server_ids: Mapping[str, str]) -> dict[str, Server]:
    """Return the server of each node in `server_ids`. A deleted one has the status GONE."""
    servers = {server.id: server.attributes for server in LISTERS[ResourceKind.SERVER](cloud, server_ids.values())}
    return {node: servers.get(server_id, _DELETED_SERVER) for node, server_id in server_ids.items()}


def wait_for_server(cloud: OpenStackClient, server_id: str) -> Server:
    """Return the server `server_id` as soon as it has no task. Raise after `TIMEOUT_SECONDS`."""
    server = poll_until(
        lambda: fetch_server(cloud, server_id),
        lambda server: not is_server_busy(server),
        timeout_seconds=TIMEOUT_SECONDS,
        poll_seconds=POLL_SECONDS,
    )
    if is_server_busy(server):
        raise OsclusterError(Diagnostic(f"the server {server_id} {_format_timeout(server)}"))
    return server


def set_power_state(
    cloud: OpenStackClient, server_ids: Mapping[str, str], target: PowerTarget, print_message: Callable[[str], None]
) -> list[Diagnostic]:
    """Bring the servers of `server_ids` to `target` concurrently, and return an error for each that fails."""
    pending, failures = dict(server_ids), []
    request_errors: dict[str, str] = {}
    deadline = time.monotonic() + TIMEOUT_SECONDS

    def send_action(node: str, action: str) -> None:
        request_errors[node] = ""
        try:
            send_server_action(cloud, server_ids[node], action)
        except OsclusterError as error:
            # A retried request fails if its first attempt was applied, so the server's status decides.
            request_errors[node] = error.diagnostics[0].message

    while pending:
        actions = {}
        for node, server in fetch_servers(cloud, pending).items():
            status, is_busy = server["status"], is_server_busy(server)
            if target.is_reached(server):
                print_message(f"  {node}: {status}")
            elif is_busy and time.monotonic() < deadline:
                continue
            elif not is_busy and status in target.actions and node not in request_errors:
                actions[node] = target.actions[status]
                continue
            else:
                reason = _format_timeout(server) if is_busy else f"is {status}"
                hint = request_errors.get(node) or f"For the cause, run: openstack server event list {pending[node]}"
                failures.append(Diagnostic(f"cannot {target.verb} {node}: its server {reason}", hint))
                print_message(f"  {node}: failed")
            del pending[node]
        with ThreadPoolExecutor(_MAX_CONCURRENCY) as executor:
            list(executor.map(send_action, actions, actions.values()))
        if pending:
            time.sleep(POLL_SECONDS)
    return failures


def _format_timeout(server: Server) -> str:
    return f"still has the task `{server.get('OS-EXT-STS:task_state')}` after {TIMEOUT_SECONDS} s"
