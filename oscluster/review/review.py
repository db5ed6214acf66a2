"""The review model: a verdict and its findings, in plain text that each output format escapes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from oscluster.errors import Diagnostic


class Level(IntEnum):
    UNCHANGED = 0
    SAFE = 1
    CAREFUL = 2
    REJECTED = 3
    UNEXPECTED = 4


class Finding(NamedTuple):
    symbol: Literal["+", "-", "!", "~", " "]
    """As in a diff: added, removed, risky, changed, or informational."""
    text: str
    risk: str = ""
    """The reason for level CAREFUL. It must contain no user text, because the verdict is not escaped."""
    loses_data: bool = False
    """Whether a data volume, a Magnum cluster or a quorum is lost."""


@dataclass(frozen=True)
class Review:
    stack: str
    level: Level
    verdict: str
    _: KW_ONLY
    sections: Mapping[str, list[Finding]] = frozendict()
    """The findings by section title. The titles are also JSON keys."""
    added: tuple[str, ...] = ()
    removed_nodes: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    unexpected_steps: tuple[str, ...] = ()
    """Destructive engine steps that the plan did not predict."""
    diagram: str = ""

    @property
    def loses_data(self) -> bool:
        return any(finding.loses_data for findings in self.sections.values() for finding in findings)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Iterable[object], max_count: int = 8) -> str:
    texts = list(dict.fromkeys(map(str, names)))
    return ", ".join(texts[:max_count]) + (f" and {len(texts) - max_count:,} more" if texts[max_count:] else "")


def group_names[Key: Hashable](names: Iterable[str], key: Callable[[str], Key]) -> dict[Key, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def format_rejection(diagnostics: tuple[Diagnostic, ...]) -> str:
    return f"REFUSED: {format_count(len(diagnostics), 'problem')}, so `pulumi up` would change nothing"


def build_rejection_review(stack: str, diagnostics: tuple[Diagnostic, ...]) -> Review:
    """Return the review of a `stack` for which no plan exists."""
    return Review(stack=stack, level=Level.REJECTED, verdict=format_rejection(diagnostics), diagnostics=diagnostics)
