from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

import pulumi
lazy from pulumi_openstack import dns

from oscluster import naming
from oscluster.spec.models.dns import is_valid_dns_name
from oscluster.state.dns_record import RecordSetKey

from .args import Args, Managed
from .component import Component


@dataclass(frozen=True, kw_only=True)
class DnsRecordArgs(Args):
    """An address record."""

    name: str
    """The absolute, lowercase name, such as `api.k8s.example.org.`."""
    address: pulumi.Input[str]
    """Such as `Node.address()` or `Endpoint.public_address`."""
    type: str = "A"
    """`A` or `AAAA`."""
    managed: Managed | None = None

    def _validate(self) -> None:
        if not (isinstance(self.name, str) and is_valid_dns_name(self.name)):
            self._reject("name", "must be a lowercase DNS name that ends with a dot")
        self._check_choice("type", ("A", "AAAA"))
        self._check_required("address")
        self._check_format("address", IPv4Address if self.type == "A" else IPv6Address, f"valid for type {self.type}")


@dataclass(frozen=True, kw_only=True)
class DnsRecordsArgs(Args):
    """The arguments of `DnsRecords`."""

    zone_id: pulumi.Input[str]
    """An existing Designate zone."""
    records: Sequence[DnsRecordArgs]
    """Designate rejects a record whose name and type exist in the zone."""
    ttl_seconds: int = 300
    """The records' time to live."""
    managed: Managed | None = None

    def _validate(self) -> None:
        self._check_required("zone_id")
        self._check_lists("records")
        self._check_items("records", self.records, DnsRecordArgs)
        self._check_integer("ttl_seconds", 1)
        if len({(record.name, record.type) for record in self.records}) < len(self.records):
            self._reject("records", "must have each name and type once")


class DnsRecords(Component):
    """Address records in one Designate zone."""

    def __init__(self, name: str, args: DnsRecordsArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.DNS_RECORDS, name, args.managed, opts)
        for record in args.records:
            dns.RecordSet(
                naming.get_child_name(name, RecordSetKey(record.name, record.type)),
                name=record.name,
                type=record.type,
                zone_id=args.zone_id,
                records=[record.address],
                ttl=args.ttl_seconds,
                description=self.ownership_tags.description,
                opts=self.get_child_options(),
            )
        self.register_outputs({})
