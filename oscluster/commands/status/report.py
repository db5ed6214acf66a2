"""Build the report of `oscluster status` as JSON data, even if the plan has errors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from oscluster.cloud.destroy_blockers import Blocker, find_blockers
from oscluster.commands.drift.report import serialize_drift
from oscluster.commands.multiple_stacks import collect_by_stack
from oscluster.commands.status.hints import list_hints
from oscluster.commands.status.magnum import build_magnum_report
from oscluster.commands.status.report_types import BlockerStatus, NextUpdate, NodeReport, SharedHost, StatusReport
from oscluster.errors import Diagnostic
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.live_cluster import LiveCluster, NodeAttributes, check_same_cloud
from oscluster.operations.nodes.roll_lock import parse_lock_tags
from oscluster.operations.nodes.tasks import get_next_stage
from oscluster.plan import Plan
from oscluster.plan.checks.health import UNKNOWN_STATUS, format_replace_entry, is_node_running
from oscluster.plan.checks.quorum import violates_quorum
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.drift import fetch_drift
from oscluster.state.refresh_baseline import read_baseline


def fetch_statuses(stacks: Sequence[str]) -> tuple[dict[str, StatusReport], list[Diagnostic]]:
    """Return the report of each name or path in `stacks`, by stack name, and the errors of those that have none."""

    def fetch_stack_status(name_or_path: str) -> tuple[str, StatusReport]:
        stack = DeployedStack.load(name_or_path)
        return stack.cli.stack, _fetch_status(stack)

    return collect_by_stack(stacks, fetch_stack_status)


def _fetch_status(stack: DeployedStack) -> StatusReport:
    state, cloud = stack.fetch_state_and_client()
    plan = stack.make_plan(state, cloud)
    check_same_cloud(plan.previous_record, cloud)
    if read_baseline(state):
        plan = replace(plan, drift=fetch_drift(cloud, state))
    cloud_name = stack.get_config("openstack").get("cloud", "")
    blockers = find_blockers(cloud, state, cloud_name)
    return {**build_node_report(plan, stack.cli.stack), "blockers": list(map(_serialize_blocker, blockers))}


def _serialize_blocker(blocker: Blocker) -> BlockerStatus:
    return BlockerStatus(
        kind=blocker.kind,
        id=blocker.id,
        name=blocker.name,
        network=blocker.network,
        owner=blocker.owner,
        commands=list(blocker.commands),
    )


def build_node_report(plan: Plan, stack_name: str = "STACK") -> NodeReport:
    cluster = LiveCluster(plan)
    return NodeReport(
        nodes={name: _get_observed_attributes(cluster, name) for name in [*plan.nodes, *plan.removed_nodes]},
        stale={name: list(settings) for name, settings in plan.stale_nodes.items()},
        dead={name: fault.message for name, fault in plan.faults.items()},
        drift=[serialize_drift(stack_name, drift) for drift in plan.drift],
        hints=list(list_hints(cluster)),
        unfinished_roll={name: get_next_stage(cluster, name) for name in cluster.checkpoints.unfinished}
        | {name: "drain" for name in plan.removed_nodes if plan.previous_record.nodes[name].is_surge},
        roll_locks=_list_roll_locks(plan),
        paste=_format_replace_lines(cluster),
        shared_hosts=_find_shared_hosts(cluster),
        magnum=build_magnum_report(plan),
        next_up=NextUpdate(
            added=plan.added_nodes,
            leaving=list(plan.removed_nodes),
            replaced=plan.replaced_nodes,
            problems=list(map(str, plan.diagnostics)),
            warnings=list(map(str, plan.warnings)),
        ),
    )


def is_healthy(report: NodeReport) -> bool:
    """Return whether `status --check` passes. A node that the file adds is a pending edit, not a failure."""
    return not (report["drift"] or report["unfinished_roll"] or report["magnum"]["faults"]) and all(
        is_node_running(node["status"], report["dead"].get(name))
        for name, node in report["nodes"].items()
        if node["server_id"] or node["addresses"]
    )


def _get_observed_attributes(cluster: LiveCluster, name: str) -> NodeAttributes:
    """Return the attributes of node `name`, without the recorded addresses that no longer reach its server."""
    attributes, listings = cluster.get_node_attributes(name), cluster.plan.inventory.listings
    if not (node := cluster.plan.previous_record.nodes.get(name)):
        return attributes
    if ResourceKind.PORT in listings and attributes["server_id"]:
        ports = listings[ResourceKind.PORT]
        attached_ids = {port.id for port in ports if port.attributes["device_id"] == attributes["server_id"]}
        attributes["addresses"] = {
            network: address if node.ports[network].id in attached_ids else None
            for network, address in attributes["addresses"].items()
        }
        attributes["address"] = next(iter(attributes["addresses"].values()), None)
    port_ids = {port.id for port in node.ports.values()}
    if ResourceKind.FLOATING_IP in listings and not any(
        ip.name == attributes["floating_ip"] and ip.attributes.get("port_id") in port_ids
        for ip in listings[ResourceKind.FLOATING_IP]
    ):
        attributes["floating_ip"] = None
    return attributes


def _list_roll_locks(plan: Plan) -> list[str]:
    ports = (port for port in plan.inventory.listings.get(ResourceKind.PORT, ()) if port.id in plan.previous_record.ids)
    return [str(tag) for port in ports for tag in parse_lock_tags(port.id, port.attributes.get("tags") or ())]


def _format_replace_lines(cluster: LiveCluster) -> str:
    """Return the `replace` lines of the failed nodes. A line that would lose quorum or repeat a key is a comment."""
    plan, spec = cluster.plan, cluster.plan.spec
    context = PlanContext(spec, plan.previous_record, plan.inventory)
    deleted_nodes, deferred_nodes, lines = {*plan.removed_nodes, *plan.replaced_nodes}, [], []
    for name in plan.faults:
        # A server that is booting, or in an unreachable Nova cell, may be healthy.
        if cluster.get_status(name) in ("BUILD", UNKNOWN_STATUS):
            continue
        line = format_replace_entry(name, cluster.get_server_id(name))
        if plan.nodes[name].role in QUORUM_ROLES and violates_quorum(context, deleted_nodes | {name}):
            deferred_nodes.append(name)
            lines.append(f"  # {line}  # failed; deferred")
            continue
        deleted_nodes.add(name)
        if name in spec.file.nodes and (location := spec.get_location("nodes", name)).file == str(spec.path):
            lines.append(f"  # {line}  # failed; add `replace` to its entry on line {location.line}")
        else:
            lines.append(f"  {line}  # failed")
    if deferred_nodes:
        lines.append(
            f"  # Replacing {format_node_ranges(deferred_nodes)} now would lose quorum. "
            "Replace one node per `pulumi up`, or use `oscluster roll`."
        )
    return "\n".join(["nodes:", *lines, ""]) if lines else ""


def _find_shared_hosts(cluster: LiveCluster) -> list[SharedHost]:
    """Return the nodes of one pool that share a host without requesting it. Any project member can read `hostId`."""
    nodes_by_host = defaultdict(list)
    for name, node in cluster.plan.nodes.items():
        has_affinity = cluster.plan.spec.nodes[name].settings.affinity in ("affinity", "soft-affinity")
        if not has_affinity and (server := cluster.get_server(name)) and (host := server.attributes.get("hostId")):
            nodes_by_host[node.pool, host].append(name)
    return [
        SharedHost(pool=pool, host=host, nodes=nodes) for (pool, host), nodes in nodes_by_host.items() if len(nodes) > 1
    ]
