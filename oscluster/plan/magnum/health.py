"""Compare the status, template and node counts that Magnum reports with the plan."""

from collections.abc import Iterator

from oscluster.errors import Diagnostic
from oscluster.plan.api_objects import MagnumCluster, MagnumNodeGroup, MagnumObject
from oscluster.plan.inventory import CloudResource
from oscluster.plan.magnum.plans import ClusterPlan

REFRESH_HINT = "Run `pulumi up --refresh`."

_RECOVERY_HINT = (
    "Fix it with `openstack coe`. Or, to delete it with its workloads and create it again, "
    "mark it `state: absent` for one `pulumi up`."
)


def get_live_node_groups(cluster: CloudResource[MagnumCluster] | None) -> dict[str, MagnumNodeGroup]:
    """Return the node groups of `cluster` by name, including the default groups."""
    return {group["name"]: group for group in (cluster.attributes.get("nodegroups", ()) if cluster else ())}


def get_failure_reason(attributes: MagnumObject) -> str:
    """Describe a failed cluster or node group, or return "". UPDATE_IN_PROGRESS is normal: autoscalers cause it."""
    status = str(attributes["status"])
    if status.endswith("FAILED") or status == "ROLLBACK_COMPLETE":
        return f"is in {status}: " + " ".join(
            str(attributes.get("status_reason") or "Magnum reports no reason").split()
        )
    return f"is in {status}" if status.startswith("DELETE") or status == "CREATE_IN_PROGRESS" else ""


def find_failures(plan: ClusterPlan, live: CloudResource[MagnumCluster]) -> Iterator[Diagnostic]:
    groups = get_live_node_groups(live)
    attributes_by_subject: dict[str, MagnumObject] = {f"the Magnum cluster {plan.name} ({live.id})": live.attributes}
    attributes_by_subject |= {
        f"the node group {name} of {plan.name}": groups[name] for name in plan.groups if name in groups
    }
    for subject, attributes in attributes_by_subject.items():
        if reason := get_failure_reason(attributes):
            hint = (
                "Run `pulumi up` again when the operation completes."
                if reason.endswith("IN_PROGRESS")
                else _RECOVERY_HINT
            )
            yield Diagnostic(f"{subject} {reason}", hint, plan.location)


def find_unapplied_changes(
    plan: ClusterPlan, live: CloudResource[MagnumCluster], template_id: str
) -> Iterator[Diagnostic]:
    """Yield the differences after an update. The engine misses out-of-band changes, and stores failed ones as done."""
    if live.attributes["status"].endswith("IN_PROGRESS"):
        return
    if (current_template_id := live.attributes["cluster_template_id"]) != template_id:
        yield Diagnostic(
            f"{plan.name} uses the template {current_template_id}, not {template_id}", REFRESH_HINT, plan.location
        )
    groups = get_live_node_groups(live)
    for name, size in plan.sizes.items():
        count = groups[name]["node_count"] if name in groups else size.count
        if count != size.count and not (size.autoscaled and size.allows_count(count)):
            message = f"the node group {name} of {plan.name} has {count} nodes, not {size.count}"
            yield Diagnostic(message, format_resize_hint(size.count, count), plan.location)


def format_resize_hint(expected_count: int, actual_count: int) -> str:
    if actual_count > expected_count:
        return f"{REFRESH_HINT} That deletes nodes: to keep them, first write {actual_count} as its count."
    return REFRESH_HINT
