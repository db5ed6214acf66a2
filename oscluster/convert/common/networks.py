"""Read CIDRs, allocation pools and security group rules."""

from collections.abc import Iterable
from ipaddress import IPv4Network, ip_network
from itertools import chain

from oscluster.convert.common.ingress import format_port_range
from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_map import SourceMap, Unresolved
from oscluster.convert.common.stack_config import AllocationPoolConfig, IngressRuleConfig, NetworkConfig
from oscluster.errors import SourceLocation

PROTOCOLS_BY_NUMBER = {"1": "icmp", "6": "tcp", "17": "udp", "132": "sctp"}
ICMP_PROTOCOLS = ("icmp", "icmpv6", "ipv6-icmp", "58")
FALLBACK_RANGES = (IPv4Network("10.128.0.0/9"), IPv4Network("172.16.0.0/12"))


def read_cidr(source: SourceMap, key: str) -> str | None:
    text = source.get_string(key)
    return None if text is None else parse_cidr(text, source.get_location(key), source.notes)


def parse_cidr(text: str, location: SourceLocation, notes: NoteCollector) -> str | None:
    """Return `text` as a CIDR without host bits, or None if it is invalid."""
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        notes.add_omission("the value is not a CIDR, such as 10.0.0.0/24", location)
        return None
    if text.partition("/")[0] != str(network.network_address) and network.version == 4:
        notes.add_assumption(f"{network}, without the host bits of {text}", location)
    return str(network)


def find_unused_cidr(networks: Iterable[NetworkConfig], preferred_cidrs: Iterable[str] = ()) -> str:
    """Return the first of `preferred_cidrs`, or else a /24 in `FALLBACK_RANGES`, that overlaps none of `networks`."""
    used_cidrs = [ip_network(network["cidr"]) for network in networks if "cidr" in network]
    candidates = chain(map(ip_network, preferred_cidrs), *(block.subnets(new_prefix=24) for block in FALLBACK_RANGES))
    return next((str(cidr) for cidr in candidates if not any(map(cidr.overlaps, used_cidrs))), "192.168.0.0/24")


def read_allocation_pools(source: SourceMap, key: str) -> list[AllocationPoolConfig]:
    ranges = [(pool.get_string("start"), pool.get_string("end")) for pool in source.get_maps(key)]
    return [AllocationPoolConfig(start=start, end=end) for start, end in ranges if start and end]


def read_ingress_rule(
    rule: SourceMap, default_protocol: str, default_cidr: str = "0.0.0.0/0"
) -> IngressRuleConfig | None:
    """Convert the Neutron `rule`. Omit it if any value is unusable, because a partial rule would allow more traffic."""
    protocol = (rule.get_string("protocol") or default_protocol).lower()
    protocol = PROTOCOLS_BY_NUMBER.get(protocol, protocol)
    cidr = read_cidr(rule, "remote_ip_prefix") if rule.get("remote_ip_prefix") else default_cidr
    if cidr is None or any(isinstance(value, Unresolved) for value in rule.values()):
        rule.notes.add_omission("a firewall rule with an invalid or unresolved value", rule.location)
        return None
    if protocol in ("tcp", "udp", "sctp"):
        min_port, max_port = rule.get_integer("port_range_min"), rule.get_integer("port_range_max")
        min_port, max_port = min_port or 1, max_port or min_port or 65535
        ports = format_port_range(min_port, max_port)
        return IngressRuleConfig(ports=ports, protocol=protocol, allow_from=[cidr])
    if rule.get_value("port_range_min", "port_range_max") not in (None, "0", "-1"):
        if protocol not in ICMP_PROTOCOLS:
            rule.notes.add_omission("a firewall rule with ports whose protocol is not tcp, udp or sctp", rule.location)
            return None
        rule.notes.add_assumption("all ICMP types, because an ingress rule cannot select one", rule.location)
    return IngressRuleConfig(protocol=protocol, allow_from=[cidr])
