"""Security group rules: their record, their logical names, and the names of their groups."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oscluster.spec.models.values import PortRange
from oscluster.state.exported_state import PropertyMap

CLUSTER_GROUP = "nodes"
_MEMBER_GROUP_PREFIX = "members-"
_EGRESS_PREFIX = "to-"
NETWORK_SEPARATOR = "@"
"""Precedes the network in the name of a group that applies to the ports on only that network."""


class SecurityGroupRule(NamedTuple):
    """A security group rule. Without `source` and `remote_group`, its peers are the members of `group`."""

    group: str
    source: str = ""
    """The peers' CIDR. In an egress rule it is the destination."""
    protocol: str = "any"
    ports: PortRange | None = None
    ip_version: int = 4
    direction: str = "ingress"
    remote_group: str = ""

    @property
    def neutron_protocol(self) -> str | None:
        if (self.protocol, self.ip_version) == ("icmp", 6):
            return "ipv6-icmp"
        return None if self.protocol == "any" else self.protocol

    @property
    def peer_group(self) -> str | None:
        """The group whose members are the peers, or None if `source` is set."""
        return None if self.source else self.remote_group or self.group


def get_member_group(pool: str) -> str:
    """Return the name of the group that identifies the nodes of `pool`, and has the rules of its network policy."""
    return _MEMBER_GROUP_PREFIX + pool


def get_member_pool(group: str) -> str | None:
    """Return the pool whose member group is `group`, or None for any other group."""
    return group.removeprefix(_MEMBER_GROUP_PREFIX) if group.startswith(_MEMBER_GROUP_PREFIX) else None


def get_rule_suffix(rule: SecurityGroupRule) -> str:
    """Return a name suffix from all fields of `rule`, since Neutron rules are immutable. A URN cannot contain `::`."""
    peer = rule.source.replace("::", ":_") or f"{rule.remote_group or 'members'}-v{rule.ip_version}"
    prefix = _EGRESS_PREFIX if rule.direction == "egress" else ""
    return f"{rule.group}.{rule.protocol}.{rule.ports or 'all'}.{prefix}{peer}"


def read_rule(suffix: str, inputs: PropertyMap) -> SecurityGroupRule:
    """Return the rule with the logical name `suffix` and the stored `inputs`."""
    group, protocol, _, peer = suffix.split(".", 3)
    ports = PortRange(int(inputs["portRangeMin"]), int(inputs["portRangeMax"])) if inputs.get("portRangeMin") else None
    peer_group = peer.removeprefix(_EGRESS_PREFIX).rpartition("-v")[0] if inputs.get("remoteGroupId") else ""
    return SecurityGroupRule(
        group=group,
        source=inputs.get("remoteIpPrefix") or "",
        protocol=protocol,
        ports=ports,
        ip_version=int(inputs["ethertype"][-1]),
        direction="egress" if peer.startswith(_EGRESS_PREFIX) else "ingress",
        remote_group="" if peer_group == "members" else peer_group,
    )


class FirewallPolicy(NamedTuple):
    """What the deployed `egress` and `isolated` require of the security groups, beyond their declared rules."""

    exclusive_group_ids: frozenset[str] = frozenset()
    """The groups that a node's port may have only if the file declares them: any other use overrides the policy."""
    group_ids_without_defaults: frozenset[str] = frozenset()
    """The groups that must not have Neutron's default egress rules."""


def read_firewall_policy(
    group_ids: Mapping[str, str], rules: Iterable[SecurityGroupRule], port_group_ids: Iterable[frozenset[str]]
) -> FirewallPolicy:
    """Return the policy of a stack with `group_ids` by name, whose nodes' ports have `port_group_ids`."""
    if not (member_ids := {group_id for name, group_id in group_ids.items() if get_member_pool(name)}):
        return FirewallPolicy()
    # Only the member group of a pool with `egress` has egress rules to a group.
    restricted_ids = {group_ids.get(rule.group) for rule in rules if rule.direction == "egress" and rule.peer_group}
    all_ids = frozenset(group_ids.values())
    restricted_ports = (
        ids for ids in port_group_ids if ids & restricted_ids and group_ids.get(CLUSTER_GROUP) not in ids
    )
    return FirewallPolicy(all_ids, all_ids & member_ids.union(*restricted_ports))
