"""Inspect Pulumi's lock on a stack."""

import json
import re
import socket
from typing import NamedTuple

import psutil

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.stack.pulumi_cli import PulumiCli

_OWNER_PATTERN = re.compile(r"created by (.*)@(\S+) \(pid (\d+)\) at (\S+)")


class LockOwner(NamedTuple):
    user: str
    host: str
    pid: int | None
    """None on Pulumi Cloud, which reports neither host nor process."""
    since: str

    def __str__(self) -> str:
        if self.pid is None:
            return f"{self.user} on {self.host} (since {self.since})"
        return f"{self.user}@{self.host} (pid {self.pid}, since {self.since})"

    @property
    def is_local(self) -> bool:
        return self.host == socket.gethostname()


def list_lock_owners(cli: PulumiCli) -> list[LockOwner]:
    """Return the owners of the stack's lock, without changing the stack."""
    if cli.get_backend_url().startswith(("https://", "http://")):
        return _get_active_update(cli)
    return _probe_self_managed_lock(cli)


def _get_active_update(cli: PulumiCli) -> list[LockOwner]:
    operation = json.loads(cli.run("stack", "--output", "json")).get("currentOperation")
    return [LockOwner(operation["author"], "Pulumi Cloud", None, operation["started"])] if operation else []


def _probe_self_managed_lock(cli: PulumiCli) -> list[LockOwner]:
    """Return the lock owners in a self-managed backend, which reports them only to a command that takes the lock.

    A rename to the same name takes the lock, and then fails without a write because that stack exists.
    """
    try:
        cli.run("stack", "rename", cli.stack)
    except OsclusterError as error:
        return [LockOwner(user, host, int(pid), since) for user, host, pid, since in _OWNER_PATTERN.findall(str(error))]
    return []


def check_lock_owners(owners: list[LockOwner]) -> None:
    """Raise if one of `owners` is a running process on this host."""
    for owner in owners:
        if owner.is_local and owner.pid and _is_running(owner.pid):
            hint = "Wait until it exits. If that process is not Pulumi, clear the lock with `pulumi cancel`."
            raise OsclusterError(Diagnostic(f"the stack is locked by {owner}, which is still running", hint))


def _is_running(pid: int) -> bool:
    try:
        # In a container without an init process, a killed process remains a zombie.
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
