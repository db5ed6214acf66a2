from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_network
from typing import ClassVar

import pulumi
from pulumi_openstack import networking

from oscluster import naming
from oscluster.spec.models.values import parse_port_range
from oscluster.state.firewall_rules import SecurityGroupRule, get_rule_suffix

from .args import Args, Managed, is_deferred
from .component import Component


@dataclass(frozen=True, kw_only=True)
class RuleArgs(Args):
    """The fields that ingress and egress rules share."""

    _DIRECTION: ClassVar[str]
    _PEER_PARAMETER: ClassVar[str]

    remote_group: str | None = None
    """A group of the same `Firewall`, whose members are the peers. It replaces the address or CIDR."""
    ports: int | str | None = None
    """A port, or a range such as `"80-90"`. Default: all ports."""
    protocol: str = "tcp"
    """`tcp`, `udp`, `icmp`, `any`, or another protocol name or number."""
    ip_version: int | None = None
    """4 or 6. Default: that of a plain address or CIDR, otherwise 4."""
    name: str | None = None
    """Replaces the address or CIDR in the logical name. Required if two rules differ only in an Output."""

    @property
    def peer(self) -> pulumi.Input[str] | None:
        peer: pulumi.Input[str] | None = getattr(self, self._PEER_PARAMETER)
        return peer

    def to_rule(self, group: str) -> SecurityGroupRule:
        """Return the rule that determines the logical name. Its `source` is a label if `name` or an Output is used."""
        cidr = self.peer if isinstance(self.peer, str) else None
        label = self.name or cidr or ("output" if self.peer else "")
        ports = None if self.ports is None else parse_port_range(str(self.ports))
        ip_version = self.ip_version or (ip_network(cidr).version if cidr else 4)
        remote_group = self.remote_group if self.remote_group != group else None
        return SecurityGroupRule(group, label, self.protocol, ports, ip_version, self._DIRECTION, remote_group or "")

    def _validate(self) -> None:
        for parameter in ("ports", "protocol", "name", "remote_group"):
            if is_deferred(getattr(self, parameter)):
                self._reject(parameter, "must be a plain value, because it determines the logical name")
        self._check_required("protocol")
        self._check_format(self._PEER_PARAMETER, ip_network, "an IP address, or a CIDR without host bits")
        self._check_exclusive("remote_group", self._PEER_PARAMETER)
        self._check_format("ports", parse_port_range, "a port from 1 to 65535, or an ascending range such as '80-90'")
        self._check_choice("ip_version", (4, 6, None))
        if isinstance(self.ports, list | tuple):
            self._reject("ports", "must be one port or range; use one rule for each")
        if self.ports is not None and self.protocol in ("any", "icmp"):
            self._reject("ports", f"cannot be combined with protocol {self.protocol!r}")
        if isinstance(self.peer, str) and self.ip_version not in (None, ip_network(self.peer).version):
            self._reject("ip_version", f"must match {self._PEER_PARAMETER} {self.peer}")


@dataclass(frozen=True, kw_only=True)
class IngressRuleArgs(RuleArgs):
    """An ingress rule. Its logical name is derived from its fields, so the order of rules has no effect."""

    _DIRECTION = "ingress"
    _PEER_PARAMETER = "source"

    source: pulumi.Input[str] | None = None
    """The source address or CIDR. Default: the members of the same group."""


@dataclass(frozen=True, kw_only=True)
class EgressRuleArgs(RuleArgs):
    """An egress rule."""

    _DIRECTION = "egress"
    _PEER_PARAMETER = "destination"

    destination: pulumi.Input[str] | None = None
    """The destination address or CIDR. Default: the members of the same group."""


@dataclass(frozen=True, kw_only=True)
class FirewallArgs(Args):
    """The arguments of a `Firewall`."""

    groups: Mapping[str, Sequence[IngressRuleArgs]]
    """The ingress rules of each security group, by group name."""
    egress: Mapping[str, Sequence[EgressRuleArgs]] = frozendict()
    """The only egress rules of these groups. Others allow all egress. Adding or removing a key replaces its group."""
    managed: Managed | None = None

    def iterate_rules(self) -> Iterator[tuple[str, RuleArgs]]:
        """Yield each rule with the name of its group."""
        for group, rules in self.groups.items():
            yield from ((group, rule) for rule in (*rules, *self.egress.get(group, ())))

    def _validate(self) -> None:
        self._check_keys("groups")
        for parameter, rule_type in (("groups", IngressRuleArgs), ("egress", EgressRuleArgs)):
            for group, rules in getattr(self, parameter).items():
                if not isinstance(rules, list | tuple):
                    self._reject(parameter, "must map each name to a list")
                self._check_items(parameter, rules, rule_type)
                for name in {group, *(rule.remote_group or group for rule in rules)} - self.groups.keys():
                    raise ValueError(f"FirewallArgs.{parameter} refers to {name!r}, which is not a key of groups")
                for suffix, count in Counter(get_rule_suffix(rule.to_rule(group)) for rule in rules).items():
                    if count > 1:
                        raise ValueError(
                            f"FirewallArgs.{parameter}[{group!r}] has {count} rules named {suffix!r}; "
                            f"remove the duplicate, or set {rule_type.__name__}.name"
                        )


class Firewall(Component):
    """Security groups and their rules."""

    group_ids: dict[str, pulumi.Output[str]]
    """The security group ID by group name, for `PortArgs.security_group_ids`."""

    def __init__(self, name: str, args: FirewallArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.FIREWALL, name, args.managed, opts)
        # A change would replace the group. For a Cluster, `FirewallMigration` deletes the default rules in place.
        ignored_inputs = ["delete_default_rules"] if args.managed else None
        self.group_ids = {
            group: networking.SecGroup(
                naming.get_child_name(name, group),
                name=naming.get_component_name(name, group),
                delete_default_rules=group in args.egress or None,
                **self.get_ownership_inputs(),
                opts=self.get_child_options(ignore_changes=ignored_inputs),
            ).id
            for group in args.groups
        }
        for group, rule in args.iterate_rules():
            self._declare_rule(group, rule)
        self.register_attributes("group_ids")

    def _declare_rule(self, group: str, args: RuleArgs) -> None:
        rule, cidr = args.to_rule(group), args.peer
        # Clouds return these in different notations, so they are ignored if the logical name contains them.
        ignored_inputs = ["protocol"]
        if cidr and (args.name or is_deferred(cidr)):
            cidr = pulumi.Output.from_input(cidr).apply(lambda text: str(ip_network(text)))
        else:
            ignored_inputs.append("remote_ip_prefix")
        networking.SecGroupRule(
            naming.get_child_name(self.name, get_rule_suffix(rule)),
            security_group_id=self.group_ids[group],
            direction=rule.direction,
            ethertype=f"IPv{rule.ip_version}",
            protocol=rule.neutron_protocol,
            port_range_min=rule.ports.first if rule.ports else None,
            port_range_max=rule.ports.last if rule.ports else None,
            remote_ip_prefix=cidr,
            remote_group_id=None if cidr else self.group_ids[args.remote_group or group],
            opts=self.get_child_options(delete_before_replace=True, ignore_changes=ignored_inputs),
        )
