"""The JSON output of `diff`, `preview` and `show`. Scripts depend on these keys."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

type LevelJson = Literal["unchanged", "safe", "careful", "refused", "unforeseen"]


class DiagnosticJson(TypedDict):
    file: str
    line: int
    key: str
    message: str
    remedy: str


class SummaryJson(TypedDict):
    verdict: str
    level: LevelJson
    data_loss: bool
    added: list[str]
    leaving: list[str]
    replaced: list[str]
    stale: list[str]
    unforeseen: list[str]
    problems: list[DiagnosticJson]
    warnings: list[DiagnosticJson]


class StackReviewJson(SummaryJson):
    findings: dict[str, list[str]]
    """By section title."""


class ReviewJson(SummaryJson):
    stacks: dict[str, StackReviewJson]


class PoolJson(TypedDict):
    role: str
    count: int


class NodeJson(TypedDict):
    pool: str
    role: str
    flavor: str
    image: str
    zone: str | None
    hostname: str | None
    addresses: dict[str, str | None]
    floating_ip: bool | str
    volumes: dict[str, int | None]
    labels: Mapping[str, object]


class NetworkJson(TypedDict):
    cidrs: list[str]
    existing: str | None
    routed: bool


class EndpointJson(TypedDict):
    pool: str
    """The first of `pools`."""
    pools: Sequence[str]
    via: str
    ports: list[int]
    floating_ip: bool | str
    allow_from: Sequence[str]


class NodeGroupJson(TypedDict):
    count: int
    min_count: int
    max_count: int | None


class MagnumClusterJson(TypedDict):
    template: str | None
    master_count: int
    node_count: int
    node_groups: dict[str, NodeGroupJson]


class MagnumJson(TypedDict):
    templates: dict[str, Mapping[str, object]]
    clusters: dict[str, MagnumClusterJson]


class ClusterJson(TypedDict):
    name: str
    pools: dict[str, PoolJson]
    nodes: dict[str, NodeJson]
    networks: dict[str, NetworkJson]
    endpoints: dict[str, EndpointJson]
    magnum: MagnumJson
    quota: dict[str, int]
    warnings: list[DiagnosticJson]
