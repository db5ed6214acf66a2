"""The results as a Markdown report."""

from collections.abc import Callable, Sequence

from .results import (
    BUILD,
    CHILD_PROCESSES,
    COMPARED_ACTIONS,
    DEPLOYED_CLUSTER,
    LAYOUTS,
    MAIN_PROCESS,
    NEW_CLUSTER,
    OSCLUSTER,
    PROFILED_SERVICES,
    RUNNER_TITLES,
    Case,
    Measurement,
    Results,
)
from .targets import evaluate_targets

type CellFormatter = Callable[[Measurement], str]

TARGET_STATUSES = {True: "met", False: "**missed**", None: "not measured"}


def format_seconds(measurement: Measurement) -> str:
    precision = 0 if measurement.seconds >= 100 else 1 if measurement.seconds >= 2 else 2
    return f"{measurement.seconds:.{precision}f}"


def _format_call_counts(measurement: Measurement) -> str:
    return f"{measurement.api_call_count:,} (+{measurement.internal_call_count:,})"


def _format_megabytes(measurement: Measurement) -> str:
    return f"{measurement.peak_memory_bytes / 1e6:,.0f}"


def _format_summary(measurement: Measurement) -> str:
    return f"{format_seconds(measurement)} s, {measurement.api_call_count:,} calls, {_format_megabytes(measurement)} MB"


def render_report(results: Results) -> str:
    sections = {
        "Comparison: seconds": _render_comparison(results, format_seconds),
        "Comparison: API calls (+ calls between services, including Heat's)": (
            _render_comparison(results, _format_call_counts)
        ),
        "Comparison: peak memory in MB (for Heat, only its client)": _render_comparison(results, _format_megabytes),
        "CPU seconds of a build": _render_cpu_profile(results),
        "State size of oscluster": _render_state_sizes(results),
        "Offline commands: seconds": _render_commands(results, LAYOUTS, format_seconds),
        "Online commands": _render_commands(results, (DEPLOYED_CLUSTER, NEW_CLUSTER), _format_summary),
        "Targets": _render_targets(results),
        "Failures": _render_failures(results),
    }
    header = f"On {results.hardware}, shared with the sandbox. The mean boot time is {results.boot_seconds:g} s."
    return "\n\n".join([header, *(f"## {title}\n\n{text}" for title, text in sections.items() if text)]) + "\n"


def get_build_sizes(results: Results) -> list[int]:
    return sorted({case.node_count for case in results.latest if case.action == BUILD})


def _render_comparison(results: Results, formatter: CellFormatter) -> str:
    measured_columns = {(case.action, case.node_count) for case in results.latest if case.subject in RUNNER_TITLES}
    columns = [
        (action, node_count)
        for action in COMPARED_ACTIONS
        for node_count in sorted({node_count for _, node_count in measured_columns})
        if (action, node_count) in measured_columns
    ]
    rows = [
        [title, *(_format_cell(results, Case(runner, *column), formatter) for column in columns)]
        for runner, title in RUNNER_TITLES.items()
    ]
    header = ["", *(f"{action.capitalize()}, {node_count}" for action, node_count in columns)]
    return _render_table(header, [row for row in rows if any(row[1:])])


def _render_cpu_profile(results: Results) -> str:
    processes = (*PROFILED_SERVICES, MAIN_PROCESS, CHILD_PROCESSES)
    rows = [
        [title, str(node_count), format_seconds(build), *(f"{build.cpu_seconds[name]:.0f}" for name in processes)]
        for node_count in get_build_sizes(results)
        for runner, title in RUNNER_TITLES.items()
        if (build := results.find_success(runner, BUILD, node_count)) and build.cpu_seconds
    ]
    return _render_table(["", "Nodes", "Wall time", *map(str.capitalize, processes)], rows)


def _render_commands(results: Results, subjects: Sequence[str], formatter: CellFormatter) -> str:
    cases = [case for case in results.latest if case.subject in subjects]
    sizes = sorted({case.node_count for case in cases})
    rows = [
        [f"`{action}`", subject, *(_format_cell(results, Case(subject, action, size), formatter) for size in sizes)]
        for subject, action in dict.fromkeys((case.subject, case.action) for case in cases)
    ]
    return _render_table(["Command", "Input", *(f"{size:,} nodes" for size in sizes)], rows)


def _render_state_sizes(results: Results) -> str:
    rows = []
    for node_count in get_build_sizes(results):
        if build := results.find_success(OSCLUSTER, BUILD, node_count):
            byte_cells = [f"{build.state_bytes:,}", f"{build.state_bytes / node_count:,.0f}"]
            resource_cells = [f"{build.state_resource_count:,}", f"{build.state_resource_count / node_count:.1f}"]
            rows.append([str(node_count), *byte_cells, *resource_cells])
    return _render_table(["Nodes", "Bytes", "Bytes per node", "Resources", "Resources per node"], rows)


def _render_targets(results: Results) -> str:
    rows = []
    for target in evaluate_targets(results):
        value = "" if target.value is None else f"{target.value:.3g}"
        rows.append([target.name, f"{target.limit:.3g}", value, target.details, TARGET_STATUSES[target.is_met]])
    return _render_table(["Target", "Limit", "Value", "Details", "Status"], rows)


def _render_failures(results: Results) -> str:
    """Return the failures as an indented code block, so that command output is not parsed as Markdown."""
    return "\n".join(f"    {failure.case}: {' '.join(failure.error.split())}" for failure in results.failures)


def _format_cell(results: Results, case: Case, formatter: CellFormatter) -> str:
    if not (measurement := results.latest.get(case)):
        return ""
    return "failed" if measurement.error else formatter(measurement)


def _render_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
