"""Run OpenSSH with the user, key, route and host key of a node."""

import shutil
import signal
import subprocess
from collections.abc import Sequence

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value, suggest_names
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.snapshot import StackSnapshot
from oscluster.operations.ssh_config import SshConfigWriter
from oscluster.stack.deployed_stack import DeployedStack


def run_ssh(stack_name: str, node: str, command: Sequence[str]) -> int:
    """Run `command` on `node`, or a login shell without one, and return the exit code of `ssh`."""
    if not (executable := shutil.which("ssh")):
        raise OsclusterError(Diagnostic("`ssh` was not found on PATH", "Install the OpenSSH client."))
    snapshot = StackSnapshot(DeployedStack.load(stack_name))
    node_name = _find_node(snapshot.cluster, node, stack_name)
    with SshConfigWriter(snapshot.stack.cli, is_interactive=True) as writer:
        config = writer.write_config(snapshot.cluster, snapshot.cloud, [node_name])
        with subprocess.Popen([executable, "-F", config, "--", node_name, *command]) as process:
            # Outlive `ssh`, so that the private key is deleted when the terminal closes.
            for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                signal.signal(signal_number, lambda number, _: process.send_signal(number))
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _find_node(cluster: LiveCluster, name_or_hostname: str, stack_name: str) -> str:
    nodes = cluster.plan.previous_record.nodes
    names_by_hostname = {node.server.hostname: name for name, node in nodes.items() if node.server}
    name = name_or_hostname if name_or_hostname in nodes else names_by_hostname.get(name_or_hostname)
    if not name:
        hint = suggest_names(name_or_hostname, nodes) if nodes else f"Run: pulumi up --stack {stack_name}"
        raise OsclusterError(Diagnostic(f"stack {stack_name} has no node {format_value(name_or_hostname)}", hint))
    if (status := cluster.get_status(name)) in ("GONE", "UNBUILT", "SHUTOFF", "SHELVED", "SHELVED_OFFLOADED"):
        raise OsclusterError(Diagnostic(f"{name} is {status}", f"Run: oscluster status {stack_name}"))
    return name
