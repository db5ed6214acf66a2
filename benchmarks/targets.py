"""The performance targets, each with its limit and its value in one run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .results import (
    ADD_NODE,
    ADOPT,
    BUILD,
    DEPLOYED_CLUSTER,
    DESTROY,
    DIRECT_API,
    HEAT,
    LAYOUTS,
    NEW_CLUSTER,
    OSCLUSTER,
    PREVIEW,
    REMOVE_NODE,
    ROLL,
    RUNNER_TITLES,
    TOFU,
    TOFU_TUNED,
    Measurement,
    Results,
)

OVERHEAD_CASES = ((BUILD, 30), (BUILD, 100), (ROLL, 31), (ADD_NODE, 100), (REMOVE_NODE, 100), (DESTROY, 100))
"""The overhead is the time above that of direct API calls."""
OFFLINE_COMMANDS = ("validate", "show", "diff")


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    limit: float
    value: float | None = None
    """None if the run lacks a required measurement."""
    details: str = ""

    @property
    def is_met(self) -> bool | None:
        return None if self.value is None else self.value <= self.limit


def evaluate_targets(results: Results) -> Iterator[Target]:
    yield from _evaluate_comparison(results)
    yield from _evaluate_offline_commands(results)
    yield from _evaluate_new_cluster(results)


def _evaluate_comparison(results: Results) -> Iterator[Target]:
    for action, node_count in OVERHEAD_CASES:
        name = f"Overhead of {action}, {node_count} nodes / the best peer's"
        measurement, floor = (results.find_success(runner, action, node_count) for runner in (OSCLUSTER, DIRECT_API))
        peer = _find_fastest_peer(results, action, node_count) if floor else None
        yield _evaluate_ratio(name, 1 / 2, measurement, peer, excluded_seconds=floor.seconds if floor else 0)
    for node_count, runner, limit in ((30, DIRECT_API, 1.2), (100, HEAT, 1 / 2)):
        measurement, baseline = (results.find_success(each, BUILD, node_count) for each in (OSCLUSTER, runner))
        yield _evaluate_ratio(f"Build {node_count} / {RUNNER_TITLES[runner]}", limit, measurement, baseline)
    preview = results.find_success(OSCLUSTER, PREVIEW, 100)
    yield _evaluate_ratio("Preview 100 / the fastest peer", 0.4, preview, _find_fastest_peer(results, PREVIEW, 100))
    yield _evaluate_program_calls(results)
    yield _evaluate_ratio(
        "Adopt 100 / OpenTofu's fastest import",
        1 / 2,
        results.find_success(OSCLUSTER, ADOPT, 100),
        _find_fastest(results, (TOFU, TOFU_TUNED), ADOPT, 100),
    )
    for command in ("drift", "status"):
        yield _evaluate_ratio(
            f"`{command}` at 100 / the fastest `tofu plan`",
            1 / 5,
            results.find_success(DEPLOYED_CLUSTER, command, 100),
            _find_fastest(results, (TOFU, TOFU_TUNED), PREVIEW, 100),
        )


def _evaluate_program_calls(results: Results) -> Target:
    call_counts = {
        case.node_count: measurement.program_call_count
        for case, measurement in results.successes.items()
        if (case.subject, case.action) == (OSCLUSTER, PREVIEW)
    }
    return Target(
        name="API calls of the Pulumi program in a preview",
        limit=20,
        value=max(call_counts.values()) if 100 in call_counts else None,
        details=", ".join(f"{call_counts[node_count]} at {node_count} nodes" for node_count in sorted(call_counts)),
    )


def _evaluate_offline_commands(results: Results) -> Iterator[Target]:
    for command in OFFLINE_COMMANDS:
        for layout in LAYOUTS:
            for large_count, small_count, limit in ((1000, 4, 2), (10_000, 1000, 10)):
                name = f"`{command}`, {layout}: {large_count:,} nodes / {small_count:,}"
                large, small = (results.find_success(layout, command, count) for count in (large_count, small_count))
                yield _evaluate_ratio(name, limit, large, small)
    imports_by_case = {
        case: measurement.sdk_imports
        for case, measurement in results.successes.items()
        if case.action in OFFLINE_COMMANDS and measurement.sdk_imports is not None
    }
    sdk_imports = sorted({*modules for modules in imports_by_case.values()})
    is_conclusive = sdk_imports or {case.action for case in imports_by_case} == set(OFFLINE_COMMANDS)
    yield Target(
        name=f"Imports of Pulumi or openstacksdk by {', '.join(OFFLINE_COMMANDS)}",
        limit=0,
        value=len(sdk_imports) if is_conclusive else None,
        details=", ".join(sdk_imports),
    )


def _evaluate_new_cluster(results: Results) -> Iterator[Target]:
    small, large = (results.find_success(NEW_CLUSTER, "preview", node_count) for node_count in (100, 1000))
    yield _evaluate_ratio("`oscluster preview`: 1,000 new nodes / 100", 12, large, small)
    memory_gb = large.peak_memory_bytes / 1e9 if large else None
    yield Target(name="`oscluster preview` of 1,000 new nodes: GB of memory", limit=1, value=memory_gb)


def _find_fastest_peer(results: Results, action: str, node_count: int) -> Measurement | None:
    """Return the fastest peer, or None if Heat or tuned OpenTofu, which could be faster, is missing."""
    if not all(results.find_success(peer, action, node_count) for peer in (HEAT, TOFU_TUNED)):
        return None
    return _find_fastest(results, (HEAT, TOFU_TUNED, TOFU), action, node_count)


def _find_fastest(results: Results, runners: Iterable[str], action: str, node_count: int) -> Measurement | None:
    measurements = filter(None, (results.find_success(runner, action, node_count) for runner in runners))
    return min(measurements, key=lambda measurement: measurement.seconds, default=None)


def _evaluate_ratio(
    name: str, limit: float, measurement: Measurement | None, baseline: Measurement | None, excluded_seconds: float = 0
) -> Target:
    if not measurement or not baseline or baseline.seconds <= excluded_seconds:
        return Target(name=name, limit=limit)
    suffix = f" ({baseline.case.subject})" if baseline.case.subject != measurement.case.subject else ""
    return Target(
        name=name,
        limit=limit,
        value=(measurement.seconds - excluded_seconds) / (baseline.seconds - excluded_seconds),
        details=f"{measurement.seconds:.2f} s, {baseline.seconds:.2f} s{suffix}",
    )
