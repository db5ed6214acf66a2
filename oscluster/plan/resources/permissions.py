"""Permissions, which are the traffic that a security group allows by CIDR, and their minimal set of rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from ipaddress import collapse_addresses
from itertools import product
from typing import Any

from oscluster.spec.models.firewall import Rule
from oscluster.spec.models.values import Cidr, PortRange
from oscluster.state.firewall_rules import SecurityGroupRule

type Service = tuple[str, PortRange | None]
"""A protocol and its port range. None is all ports."""
type Permission = tuple[Service, Cidr]
"""A service, and the source of ingress traffic or the destination of egress traffic."""

ALL_SERVICES: Service = ("any", None)
VRRP_SERVICE: Service = ("112", None)
# Neutron stores this range as no range, so declaring it would cause a diff after a refresh.
_ALL_PORTS = PortRange(1, 65535)


def make_service(protocol: str, port: int) -> Service:
    return protocol, PortRange(port, port)


SSH_SERVICE = make_service("tcp", 22)


def list_services(rule: Rule) -> list[Service]:
    return [(rule.protocol, None if ports == _ALL_PORTS else ports) for ports in rule.ports or [None]]


def expand_rule(rule: Rule, cidrs: Iterable[Cidr]) -> Iterator[Permission]:
    return product(list_services(rule), cidrs)


def includes_service(outer: Service, inner: Service) -> bool:
    """Return whether `outer` includes the protocol and all ports of `inner`."""
    outer_ports, inner_ports = outer[1] or _ALL_PORTS, inner[1] or _ALL_PORTS
    includes_ports = outer_ports.first <= inner_ports.first <= inner_ports.last <= outer_ports.last
    return outer[0] in ("any", inner[0]) and includes_ports


def is_allowed(permissions: Iterable[Permission], service: Service, cidr: Cidr) -> bool:
    """Return whether `permissions` allow `service` for every address of `cidr`."""
    # The filter separates the IP versions, which the element type cannot express.
    cidrs: list[Any] = [
        other for outer, other in permissions if other.version == cidr.version and includes_service(outer, service)
    ]
    return any(map(cidr.subnet_of, collapse_addresses(cidrs)))


def build_minimal_rules(
    group: str, permissions: Iterable[Permission], direction: str = "ingress"
) -> Iterator[SecurityGroupRule]:
    """Yield the rules of `group` for `permissions`, omitting each rule that another one covers."""
    peers: dict[tuple[Service, int], list[Any]] = defaultdict(list)
    for service, cidr in permissions:
        peers[service, cidr.version].append(cidr)
    collapsed = {key: list(collapse_addresses(cidrs)) for key, cidrs in peers.items()}
    multi_port_keys = [key for key in collapsed if not (ports := key[0][1]) or ports.first < ports.last]
    for (service, version), cidrs in collapsed.items():
        covering_cidrs = [
            cidr
            for other_service, other_version in multi_port_keys
            if other_version == version and other_service != service and includes_service(other_service, service)
            for cidr in collapsed[other_service, version]
        ]
        protocol, ports = service
        for cidr in cidrs:
            if not any(map(cidr.subnet_of, covering_cidrs)):
                yield SecurityGroupRule(group, str(cidr), protocol, ports, version, direction)
