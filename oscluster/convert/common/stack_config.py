"""The types of the stack file that each reader returns. Their keys are the YAML keys.

A reader passes None for a value that the source does not set, and `drop_empty_values` removes it.
"""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict, cast

EMPTY_VALUES: tuple[object, ...] = (None, "", [], {})


@dataclass(frozen=True)
class MissingValue:
    """A required value that the source does not set. With `placeholder`, the rest of the file can be validated."""

    placeholder: str | int = "CHANGE-ME"


class VolumeConfig(TypedDict, total=False):
    size_gb: int | None
    type: str | None


class IngressRuleConfig(TypedDict):
    ports: NotRequired[int | str]
    protocol: str
    allow_from: list[str]
    networks: NotRequired[list[str]]


class EgressRuleConfig(TypedDict):
    ports: NotRequired[int | str]
    protocol: str
    allow_to: list[str]


class PortConfig(TypedDict, total=False):
    vnic_type: str
    port_security: bool
    trunk: dict[str, int]


class NodeConfig(TypedDict, total=False):
    image: str | None
    flavor: str | None
    zones: list[str]
    hostname: str | None
    affinity: str | None
    max_server_per_host: int | None
    config_drive: bool | None
    root_volume: VolumeConfig
    volumes: dict[str, VolumeConfig]
    networks: list[str]
    addresses: dict[str, str]
    floating_ip: bool | str | None
    allowed_addresses: list[str]
    ingress: list[IngressRuleConfig]
    security_groups: list[str]
    ports: dict[str, PortConfig]
    scheduler_hints: dict[str, str]
    metadata: dict[str, str]
    labels: dict[str, str]
    groups: list[str]
    ssh_user: str | None
    state: Literal["absent"]


class PoolConfig(NodeConfig, total=False):
    role: str
    count: int | MissingValue
    batch_size: int | None
    after: list[str]
    isolated: bool
    egress: list[EgressRuleConfig]


class AllocationPoolConfig(TypedDict):
    start: str
    end: str


class Ipv6Config(TypedDict, total=False):
    cidr: str | None


class NetworkConfig(TypedDict, total=False):
    existing: str | MissingValue
    subnet: str
    cidr: str
    gateway: str | None
    dns: list[str]
    allocation_pools: list[AllocationPoolConfig]
    dhcp: bool | None
    ipv6: Ipv6Config
    mtu: int | None
    port_security: bool | None
    routed: bool


class RouterConfig(TypedDict, total=False):
    existing: str | None


class SshConfig(TypedDict, total=False):
    user: str | None
    public_key: str | None
    existing_keypair: str | None
    allow_from: list[str]


class HealthCheckConfig(TypedDict, total=False):
    type: str | None
    path: str | None
    expected_status: str | None
    interval: int | None
    timeout: int | None
    retries: int | None


class DnsRecordsConfig(TypedDict, total=False):
    zone: str
    ttl: int | None
    node_addresses: str | None


class EndpointConfig(TypedDict, total=False):
    pool: str | list[str]
    via: Literal["load_balancer", "virtual_ip"]
    ports: int | str | list[int | str]
    protocol: str | None
    provider: str | None
    flavor: str | None
    zone: str | None
    health_check: HealthCheckConfig | None
    proxy_protocol: str | None
    dns_name: str
    network: str
    address: str | None
    floating_ip: bool | str
    allow_from: list[str]


type MagnumResourceConfig = dict[str, str | int | bool | dict[str, str] | MissingValue | None]
"""A Magnum template or cluster. The tables in `osa/reader.py` define its keys."""


class MagnumConfig(TypedDict, total=False):
    templates: dict[str, MagnumResourceConfig]
    clusters: dict[str, MagnumResourceConfig]


class StackConfig(TypedDict, total=False):
    name: str | None
    external_network: str | None
    router: RouterConfig
    ssh: SshConfig
    networks: dict[str, NetworkConfig]
    pools: dict[str, PoolConfig]
    endpoints: dict[str, EndpointConfig]
    dns_records: DnsRecordsConfig
    nodes: dict[str, NodeConfig]
    magnum: MagnumConfig


def drop_empty_values[Config: Mapping[str, object]](config: Config) -> Config:
    """Return `config` without the keys whose value is None, or an empty string, list or map."""
    return cast(Config, {key: value for key, value in config.items() if value not in EMPTY_VALUES})


def normalize_name(name: str, used_names: Container[str] = ()) -> str:
    """Return `name` as a valid pool, network, volume or endpoint name that is not in `used_names`."""
    base_name = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-_")[:40]
    base_name = base_name if base_name[:1].isalpha() else f"n{base_name}"
    unique_name, suffix = base_name, 1
    while unique_name in used_names:
        suffix += 1
        unique_name = f"{base_name}_{suffix}"
    return unique_name
