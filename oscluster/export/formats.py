"""The formats of `oscluster export`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from shlex import quote
from typing import Literal

from oscluster.errors import Diagnostic
from oscluster.export.ansible import render_inventory, render_kubespray_inventory
from oscluster.export.etc_hosts import render_etc_hosts
from oscluster.export.hosts import Host, read_hosts
from oscluster.export.kubespray import list_outdated_stacks
from oscluster.export.output_types import StackOutputs
from oscluster.export.ssh import render_ssh_config

ExportFormat = Literal["ansible", "kubespray", "ssh-config", "hosts", "known-hosts"]
FORMATS_WITH_LABELS = ("ansible", "kubespray")

_RENDERERS: dict[ExportFormat, Callable[[Sequence[Host]], str]] = {
    "ansible": render_inventory,
    "ssh-config": render_ssh_config,
    "hosts": lambda hosts: render_etc_hosts(host.node for host in hosts),
}


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    text: str
    notes: tuple[Diagnostic, ...]
    is_complete: bool = True


def export_stacks(export_format: ExportFormat, outputs_by_stack: Mapping[str, StackOutputs]) -> ExportResult:
    """Render the nodes of all stacks in `export_format`, with notes on what SSH access still requires."""
    hosts = read_hosts(outputs_by_stack)
    notes = [_create_key_note(stack) for stack, outputs in outputs_by_stack.items() if "ssh_private_key" in outputs]
    if pools := dict.fromkeys(host.node["pool"] for host in hosts if not host.ssh_user):
        message = f"cannot infer the SSH user from the image name for {', '.join(pools)}"
        notes.append(Diagnostic(message, "Set `ssh.user`, or the pool's `ssh_user`, and run `pulumi up`."))
    if export_format == "kubespray":
        text = render_kubespray_inventory(hosts, list(outputs_by_stack.values()))
        notes += list_outdated_stacks(outputs_by_stack)
    else:
        text = _RENDERERS[export_format](hosts)
    return ExportResult(text=text, notes=() if export_format == "hosts" else tuple(notes))


def _create_key_note(stack: str) -> Diagnostic:
    path = f"~/.ssh/{quote(f'oscluster-{PurePath(stack).name}')}"
    # `set -C` prevents writing to an existing file, whose mode the umask would not change.
    command = f"umask 077; set -C; pulumi stack output ssh_private_key --show-secrets --stack {quote(stack)} > {path}"
    return Diagnostic(
        f"the SSH private key of stack {stack} is in its state; to use it", f"({command})\nssh-add {path}"
    )
