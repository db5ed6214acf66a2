"""Map the plan of the DNS records to arguments."""

from collections.abc import Mapping, Sequence
from ipaddress import IPv6Network

import pulumi

from oscluster.naming import OwnershipTags
from oscluster.plan.resources.dns import DnsPlan, DnsTarget
from oscluster.state.record_inputs import DnsRecordInput

from ..args import Managed
from ..dns_records import DnsRecordArgs, DnsRecordsArgs
from ..endpoint import Endpoint
from ..network import Network
from ..node import Node


def build_dns_args(
    plan: DnsPlan,
    networks: Mapping[str, Network],
    nodes: Mapping[str, Node],
    endpoints: Mapping[str, Endpoint],
    tags: OwnershipTags,
) -> DnsRecordsArgs:
    def select_address(target: DnsTarget, record_type: str) -> pulumi.Output[str]:
        if target.is_endpoint:
            endpoint = endpoints[target.name]
            return endpoint.address if endpoint.public_address is None else endpoint.public_address
        node = nodes[target.name]
        if record_type == "AAAA":
            port, subnets = node.primary_port, networks[target.network].subnets
            cidr = next(subnet.cidr for subnet in subnets if subnet.ip_version == 6)
            values = pulumi.Output.all(port.all_fixed_ips, port.mac_address, cidr)
            return values.apply(lambda resolved: _select_ipv6_address(*resolved))
        return node.floating_ip if target.prefers_floating_ip and node.floating_ip is not None else node.address()

    records = [
        DnsRecordArgs(name=key.name, type=key.type, address=select_address(target, key.type), managed=Managed())
        for key, target in plan.targets.items()
    ]
    managed = Managed(ownership_tags=tags, record=DnsRecordInput(zone_id=plan.zone_id))
    return DnsRecordsArgs(zone_id=plan.zone_id, records=records, ttl_seconds=plan.ttl, managed=managed)


def _select_ipv6_address(addresses: Sequence[str] | None, mac_address: str | None, cidr: str | None) -> str:
    """Return the port's IPv6 address. Its outputs lack that of a SLAAC subnet added later, which is the EUI-64."""
    if (address := next((each for each in addresses or () if ":" in each), "")) or not (mac_address and cidr):
        return address
    mac = bytes.fromhex(mac_address.replace(":", ""))
    return str(IPv6Network(cidr)[int.from_bytes(bytes([mac[0] ^ 2, *mac[1:3], 0xFF, 0xFE, *mac[3:]]))])
