"""Render a status report for a terminal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from oscluster.commands.drift.report import render_entries
from oscluster.commands.status.magnum import render_magnum_status
from oscluster.commands.status.report_types import StatusReport
from oscluster.formatting import escape_control_characters, format_node_ranges
from oscluster.plan.checks.health import is_node_running
from oscluster.review.review import format_count

_COLUMN_TITLES = ("NODE", "STATUS", "ADDRESS", "FLOATING IP", "ZONE", "SERVER")


def render_status(stack_name: str, report: StatusReport) -> str:
    sections: dict[str, Iterable[str]] = {
        "Nodes": _render_node_table(report),
        "Magnum": render_magnum_status(report["magnum"]),
        "Failed": report["dead"].values(),
        "Drift": render_entries(report["drift"]),
        "Stale, until `oscluster roll` replaces them": _render_stale_nodes(report),
        "Unfinished roll": (f"{name}: resumes at `{stage}`" for name, stage in report["unfinished_roll"].items()),
        "Locked by the roll of": report["roll_locks"],
        "Sharing a host": (format_node_ranges(host["nodes"]) for host in report["shared_hosts"]),
        "The next `pulumi up` would": _render_next_update(report),
        "Unmanaged resources that block `pulumi destroy`": _render_blockers(report),
        "Hints": report["hints"],
    }
    paragraphs = [f"{stack_name}: {_format_counts(report)}"]
    for title, section in sections.items():
        if lines := [f"  {escape_control_characters(line)}" for line in section]:
            paragraphs.append("\n".join([f"{title}:", *lines]))
    if report["paste"]:
        title = "To replace the failed servers with `pulumi up`, add to the file (under its `nodes:`, if it has one):"
        paragraphs.append(f"{title}\n{report['paste'].rstrip()}")
    return "\n\n".join(paragraphs)


def _format_counts(report: StatusReport) -> str:
    nodes, clusters, counts = report["nodes"], report["magnum"]["clusters"].values(), []
    if nodes or not clusters:
        running_count = sum(is_node_running(node["status"], report["dead"].get(name)) for name, node in nodes.items())
        counts.append(f"{running_count} of {len(nodes)} nodes running, {len(report['stale'])} stale")
    if clusters:
        complete_count = sum(cluster["status"].endswith(("CREATE_COMPLETE", "UPDATE_COMPLETE")) for cluster in clusters)
        counts.append(f"{complete_count} of {len(clusters)} Magnum clusters complete")
    if report["drift"]:
        counts.append(format_count(len(report["drift"]), "difference") + " in the cloud")
    return ", ".join(counts)


def _render_node_table(report: StatusReport) -> Iterator[str]:
    rows = [list(_COLUMN_TITLES)] if report["nodes"] else []
    for name, node in report["nodes"].items():
        cells = (name, node["status"], node["address"], node["floating_ip"], node["zone"], node["server_id"])
        rows.append([cell or "-" for cell in cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def _render_stale_nodes(report: StatusReport) -> Iterator[str]:
    nodes_by_settings = defaultdict(list)
    for name, settings in report["stale"].items():
        nodes_by_settings[", ".join(settings)].append(name)
    return (f"{format_node_ranges(names)}: {settings}" for settings, names in nodes_by_settings.items())


def _render_next_update(report: StatusReport) -> list[str]:
    update = report["next_up"]
    lines = [f"be rejected: {error}" for error in update["problems"]] or list(_render_changes(report))
    return "\n".join([*lines, *(f"warn: {warning}" for warning in update["warnings"])]).splitlines()


def _render_changes(report: StatusReport) -> Iterator[str]:
    update = report["next_up"]
    nodes_by_action = {"create": update["added"], "remove": update["leaving"], "replace": update["replaced"]}
    changes = [f"{action} {format_node_ranges(nodes)}" for action, nodes in nodes_by_action.items() if nodes]
    yield from changes + report["magnum"]["changes"] or ["create or delete no server"]
    if report["magnum"]["faults"]:
        yield "fail because of Magnum"
    if report["dead"]:
        yield f"fail because of {format_node_ranges(report['dead'])}"


def _render_blockers(report: StatusReport) -> Iterator[str]:
    for blocker in report["blockers"]:
        name = blocker["name"] or blocker["id"]
        yield f"{blocker['kind']} {name} on {blocker['network']}; owner: {blocker['owner']}"
        yield from (f"    {command}" for command in blocker["commands"])
