import json
import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from oscluster.cli.parameters import Flag
from oscluster.errors import OsclusterError
lazy from oscluster.commands.status.report import fetch_statuses, is_healthy
lazy from oscluster.commands.status.text import render_status


def show_status(
    *stacks: Annotated[str, Parameter(name="STACK", required=True)],
    format: Literal["text", "json"] = "text",
    check: Flag = False,
) -> None:
    """Show the current status of a stack's nodes, and the pending changes.

    It lists failed nodes with the lines that replace them, stale nodes, drift, nodes of a pool on one host, what the
    next `pulumi up` would do, and the unmanaged resources that block a destroy. It changes nothing.

        oscluster status prod staging

    Parameters
    ----------
    stacks
        A stack's name, or the path of its file.
    format
        JSON is a map by stack name.
    check
        Exit 3 if a node is not running, a Magnum cluster has failed, a roll is unfinished, or there is drift.
    """
    reports, diagnostics = fetch_statuses(stacks)
    if format == "json":
        print(json.dumps(reports, indent=2))
    elif reports:
        print("\n\n".join(render_status(name, report) for name, report in reports.items()))
    if diagnostics:
        raise OsclusterError(*diagnostics)
    if check and not all(map(is_healthy, reports.values())):
        sys.exit(3)
