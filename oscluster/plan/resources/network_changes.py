"""Checks of edits to the networks that the stack already has."""

from collections.abc import Mapping
from ipaddress import IPv4Network, ip_address

from oscluster.formatting import format_node_ranges
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.plans import NetworkPlan
from oscluster.state.record import NetworkRecord, ServerRecord, StackRecord

# These can be added in place, but never changed or removed.
_ADDABLE_SETTINGS = {"gateway", "ipv6"}


def check_network_changes(context: PlanContext, networks: Mapping[str, NetworkPlan]) -> None:
    """Reject each difference between the record and `networks` that would delete or disconnect a network."""
    names_in_use = {name for node in context.record.nodes.values() for name in node.ports}
    names_in_use |= {endpoint.immutable_settings["network"] for endpoint in context.record.endpoints.values()}
    for name, previous in context.record.networks.items():
        if previous.is_existing and name not in names_in_use:
            continue
        if name in networks:
            _check_network_change(context, networks[name], previous)
        elif name not in context.spec.file.networks:
            recorded = previous.immutable_settings
            entry = ", ".join(f"{key}: {recorded[key]}" for key in ("cidr", "existing") if key in recorded)
            hint = (
                f"To keep it, write `{name}: {{{entry}}}` under `networks`; to delete it, `{name}: {{state: absent}}`."
            )
            context.add_error(("networks",), f"the network {name} is in the stack, but no longer in the file", hint)


def _check_network_change(context: PlanContext, network: NetworkPlan, previous: NetworkRecord) -> None:
    name, recorded = network.name, previous.immutable_settings
    path, hint = ("networks", name), _format_migration_hint(name)
    if previous.is_existing != bool(network.existing_id):
        context.add_error(path, f"{name} cannot change between a managed network and an `existing` one", hint)
        return
    if previous.mtu and not network.mtu:
        message = (
            f"`mtu` of {name} cannot be removed: Neutron would keep {previous.mtu}, and does not report its default"
        )
        context.add_error(path, message, f"Restore `mtu: {previous.mtu}`, or set `mtu` to the new value.")
    if "cidr" not in recorded and not previous.is_existing:
        return  # Its subnet was never created.
    added_keys = _ADDABLE_SETTINGS & (network.immutable_settings.keys() - recorded.keys())
    desired = {key: value for key, value in network.immutable_settings.items() if key not in added_keys}
    if desired.get("cidr") != recorded.get("cidr") and network.subnets[0].is_replaceable:
        _check_subnet_replacement(context, network, recorded)
    elif desired.get("cidr") != recorded.get("cidr"):
        context.check_immutable(path, {"cidr": recorded["cidr"]}, {"cidr": desired["cidr"]}, hint)
    elif previous.routed and not network.subnets[0].routed:
        hint = f"Write `routed: true` for {name}, and keep the router: running nodes keep their routes. {hint}"
        context.add_error((*path, "routed"), f"{name} would lose its router", hint)
    else:
        context.check_immutable(path, recorded, desired, hint)
    if "gateway" in added_keys and network.subnets[0].dhcp:
        _warn_if_secondary_network(context, name)


def _check_subnet_replacement(context: PlanContext, network: NetworkPlan, recorded: Mapping[str, str]) -> None:
    """Check a new `cidr` for an unattached subnet. The new subnet is created before the old one is deleted."""
    path, old_cidr, new_cidr = ("networks", network.name), IPv4Network(recorded["cidr"]), network.ipv4_cidrs[0]
    if new_cidr.overlaps(old_cidr):
        message = f"{new_cidr} overlaps {old_cidr}, the current subnet of {network.name}"
        context.add_error((*path, "cidr"), message, f"Choose a CIDR outside {old_cidr}.")
    elif server_ids := _list_foreign_servers(context, old_cidr):
        message = f"`cidr` cannot change while the servers {', '.join(server_ids)} outside this stack use {old_cidr}"
        context.add_error((*path, "cidr"), message, f"First detach these servers from {network.name}.")
    other_keys = recorded.keys() - {"cidr", "gateway"} | network.immutable_settings.keys() - {
        "cidr",
        *_ADDABLE_SETTINGS,
    }
    old, new = ({key: each[key] for key in other_keys & each.keys()} for each in (recorded, network.immutable_settings))
    context.check_immutable(path, old, new, _format_migration_hint(network.name))


def _warn_if_secondary_network(context: PlanContext, name: str) -> None:
    if any(node.server and name in node.server.networks[1:] for node in context.record.nodes.values()):
        message = f"running nodes may get a second default route from {name} when their lease is renewed"
        hint = "A new server uses only its first network's default route. Set `replace` for each node."
        context.add_warning(("networks", name), message, hint)


def check_dhcp_removal(
    context: PlanContext, networks: Mapping[str, NetworkPlan], existing_servers: Mapping[str, ServerRecord]
) -> None:
    """Reject disabling DHCP on a network that `existing_servers`, or servers outside the stack, are attached to."""
    for name, network in networks.items():
        previous = context.record.networks.get(name)
        if not previous or previous.is_existing or network.existing_id or not previous.dhcp or network.subnets[0].dhcp:
            continue
        path, suffix = ("networks", name, "dhcp"), f"would lose their addresses on {name} when the DHCP leases expire"
        if nodes := [node for node, server in existing_servers.items() if name in server.networks]:
            hint = (
                f"Restore `dhcp: true`, remove {name} from each pool's `networks`, and run `pulumi up` and "
                f"`oscluster roll`. Then write `dhcp: false`, list {name} again, and run both again."
            )
            if any(existing_servers[node].networks[0] == name for node in nodes):
                hint = _format_migration_hint(name)
            context.add_error(path, f"with `dhcp: false`, the nodes {format_node_ranges(nodes)} {suffix}", hint)
        elif server_ids := _list_foreign_servers(context, network.ipv4_cidrs[0]):
            message = f"with `dhcp: false`, the servers {', '.join(server_ids)} outside this stack {suffix}"
            context.add_error(path, message, f"Restore `dhcp: true`, or first detach these servers from {name}.")


def _list_foreign_servers(context: PlanContext, cidr: IPv4Network) -> list[str]:
    """Return the IDs of the servers outside the stack that have a port on the managed subnet `cidr`."""
    managed_ids = context.record.ids
    # The record has no ID per network, but the CIDRs of a stack's networks do not overlap.
    server_ids = {
        port.attributes["device_id"]
        for port in context.list_resources(ResourceKind.PORT) or ()
        if port.attributes["network_id"] in managed_ids
        and port.attributes["device_owner"].startswith("compute:")
        and any(ip_address(ip["ip_address"]) in cidr for ip in port.attributes["fixed_ips"])
    }
    return sorted(server_ids - managed_ids)


def _format_migration_hint(name: str) -> str:
    return (
        "Restore the value. To migrate, add a network under a new name and a pool on it; "
        f"then mark the old pool and {name} `state: absent`."
    )


def find_changed_cidrs(before: StackRecord, after: StackRecord) -> dict[str, tuple[str, str]]:
    """Return the old and new CIDR of each network whose IPv4 subnet is replaced."""
    old, new = (
        {name: cidr for name, network in record.networks.items() if (cidr := network.immutable_settings.get("cidr"))}
        for record in (before, after)
    )
    return {name: (old[name], cidr) for name, cidr in new.items() if old.get(name, cidr) != cidr}
