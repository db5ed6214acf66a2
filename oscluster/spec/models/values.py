"""Scalar types and their parsers. A validator's message is the error, with the hint on a second line."""

import base64
import re
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_interface
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)
lazy from cryptography.exceptions import UnsupportedAlgorithm
lazy from cryptography.hazmat.primitives.serialization import load_ssh_public_identity

from oscluster.redaction import contains_private_key
from oscluster.spec.models.descriptions import add_descriptions

Cidr = IPv4Network | IPv6Network
State = Literal["present", "absent"]

_TEXT_SCHEMA = WithJsonSchema({"type": "string"})
_PUBLIC_KEY = re.compile(r"((?:sk-)?(?:ssh|ecdsa)-\S+)\s+(\S+)[^\r\n]*")


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", json_schema_extra=add_descriptions, defer_build=True)


def require_pattern(pattern: str, error_message: str) -> AfterValidator:
    """Return a validator that raises `error_message` unless the entire text matches `pattern`."""
    compiled = re.compile(pattern)

    def validate_text(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError(error_message)
        return text

    return AfterValidator(validate_text)


def _parse_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("is not a single value\nWrite one value, not a list or a map.")
    return value.strip()


def _parse_address(value: object) -> IPv4Address | IPv6Address:
    text = _parse_text(value)
    try:
        return ip_address(text.replace("%", "?"))
    except ValueError:
        raise ValueError("is not an IP address\nWrite one like 10.10.0.11.") from None


def _parse_ipv4_address(value: object) -> IPv4Address:
    if not isinstance(address := _parse_address(value), IPv4Address):
        raise ValueError("is not an IPv4 address\nWrite one like 10.10.0.11.")
    return address


def _parse_cidr(value: object) -> Cidr:
    text = _parse_text(value)
    try:
        interface = ip_interface(text.replace("%", "?"))
    except ValueError:
        raise ValueError("is not a CIDR\nWrite one like 10.10.0.0/24, or 0.0.0.0/0 for all addresses.") from None
    if interface.ip != interface.network.network_address:
        host_cidr = f"{interface.ip}/{interface.max_prefixlen}"
        raise ValueError(f"has host bits set\nWrite {interface.network} for the range, or {host_cidr} for one address.")
    return interface.network


def _make_subnet_validator(version: int, example: str) -> PlainValidator:
    def parse_subnet(value: object) -> Cidr:
        cidr = _parse_cidr(value)
        if cidr.version != version or cidr.num_addresses < 4 or not cidr.prefixlen:
            raise ValueError(f"is not an IPv{version} subnet with host addresses\nWrite one like {example}.")
        return cidr

    return PlainValidator(parse_subnet)


class PortRange(NamedTuple):
    first: int
    last: int

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


class PortMapping(NamedTuple):
    port: int
    member_port: int


def _parse_port_pair(value: object, separator: str, example: str) -> tuple[int, int]:
    match = re.fullmatch(rf"([0-9]{{1,5}})(?:\s*{separator}\s*([0-9]{{1,5}}))?", _parse_text(value))
    if not match or not all(1 <= int(port) <= 65535 for port in match.groups() if port):
        raise ValueError(f"is not a port from 1 to 65535\nWrite one port, or {example}.")
    return int(match[1]), int(match[2] or match[1])


def parse_port_range(value: object) -> PortRange:
    first, last = _parse_port_pair(value, "-", "a range like 30000-32767")
    if first > last:
        raise ValueError(f"is a descending range\nWrite {last}-{first}.")
    return PortRange(first, last)


def parse_port_mapping(value: object) -> PortMapping:
    return PortMapping(*_parse_port_pair(value, ":", "the listener port and the member port like 80:30080"))


def _parse_public_key(value: object, info: ValidationInfo) -> str:
    text = _parse_text(value)
    if text.startswith("unread ") and info.context and info.context["confined"]:
        return text
    if contains_private_key(text):
        raise ValueError("is a private key\nUse the public key (the .pub file), and do not commit the private key.")
    if (match := _PUBLIC_KEY.fullmatch(text)) and _is_valid_public_key(match[1], match[2]):
        return text
    raise ValueError("is not a valid OpenSSH public key\nUse the complete line of a .pub file: `ssh-ed25519 AAAA...`.")


def _is_valid_public_key(key_type: str, encoded_key: str) -> bool:
    try:
        blob = base64.b64decode(encoded_key, validate=True)
        load_ssh_public_identity(f"{key_type} {encoded_key}".encode())
    except UnsupportedAlgorithm:
        # OpenSSH has key types that cryptography does not parse, such as DSA.
        return blob.startswith(len(key_type).to_bytes(4) + key_type.encode())
    except ValueError as error:
        # OpenSSH accepts a FIDO key with any application; cryptography requires the prefix `ssh:`.
        return str(error).startswith("U2F application")
    return True


def _parse_boolean_or_absent(text: str) -> bool | Literal["absent"] | None:
    word = text.lower()
    if word in {"true", "yes", "on", "false", "no", "off"}:
        return word in {"true", "yes", "on"}
    return "absent" if text == "absent" else None


def _parse_floating_ip(value: object) -> bool | Literal["absent"] | IPv4Address:
    if (setting := _parse_boolean_or_absent(_parse_text(value))) is not None:
        return setting
    try:
        return _parse_ipv4_address(value)
    except ValueError:
        raise ValueError(
            "is not a valid `floating_ip` value\nWrite true, false, absent or a reserved address."
        ) from None


def _wrap_in_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_PORT_SCHEMA = WithJsonSchema({"type": ["string", "integer"]})
_NAME_ERROR = "is not a valid name\nUse up to 50 letters, digits, `-` and `_`, starting with a letter or digit."

# Not a `type` alias: pydantic would add a definition to the JSON Schema for each parametrization.
_Item = TypeVar("_Item")
OneOrMany = Annotated[tuple[_Item, ...], BeforeValidator(_wrap_in_list)]
Name = Annotated[str, require_pattern(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}", _NAME_ERROR)]
NameOrId = Annotated[
    str, require_pattern(r"[^\x00-\x1f\x7f]{1,255}", "is not a name or ID\nWrite 1 to 255 characters on one line.")
]
SingleLineText = Annotated[
    str,
    require_pattern(
        r"[^\x00-\x1f\x7f]{0,255}",
        "is too long or contains a control character\nWrite at most 255 characters on one line.",
    ),
]
UserName = Annotated[str, require_pattern(r"\w[\w.@-]{0,63}", "is not a user name\nUse letters, digits and `._@-`.")]
Count = Annotated[int, Field(ge=0)]
PositiveInt = Annotated[int, Field(ge=1, le=2**31 - 1)]
Address = Annotated[IPv4Address | IPv6Address, PlainValidator(_parse_address), _TEXT_SCHEMA]
AddressV4 = Annotated[IPv4Address, PlainValidator(_parse_ipv4_address), _TEXT_SCHEMA]
SourceCidr = Annotated[Cidr, PlainValidator(_parse_cidr), _TEXT_SCHEMA]
SubnetV4 = Annotated[IPv4Network, _make_subnet_validator(4, "10.10.0.0/24"), _TEXT_SCHEMA]
SubnetV6 = Annotated[IPv6Network, _make_subnet_validator(6, "fd00:10::/64"), _TEXT_SCHEMA]
PortRangeSetting = Annotated[PortRange, PlainValidator(parse_port_range), _PORT_SCHEMA]
PortMappingSetting = Annotated[PortMapping, PlainValidator(parse_port_mapping), _PORT_SCHEMA]
PublicKey = Annotated[str, PlainValidator(_parse_public_key), _TEXT_SCHEMA]
FloatingIpSetting = Annotated[
    bool | Literal["absent"] | IPv4Address,
    PlainValidator(_parse_floating_ip),
    WithJsonSchema({"type": ["boolean", "string"]}),
]
