"""Report planned changes that the engine skipped. The program cannot read the `--target` and `--exclude` options."""

from collections.abc import Mapping

import pulumi

from oscluster.export.output_types import NodeOutput
from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan


def warn_about_skipped_replacements(plan: Plan, nodes: Mapping[str, NodeOutput]) -> None:
    """Warn about each node that `plan` replaces, and whose entry in the output `nodes` has the old server's ID."""
    skipped_nodes = [
        name
        for name in plan.replaced_nodes
        if name in nodes and (server := plan.previous_record.nodes[name].server) and nodes[name]["id"] == server.id
    ]
    if skipped_nodes:
        pulumi.log.warn(
            f"Not replaced, because of `--target` or `--exclude`: {format_node_ranges(skipped_nodes)}\n"
            "    The next `pulumi up` without these options replaces them."
        )
