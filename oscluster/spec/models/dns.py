"""The keys of `dns_records`, and the syntax of DNS names."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from oscluster.spec.models.values import Model, PositiveInt

MAX_NAME_LENGTH = 254
"""Of an absolute name, with its final dot."""
_NAME_PATTERN = re.compile(r"(\*\.)?([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+")


def is_valid_dns_name(name: str) -> bool:
    """Return whether `name` is an absolute, lowercase host name, whose first label may be `*`."""
    return len(name) <= MAX_NAME_LENGTH and bool(_NAME_PATTERN.fullmatch(name))


def qualify_name(name: str, zone: str) -> str:
    """Return `name` as an absolute name. It is relative to `zone`, unless it ends with `zone` or with a dot."""
    name = name.lower().replace("_", "-")
    if name == "@":
        return zone
    if name.endswith("."):
        return name
    return f"{name}." if f".{name}.".endswith(f".{zone}") else f"{name}.{zone}"


def _normalize_zone(text: str) -> str:
    zone = f"{text.lower().removesuffix('.')}."
    if zone.startswith("*") or zone.count(".") < 2 or not is_valid_dns_name(zone):
        raise ValueError("is not the name of a DNS zone\nWrite one like k8s.example.org.")
    return zone


class DnsRecords(Model):
    zone: Annotated[str, AfterValidator(_normalize_zone)] | None = None
    """The name of an existing Designate zone. Required."""
    ttl: PositiveInt = 300
    """The records' time to live, in seconds."""
    node_addresses: Literal["public", "fixed", "none"] = "public"
    """A node's A record: `public` is its floating IP if it has one, else its fixed address. `none` omits nodes."""
