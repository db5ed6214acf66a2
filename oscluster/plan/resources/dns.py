"""DNS record sets for nodes and endpoints. Each is identified by its name, so it can move to another target."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from oscluster import naming
from oscluster.plan.checks.dns import check_record_sets
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.plans import EndpointPlan, NetworkPlan, NodePlan
from oscluster.plan.resources.staleness import HOSTNAME_DIGEST_KEY
from oscluster.spec.models.dns import is_valid_dns_name, qualify_name
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.validation.dns import get_endpoint_dns_name
from oscluster.state.digests import compute_digest
from oscluster.state.dns_record import RecordSetKey, RecordSetRecord

_TYPES_BY_IP_VERSION = {4: "A", 6: "AAAA"}


class DnsTarget(NamedTuple):
    """The node or endpoint whose address a record set has."""

    name: str
    is_endpoint: bool = False
    prefers_floating_ip: bool = True
    network: str = ""
    """A node's primary network."""

    def __str__(self) -> str:
        return f"the endpoint {self.name}" if self.is_endpoint else self.name


@dataclass(frozen=True, kw_only=True)
class DnsPlan:
    zone_id: str = ""
    ttl: int = 0
    targets: Mapping[RecordSetKey, DnsTarget] = frozendict()

    @property
    def record_sets(self) -> dict[RecordSetKey, RecordSetRecord]:
        return dict.fromkeys(self.targets, RecordSetRecord(self.zone_id, self.ttl))

    def get_name(self, name: str, *, is_endpoint: bool = False) -> str | None:
        """Return the DNS name of the node or endpoint `name`, without the final dot, if it has one."""
        return self._names_by_target.get((name, is_endpoint))

    @cached_property
    def _names_by_target(self) -> dict[tuple[str, bool], str]:
        return {(each.name, each.is_endpoint): key.name.removesuffix(".") for key, each in self.targets.items()}


def plan_dns(
    context: PlanContext,
    networks: Mapping[str, NetworkPlan],
    nodes: Mapping[str, NodePlan],
    endpoints: Mapping[str, EndpointPlan],
) -> DnsPlan:
    if not ((settings := context.spec.file.dns_records) and settings.zone):
        return DnsPlan()
    context.require_service("dns", ("dns_records",), "Remove `dns_records`, and use `oscluster export hosts`.")
    zone = context.resolve_existing(ResourceKind.DNS_ZONE, settings.zone, ("dns_records", "zone"))
    is_denied = f"{ResourceKind.DNS_ZONE}s" in context.inventory.skipped and "dns" in (context.inventory.services or ())
    if is_denied and zone.id == settings.zone:
        hint = "Use credentials with a role that Designate accepts."
        context.add_error(("dns_records", "zone"), f"cannot list DNS zones to find {settings.zone}", hint)
    entries = [
        (RecordSetKey(dns_name, "A"), DnsTarget(name, is_endpoint=True), ("endpoints", name, "dns_name"))
        for name in endpoints
        if (dns_name := get_endpoint_dns_name(context.spec, name))
    ]
    targets: dict[RecordSetKey, DnsTarget] = {}
    paths: dict[RecordSetKey, KeyPath] = {}
    for key, target, path in (*_iterate_node_entries(context, networks, nodes), *entries):
        # Validation compares the file's host names, but a stale server still has its previous one.
        if (other := targets.setdefault(key, target)) != target:
            message = f"{other} and {target} would have the same DNS name {key.name}"
            context.add_error(path, message, f"Choose another name, or first replace the server of {other}.")
        paths[key] = path
    plan = DnsPlan(zone_id=zone.id, ttl=settings.ttl, targets=targets)
    check_record_sets(context, zone, plan.record_sets, paths)
    return plan


def _uses_slaac(context: PlanContext, network: NetworkPlan) -> bool:
    """Return whether the stack has, or creates, a SLAAC subnet on `network`. A subnet's mode never changes."""
    name = naming.get_child_name(naming.get_component_name(context.spec.name, network.name), "v6")
    if stored := next((each for each in context.record.resources if (each.kind, each.name) == ("Subnet", name)), None):
        return stored.outputs.get("ipv6AddressMode") == "slaac"
    return not network.existing_id and any(subnet.ip_version == 6 and subnet.dhcp for subnet in network.subnets)


def _select_node_name(node: NodePlan, zone: str) -> str:
    """Return the DNS name for the host name that the server of `node` booted with, if that is known and valid."""
    desired = node.compared_server or node.server
    hostname = (node.existing_server or desired).hostname or node.name
    # A rename in Nova does not change the guest's host name, but a refresh stores the new name in the state.
    digest = node.existing_server and node.existing_server.digests.get(HOSTNAME_DIGEST_KEY)
    name = qualify_name(hostname, zone)
    if digest not in (None, compute_digest(hostname)) or not (is_valid_dns_name(name) and name.endswith(f".{zone}")):
        return qualify_name(desired.hostname or node.name, zone)
    return name


def _iterate_node_entries(
    context: PlanContext, networks: Mapping[str, NetworkPlan], nodes: Mapping[str, NodePlan]
) -> Iterator[tuple[RecordSetKey, DnsTarget, KeyPath]]:
    """Yield a record set for each IP version of each node's primary port."""
    settings, record = context.spec.file.dns_records, context.record
    if not (settings and settings.zone) or settings.node_addresses == "none":
        return
    stored_addresses = {each.id: each.outputs.get("allFixedIps") for each in record.resources if each.kind == "Port"}
    slaac_networks = {name for name, network in networks.items() if _uses_slaac(context, network)}
    for name, node in nodes.items():
        server = node.existing_server or node.server
        network = server.networks[0]
        versions = {subnet.ip_version for subnet in networks[network].subnets} or {4}
        port = record.nodes[name].ports.get(network) if name in record.nodes else None
        # A network can gain a subnet after the port's creation. Only SLAAC then gives the port an address.
        if port and network not in slaac_networks and (addresses := stored_addresses.get(port.id)):
            versions &= {6 if ":" in address else 4 for address in addresses}
        dns_name = _select_node_name(node, settings.zone)
        target = DnsTarget(name, prefers_floating_ip=settings.node_addresses == "public", network=network)
        for version in sorted(versions):
            yield RecordSetKey(dns_name, _TYPES_BY_IP_VERSION[version]), target, ("dns_records",)
