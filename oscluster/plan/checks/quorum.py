"""The quorum rule for master and etcd nodes, shared by the planner, reviews, `roll` and `status`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from oscluster.formatting import format_node_ranges
from oscluster.plan.checks.health import is_server_running
from oscluster.plan.context import PlanContext
from oscluster.spec.models.pools import QUORUM_ROLES


def get_quorum_size(member_count: int) -> int:
    """Return the minimum number of running members that a group of `member_count` needs for quorum."""
    return member_count // 2 + 1


def is_fault_tolerant(member_count: int) -> bool:
    """Return whether a group of `member_count` keeps quorum with one member down."""
    return member_count > get_quorum_size(member_count)


def get_max_unavailable(member_count: int) -> int:
    """Return how many of `member_count` members may be down at once: at least 1, so that any group can be replaced."""
    return max(1, member_count - get_quorum_size(member_count))


@dataclass(frozen=True, kw_only=True)
class QuorumImpact:
    """The effect of deleting servers on the nodes of one role."""

    role: str
    members: list[str]
    running: list[str]
    stopping: list[str]
    """The nodes of `running` whose server is deleted."""

    @property
    def remaining_count(self) -> int:
        return len(self.running) - len(self.stopping)

    @property
    def has_quorum(self) -> bool:
        return self.remaining_count >= get_quorum_size(len(self.members))

    @property
    def is_allowed(self) -> bool:
        is_unavoidable = len(self.stopping) == 1 and not is_fault_tolerant(len(self.members))
        return not self.stopping or self.has_quorum or is_unavoidable


def compute_quorum_impacts(context: PlanContext, deleted_nodes: Collection[str]) -> Iterator[QuorumImpact]:
    """Yield an impact for each quorum role with a member in `deleted_nodes`. `state: absent` pools have no members."""
    spec, nodes = context.spec, context.record.nodes
    for role in QUORUM_ROLES if deleted_nodes else ():
        members = [
            name
            for name, node in nodes.items()
            if node.role == role and (node.pool in spec.pools or node.pool not in spec.file.pools)
        ]
        running = [name for name in members if is_server_running(context, nodes[name].server)]
        if any(name in deleted_nodes for name in members):
            stopping = [name for name in running if name in deleted_nodes]
            yield QuorumImpact(role=role, members=members, running=running, stopping=stopping)


def violates_quorum(context: PlanContext, deleted_nodes: Collection[str]) -> bool:
    """Return whether `check_quorum` rejects `deleted_nodes`."""
    return not all(impact.is_allowed for impact in compute_quorum_impacts(context, deleted_nodes))


def check_quorum(context: PlanContext, deleted_nodes: Collection[str]) -> None:
    """Add an error for each role that loses quorum if the servers of `deleted_nodes` are deleted at once."""
    for impact in compute_quorum_impacts(context, deleted_nodes):
        if impact.is_allowed:
            continue
        member_count, name = len(impact.members), impact.stopping[-1]
        message = (
            f"replacing or removing {format_node_ranges(impact.stopping)} leaves {impact.remaining_count} of "
            f"{member_count} {impact.role} nodes running; quorum requires {get_quorum_size(member_count)}"
        )
        pool = context.record.nodes[name].pool
        path = ("nodes", name) if name in context.spec.file.nodes else ("pools", pool, "count")
        context.add_error(path, message, _format_hint(context, impact))


def _format_hint(context: PlanContext, impact: QuorumImpact) -> str:
    if not (down_nodes := [name for name in impact.members if name not in impact.running]):
        return "Change one node per `pulumi up`, or use `oscluster roll`."
    hint, nodes = f"First restore {format_node_ranges(down_nodes)}.", context.record.nodes
    if absent := [name for name in impact.stopping if context.spec.is_absent(nodes[name].pool, nodes[name].index)]:
        hint += f" For that `up`, delete the `absent` line of {format_node_ranges(absent)} and raise `count` to match."
    return hint
