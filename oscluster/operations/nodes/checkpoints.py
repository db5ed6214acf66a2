"""Store the progress of a roll for each node.

A checkpoint is a tag on the node's first port, which outlives the server and is visible to every user of the stack.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple, get_args

from oscluster.cloud.client import NonRetryableError, NotFoundError, OpenStackClient
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan import Plan
from oscluster.plan.inventory import ResourceKind

type RollStep = Literal["started", "inplace", "built", "joined", "done"]
"""`inplace` is `started` for a change that keeps the server. A tag's length limits a name to 8 characters."""

RESUME_HINT = "Run the same command again to resume."
_NO_SERVER_ID = "none"
_STEPS: tuple[RollStep, ...] = get_args(RollStep.__value__)
_TAG_PREFIX = "oscluster:roll:"
_NO_TAGS_HINT = "Checkpoints are port tags. Without them, use a `replace` line and OSCLUSTER_SKIP_HOOKS."


class RollCheckpoint(NamedTuple):
    step: RollStep
    subject: str
    """The server ID. For `done`, a digest of the command's node names."""

    def __str__(self) -> str:
        return f"{_TAG_PREFIX}{self.step}:{self.subject}"


class RollCheckpoints:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        tags = {
            port.id: port.attributes.get("tags") or () for port in plan.inventory.listings.get(ResourceKind.PORT, ())
        }
        self._stored_checkpoints = {
            name: [
                (port.id, checkpoint)
                for port in node.ports.values()
                for checkpoint in _parse_checkpoints(tags.get(port.id, ()))
            ]
            for name, node in plan.previous_record.nodes.items()
        }
        """Pairs of port ID and checkpoint, by node name."""
        self._port_ids = {
            name: port.id
            for name, node in plan.previous_record.nodes.items()
            if (server := plan.nodes[name].server if name in plan.nodes else node.server)
            and (port := node.ports.get(server.networks[0]))
            and port.id in tags
        }

    def get_checkpoint(self, node: str) -> RollCheckpoint | None:
        """Return the latest checkpoint of `node`. It has two if a roll was killed during `write_checkpoint`."""
        checkpoints = (checkpoint for _, checkpoint in self._stored_checkpoints.get(node, ()))
        return max(checkpoints, key=lambda checkpoint: _STEPS.index(checkpoint.step), default=None)

    @property
    def unfinished(self) -> dict[str, RollCheckpoint]:
        """The checkpoint of each node that a roll has started, and that has not passed `ready` since."""
        return {
            node: checkpoint
            for node in self._plan.nodes
            if (checkpoint := self.get_checkpoint(node)) and checkpoint.step != "done"
        }

    def has_port(self, node: str) -> bool:
        """Return whether the port that stores the checkpoints of `node` exists."""
        return node in self._port_ids

    def track_port(self, node: str, port_id: str, old_server_id: str) -> None:
        """Use `port_id` for `node`, on which the program may have called `write_start_checkpoint`."""
        self._port_ids[node] = port_id
        stored = self._stored_checkpoints.get(node, [])
        self._stored_checkpoints[node] = [*stored, (port_id, _get_start_checkpoint(old_server_id))]

    def write_checkpoint(self, cloud: OpenStackClient, node: str, checkpoint: RollCheckpoint | None) -> None:
        """Store `checkpoint` for `node`, and then delete its previous checkpoints. None only deletes."""
        desired = [(self.get_port_id(node), checkpoint)] if checkpoint else []
        with _explain_rejection(node):
            for port_id, tag in desired:
                cloud.request("PUT", "network", f"ports/{port_id}/tags/{tag}")
            for port_id, tag in set(self._stored_checkpoints.get(node, ())) - set(desired):
                with suppress(NotFoundError):
                    cloud.request("DELETE", "network", f"ports/{port_id}/tags/{tag}")
        self._stored_checkpoints[node] = desired

    def get_port_id(self, node: str) -> str:
        if not self.has_port(node):
            message = f"the state has no port for {node} on network {self._plan.nodes[node].server.networks[0]}"
            raise OsclusterError(Diagnostic(message, "Replace the node with a `replace` line and `pulumi up`."))
        return self._port_ids[node]


def write_start_checkpoint(cloud: OpenStackClient, node: str, port_id: str, old_server_id: str) -> None:
    """Record on `port_id` that the next server of `node` has not joined yet."""
    with _explain_rejection(node):
        cloud.request("PUT", "network", f"ports/{port_id}/tags/{_get_start_checkpoint(old_server_id)}")


def _get_start_checkpoint(old_server_id: str) -> RollCheckpoint:
    return RollCheckpoint("started", old_server_id or _NO_SERVER_ID)


@contextmanager
def _explain_rejection(node: str) -> Iterator[None]:
    try:
        yield
    except NonRetryableError:
        message = f"the cloud rejected a change to the tags of the port of {node}"
        raise OsclusterError(Diagnostic(message, _NO_TAGS_HINT)) from None


def _parse_checkpoints(tags: Iterable[str]) -> list[RollCheckpoint]:
    parts = (tag.removeprefix(_TAG_PREFIX).partition(":") for tag in tags if tag.startswith(_TAG_PREFIX))
    return [RollCheckpoint(step, subject) for step, _, subject in parts if step in _STEPS]
