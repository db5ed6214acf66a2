"""Read the stack outputs and the host keys for `oscluster export`."""

import json
from collections.abc import Iterable, Mapping

from oscluster.errors import Diagnostic
from oscluster.export.formats import FORMATS_WITH_LABELS, ExportFormat, ExportResult, export_stacks
from oscluster.export.hosts import read_hosts
from oscluster.export.output_types import StackOutputs
from oscluster.export.ssh import render_known_hosts
from oscluster.formatting import format_node_ranges
from oscluster.project.stack_files import find_project_root, resolve_stack_name
from oscluster.stack.pending_outputs import merge_pending_outputs
from oscluster.stack.pulumi_cli import PulumiCli
lazy from oscluster.cloud.connection import connect_to_stack_cloud
lazy from oscluster.cloud.host_keys import fetch_host_keys


def create_export(stacks: Iterable[str], export_format: ExportFormat) -> ExportResult:
    outputs_by_stack = read_stack_outputs(stacks, export_format)
    if export_format == "known-hosts":
        return _export_known_hosts(outputs_by_stack)
    return export_stacks(export_format, outputs_by_stack)


def _export_known_hosts(outputs_by_stack: Mapping[str, StackOutputs]) -> ExportResult:
    text, notes = "", []
    for stack, outputs in outputs_by_stack.items():
        server_ids = {host.node_name: host.node["id"] for host in read_hosts({stack: outputs})}
        config = PulumiCli(stack, find_project_root()).read_config(show_secrets=True)
        settings = {key.removeprefix("openstack:"): config[key] for key in config if key.startswith("openstack:")}
        keys = fetch_host_keys(connect_to_stack_cloud(settings), server_ids.values())
        text += render_known_hosts(keys)
        if nodes := [name for name, server_id in server_ids.items() if not keys[server_id]]:
            message = f"found no host key for {format_node_ranges(nodes)} of stack {stack}"
            hint = "cloud-init prints the keys when the first boot ends. To check: openstack console log show SERVER"
            notes.append(Diagnostic(message, hint))
    return ExportResult(text=text, notes=tuple(notes), is_complete=not notes)


def read_stack_outputs(stacks: Iterable[str], export_format: ExportFormat) -> dict[str, StackOutputs]:
    """Return the outputs of each name or path in `stacks`, by stack name."""
    root = find_project_root()
    return {name: _read_outputs(PulumiCli(name, root), export_format) for name in map(resolve_stack_name, stacks)}


def _read_outputs(cli: PulumiCli, export_format: ExportFormat) -> StackOutputs:
    """Return the stack outputs. Decrypt them only if the export includes a secret, since that needs the stack's key."""
    outputs: StackOutputs = json.loads(cli.run("stack", "output", "--json"))
    if export_format in FORMATS_WITH_LABELS and '"[secret]"' in json.dumps(outputs.get("nodes")):
        outputs = json.loads(cli.run("stack", "output", "--json", "--show-secrets"))
    return merge_pending_outputs(cli.stack, outputs)
