"""Handle a failed step: retry a transient error, and otherwise log the cause and a hint."""

import asyncio
import re
import shlex
from collections.abc import Callable

import pulumi

from oscluster.engine.soft_delete import force_delete_old_server
from oscluster.engine.threads import run_in_thread
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan import Plan
from oscluster.plan.checks.health import format_replace_entry, get_nova_fault
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.ownership import has_ownership_tag
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.cloud.listings import LISTERS

_MAX_ATTEMPTS = 7
_TRANSIENT_RESPONSE_PATTERN = re.compile(r"\[(?P<method>\w+) \S+\], but got (?P<status>429|500|502|503|504)\b")
# The provider stores the ID of these resources only after it has finished polling them.
_UNSTORED_ID_PATTERN = re.compile(
    r"Error attaching|waiting for (pool |openstack_networking|openstack_lb_(?!loadbalancer))"
)


def is_retryable(operation: str, error: str) -> bool:
    response = _TRANSIENT_RESPONSE_PATTERN.search(error)
    if operation == "delete" and "unexpected state" in error:
        return True  # a server in ERROR still has that status at the provider's first poll
    if operation == "delete" and "openstack_compute_instance_v2" in error and "context deadline exceeded" in error:
        return True  # the stop of a server on an unreachable host exhausted the delete timeout
    if not response or operation != "create":
        return bool(response)
    if response["method"] != "POST" and "openstack_containerinfra" in error:
        return False  # the engine retries by an update, which needs the computed outputs; `oscluster repair` reads them
    # To avoid a duplicate, the first create must have been rejected, or have stored its ID in the state.
    if response["method"] == "POST":
        return response["status"] in ("429", "503")
    return not _UNSTORED_ID_PATTERN.search(error)


def get_failed_read_hint(error: str, urn: str, stack: str) -> str:
    """Return a hint if `error` is the engine completing a partial create by an update that the type lacks."""
    if "doesn't support update" not in error:
        return ""
    command = shlex.join(["pulumi", "refresh", "--stack", stack, "--yes", "--target", urn])
    return f"Run this, then `pulumi up` again:\n  {command}"


def get_metadata_to_restore(failure: pulumi.ErrorHookArgs) -> dict[str, str]:
    """Return the metadata that the failed update removes.

    If such a key is already deleted in the cloud, the provider clears the server's ID, and fails on every run.
    """
    if "server () metadata" not in failure.errors[0]:
        return {}
    old, new = ((inputs or {}).get("metadata", {}) for inputs in (failure.old_outputs, failure.new_inputs))
    return {key: value for key, value in old.items() if key not in new}


def create_error_hook(
    plan: Plan, cloud: OpenStackClient, report_faults: Callable[[list[Diagnostic]], None], retried_urns: set[str]
) -> pulumi.ErrorHook:
    """Return the hook, which adds the resources whose steps it retries to `retried_urns`."""

    async def should_retry(failure: pulumi.ErrorHookArgs) -> bool:
        if len(failure.errors) < _MAX_ATTEMPTS and (metadata := get_metadata_to_restore(failure)):
            await run_in_thread(
                cloud.request, "POST", "compute", f"servers/{failure.id}/metadata", {"metadata": metadata}
            )
            return True
        if len(failure.errors) < _MAX_ATTEMPTS and is_retryable(failure.failed_operation, failure.errors[0]):
            if failure.failed_operation == "update" and len(failure.errors) == 1:
                # The engine keeps the error in the state, so the next preview would not be empty.
                message = f"the update of {failure.name} is being retried, but the state will still record it as failed"
                report_faults([Diagnostic(message, "Run `pulumi up` again.")])
            retried_urns.add(failure.urn)
            await asyncio.sleep(min(0.5 * 2 ** len(failure.errors), 15))
            return True
        if failure.failed_operation == "create" and failure.type.endswith(":Instance"):
            node = failure.name.removeprefix(f"{plan.name}-")
            if "is still in use" in failure.errors[0]:
                return await _release_ports(plan, cloud, node)
            _log_boot_failure(plan, cloud, node)
        elif failure.failed_operation == "create" and _UNSTORED_ID_PATTERN.search(failure.errors[0]):
            hint = f"Run `oscluster repair {pulumi.get_stack()}`, then `pulumi up` again."
            pulumi.log.error(f"{failure.name} may exist in the cloud, but is missing from the state\n{hint}")
        elif hint := get_failed_read_hint(failure.errors[0], failure.urn, pulumi.get_stack()):
            pulumi.log.error(f"{failure.name} was created, but reading it from the cloud failed\n{hint}")
        return False

    return pulumi.ErrorHook("oscluster", should_retry)


async def _release_ports(plan: Plan, cloud: OpenStackClient, node: str) -> bool:
    """Return whether a soft-deleted server had the ports of `node`, and has now released them."""
    try:
        return await run_in_thread(force_delete_old_server, plan, cloud, node)
    except OsclusterError as error:
        pulumi.log.error(str(error))
        return False


def _log_boot_failure(plan: Plan, cloud: OpenStackClient, node: str) -> None:
    hostname = plan.nodes[node].server.hostname if node in plan.nodes else None
    for server in LISTERS[ResourceKind.SERVER](cloud, ()):
        if (
            server.name == hostname
            and has_ownership_tag(server.attributes, plan.next_record.id)
            and server.attributes["status"] == "ERROR"
        ):
            hint = f"To replace it, add under `nodes`:\n  {format_replace_entry(node, server.id)}"
            pulumi.log.error(f"the server {server.id} of {node} is in ERROR: {get_nova_fault(server)}\n{hint}")
