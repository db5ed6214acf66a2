"""The pure function that computes the plan for `pulumi up`, `diff`, `preview` and `roll`."""

from collections import Counter
from collections.abc import Mapping

from oscluster.errors import Diagnostic, sort_diagnostics
from oscluster.formatting import format_value
from oscluster.plan.checks.availability import check_replace_lines
from oscluster.plan.checks.destructive_changes import check_destructive_changes
from oscluster.plan.checks.drift import check_drift
from oscluster.plan.checks.quorum import check_quorum
from oscluster.plan.checks.quota import check_quota, compute_required_quota
from oscluster.plan.checks.removals import select_removed_nodes, select_replaced_nodes
from oscluster.plan.checks.replacement_quota import check_replacement_quota
from oscluster.plan.checks.replacements import check_deletions, check_replacements
from oscluster.plan.checks.resolvers import check_resolvers
from oscluster.plan.checks.transfers import check_transfers
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudInventory
from oscluster.plan.magnum.planner import plan_magnum
from oscluster.plan.next_record import build_next_record
from oscluster.plan.plan import Plan, ResourcePlans
from oscluster.plan.renames import check_renames, select_pending_renames
from oscluster.plan.resources.addresses import AddressPlanner
from oscluster.plan.resources.attached_networks import apply_attached_networks
from oscluster.plan.resources.dns import plan_dns
from oscluster.plan.resources.endpoints import plan_endpoints
from oscluster.plan.resources.firewall import plan_firewall
from oscluster.plan.resources.key_pairs import plan_key_pair
from oscluster.plan.resources.network_changes import check_dhcp_removal
from oscluster.plan.resources.networks import plan_networks
from oscluster.plan.resources.nodes import NodePlanner
from oscluster.plan.resources.peer_networks import check_peer_networks
from oscluster.plan.resources.ports import PortPlanner
from oscluster.plan.resources.router import plan_router
from oscluster.spec import Spec
from oscluster.state.record import StackRecord
from oscluster.state.renames import rename_record


def make_plan(
    spec: Spec,
    record: StackRecord | None = None,
    inventory: CloudInventory | None = None,
    roll: Mapping[str, str] | None = None,
) -> Plan:
    """Return the plan for `spec`: for a new stack without `record`, and offline without `inventory`.

    `roll` maps node names to the IDs of the servers to replace.
    """
    record = record or StackRecord()
    renamed_pools = select_pending_renames(spec, record)
    inventory = inventory or CloudInventory()
    record = apply_attached_networks(spec, rename_record(record, renamed_pools), inventory)
    context = PlanContext(spec, record, inventory)
    check_renames(context)
    removed_nodes, replaced_nodes = select_removed_nodes(context), select_replaced_nodes(context, roll or {})
    # A roll releases its servers one window at a time, and keeps the quorum itself.
    requested_by_file = replaced_nodes.difference(roll or ())
    check_quorum(context, {*removed_nodes, *requested_by_file})
    check_replace_lines(context, requested_by_file)
    resources = _plan_resources(context, replaced_nodes)
    next_record = build_next_record(context, resources)
    required_quota = compute_required_quota(context, next_record)
    _check_name_unchanged(context)
    drift = check_drift(context, next_record, replaced_nodes)
    check_deletions(context, [*removed_nodes, *sorted(replaced_nodes)])
    check_replacements(context, resources)
    check_transfers(context, next_record)
    if not context.diagnostics:
        check_destructive_changes(context, next_record, replaced_nodes)
    exceeded_quotas = check_replacement_quota(context, resources, next_record, required_quota)
    unreported_quota = Counter({name: amount for name, amount in required_quota.items() if name not in exceeded_quotas})
    check_quota(context, unreported_quota, any(node.change != "keep" for node in resources.nodes.values()))
    return Plan(
        **vars(resources),
        spec=spec,
        inventory=context.inventory,
        previous_record=context.record,
        next_record=next_record,
        removed_nodes=tuple(removed_nodes),
        required_quota=required_quota,
        # In the wrong project or region, all other diagnostics are misleading.
        diagnostics=check_cloud_identity(context.record, context.inventory) or sort_diagnostics(context.diagnostics),
        warnings=sort_diagnostics(context.warnings),
        inventory_requests={kind: frozenset(names) for kind, names in context.inventory_requests.items()},
        quota_requests=context.quota_requests,
        drift=drift,
        renamed_pools=renamed_pools,
    )


def _plan_resources(context: PlanContext, replaced_nodes: set[str]) -> ResourcePlans:
    router, external_network = plan_router(context)
    networks = plan_networks(context)
    check_resolvers(context, networks)
    check_peer_networks(context, networks)
    addresses = AddressPlanner(context, networks, external_network)
    endpoints = plan_endpoints(context, networks, addresses)
    firewall = plan_firewall(context, networks, endpoints)
    node_planner = NodePlanner(context, PortPlanner(context, addresses, firewall, endpoints), replaced_nodes)
    pools = node_planner.plan_pools()
    check_dhcp_removal(context, networks, node_planner.existing_servers)
    key_digests = {server.digests.get("key") for server in node_planner.existing_servers.values()}
    key_pair = plan_key_pair(context, key_digests, is_creating=bool(node_planner.nodes_to_create)) if pools else None
    nodes = {node.name: node for pool in pools for node in pool.nodes}
    return ResourcePlans(
        router=router,
        external_network_id=external_network.id if external_network else None,
        networks=networks,
        key_pair=key_pair,
        firewall=firewall,
        pools=pools,
        nodes={name: nodes[name] for name in context.spec.nodes},
        endpoints=endpoints,
        dns=plan_dns(context, networks, nodes, endpoints),
        magnum=plan_magnum(context),
    )


def _check_name_unchanged(context: PlanContext) -> None:
    if (previous := context.record.name) and previous != context.spec.name:
        message = f"the cluster's name cannot change from {format_value(previous)} to {format_value(context.spec.name)}"
        context.add_error(("name",), message, f"Write `name: {previous}`. Another `name` requires a new stack.")


def check_cloud_identity(record: StackRecord, inventory: CloudInventory) -> tuple[Diagnostic, ...]:
    """Return an error for the project and for the region, if it differs between `record` and `inventory`."""
    hint = "Use the credentials that created the stack. Another project or region requires a new stack."
    return tuple(
        Diagnostic(f"this stack is deployed in the {scope} {recorded}, but the credentials are for {actual}", hint)
        for scope, recorded, actual in (
            ("project", record.project, inventory.project),
            ("region", record.region, inventory.region),
        )
        if recorded and actual and recorded != actual
    )
