"""Convert Neutron's rules to permissions, and permissions to entries of a stack file."""

from collections import defaultdict
from collections.abc import Iterable
from ipaddress import ip_network

from oscluster.convert.common.ingress import format_port_range
from oscluster.convert.document import Document
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.resources.permissions import Permission
from oscluster.spec.models.firewall import Rule
from oscluster.spec.models.values import PortRange

ALL_ADDRESSES = {"IPv4": ip_network("0.0.0.0/0"), "IPv6": ip_network("::/0")}
_PORT_PROTOCOLS = ("tcp", "udp", "sctp")
_MAX_PORT = 65535


def parse_rule(rule: ApiFields) -> Permission | None:
    """Return the permission of the Neutron `rule`, ignoring its remote group. Return None if no key expresses it."""
    try:
        protocol = Rule(protocol=str(rule["protocol"] or "any")).protocol
    except ValueError:
        return None
    first, last = rule["port_range_min"], rule["port_range_max"]
    if rule.get("remote_address_group_id") or (protocol not in _PORT_PROTOCOLS and (first, last) != (None, None)):
        return None  # such as one ICMP type
    ports = PortRange(first or 1, last or first or _MAX_PORT) if protocol in _PORT_PROTOCOLS else None
    return (protocol, ports), ip_network(rule["remote_ip_prefix"] or ALL_ADDRESSES[rule["ethertype"]], strict=False)


def list_permissions(groups: Iterable[ApiFields], direction: str) -> set[Permission]:
    """Return the permissions by CIDR that `groups` grant in `direction`."""
    rules = [rule for group in groups for rule in group["security_group_rules"] if rule["direction"] == direction]
    return set(filter(None, (parse_rule(rule) for rule in rules if not rule["remote_group_id"])))


def format_permission(permission: Permission) -> str:
    (protocol, ports), cidr = permission
    return f"{protocol}/{ports} {cidr}" if ports else f"{protocol} {cidr}"


def describe_permissions(permissions: Iterable[Permission], cidr_key: str) -> list[Document]:
    """Return `permissions` as `ingress` or `egress` entries, one for each protocol and list of CIDRs."""
    cidrs_by_service = defaultdict(list)
    for service, cidr in sorted(permissions, key=lambda each: (each[0][1] or (), format_permission(each))):
        cidrs_by_service[service].append(str(cidr))
    ports_by_entry: dict[tuple[str, tuple[str, ...]], list[int | str]] = defaultdict(list)
    for (protocol, ports), cidrs in cidrs_by_service.items():
        ports_by_entry[protocol, tuple(cidrs)] += [format_port_range(*ports)] if ports else []
    entries: list[Document] = []
    for (protocol, entry_cidrs), entry_ports in ports_by_entry.items():
        entry: Document = {"ports": unwrap_single_item(entry_ports)} if entry_ports else {}
        entries.append(entry | ({"protocol": protocol} if protocol != "tcp" else {}) | {cidr_key: list(entry_cidrs)})
    return entries


def unwrap_single_item[Item](items: list[Item]) -> Item | list[Item]:
    return items[0] if len(items) == 1 else items
