"""What every source yields."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oscluster.convert.common.stack_config import normalize_name

type PoolPath = tuple[str, ...]
"""The source's names for a pool, outermost first."""

# Generic names that do not identify a pool.
_GENERIC_NAME_PATTERN = re.compile(r"|this|main|default|compute|server|servers|instance|instances|vm|vms|group", re.I)


@dataclass(frozen=True, kw_only=True)
class SourceServer:
    id: str
    pool: str
    index: int | None = None
    """Its index in the source's group, if it has one."""
    user_data: str | None = field(default=None, repr=False)
    """Empty if the server has none, and None if the source does not reveal it."""


@dataclass(frozen=True, kw_only=True)
class Source:
    description: str
    servers: Sequence[SourceServer]
    owned_ids: frozenset[str] | None = None
    """The IDs of the resources that the source created. None if no tool owns the cluster."""
    resource_names: Mapping[str, str] = frozendict()
    """The source's own name for each ID, which is often shorter than the name in the cloud."""
    unsupported_types: Sequence[str] = ()
    """The source's type of each of its cloud resources that discovery does not read."""
    release_commands: Sequence[str] = ()
    """The shell commands after which the old tool no longer deletes or changes the resources."""
    warnings: Sequence[str] = ()

    def owns(self, resource_id: str) -> bool:
        return self.owned_ids is None or resource_id in self.owned_ids


def split_trailing_number(name: str) -> tuple[str, int | None]:
    """Return `name` without its trailing number, and that number: `master-2` is `("master", 2)`."""
    match = re.fullmatch(r"(.*?)[-_.]?([0-9]{1,6})", name)
    return (match[1], int(match[2])) if match else (name, None)


def name_pools(paths: Sequence[PoolPath]) -> Mapping[PoolPath, str]:
    """Return a unique pool name for each of `paths`: its last specific segment, or all of them if that is ambiguous."""
    segments = {
        path: [segment for segment in path if not _GENERIC_NAME_PATTERN.fullmatch(segment)] or ["nodes"]
        for path in paths
    }
    last_segment_counts = Counter(specific[-1] for specific in segments.values())
    names: dict[PoolPath, str] = {}
    for path, specific in segments.items():
        name = specific[-1] if last_segment_counts[specific[-1]] == 1 else "-".join(specific)
        names[path] = normalize_name(name, names.values())
    return names
