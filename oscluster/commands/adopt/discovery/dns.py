"""Describe the source's DNS records for nodes and endpoints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oscluster.commands.adopt.discovery.context import DiscoveryContext
from oscluster.commands.adopt.discovery.endpoints import DiscoveredEndpoint
from oscluster.convert.document import Document
from oscluster.plan import make_plan
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.spec.models.dns import DnsRecords, is_valid_dns_name, qualify_name

type _RecordSets = Mapping[tuple[str, str], ApiFields]
"""By name and address."""


@dataclass(frozen=True, kw_only=True)
class DiscoveredDns:
    settings: Document
    """The value of `dns_records`. Empty if no record is adopted."""
    endpoint_entries: Mapping[str, Document] = frozendict()
    """The additional keys of each endpoint."""
    owned_ids: frozenset[str] = frozenset()


def discover_dns(context: DiscoveryContext, endpoints: Mapping[str, DiscoveredEndpoint]) -> DiscoveredDns:
    """Return the record sets that the stack file can express, and report the source's others."""
    ports = [*(member.ports[0] for member in context.members), *(endpoint.port for endpoint in endpoints.values())]
    addresses = {*_list_addresses(context, port) for port in ports}
    owned = [each for each in context.live[ResourceKind.RECORD_SET].values() if _is_owned(context, each)]
    candidates = [each for each in owned if len(each["records"]) == 1 and each["records"][0] in addresses]
    candidates = [each for each in candidates if each["type"] in ("A", "AAAA")]
    dns = DiscoveredDns(settings={})
    if context.file:
        # The import compares the values of the record sets with the file.
        names = {key.name for key in make_plan(context.file).dns.targets}
        dns = DiscoveredDns(
            settings={}, owned_ids=frozenset(each["id"] for each in candidates if each["name"] in names)
        )
    elif candidates:
        dns = _describe_records(context, endpoints, candidates)
    for each in owned:
        if each["id"] not in dns.owned_ids and context.source.owned_ids is not None:
            context.add_omission(f"the {each['type']} record {each['name']}")
    return dns


def _is_owned(context: DiscoveryContext, record_set: ApiFields) -> bool:
    """Return whether the source created `record_set`. Without a source tool, only an existing file can claim one."""
    if (owned_ids := context.source.owned_ids) is None:
        return context.file is not None and record_set["project_id"] == context.live.project_id
    return not owned_ids.isdisjoint((record_set["id"], f"{record_set['zone_id']}/{record_set['id']}"))


def _list_addresses(context: DiscoveryContext, port: ApiFields) -> list[str]:
    """Return the floating IPs of `port`, and then its fixed addresses with IPv4 first."""
    floating_ips = [each["floating_ip_address"] for each in context.live.floating_ips_by_port.get(port["id"], ())]
    return floating_ips + sorted((each["ip_address"] for each in port["fixed_ips"]), key=lambda address: ":" in address)


def _describe_records(
    context: DiscoveryContext, endpoints: Mapping[str, DiscoveredEndpoint], candidates: Sequence[ApiFields]
) -> DiscoveredDns:
    """Describe the `candidates` that have the most common zone and TTL, since a stack has one of each."""

    def get_zone_and_ttl(record_set: ApiFields) -> tuple[str, int]:
        zone = context.live[ResourceKind.DNS_ZONE][record_set["zone_id"]]
        return zone["name"], record_set["ttl"] or zone["ttl"]

    zone_name, ttl = Counter(map(get_zone_and_ttl, candidates)).most_common(1)[0][0]
    record_sets = {
        (each["name"], each["records"][0]): each
        for each in candidates
        if get_zone_and_ttl(each) == (zone_name, ttl) and is_valid_dns_name(each["name"])
    }
    mode, adopted = _match_nodes(context, zone_name, record_sets)
    endpoint_entries = {}
    for key, endpoint in endpoints.items():
        address = _list_addresses(context, endpoint.port)[0]
        if name := min((name for name, target in record_sets if target == address), default=None):
            endpoint_entries[key] = {"dns_name": "@" if name == zone_name else name.removesuffix(f".{zone_name}")}
            adopted.append(record_sets[name, address])
    settings = {"zone": zone_name, "ttl": ttl, "node_addresses": mode}
    settings = {key: value for key, value in settings.items() if value != DnsRecords.model_fields[key].default}
    return DiscoveredDns(
        settings=settings if adopted else {},
        endpoint_entries=endpoint_entries,
        owned_ids=frozenset(each["id"] for each in adopted),
    )


def _match_nodes(context: DiscoveryContext, zone_name: str, record_sets: _RecordSets) -> tuple[str, list[ApiFields]]:
    """Return the value of `node_addresses` under which every node has its record, with the nodes' record sets."""
    for mode in ("public", "fixed"):
        matches = []
        for member in context.members:
            name, port = qualify_name(member.server["name"], zone_name), member.ports[0]
            addresses = _list_addresses(context, port)[0 if mode == "public" else -len(port["fixed_ips"]) :]
            if (name, addresses[0]) not in record_sets:
                break
            keys = {(name, addresses[0]), *((name, address) for address in addresses if ":" in address)}
            matches += [record_sets[key] for key in keys if key in record_sets]
        else:
            return mode, matches
    return "none", []
