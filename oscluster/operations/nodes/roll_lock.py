"""The lock that allows one roll per stack, on any machine and with any state backend.

The lock is a tag on a port of the stack: it needs no quota, Pulumi ignores it, and `destroy` deletes it with the port.
A process writes its tag and then lists the tags, so of two concurrent processes at least one sees the other.
"""

import fcntl
import getpass
import re
import secrets
import socket
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from oscluster.cloud.client import NonRetryableError, NotFoundError, OpenStackClient
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.naming import OwnershipTags
from oscluster.state.record import StackRecord

_TAG_PATTERN = re.compile(r"oscluster:lock:([0-9a-f]{8}):([0-9]{1,10}):([\w@-]*)", re.ASCII)
_MAX_TAG_LENGTH = 60  # the limit of older Neutron releases
_CONTENTION_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.5


@dataclass(frozen=True, order=True)
class LockTag:
    timestamp: int
    token: str
    port_id: str
    owner: str
    """`user@host`, possibly truncated."""

    def __str__(self) -> str:
        return f"{self.owner} (since {datetime.fromtimestamp(self.timestamp, UTC):%Y-%m-%d %H:%M:%S} UTC)"

    @property
    def api_path(self) -> str:
        return f"ports/{self.port_id}/tags/oscluster:lock:{self.token}:{self.timestamp}:{self.owner}"

    def is_owned_by(self, user: str, host: str) -> bool:
        return _format_owner(user, host).startswith(self.owner)

    def get_process_state(self) -> Literal["running", "exited", "remote"]:
        """Return the state of the owner's process, from its file lock: host names and PIDs are not unique."""
        try:
            with _get_token_path(self.token).open() as token_file:
                fcntl.flock(token_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return "running"
        except OSError:
            return "remote"
        return "exited"


def parse_lock_tags(port_id: str, tags: Iterable[str]) -> list[LockTag]:
    matches = filter(None, map(_TAG_PATTERN.fullmatch, tags))
    return [LockTag(int(match[2]), match[1], port_id, match[3]) for match in matches]


class RollLock:
    def __init__(self, cloud: OpenStackClient, record: StackRecord) -> None:
        self._cloud, self._record = cloud, record
        self._held_tag: LockTag | None = None

    def list_tags(self) -> list[LockTag]:
        return [tag for port_id, tags in self._list_ports().items() for tag in parse_lock_tags(port_id, tags)]

    def find_stale_tags(self, *, unlock: bool) -> list[LockTag]:
        """Return the tags of exited local rolls and, with `unlock`, of remote rolls. Raise if there is another tag."""
        tags = self.list_tags()
        for tag in tags:
            process_state = tag.get_process_state()
            if process_state == "running" or (process_state == "remote" and not unlock):
                raise _create_locked_error(tag)
        return tags

    def check_unlocked(self, stack_name: str) -> None:
        """Raise if a roll may be running, for a command that has no `--unlock`."""
        for tag in self.list_tags():
            if tag.get_process_state() != "exited":
                raise _create_locked_error(tag, f"run `oscluster roll {stack_name} --unlock`")

    @contextmanager
    def acquire(self, stale_tags: Iterable[LockTag] = ()) -> Iterator[None]:
        """Delete `stale_tags`, and hold the lock during the block."""
        for tag in stale_tags:
            self._delete_tag(tag)
        if not (port_id := self._select_port()):  # without node ports, there is nothing to roll
            yield
            return
        token, timestamp = secrets.token_hex(4), int(time.time())
        owner = _format_owner(getpass.getuser(), socket.gethostname())
        tag = LockTag(timestamp, token, port_id, owner[: _MAX_TAG_LENGTH - len(f"oscluster:lock:{token}:{timestamp}:")])
        with _get_token_path(token).open("x") as token_file:
            fcntl.flock(token_file, fcntl.LOCK_EX)
            try:
                self._write_exclusive_tag(tag)
                self._held_tag = tag
                yield
            finally:
                self._held_tag = None
                # If the cloud is unreachable, the token file remains and tells the next roll that this one exited.
                with suppress(OsclusterError):
                    self._delete_tag(tag)

    def check_held(self) -> None:
        """Raise if the tag was deleted, for example by `--unlock` on another machine."""
        if self._held_tag not in self.list_tags():
            hint = "The roll has stopped. If no other roll is running, run it again to resume."
            raise OsclusterError(Diagnostic("the lock of this roll was removed", hint))

    def _write_exclusive_tag(self, tag: LockTag) -> None:
        """Write `tag`, and wait until it is the only one. Of concurrent writers, all but the earliest withdraw."""
        try:
            self._cloud.request("PUT", "network", tag.api_path)
        except NonRetryableError:
            hint = "A roll stores its lock in a port tag. Use credentials that may tag the stack's ports."
            raise OsclusterError(Diagnostic(f"the cloud rejected a tag on port {tag.port_id}", hint)) from None
        deadline = time.monotonic() + _CONTENTION_TIMEOUT_SECONDS
        while other_tags := [other for other in self.list_tags() if other != tag]:
            # A later tag that remains belongs to a process that acquired the lock before `tag` was written.
            if min(other_tags) < tag or time.monotonic() > deadline:
                raise _create_locked_error(min(other_tags))
            time.sleep(_POLL_SECONDS)

    def _delete_tag(self, tag: LockTag) -> None:
        with suppress(NotFoundError):
            self._cloud.request("DELETE", "network", tag.api_path)
        with suppress(OSError):
            _get_token_path(tag.token).unlink()

    def _list_ports(self) -> dict[str, list[str]]:
        """Return the tags of the stack's ports, by port ID.

        The state may be outdated, so it identifies only the adopted ports, which have no ownership tag.
        """
        description, fields = OwnershipTags(self._record.id).description, ["id", "tags", "description"]
        return {
            port["id"]: port.get("tags") or []
            for port in self._cloud.list("network", "ports", "ports", project_id=self._cloud.project_id, fields=fields)
            if port["id"] in self._record.ids or port["description"] == description
        }

    def _select_port(self) -> str | None:
        """Return a port that no replacement deletes (a node's first), on the node that a scale-down deletes last."""
        existing_ports = self._list_ports()
        for node in sorted(self._record.nodes.values(), key=lambda node: node.index):
            for network in node.server.networks[:1] if node.server else node.ports:
                if (port := node.ports.get(network)) and port.id in existing_ports:
                    return port.id
        return None


def _format_owner(user: str, host: str) -> str:
    return re.sub(r"[^\w@-]", "-", f"{user}@{host.partition('.')[0]}", flags=re.ASCII)


def _get_token_path(token: str) -> Path:
    return Path(tempfile.gettempdir(), f"oscluster-roll-{token}.lock")


def _create_locked_error(tag: LockTag, unlock_hint: str = "run this command again with `--unlock`") -> OsclusterError:
    hint = "Wait until it finishes."
    if tag.get_process_state() == "remote":
        hint += f" It was started on another machine; if it was killed there, {unlock_hint}."
    return OsclusterError(Diagnostic(f"the stack is locked by the roll of {tag}", hint))
