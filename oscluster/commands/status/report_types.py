"""The types of the JSON that `oscluster status` prints. Their keys are public."""

from typing import NotRequired, TypedDict

from oscluster.commands.drift.report import DriftEntry
from oscluster.operations.nodes.live_cluster import NodeAttributes
from oscluster.operations.nodes.tasks import Stage


class NodeGroupStatus(TypedDict):
    count: int
    status: str


class MagnumClusterStatus(TypedDict):
    """A cluster that is not in the cloud has only `id` and `status`."""

    id: str | None
    status: str
    health: NotRequired[str | None]
    api_address: NotRequired[str | None]
    masters: NotRequired[int]
    workers: NotRequired[int]
    node_groups: NotRequired[dict[str, NodeGroupStatus]]


class MagnumReport(TypedDict):
    clusters: dict[str, MagnumClusterStatus]
    faults: list[str]
    changes: list[str]


class SharedHost(TypedDict):
    pool: str
    host: str
    """Nova's hash of the host name."""
    nodes: list[str]


class NextUpdate(TypedDict):
    added: list[str]
    leaving: list[str]
    """The removed nodes."""
    replaced: list[str]
    problems: list[str]
    """The errors for which `pulumi up` would be rejected."""
    warnings: list[str]


class BlockerStatus(TypedDict):
    kind: str
    id: str
    name: str
    network: str
    owner: str
    commands: list[str]


class NodeReport(TypedDict):
    """The part of the report that is computed from the plan."""

    nodes: dict[str, NodeAttributes]
    stale: dict[str, list[str]]
    """The stale settings by node name."""
    dead: dict[str, str]
    """The failure reason by node name."""
    drift: list[DriftEntry]
    hints: list[str]
    """The action for each inactive server, and its effect on `pulumi refresh` and `pulumi destroy`."""
    unfinished_roll: dict[str, Stage]
    roll_locks: list[str]
    paste: str
    """YAML with the `replace` lines of the failed nodes."""
    shared_hosts: list[SharedHost]
    magnum: MagnumReport
    next_up: NextUpdate


class StatusReport(NodeReport):
    blockers: list[BlockerStatus]
