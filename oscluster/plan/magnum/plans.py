"""The planned Magnum templates, clusters and node groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oscluster.errors import Diagnostic, SourceLocation
from oscluster.spec.models.magnum import MagnumCluster, NodeGroup, Template

DEFAULT_WORKERS = "default-worker"
DETAIL_PREFIX = "detail:"
"""Before the id of a cluster or node group in an inventory request: fetch the fields that Magnum's lists omit."""


@dataclass(frozen=True, kw_only=True)
class TemplatePlan:
    name: str
    settings: Template = field(repr=False)
    version: str = "first"
    """A digest of the settings: Magnum rejects updates of a template in use, so a change creates a new one."""
    kept_versions: tuple[str, ...] = ()
    """Previous versions that a cluster outside this stack uses."""
    external_network_id: str | None = None
    recorded: Mapping[str, str] = frozendict()
    """The settings as text, with a digest in place of each secret."""
    id: str = ""
    labels_to_encrypt: Mapping[str, Mapping[str, str] | None] = field(default=frozendict(), repr=False)
    """By version; see `get_labels_to_encrypt`."""


@dataclass(frozen=True, kw_only=True)
class NodeCountPlan:
    count: int
    min_count: int = 0
    max_count: int | None = None
    autoscaled: bool = False
    current_count: int | None = None
    """None for a group that does not exist yet."""
    ignores_count: bool = False
    """Whether the cloud's count is kept: the file has none, or it is unchanged and the cloud's is within bounds."""

    def allows_count(self, count: int) -> bool:
        return self.min_count <= count <= (self.max_count or count)

    @property
    def is_resized(self) -> bool:
        return not self.ignores_count and self.current_count not in (None, self.count)


@dataclass(frozen=True, kw_only=True)
class NodeGroupPlan:
    name: str
    settings: NodeGroup = field(repr=False)
    size: NodeCountPlan
    immutable_settings: Mapping[str, str] = frozendict()
    labels_to_encrypt: Mapping[str, str] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class ClusterPlan:
    name: str
    settings: MagnumCluster = field(repr=False)
    size: NodeCountPlan
    """The size of the default worker group."""
    template_id: str = ""
    uses_existing_template: bool = True
    upgrades: bool = False
    groups: Mapping[str, NodeGroupPlan] = frozendict()
    immutable_settings: Mapping[str, str] = frozendict()
    status: str = "CREATE_COMPLETE"
    """The status before the update; for a new cluster, the status that the provider waits for."""
    faults: tuple[Diagnostic, ...] = ()
    location: SourceLocation = field(default_factory=SourceLocation)
    labels_to_encrypt: Mapping[str, str] | None = field(default=None, repr=False)

    @property
    def sizes(self) -> dict[str, NodeCountPlan]:
        """The size of each worker group, by its name in Magnum."""
        return {DEFAULT_WORKERS: self.size} | {name: group.size for name, group in self.groups.items()}


@dataclass(frozen=True)
class MagnumPlan:
    templates: Mapping[str, TemplatePlan] = frozendict()
    clusters: Mapping[str, ClusterPlan] = frozendict()

    @property
    def faults(self) -> list[Diagnostic]:
        return [fault for cluster in self.clusters.values() for fault in cluster.faults]
