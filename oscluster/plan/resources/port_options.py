"""The `vnic_type` and `port_security` of a node's port, and whether a firewall protects it."""

from dataclasses import replace

from oscluster.plan.checks.network_policy import check_port_security_allowed
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.plans import NetworkPlan, PortPlan
from oscluster.spec import NodeSpec
from oscluster.spec.models.firewall import UNFILTERED_VNIC_TYPES, PortOptions
from oscluster.state.record import PortRecord

_DEFAULT_OPTIONS = PortOptions.model_construct()


def get_port_options(node: NodeSpec, network: str) -> PortOptions:
    return node.settings.ports.get(network, _DEFAULT_OPTIONS)


def has_port_security(node: NodeSpec, network: NetworkPlan) -> bool:
    override = get_port_options(node, network.name).port_security
    return network.port_security is not False if override is None else override


def has_firewall(node: NodeSpec, network: NetworkPlan) -> bool:
    parents = (name for name, port in node.settings.ports.items() if network.name in (port.trunk or ()))
    vnic_type = get_port_options(node, next(parents, network.name)).vnic_type
    return has_port_security(node, network) and vnic_type not in UNFILTERED_VNIC_TYPES


def plan_port_options(context: PlanContext, node: NodeSpec, network: NetworkPlan, *, is_new: bool) -> PortPlan:
    """Return a plan with the options of the port of `node` on `network`, and without security groups."""
    options, is_filtered = get_port_options(node, network.name), has_firewall(node, network)
    # Some clouds forbid the attribute, so it is sent only if the port differs from its network.
    is_override = has_port_security(node, network) != (network.port_security is not False)
    if is_override:
        check_port_security_allowed(context, (*node.path, "ports", network.name, "port_security"), network)
    if not is_filtered:
        _check_open_confirmed(context, node, network, is_new=is_new)
        _check_policy_enforced(context, node, network)
    # Offline, the setting of an existing network is unknown.
    is_sent = is_override or (network.existing_id and not network.ipv4_cidrs)
    return PortPlan(
        is_new=is_new,
        vnic_type=options.vnic_type,
        port_security=options.port_security if is_sent else None,
        has_firewall=is_filtered,
    )


def plan_option_changes(
    context: PlanContext, node: NodeSpec, network: NetworkPlan, plan: PortPlan, previous: PortRecord
) -> PortPlan:
    """Return `plan` adjusted for the existing port `previous`."""
    if network.name not in context.spec.get_port_networks(node.settings):
        # The port is deleted when its server is replaced.
        plan = replace(plan, vnic_type=previous.vnic_type)
    if plan.vnic_type != previous.vnic_type:
        live = (context.get_resources_by_id(ResourceKind.PORT) or {}).get(previous.id)
        actual = (live and live.attributes.get("binding:vnic_type")) or previous.vnic_type or "normal"
        if (desired := plan.vnic_type or "normal") != actual:
            message = f"`vnic_type` of a port on {network.name} cannot change from {actual} to {desired}"
            hint = "Neutron rejects that while the port is bound. Add a new pool, then mark this one `state: absent`."
            context.add_error((*node.path, "ports", network.name, "vnic_type"), message, hint)
    # The provider keeps the port's value if the input is removed.
    is_removed = plan.port_security is None and previous.port_security is not None
    if is_removed and (network.existing_id or network.port_security is None):
        return replace(plan, port_security=network.port_security is not False)
    return plan


def _check_open_confirmed(context: PlanContext, node: NodeSpec, network: NetworkPlan, *, is_new: bool) -> None:
    name, settings = network.name, context.spec.networks[network.name]
    if settings.open:
        return
    if network.port_security is False and get_port_options(node, name).port_security is None:
        if settings.existing and name in context.spec.file.networks:
            message = f"the existing network {name} has no port security, so its nodes accept all traffic"
            hint = (
                f"Enable it on the nodes' ports with `ports: {{{name}: {{port_security: true}}}}` under `defaults`, "
                "use another network, or confirm with `open: true`."
            )
            # Rejecting the plan would not protect a port that already exists.
            (context.add_error if is_new else context.add_warning)(("networks", name), message, hint)
    elif name in context.spec.file.networks and (settings.existing or settings.provider):
        message = f"the ports of {node.pool} on {name} have no firewall, so they accept all traffic of that network"
        context.add_error((*node.path, "ports", name), message, f"Confirm with `open: true` under networks.{name}.")


def _check_policy_enforced(context: PlanContext, node: NodeSpec, network: NetworkPlan) -> None:
    pool = context.spec.pools[node.pool]
    if not pool.has_network_policy:
        return
    key = "isolated" if pool.isolated else "egress"
    message = f"`{key}` of {node.pool} does not apply on {network.name}, where its ports have no firewall"
    if network.name == node.networks[0]:
        context.add_error(("pools", node.pool, key), message, "Use a first network whose ports have port security.")
    elif not context.spec.networks[network.name].open:
        hint = f"Confirm with `open: true` under networks.{network.name}."
        context.add_warning(("pools", node.pool, key), message, hint)


def warn_if_peers_drop_traffic(context: PlanContext, network: NetworkPlan) -> None:
    """Warn if only some ports on `network` have port security: the others are not members of the cluster's group."""
    spec, name = context.spec, network.name
    nodes = [node for node in spec.distinct_nodes if name in spec.get_port_networks(node.settings)]
    sources = [node for node in nodes if not has_port_security(node, network)]
    targets = [
        node
        for node in nodes
        if has_firewall(node, network)
        and not any(rule.allow_from and name in rule.networks for rule in node.settings.ingress)
    ]
    if sources and targets:
        source_pools, target_pools = (
            ", ".join(dict.fromkeys(node.pool for node in each)) for each in (sources, targets)
        )
        message = (
            f"{target_pools} will drop connections from {source_pools} on {name}, which have no port security there"
        )
        hint = f"Give them an `ingress` rule with `networks: [{name}]`, and the network's CIDR as `allow_from`."
        overriding_node = (targets if network.port_security is False else sources)[0]
        context.add_warning((*overriding_node.path, "ports", name, "port_security"), message, hint)
