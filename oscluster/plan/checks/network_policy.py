"""Reject the port attributes that Neutron's default policy reserves for the owner of the network."""

from oscluster.plan.context import PlanContext
from oscluster.plan.resources.network_ids import get_foreign_owner
from oscluster.plan.resources.plans import NetworkPlan, PortPlan
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.validation.addresses import list_fixed_addresses
from oscluster.state.record import PortRecord, StackRecord


def check_fixed_address_allowed(context: PlanContext, path: KeyPath, network: NetworkPlan) -> None:
    """Reject a new port's fixed address on another project's `network`, unless the stack already has one there."""
    if owner := _get_restricting_owner(context, network):
        addresses = {str(address) for _, name, address in list_fixed_addresses(context.spec) if name == network.name}
        if not any(port.address in addresses for port in _list_ports(context.record, network.name)):
            _add_policy_error(context, path, network, owner, "a fixed address", "Remove the address")


def check_address_pairs_allowed(context: PlanContext, path: KeyPath, network: NetworkPlan, port: PortPlan) -> None:
    """Reject the pairs of the node at `path` on another project's `network`, unless the stack already has any there."""
    if not (port.allowed_addresses or port.virtual_ips) or not (owner := _get_restricting_owner(context, network)):
        return
    if any(previous.inputs.pair_addresses for previous in _list_ports(context.record, network.name)):
        return
    if port.allowed_addresses:
        _add_policy_error(context, (*path, "allowed_addresses"), network, owner, "`allowed_addresses`", "Remove it")
    for name in port.virtual_ips:
        fix = "Write `via: load_balancer`"
        _add_policy_error(context, ("endpoints", name, "via"), network, owner, "a virtual IP", fix)


def check_port_security_allowed(context: PlanContext, path: KeyPath, network: NetworkPlan) -> None:
    """Reject a port's `port_security` on another project's `network`, unless the stack already sets it there."""
    owner = _get_restricting_owner(context, network)
    if owner and all(port.port_security is None for port in _list_ports(context.record, network.name)):
        _add_policy_error(context, path, network, owner, "`port_security`", "Remove it")


def check_subport_allowed(context: PlanContext, path: KeyPath, network: NetworkPlan) -> None:
    """Reject a new subport on another project's `network`, unless the stack already has one there."""
    trunks = (trunk for node in context.record.nodes.values() for trunk in node.trunks.values())
    if (owner := _get_restricting_owner(context, network)) and all(
        network.name not in each.vlan_ids for each in trunks
    ):
        setting = "a subport with the MAC address of its parent"
        _add_policy_error(context, path, network, owner, setting, "List the network in `networks`")


def _get_restricting_owner(context: PlanContext, network: NetworkPlan) -> str | None:
    return None if context.spec.networks[network.name].owner_privileges else get_foreign_owner(context, network)


def _list_ports(record: StackRecord, network: str) -> list[PortRecord]:
    ports = [node.ports[network] for node in record.nodes.values() if network in node.ports]
    return ports + [each.port for each in record.endpoints.values() if each.immutable_settings["network"] == network]


def _add_policy_error(
    context: PlanContext, path: KeyPath, network: NetworkPlan, owner: str, setting: str, fix: str
) -> None:
    message = (
        f"the network {network.existing_name} belongs to the project {owner}, "
        f"and Neutron's default policy allows {setting} only to a network's owner"
    )
    hint = f"{fix}. If your role or the cloud's policy allows it, write `owner_privileges: true` for {network.name}."
    context.add_error(path, message, hint)
