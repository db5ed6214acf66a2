"""Decide which nodes `oscluster heal` reboots and replaces. Nothing here writes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from oscluster.errors import Diagnostic
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.tasks import get_resume_stage
from oscluster.operations.power import is_server_busy
from oscluster.plan.checks.health import SOFT_DELETED_STATUS
from oscluster.plan.checks.quorum import get_quorum_size, is_fault_tolerant
from oscluster.spec.models.pools import QUORUM_ROLES

MAX_FAILED_PERCENT = 40
_MISSING_STATUSES = ("GONE", "UNBUILT")
_FAILED_STATUSES = ("ERROR", SOFT_DELETED_STATUS, *_MISSING_STATUSES)


@dataclass(frozen=True)
class Diagnosis:
    cluster: LiveCluster
    readiness: Mapping[str, bool]
    """Whether each node that has a `ready` hook passed it within its pool's `timeout`."""
    reboot_errors: Mapping[str, str] = frozendict()
    """The error of each reboot request that the cloud rejected."""
    was_killed: bool = False
    """Whether the previous roll or heal was killed, as opposed to stopped by a hook."""

    def _is_unready(self, name: str) -> bool:
        return self.cluster.is_running(name) and not self.readiness.get(name, True)

    @property
    def resumable_nodes(self) -> list[str]:
        """The nodes whose new server is running, and has not passed `join` and `ready`."""
        cluster = self.cluster
        return [
            name
            for name in cluster.checkpoints.unfinished
            if cluster.is_running(name) and get_resume_stage(cluster, name) != "drain"
        ]

    @property
    def deployed_nodes(self) -> list[str]:
        plan, recorded_nodes = self.cluster.plan, self.cluster.plan.previous_record.nodes
        return [name for name in plan.nodes if name in recorded_nodes and not recorded_nodes[name].is_surge]

    @property
    def failed_nodes(self) -> list[str]:
        """The nodes to heal. One that is stopped, booting, rebooting or in an unreachable cell is not among them."""
        resumable_nodes = self.resumable_nodes
        return [
            name
            for name in self.deployed_nodes
            if self.cluster.get_status(name) in _FAILED_STATUSES
            or (self._is_unready(name) and name not in resumable_nodes)
        ]

    def find_interrupted_shutdowns(self) -> Iterator[Diagnostic]:
        """Yield an error for each stopped node whose replacement has started. A user may have stopped it, too."""
        for name in self.cluster.checkpoints.unfinished:
            if self.cluster.get_status(name) == "SHUTOFF" and get_resume_stage(self.cluster, name) == "drain":
                message = f"{name} is SHUTOFF, and its replacement was interrupted"
                yield Diagnostic(message, "Resume it with `oscluster roll`, or start the server.")

    def describe_failure(self, name: str) -> str:
        if name in self.resumable_nodes:
            return "unfinished"
        return "not ready" if self.cluster.is_running(name) else self.cluster.get_status(name)

    def find_failed_pools(self) -> Iterator[Diagnostic]:
        """Yield an error for each pool with so many failed nodes that their cause is probably shared."""
        nodes, failed_nodes = self.cluster.plan.nodes, self.failed_nodes
        for pool, size in Counter(nodes[name].pool for name in self.deployed_nodes).items():
            failed = [name for name in failed_nodes if nodes[name].pool == pool]
            if len(failed) > 1 and len(failed) * 100 > size * MAX_FAILED_PERCENT:
                message = f"{len(failed)} of {size} nodes of {pool} look failed ({format_node_ranges(failed)})"
                hint = "Check the cloud and the `ready` hook. To replace them anyway, use `oscluster roll`."
                yield Diagnostic(f"{message}, which is over {MAX_FAILED_PERCENT}%, so nothing was healed", hint)

    def get_reboot_skip_reason(self, name: str) -> str:
        """Return why failed node `name` is not rebooted, or "" if it may be."""
        if skip_reason := self._get_server_skip_reason(name):
            return skip_reason
        if (status := self.cluster.get_status(name)) in (SOFT_DELETED_STATUS, *_MISSING_STATUSES):
            return f"its server is {status}"
        # A running member that fails `ready` may still be voting.
        return self._get_quorum_skip_reason(name, allows_unavoidable_loss=True) if self.cluster.is_running(name) else ""

    def get_replacement_skip_reason(self, name: str) -> str:
        """Return why failed node `name` is not replaced, or "" if it may be."""
        if skip_reason := self._get_server_skip_reason(name):
            return skip_reason
        if not self.cluster.is_running(name):
            # Without quorum, a new member cannot join, and the old root disk may be needed for a restore.
            return self._get_quorum_skip_reason(name, allows_unavoidable_loss=False)
        if (role := self._get_role(name)) in QUORUM_ROLES:
            return f"Nova reports this {role} node as {self.cluster.get_status(name)}"
        if name in self.reboot_errors:
            return f"it could not be rebooted: {self.reboot_errors[name]}"
        return "" if any(self.readiness.values()) else "no node passes `ready`, so the hook itself may be broken"

    def _get_role(self, name: str) -> str:
        """Return the deployed role if it has a quorum: an edit of `role` does not count until it is deployed."""
        deployed_role = self.cluster.plan.previous_record.nodes[name].role
        return deployed_role if deployed_role in QUORUM_ROLES else self.cluster.plan.nodes[name].role

    def _get_server_skip_reason(self, name: str) -> str:
        if not (server := self.cluster.get_server(name)):
            return ""
        if server.attributes.get("locked"):
            return "its server is locked"
        if self.cluster.is_running(name) and name in self.cluster.checkpoints.unfinished and not self.was_killed:
            return "a roll stopped while draining it; resume that roll"
        return "Nova is running a task on its server" if is_server_busy(server.attributes) else ""

    def _get_quorum_skip_reason(self, name: str, *, allows_unavoidable_loss: bool) -> str:
        if (role := self._get_role(name)) not in QUORUM_ROLES:
            return ""
        members = [member for member in self.deployed_nodes if self._get_role(member) == role]
        healthy_count = sum(
            member != name and self.cluster.is_running(member) and self.readiness.get(member, True)
            for member in members
        )
        quorum_size = get_quorum_size(len(members))
        is_unavoidable = not is_fault_tolerant(len(members)) and healthy_count == len(members) - 1
        if healthy_count >= quorum_size or (allows_unavoidable_loss and is_unavoidable):
            return ""
        return f"{healthy_count} of {len(members)} {role} nodes are healthy, and quorum requires {quorum_size}"
