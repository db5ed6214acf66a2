"""Checks that `oscluster roll` runs before it changes anything."""

from collections.abc import Collection, Iterator, Sequence

from oscluster.commands.preview import preview_engine_steps
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.peers import check_peers_running
from oscluster.operations.nodes.roll_schedule import RollSelection
from oscluster.operations.nodes.runner import get_replaced_server_ids
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.operations.nodes.tasks import Window, list_tasks
from oscluster.plan import Plan
from oscluster.plan.checks.quorum import is_fault_tolerant
from oscluster.plan.hooks import check_hook_commands
from oscluster.review.sections.steps import Step
from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.roll_request import DEPLOY_FIRST_HINT, check_roll_scope


def check_hooks(plan: Plan, nodes: Collection[str]) -> None:
    """Raise unless every master or etcd pool that shares a quorum with `nodes` has a `ready` hook."""
    spec, quorum_roles = plan.spec, _get_quorum_roles(plan)
    rolled_pools = {spec.nodes[node].pool for node in nodes}
    rolled_roles = {quorum_roles[pool] for pool in rolled_pools & quorum_roles.keys()}
    quorum_pools = {pool for pool, role in quorum_roles.items() if role in rolled_roles}
    errors = [
        Diagnostic(
            f"pool {pool} (role {quorum_roles[pool]}) has no `roll.ready` hook, so a roll would delete the next "
            "member before the previous one has rejoined",
            "Set `roll: {ready: COMMAND}` in the pool, with a command that succeeds when the node is in service.\n"
            'To roll without that check, set `roll: {ready: "true"}`.',
            spec.get_location("pools", pool),
        )
        for pool in quorum_pools
        if not (spec.pools[pool].roll.ready or "").strip()
    ]
    errors += check_hook_commands(spec, rolled_pools | quorum_pools)
    if errors:
        raise OsclusterError(*errors)


def _get_quorum_roles(plan: Plan) -> dict[str, str]:
    """Return the role of each master or etcd pool. An edit of `role` does not count until it is deployed."""
    return {
        node.pool: node.role
        for nodes in (plan.spec.nodes, plan.previous_record.nodes)
        for name, node in nodes.items()
        if name in plan.spec.nodes and node.role in QUORUM_ROLES
    }


def check_roll_allowed(
    cluster: LiveCluster, selection: RollSelection, stack_name: str, surge_nodes: Collection[str] = ()
) -> None:
    """Raise if the plan has errors or other pending changes, or if `selection` excludes an unfinished node."""
    plan, unfinished = cluster.plan, cluster.checkpoints.unfinished
    if diagnostics := plan.diagnostics or check_roll_scope(plan):
        raise OsclusterError(*diagnostics)
    if new_nodes := [name for name in plan.added_nodes if name not in unfinished and name not in surge_nodes]:
        message = f"the stack has no server for {format_node_ranges(new_nodes)} yet"
        raise OsclusterError(Diagnostic(message, "Run `pulumi up` first."))
    if excluded_nodes := [
        name for name in unfinished if name not in surge_nodes and not selection.includes_node(plan.spec, name)
    ]:
        message = f"a previous roll stopped at {format_node_ranges(excluded_nodes)}, before `ready` passed"
        command = f"oscluster roll {stack_name} {' '.join(excluded_nodes)}"
        hint = f"Resume it with `{command}`. If you have completed its steps manually, add `--forget`."
        raise OsclusterError(Diagnostic(message, hint))


def check_windows(snapshot: StackSnapshot, windows: Sequence[Window], retained_nodes: Collection[str]) -> None:
    """Raise if the first node has a peer that is down, or if a replacement would be rejected.

    `retained_nodes` keep their servers.
    """
    cluster, tasks = snapshot.cluster, list_tasks(windows)
    check_tags_unchanged(cluster.plan)
    first_task = next((task for task in tasks if task.node not in snapshot.surge_nodes), None)
    if first_task and first_task.stage == "drain" and first_task.checks_peers:
        check_peers_running(cluster, [first_task.node], snapshot.stack_name, snapshot.surge_nodes)
    server_ids = get_replaced_server_ids(cluster, [task for task in tasks if task.node not in retained_nodes])
    if diagnostics := snapshot.stack.make_plan(snapshot.state, snapshot.cloud, server_ids).diagnostics:
        raise OsclusterError(*diagnostics)
    for node in server_ids:
        cluster.checkpoints.get_port_id(node)


def check_tags_unchanged(plan: Plan) -> None:
    """Raise if `tags` was edited: the provider would overwrite the port tags that hold the lock and the checkpoints."""
    stored_inputs = (
        port.inputs for node in plan.previous_record.nodes.values() for port in node.ports.values() if port.id
    )
    desired_tags = set(plan.spec.file.tags)
    if any(inputs.tags.difference(inputs.ownership.foreign_tags) != desired_tags for inputs in stored_inputs):
        message = "the file would also change `tags`"
        raise OsclusterError(Diagnostic(message, DEPLOY_FIRST_HINT, plan.spec.get_location("tags")))


def check_engine_steps(stack: DeployedStack) -> list[Step]:
    """Return the steps of a preview on OpenStack resources.

    Raise if the program fails, or destroys a resource outside the `Cluster`, which the planner does not know.
    """
    cluster_steps, user_steps = preview_engine_steps(stack)
    steps = [
        Step(step.operation, step.kind, step.name, step.keys)
        for step in user_steps
        if step.token.startswith("openstack:")
    ]
    errors = [
        Diagnostic(f"`pulumi up` would also {step}", DEPLOY_FIRST_HINT)
        for step in steps
        if step.action not in ("create", "update")
    ]
    if errors:
        raise OsclusterError(*errors)
    return [*cluster_steps, *steps]


def list_warnings(plan: Plan, nodes: Collection[str]) -> Iterator[str]:
    """Yield the risks of rolling `nodes` that no check can rule out."""
    spec = plan.spec
    for role in QUORUM_ROLES:
        members = [name for name, node in spec.nodes.items() if node.role == role]
        if not is_fault_tolerant(len(members)) and set(members) & set(nodes):
            yield f"Role {role} has only {format_node_ranges(members)}, so it has no quorum while a server is replaced."
    if unchecked_nodes := [node for node in nodes if not spec.pools[spec.nodes[node].pool].roll.ready]:
        yield (
            f"No `ready` hook for {format_node_ranges(unchecked_nodes)}: a node counts as in "
            "service once its server is ACTIVE."
        )
