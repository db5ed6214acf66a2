"""The `record` input of each component: the values that the record needs and that no cloud resource stores.

The keys are stored in users' states, so they cannot be renamed.
"""

from typing import NotRequired, TypedDict

from oscluster.spec.models.pools import Role
from oscluster.state.adoption import SourceGroupsRecordInput


class ClusterRecordInput(TypedDict):
    format: int
    name: str
    id: str
    project: str
    region: str
    found: NotRequired[dict[str, str]]
    """The resolved IDs, by `<kind>:<name>`."""


class RouterRecordInput(TypedDict):
    fixed: dict[str, str]
    """The immutable settings, here and in the types below."""


class NetworkRecordInput(TypedDict):
    name: str
    fixed: dict[str, str]


class ServerGroupRecordInput(TypedDict):
    name: str
    former_names: NotRequired[list[str]]


class PortOwnershipInput(TypedDict):
    foreign_group_ids: list[str]
    managed_pairs: list[str]
    foreign_tags: NotRequired[list[str]]


class NodeRecordInput(TypedDict):
    name: str
    role: Role
    surge: NotRequired[bool]
    ports: NotRequired[dict[str, PortOwnershipInput]]
    """By network."""
    origin: NotRequired[list[str]]
    """The fields of a `ServerOrigin`."""


class EndpointRecordInput(TypedDict):
    name: str
    fixed: dict[str, str]
    ways_in: list[list[str]]
    """Two lists: the listeners, and `allow_from`."""
    port: NotRequired[PortOwnershipInput]


class DnsRecordInput(TypedDict):
    zone_id: str


class MagnumTemplateRecordInput(TypedDict):
    name: str
    settings: dict[str, str]


class MagnumClusterRecordInput(TypedDict):
    name: str
    fixed: dict[str, str]
    template: str
    borrowed: str
    """The ID of the template, unless the stack manages it."""


class MagnumNodeGroupRecordInput(TypedDict):
    name: str
    fixed: dict[str, str]
    has_bounds: NotRequired[bool]


type RecordInput = (
    ClusterRecordInput
    | RouterRecordInput
    | NetworkRecordInput
    | ServerGroupRecordInput
    | NodeRecordInput
    | EndpointRecordInput
    | DnsRecordInput
    | MagnumTemplateRecordInput
    | MagnumClusterRecordInput
    | MagnumNodeGroupRecordInput
    | SourceGroupsRecordInput
)
