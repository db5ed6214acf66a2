"""The keys of firewall rules and of per-network port settings."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oscluster.spec.models.values import Model, Name, OneOrMany, PortRangeSetting, SourceCidr
from oscluster.spec.parsing.limits import MAX_ENTRIES_PER_SECTION

# The values that the provider accepts.
VnicType = Literal["normal", "direct", "direct-physical", "macvtap", "baremetal", "virtio-forwarder", "remote-managed"]
UNFILTERED_VNIC_TYPES = ("direct", "direct-physical", "macvtap", "baremetal")
"""The types that bypass the host's virtual switch, which enforces security groups."""
VlanId = Annotated[int, Field(ge=1, le=4094)]

_PROTOCOL_ALIASES = {"1": "icmp", "6": "tcp", "17": "udp", "58": "icmp", "132": "sctp", "icmpv6": "icmp", "all": "any"}
_PROTOCOL_ALIASES |= {
    "ipip": "4",
    "gre": "47",
    "esp": "50",
    "ah": "51",
    "ospf": "89",
    "vrrp": "112",
    "ipv6-icmp": "icmp",
}


def _normalize_protocol(text: str) -> str:
    """Return the canonical form of the protocol `text`, so that Neutron never receives a duplicate rule."""
    protocol = _PROTOCOL_ALIASES.get(text.lower(), text.lower())
    if protocol not in {"tcp", "udp", "sctp", "icmp", "any", *map(str, range(1, 256))}:
        raise ValueError("is not a protocol\nWrite tcp, udp, sctp, icmp, vrrp, any, or a number from 1 to 255.")
    return protocol


class Rule(Model):
    ports: OneOrMany[PortRangeSetting] = ()
    """Ports or ranges, such as 443 or 30000-32767. Required for tcp, udp and sctp."""
    protocol: Annotated[str, AfterValidator(_normalize_protocol)] = "tcp"
    """tcp, udp, sctp, icmp, vrrp, any, or an IP protocol number."""


class Ingress(Rule):
    allow_from: OneOrMany[SourceCidr] = ()
    """The allowed source addresses and CIDRs. Required without `from_pools`."""
    from_pools: Annotated[OneOrMany[Name], Field(max_length=MAX_ENTRIES_PER_SECTION)] = ()
    """The pools whose nodes may connect to an `isolated` pool."""
    networks: Annotated[OneOrMany[Name], Field(max_length=MAX_ENTRIES_PER_SECTION)] = ()
    """Limits the rule to the node's ports on these networks. Default: all."""

    @property
    def rule_count(self) -> int:
        """The maximum number of security group rules that it expands to. A pool has one per IP version."""
        source_count = len(self.allow_from) + 2 * len(self.from_pools)
        return max(len(self.ports), 1) * source_count * max(len(self.networks), 1)


class Egress(Rule):
    allow_to: OneOrMany[SourceCidr] = ()
    """The allowed destination addresses and CIDRs. Required."""

    @property
    def rule_count(self) -> int:
        return max(len(self.ports), 1) * len(self.allow_to)


class PortOptions(Model):
    vnic_type: VnicType | None = None
    """The port's binding type, such as `direct` for SR-IOV. Default: `normal`."""
    port_security: bool | None = None
    """Enable security groups and anti-spoofing on the port. Default: the network's setting."""
    trunk: Annotated[dict[Name, VlanId], Field(max_length=MAX_ENTRIES_PER_SECTION)] | None = None
    """Makes the port a trunk, with a subport for each entry: a network, and its VLAN ID in the guest."""
