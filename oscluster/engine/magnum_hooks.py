"""Resource hooks for the two operations in which the provider and Magnum disagree.

- Magnum responds to a create before it stores the cluster or node group, but the provider polls immediately.
- The provider changes `node_count` by a PATCH, which magnum-cluster-api does not implement.
"""

import asyncio
import re
import time
from collections.abc import Callable

import pulumi

from oscluster import naming
from oscluster.engine.threads import run_in_thread
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan import Plan
from oscluster.plan.api_objects import MagnumObject
from oscluster.plan.magnum.health import get_failure_reason, get_live_node_groups
from oscluster.plan.magnum.plans import DEFAULT_WORKERS, ClusterPlan
from oscluster.tuning import get_client_timeout_minutes
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.cloud.magnum import read_cluster, resize_default_workers

STORAGE_TIMEOUT_SECONDS = 300
_MAX_POLL_SECONDS = 15
_PROGRESS_FIELDS = ("status", "status_reason", "updated_at", "node_count")
_CLUSTER_TYPE = "openstack:containerinfra/cluster:Cluster"
_NODE_GROUP_TYPE = "openstack:containerinfra/nodeGroup:NodeGroup"
# The provider reports a 404 as DELETE_COMPLETE. Until a cluster has its default node groups, reading it gives a 400.
_EARLY_POLL_PATTERN = re.compile(
    r"(?P<id>[0-9a-f-]{36}) to become ready: .*(unexpected state 'DELETE_COMPLETE'|but got 400.*master_count)",
    re.DOTALL,
)


class MagnumHooks:
    """A transformation for the Cluster that adds the hooks to each Magnum cluster and node group."""

    def __init__(self, plan: Plan, cloud: OpenStackClient) -> None:
        self._cloud = cloud
        self._clusters = {
            naming.get_component_name(plan.name, name): cluster for name, cluster in plan.magnum.clusters.items()
        }
        self._clusters |= {
            naming.get_child_name(component_name, group): cluster
            for component_name, cluster in self._clusters.items()
            for group in cluster.groups
        }
        if self._clusters:
            self._wait_hook = pulumi.ErrorHook("oscluster-magnum-wait", self._wait_after_early_poll)
            self._resize_hook = pulumi.ResourceHook("oscluster-magnum-resize", self._resize_workers)

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if args.type_ not in (_CLUSTER_TYPE, _NODE_GROUP_TYPE) or not (plan := self._clusters.get(args.name)):
            return None
        hooks = pulumi.ResourceHookBinding(on_error=[self._wait_hook])
        if args.type_ == _CLUSTER_TYPE and not plan.size.ignores_count:
            hooks.before_update = [self._resize_hook]
        options = pulumi.ResourceOptions.merge(args.opts, pulumi.ResourceOptions(hooks=hooks))
        return pulumi.ResourceTransformationResult(args.props, options)

    async def _wait_after_early_poll(self, failure: pulumi.ErrorHookArgs) -> bool:
        """Wait for the create, and return whether to retry, which the engine does by an update that only reads."""
        early_poll = _EARLY_POLL_PATTERN.search(failure.errors[0])
        if failure.failed_operation != "create" or len(failure.errors) > 1 or not early_poll:
            return False
        inputs = failure.new_inputs or {}
        path = f"{inputs['clusterId']}/nodegroups/{early_poll['id']}" if "clusterId" in inputs else early_poll["id"]
        storage_deadline = time.monotonic() + STORAGE_TIMEOUT_SECONDS

        def is_created() -> bool:
            try:
                attributes = self._cloud.get("container-infra", f"clusters/{path}")
            except OsclusterError:
                if time.monotonic() > storage_deadline:
                    raise
                return False
            return _is_complete(attributes, failure.name)

        try:
            await _wait_until(is_created, self._clusters[failure.name], failure.name)
        except OsclusterError as error:
            pulumi.log.error(str(error))
            return False
        return True

    async def _resize_workers(self, args: pulumi.ResourceHookArgs) -> None:
        """Apply `node_count` by the resize action, after which Magnum treats the provider's PATCH as a no-op."""
        plan = self._clusters[args.name]
        if (args.old_outputs or {}).get("nodeCount") == plan.size.count:
            return
        before = (await run_in_thread(read_cluster, self._cloud, args.id)).attributes
        # Magnum accepts the request in any status, and then discards it in these.
        if (reason := get_failure_reason(before)) and before["status"] not in ("UPDATE_FAILED", "ROLLBACK_COMPLETE"):
            raise OsclusterError(Diagnostic(f"cannot resize {args.name}, which {reason}", "", plan.location))
        await run_in_thread(resize_default_workers, self._cloud, args.id, plan.size.count)

        def is_resized() -> bool:
            cluster = read_cluster(self._cloud, args.id)
            workers = get_live_node_groups(cluster)[DEFAULT_WORKERS]
            has_started = any(cluster.attributes.get(key) != before.get(key) for key in _PROGRESS_FIELDS)
            return has_started and _is_complete(cluster.attributes, args.name) and _is_complete(workers, args.name)

        await _wait_until(is_resized, plan, args.name)


def _is_complete(attributes: MagnumObject, name: str) -> bool:
    """Return whether the operation on a cluster or node group has ended. Raise if it failed."""
    if attributes["status"].endswith("IN_PROGRESS"):
        return False
    if reason := get_failure_reason(attributes):
        raise OsclusterError(Diagnostic(f"{name} {reason}", ""))
    return True


async def _wait_until(predicate: Callable[[], bool], plan: ClusterPlan, name: str) -> None:
    timeout_minutes = get_client_timeout_minutes(plan.settings.timeout)
    deadline, delay_seconds = time.monotonic() + 60 * timeout_minutes, 0.5
    while not await run_in_thread(predicate):
        if time.monotonic() > deadline:
            message = f"Magnum did not complete the operation on {name} in {timeout_minutes} minutes"
            raise OsclusterError(Diagnostic(message, "Run `pulumi up` again when it completes.", plan.location))
        await asyncio.sleep(delay_seconds)
        delay_seconds = min(2 * delay_seconds, _MAX_POLL_SECONDS)
