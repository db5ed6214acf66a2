"""The Magnum resources of a stack. Offline, a template's name and version replace its ID."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TemplateRecord:
    versions: Mapping[str, str]
    """The template ID for each digest of the settings."""
    settings: Mapping[str, str]
    """The settings of the latest version."""


@dataclass(frozen=True)
class SizeRecord:
    desired_count: int
    """The count in the stack file at the last update."""
    stored_count: int
    """The count in the state's outputs."""
    min_count: int = 0
    max_count: int | None = None
    has_bounds: bool = False
    """Whether a node group has `min_count` or `max_count`."""


@dataclass(frozen=True)
class NodeGroupRecord:
    immutable_settings: Mapping[str, str]
    """The settings that cannot change, by their key in the file."""
    size: SizeRecord
    id: str = ""
    is_unread: bool = False
    """The wait after its create failed, so the state has its ID but none of its computed outputs."""


@dataclass(frozen=True)
class ClusterRecord:
    immutable_settings: Mapping[str, str]
    size: SizeRecord
    template: str
    """The value of `template` in the stack file."""
    template_id: str
    """The template ID in the state's outputs."""
    existing_template_id: str = ""
    """The ID that `template` resolved to, if the stack does not manage it."""
    groups: Mapping[str, NodeGroupRecord] = frozendict()
    id: str = ""
    is_unread: bool = False


@dataclass(frozen=True)
class MagnumRecord:
    templates: Mapping[str, TemplateRecord] = frozendict()
    clusters: Mapping[str, ClusterRecord] = frozendict()
    unencrypted_labels: Mapping[str, Mapping[str, str]] = field(default=frozendict(), repr=False)
    """By Magnum's ID, the `labels` output of each resource whose `labels` input has a secret in clear."""
