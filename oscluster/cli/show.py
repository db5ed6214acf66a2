from typing import Annotated, Literal

from cyclopts import Parameter

from oscluster.cli.output import print_json, print_styled, print_warnings
from oscluster.commands.diff.files import plan_offline
from oscluster.project.stack_files import locate_stack
from oscluster.review.render.cluster_json import serialize_cluster
from oscluster.review.render.diagram import render_diagram
from oscluster.review.render.overview import render_overview


def show_cluster(
    stack: Annotated[str, Parameter(name="STACK")], /, *, format: Literal["text", "json", "mermaid"] = "text"
) -> None:
    """Print the cluster that a stack file describes, and the quota that it needs.

    Needs no cloud or state, so zones are those of a new cluster.

        oscluster show prod --format mermaid

    Parameters
    ----------
    stack
        A stack's name, or the path of a stack file.
    format
        Tables by pool, JSON with every node, or a diagram.
    """
    plan = plan_offline(*locate_stack(stack))
    if format == "json":
        print_json(serialize_cluster(plan))
    elif format == "mermaid":
        print(render_diagram(plan))
    else:
        for line, style in render_overview(plan):
            print_styled(line, style)
    print_warnings(plan.warnings)
