import sys
from typing import Annotated

from cyclopts import Parameter

from oscluster.commands.export import create_export
from oscluster.export.formats import ExportFormat


def export_nodes(
    export_format: Annotated[ExportFormat, Parameter(name="FORMAT")],
    /,
    *stacks: Annotated[str, Parameter(name="STACK", required=True)],
) -> None:
    """Print a stack's nodes as an Ansible or Kubespray inventory, an SSH config, host keys or a hosts file.

    It reads the outputs of the last `pulumi up`, and needs no stack file. Only `known-hosts` needs the cloud; it
    exits 1 if it lacks a node's keys.

        oscluster export kubespray prod > inventory.yaml

    Parameters
    ----------
    export_format
        The output format.
    stacks
        A stack's name or file. For a cluster of several stacks, name them all.
    """
    result = create_export(stacks, export_format)
    print(result.text, end="", flush=True)
    for note in result.notes:
        print(note, file=sys.stderr)
    if not result.is_complete:
        sys.exit(1)
