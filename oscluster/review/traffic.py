"""Exact set difference of ingress traffic. A source is a string of prefix bits, and its services are a bit mask."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from ipaddress import ip_network
from typing import NamedTuple

from oscluster.review.review import format_list
from oscluster.spec.models.values import PortRange

CLUSTER_NODES = ""
"""The source of a rule that allows the members of the cluster's security group."""
_POOL_PREFIX = "the pool "

_PORT_COUNT = 65536
_PORT_OFFSETS = {protocol: 256 + index * _PORT_COUNT for index, protocol in enumerate(("tcp", "udp", "sctp"))}
_ALL_SERVICES = (1 << 256 + len(_PORT_OFFSETS) * _PORT_COUNT) - 1


class Permission(NamedTuple):
    source: str
    """A CIDR, `CLUSTER_NODES`, or a value from `get_pool_source`."""
    protocol: str = "any"
    ports: PortRange | None = None


type Traffic = frozenset[Permission]
type Service = tuple[str, PortRange | None]
"""A protocol and its port range. None is all ports."""


def get_pool_source(pool: str) -> str:
    """Return the source for the nodes of `pool`, which is also its description."""
    return _POOL_PREFIX + pool


def is_cidr(source: str) -> bool:
    return source != CLUSTER_NODES and not source.startswith(_POOL_PREFIX)


@cache
def _get_prefix(source: str) -> str:
    """Return the IP version of `source` followed by its network bits, so that a supernet is a string prefix."""
    if source == CLUSTER_NODES:
        return "n"
    if not is_cidr(source):
        return f"n{source}/"
    network = ip_network(source)
    return f"{network.version}{int(network.network_address):0{network.max_prefixlen}b}"[: 1 + network.prefixlen]


def _get_service_mask(permission: Permission) -> int:
    if permission.protocol == "any":
        return _ALL_SERVICES
    if permission.protocol not in _PORT_OFFSETS:
        return 1 << (1 if permission.protocol == "icmp" else int(permission.protocol))
    first, last = permission.ports or (1, _PORT_COUNT - 1)
    return ((1 << last - first + 1) - 1) << _PORT_OFFSETS[permission.protocol] + first


class TrafficIndex:
    """Tests whether the union of `permissions` includes a permission."""

    def __init__(self, permissions: Iterable[Permission]) -> None:
        self._masks_by_length: dict[int, dict[str, int]] = defaultdict(dict)
        for permission in permissions:
            self._add_services(_get_prefix(permission.source), _get_service_mask(permission))
        # A service that both halves of a network may use is allowed for the whole network.
        for length in range(max(self._masks_by_length, default=0), 1, -1):
            masks = self._masks_by_length.get(length, {})
            for prefix, mask in masks.items():
                if prefix[-1] == "0" and (shared_mask := mask & masks.get(f"{prefix[:-1]}1", 0)):
                    self._add_services(prefix[:-1], shared_mask)

    def _add_services(self, prefix: str, mask: int) -> None:
        masks = self._masks_by_length[len(prefix)]
        masks[prefix] = masks[prefix] | mask if prefix in masks else mask

    def includes_permission(self, permission: Permission) -> bool:
        prefix, required_mask, allowed_mask = _get_prefix(permission.source), _get_service_mask(permission), 0
        for length, masks in self._masks_by_length.items():
            if length <= len(prefix):
                allowed_mask |= masks.get(prefix[:length], 0)
        return required_mask & allowed_mask == required_mask


def subtract_traffic(traffic: Traffic, other: Traffic) -> Traffic:
    """Return the permissions of `traffic` that allow at least one packet that `other` does not."""
    if not (candidates := traffic - other) or not other:
        return candidates
    index = TrafficIndex(other)
    return frozenset(permission for permission in candidates if not index.includes_permission(permission))


def group_sources_by_service(traffic: Traffic) -> dict[Service, tuple[str, ...]]:
    """Return the sources of each service in `traffic`, both in sorted order."""
    sources = defaultdict(list)
    for source, protocol, ports in sorted(traffic, key=lambda each: (each.protocol, each.ports or (), each.source)):
        sources[protocol, ports].append(source)
    return {service: tuple(cidrs) for service, cidrs in sources.items()}


def format_service(protocol: str, ports: PortRange | None) -> str:
    return "everything" if protocol == "any" else f"{protocol} {ports or ''}".strip()


def format_sources(sources: Collection[str]) -> str:
    if public_cidrs := [source for source in sources if source.endswith("/0")]:
        return f"everyone ({format_list(public_cidrs)})"
    return format_list(source or "the cluster's nodes" for source in sources)
