"""Check that each node gets a DNS resolver: from DHCP, or from a subnet's name servers on the config drive."""

from collections.abc import Mapping

from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.plans import NetworkPlan
from oscluster.spec import NodeSpec, Spec


def check_resolvers(context: PlanContext, networks: Mapping[str, NetworkPlan]) -> None:
    """Report the nodes that have no resolver on any network. Online, that is an error if one of them is new."""
    nodes_by_networks: dict[tuple[str, ...], list[NodeSpec]] = {}
    for node in context.spec.distinct_nodes:
        if not any(_has_resolver(context, networks[name]) or _omits_dns(context.spec, name) for name in node.networks):
            nodes_by_networks.setdefault(node.networks, []).append(node)
    for names, nodes in nodes_by_networks.items():
        pools = ", ".join(dict.fromkeys(node.pool for node in nodes))
        message = f"the nodes of {pools} have no DNS resolver: none of their networks has DHCP or `dns`"
        if managed_names := [name for name in names if not networks[name].existing_id]:
            # A resolver outside the cluster is reachable only through a gateway.
            name = next((name for name in managed_names if networks[name].gateway), managed_names[0])
            hint = f"Add the name servers to networks.{name}, such as `dns: 9.9.9.9`, or write `dns: []` for none."
            is_rejected = context.inventory.services is not None and not context.record.networks.keys() >= {
                *managed_names
            }
            (context.add_error if is_rejected else context.add_warning)(("networks", name), message, hint)
        elif any(node.name not in context.record.nodes for node in nodes):
            hint = f"Ask the owner of {names[0]} to set its name servers, or configure a resolver in `user_data`."
            context.add_warning((*nodes[0].path, "networks"), message, hint)


def _has_resolver(context: PlanContext, network: NetworkPlan) -> bool:
    """Return whether `network` provides a resolver. An existing network whose subnets are unknown is assumed to."""
    if not network.existing_id:
        return any(subnet.dhcp or subnet.dns for subnet in network.subnets)
    live_subnets = context.get_resources_by_id(ResourceKind.SUBNET) or {}
    return not network.subnets or any(
        subnet.dhcp or live_subnets[subnet.existing_id or ""].attributes.get("dns_nameservers")
        for subnet in network.subnets
    )


def _omits_dns(spec: Spec, name: str) -> bool:
    """Return whether the file that declares the network `name` has `dns: []` for it."""
    network = spec.file.networks.get(name)
    if not network:
        return bool(spec.owner and _omits_dns(spec.owner, name))
    return "dns" in network.model_fields_set
