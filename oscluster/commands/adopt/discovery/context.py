"""The state that the steps of discovery share."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from oscluster.commands.adopt.discovery.live_cloud import LiveCloud
from oscluster.commands.adopt.sources.model import Source
from oscluster.convert.common.stack_config import normalize_name
from oscluster.errors import Diagnostic
from oscluster.formatting import format_node_ranges
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.ownership import belongs_to_any_stack
from oscluster.spec import Spec

# Words of a resource's name that only state its type.
_TYPE_WORDS = {"net", "network", "vol", "volume", "disk", "lb", "loadbalancer", "balancer", "port", "this"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Member:
    """A server as a node of a pool."""

    pool: str
    index: int
    server: ApiFields
    ports: Sequence[ApiFields]
    """One for each network, starting with the one that has the floating IP."""
    subports: Sequence[ApiFields] = ()
    """The last of `ports`, which are on a trunk and not attached to the server."""
    user_data: str | None = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.pool}-{self.index}"

    @property
    def secured_ports(self) -> list[ApiFields]:
        """The ports that security groups apply to."""
        return [port for port in self.ports if port.get("port_security_enabled", True)]


class MessageList:
    """Messages without duplicates. Nodes with the same message share one line."""

    def __init__(self) -> None:
        self._nodes_by_message: dict[str, dict[str, None]] = defaultdict(dict)

    def add_message(self, message: str, node_name: str | None) -> None:
        self._nodes_by_message[message] |= {node_name: None} if node_name else {}

    def format_lines(self) -> list[str]:
        return [
            f"{format_node_ranges(nodes)}: {message}" if nodes else message
            for message, nodes in self._nodes_by_message.items()
        ]


@dataclass(kw_only=True)
class DiscoveryContext:
    live: LiveCloud
    source: Source
    cluster_name: str
    file: Spec | None = None
    """The existing stack file, whose names are used."""
    members: Sequence[Member] = ()
    errors: list[Diagnostic] = field(default_factory=list)
    omissions: MessageList = field(default_factory=MessageList)
    warnings: MessageList = field(default_factory=MessageList)

    @cached_property
    def members_by_pool(self) -> Mapping[str, Sequence[Member]]:
        pools = defaultdict(list)
        for member in self.members:
            pools[member.pool].append(member)
        return dict(pools)

    @cached_property
    def server_ids(self) -> set[str]:
        return {member.server["id"] for member in self.members}

    def owns(self, resource: ApiFields) -> bool:
        """Return whether `resource` belongs to the source and to the project, and not to an oscluster stack."""
        return (
            self.source.owns(resource["id"])
            and resource.get("project_id") in (None, self.live.project_id)
            and not belongs_to_any_stack(resource)
        )

    def add_omission(self, message: str, node_name: str | None = None) -> None:
        """Report what stays in the cloud as it is, because the stack file cannot express or own it."""
        self.omissions.add_message(message, node_name)

    def add_warning(self, message: str, node_name: str | None = None) -> None:
        self.warnings.add_message(message, node_name)

    def format_resource(self, kind: ResourceKind, resource_id: str) -> str:
        return f"the {kind} {self.live.get_reference(kind, resource_id)}"

    def derive_name(self, resource: ApiFields, fallback: str, used_names: Container[str], owner_name: str = "") -> str:
        """Return a short, unused name for `resource`, without the words of `owner_name` or of the cluster's name."""
        raw_name = self.source.resource_names.get(resource["id"]) or resource.get("name") or ""
        omitted_words = _TYPE_WORDS | {*_split_words(owner_name), *_split_words(self.cluster_name)}
        words = [word for word in _split_words(raw_name) if word not in omitted_words and not word.isdecimal()]
        return normalize_name("-".join(words) or fallback, used_names)


def _split_words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())
