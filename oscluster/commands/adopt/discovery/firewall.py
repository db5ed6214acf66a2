"""Describe the nodes' firewall as `ssh.allow_from`, `ingress`, `egress` and `security_groups`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_network

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.rules import describe_permissions, list_permissions
from oscluster.commands.adopt.discovery.security_groups import (
    CONTROLLER_GROUP_PREFIX,
    find_egress,
    list_groups,
    select_owned_groups,
)
from oscluster.convert.document import Document
from oscluster.errors import Diagnostic
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.drift.default_egress import is_default_egress
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.permissions import SSH_SERVICE, Permission
from oscluster.spec.validation.guest_settings import is_public_range


@dataclass(frozen=True, kw_only=True)
class DiscoveredFirewall:
    owned_group_ids: Set[str]
    ssh_sources: Sequence[str]
    node_settings: Mapping[str, Document]
    """`ingress` and `security_groups`, by node name."""
    pool_settings: Mapping[str, Document]
    """`egress`, by pool name."""


def discover_firewall(
    context: DiscoveryContext, network_names: Mapping[str, str], endpoint_port_ids: Set[str], bastion_pools: Set[str]
) -> DiscoveredFirewall:
    owned_ids = select_owned_groups(context, endpoint_port_ids)

    @cache
    def list_ingress(group_ids: frozenset[str]) -> set[Permission]:
        return list_permissions((context.live[ResourceKind.SECURITY_GROUP][id_] for id_ in group_ids), "ingress")

    ingress = {
        member: {
            network_names[port["network_id"]]: list_ingress(frozenset(owned_ids.intersection(port["security_groups"])))
            for port in member.secured_ports
        }
        for member in context.members
    }
    # `ssh.allow_from` applies to every port of the bastions, or of all nodes if there is none.
    ssh_members = {member for member in context.members if member.pool in bastion_pools} or set(context.members)
    ssh_port_permissions = [*ingress[member].values() for member in ssh_members]
    common = set.intersection(*ssh_port_permissions) if ssh_port_permissions else set()
    ssh = {(service, cidr) for service, cidr in common if service == SSH_SERVICE}
    _check_member_traffic(context)
    egress = {pool: find_egress(context, members, owned_ids) for pool, members in context.members_by_pool.items()}
    return DiscoveredFirewall(
        owned_group_ids=owned_ids,
        ssh_sources=sorted(str(cidr) for _, cidr in ssh),
        node_settings={
            member.name: {
                "ingress": _describe_ingress(ingress[member], ssh if member in ssh_members else set()),
                "security_groups": _list_existing_groups(
                    context, member, owned_ids, restricts_egress=egress[member.pool] is not None
                ),
            }
            for member in context.members
        },
        pool_settings={
            pool: {"egress": describe_permissions(permissions, "allow_to")}
            for pool, permissions in egress.items()
            if permissions is not None
        },
    )


def _describe_ingress(
    permissions_by_network: Mapping[str, Set[Permission]], omitted: Set[Permission]
) -> list[Document]:
    """Return the `ingress` of a node. A permission that only some of its ports have is limited to their networks."""
    permissions_by_scope = defaultdict(list)
    for permission in {*each for each in permissions_by_network.values()} - omitted:
        networks = tuple(name for name, each in permissions_by_network.items() if permission in each)
        permissions_by_scope[networks if len(networks) < len(permissions_by_network) else ()].append(permission)
    return [
        entry | ({"networks": list(networks)} if networks else {})
        for networks in sorted(permissions_by_scope)
        for entry in describe_permissions(permissions_by_scope[networks], "allow_from")
    ]


def _list_existing_groups(
    context: DiscoveryContext, member: Member, owned_ids: Set[str], *, restricts_egress: bool
) -> list[str]:
    """Return the `security_groups` of `member`. That key applies to all its ports, so each group must be on all."""
    live, ports = context.live, member.secured_ports
    references = []
    for group_id in sorted({*port["security_groups"] for port in ports} - owned_ids):
        reference = live.get_reference(ResourceKind.SECURITY_GROUP, group_id)
        if reference.startswith(CONTROLLER_GROUP_PREFIX):
            continue
        group = live[ResourceKind.SECURITY_GROUP].get(group_id)
        if not group or not all(group_id in port["security_groups"] for port in ports):
            message = f"the security group {reference} stays on some of the ports, and new nodes do not get it"
            context.add_omission(message, member.name)
        elif restricts_egress and any(map(is_default_egress, group["security_group_rules"])):
            message = f"the security group {reference} stays attached, and overrides `egress`; new nodes do not get it"
            context.add_omission(message, member.name)
        else:
            references.append(reference)
    return sorted(references)


def _check_member_traffic(context: DiscoveryContext) -> None:
    """Report if the stack's rule for traffic between its nodes allows more than the current groups do."""
    ports = [*member.secured_ports for member in context.members]
    common_ids = set.intersection(*(set(port["security_groups"]) for port in ports)) if ports else set()
    distinct_ports = {frozenset(port["security_groups"]): port for port in ports}.values()
    has_ipv6 = any(":" in ip["ip_address"] for port in ports for ip in port["fixed_ips"])
    opened_versions = [
        version
        for version in ((4, 6) if has_ipv6 else (4,))
        if not all(_admits_all_traffic(list_groups(context, port), common_ids, version) for port in distinct_ports)
    ]
    if not opened_versions:
        return
    context.add_warning(
        "the nodes will accept all traffic from each other and their address pairs; to restrict it, set `isolated`"
    )
    for port in ports:
        for pair in port["allowed_address_pairs"]:
            cidr = ip_network(pair["ip_address"], strict=False)
            if cidr.version in opened_versions and is_public_range(cidr):
                message = (
                    f"the port {port['id']} has the public address pair {pair['ip_address']}, "
                    "so the rule for traffic between nodes would admit that range to every node"
                )
                context.errors.append(
                    Diagnostic(message, "Replace the pair with the private range that the node uses.")
                )


def _admits_all_traffic(groups: Sequence[ApiFields], remote_group_ids: Set[str], ip_version: int) -> bool:
    """Return whether `groups` admit all traffic of `ip_version` from one of `remote_group_ids`, or from any address."""
    return any(
        (rule["direction"], rule["ethertype"], rule["protocol"]) == ("ingress", f"IPv{ip_version}", None)
        and rule["remote_group_id"] in (None, *remote_group_ids)
        and rule["remote_ip_prefix"] in (None, "0.0.0.0/0", "::/0")
        and not rule.get("remote_address_group_id")
        for group in groups
        for rule in group["security_group_rules"]
    )
