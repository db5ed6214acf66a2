"""Plan, lock and run `oscluster heal`: reboots first, then replacements through the node state machine."""

from collections.abc import Callable, Sequence

from oscluster.commands.heal.diagnosis import Diagnosis
from oscluster.commands.heal.pending_edits import check_no_pending_edits
from oscluster.commands.heal.probes import probe_nodes, reboot_nodes
from oscluster.commands.roll.checks import check_engine_steps, check_windows
from oscluster.commands.roll.recovery import recover_state
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.roll_lock import RollLock
from oscluster.operations.nodes.roll_schedule import get_role_rank
from oscluster.operations.nodes.runner import LifecycleRunner
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.operations.nodes.tasks import NodeTask, Window, get_resume_stage
from oscluster.plan.checks.availability import get_window_size
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.roll_request import DEPLOY_FIRST_HINT, check_roll_scope

_REBOOT, _REPLACE, _RESUME = "reboot", "replace", "resume"


def _list_actions(diagnosis: Diagnosis, name: str) -> list[str]:
    skip_reasons = {
        _REBOOT: diagnosis.get_reboot_skip_reason(name),
        _REPLACE: diagnosis.get_replacement_skip_reason(name),
    }
    return [action for action, skip_reason in skip_reasons.items() if not skip_reason]


class Heal:
    def __init__(self, stack: DeployedStack, print_message: Callable[[str], None], *, unlock: bool) -> None:
        """Run every `ready` hook, without the lock: a failing one takes its whole `timeout`."""
        self._snapshot, self._print_message = StackSnapshot(stack), print_message
        self._lock = RollLock(self._snapshot.cloud, self._cluster.plan.previous_record)
        self._stale_tags = self._lock.find_stale_tags(unlock=unlock)
        self._readiness = probe_nodes(self._snapshot)
        self._snapshot.reload_stack()
        self._reboot_errors: dict[str, str] = {}
        diagnosis = self._diagnose()
        is_allowed = not any(diagnosis.find_failed_pools())
        self._planned_actions = {name: _list_actions(diagnosis, name) for name in diagnosis.failed_nodes if is_allowed}
        self._planned_actions |= {name: [_RESUME] for name in diagnosis.resumable_nodes if is_allowed}
        self._planned_server_ids = {
            name: self._cluster.get_server_id(name) for name, actions in self._planned_actions.items() if actions
        }

    @property
    def _cluster(self) -> LiveCluster:
        return self._snapshot.cluster

    def _diagnose(self) -> Diagnosis:
        return Diagnosis(self._cluster, self._readiness, self._reboot_errors, was_killed=bool(self._stale_tags))

    def format_plan(self) -> str:
        """Return the plan, or "" if there is nothing to do."""
        diagnosis = self._diagnose()
        lines = [
            f"  {name} ({diagnosis.describe_failure(name)}): {', then if necessary '.join(self._planned_actions[name])}"
            for name in self._planned_server_ids
        ]
        title = f"Nodes to heal in {self._snapshot.stack_name}. A replacement deletes the root disk."
        return "\n".join([title, *lines]) if lines else ""

    def list_skip_reasons(self) -> list[Diagnostic]:
        """Return the reasons for which failed nodes remain."""
        diagnosis = self._diagnose()
        skip_reasons = list(diagnosis.find_failed_pools()) or [
            Diagnostic(f"{name} is {diagnosis.describe_failure(name)}, and is not replaced: {skip_reason}")
            for name in diagnosis.failed_nodes
            if (skip_reason := diagnosis.get_replacement_skip_reason(name))
        ]
        return [*skip_reasons, *diagnosis.find_interrupted_shutdowns()]

    def apply(self) -> None:
        snapshot = self._snapshot
        with self._lock.acquire(self._stale_tags):
            snapshot.reload_stack()
            recover_state(snapshot, self._stale_tags, self._print_message)
            self._reboot_nodes()
            self._replace_nodes()

    def _select_nodes(self, get_skip_reason: Callable[[Diagnosis, str], str]) -> list[str]:
        """Return the planned nodes that are still failed and have no skip reason. A new server was not probed."""
        diagnosis = self._diagnose()
        return [
            name
            for name in (() if any(diagnosis.find_failed_pools()) else diagnosis.failed_nodes)
            if name in self._planned_server_ids
            and (self._planned_server_ids[name] == self._cluster.get_server_id(name) or self._cluster.is_failed(name))
            and not get_skip_reason(diagnosis, name)
        ]

    def _plan_windows(self, tasks: Sequence[NodeTask]) -> list[Window]:
        spec = self._cluster.plan.spec
        pools = sorted(spec.pools, key=lambda pool: get_role_rank(spec, pool))
        return [
            Window(pool_tasks, max(1, get_window_size(spec, pool)))
            for pool in pools
            if (pool_tasks := [task for task in tasks if spec.nodes[task.node].pool == pool])
        ]

    def _reboot_nodes(self) -> None:
        for window in self._plan_windows(list(map(NodeTask, self._select_nodes(Diagnosis.get_reboot_skip_reason)))):
            self._lock.check_held()
            allowed_nodes = self._select_nodes(Diagnosis.get_reboot_skip_reason)
            nodes = [task.node for task in window.tasks if task.node in allowed_nodes]
            results = reboot_nodes(self._snapshot, nodes, window.size, self._print_message)
            self._readiness |= {name: each.is_ready for name, each in results.items() if each.is_ready is not None}
            self._reboot_errors |= {name: each.error for name, each in results.items() if each.error}
            # The hooks may have run for minutes, during which any server may have been stopped or have failed.
            self._snapshot.reload_cluster()

    def _replace_nodes(self) -> None:
        cluster = self._cluster
        # A node that a reboot has left in ERROR is replaced only if the confirmed plan lists its replacement.
        replaced = self._select_nodes(Diagnosis.get_replacement_skip_reason)
        replaced = [name for name in replaced if _REPLACE in self._planned_actions[name]]
        resumed = [name for name in self._diagnose().resumable_nodes if name in self._planned_server_ids]
        # The peers are not checked: these nodes are out of service already, and `Diagnosis` has checked quorum.
        tasks = [NodeTask(name, checks_peers=False, requires_drain=False) for name in replaced]
        resumed_tasks = [NodeTask(name, get_resume_stage(cluster, name), checks_peers=False) for name in resumed]
        # A failure stops the later windows, and a resumed node may fail in every run.
        if not (windows := self._plan_windows(tasks) + self._plan_windows(resumed_tasks)):
            return
        if diagnostics := cluster.plan.diagnostics or check_roll_scope(cluster.plan):
            raise OsclusterError(*diagnostics)
        if new_nodes := [name for name in cluster.plan.added_nodes if name not in replaced]:
            message = f"the file would also create a server for {format_node_ranges(new_nodes)}"
            raise OsclusterError(Diagnostic(message, DEPLOY_FIRST_HINT))
        check_windows(self._snapshot, windows, ())
        check_no_pending_edits(cluster, check_engine_steps(self._snapshot.stack))
        LifecycleRunner(self._snapshot, self._lock, self._print_message).run_windows(windows)
        self._readiness |= dict.fromkeys([*replaced, *resumed], True)
