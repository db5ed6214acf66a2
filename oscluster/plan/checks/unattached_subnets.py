"""Identify a subnet that an earlier update failed to attach to the router, so that its `cidr` can be corrected."""

from oscluster.plan.context import PlanContext


def is_subnet_replaceable(context: PlanContext, name: str) -> bool:
    """Return whether the IPv4 subnet of the network `name` lacks its router interface, and has only unused ports."""
    previous, record = context.record.networks.get(name), context.record
    if not previous or previous.routed or not {"cidr", "gateway"} <= previous.immutable_settings.keys():
        return False
    if name not in context.spec.networks or not context.spec.is_routed(name):
        return False
    nodes = [node for node in record.nodes.values() if name in node.ports]
    endpoints = [endpoint for endpoint in record.endpoints.values() if endpoint.immutable_settings["network"] == name]
    # The address of a virtual IP is also in the address pairs of other ports.
    return not any(node.server or node.floating_ip for node in nodes) and not any(
        endpoint.has_balancer or endpoint.floating_ip or endpoint.immutable_settings["via"] == "virtual_ip"
        for endpoint in endpoints
    )
