"""The `oscluster` command. A command's module is imported only when it runs, so that offline commands start fast."""

import os
import signal
import sys
lazy from importlib.metadata import version

from cyclopts import App

from oscluster.errors import OsclusterError
from oscluster.tuning import reduce_gc_frequency

# The summaries are here so that `--help` imports no command.
COMMANDS = {
    "init": ("init:init_project", "Write a new project, configured for a cloud or for the sandbox."),
    "validate": ("validate:validate_stacks", "Check stack files."),
    "show": ("show:show_cluster", "Show the cluster that a stack file describes."),
    "diff": ("diff:diff_stacks", "Review an edit, with no cloud or state."),
    "preview": ("preview:preview_stack", "Review what `pulumi up` would do."),
    "status": ("status:show_status", "Show the health of a stack's nodes."),
    "drift": ("drift:show_drift", "List or correct changes that were made outside Pulumi."),
    "roll": ("roll:roll_nodes", "Replace stale nodes in batches."),
    "heal": ("heal:heal_nodes", "Reboot, and if necessary replace, failed nodes."),
    "accept": ("accept:accept_settings", "Keep servers that are stale for a setting."),
    "stop": ("power:stop_nodes", "Shut down or shelve a stack's servers."),
    "start": ("power:start_nodes", "Start a stack's stopped or shelved servers."),
    "cleanup": ("cleanup:clean_up_stack", "Delete what workloads left on a stack's networks, before `destroy`."),
    "repair": ("repair:repair_stack", "Import what a killed run created into the state."),
    "export": ("export:export_nodes", "Print a stack's nodes for Ansible, Kubespray, SSH or /etc/hosts."),
    "ssh": ("ssh:connect_to_node", "Open an SSH session on a node, or run a command there."),
    "adopt": ("adopt:adopt_cluster", "Import a running cluster from Heat, Terraform or plain servers."),
    "convert": ("convert:convert_cluster", "Print a stack file for another tool's cluster."),
    "sandbox": ("sandbox:app", "Run a real OpenStack on this machine."),
    "schema": ("schema:print_schema", "Print the JSON Schema of a stack file."),
    "completion": ("completion:print_completion", "Print a shell's completion script."),
}
HELP = """Build the machines of a cluster on OpenStack, and change them safely.

A typical sequence of commands:
    oscluster init my-cluster --cloud mycloud
    oscluster diff --base main
    pulumi up --stack dev
    oscluster export ansible dev > inventory.yaml

`oscluster COMMAND --help` describes each command.
"""


def _get_version() -> str:
    return version("oscluster")


def _create_app(*, with_summaries: bool) -> App:
    """Return the root app. Use `with_summaries` only for its own help: a summary overrides a command's help."""
    root_app = App(name="oscluster", help=HELP, version=_get_version)
    if with_summaries:
        root_app.help_format = "plaintext"  # importing the Markdown parser would add a third to its time
    for index, (name, (target, summary)) in enumerate(COMMANDS.items()):
        root_app.command(f"oscluster.cli.{target}", name=name, help=summary if with_summaries else None, sort_key=index)
    return root_app


app = _create_app(with_summaries=False)


def main() -> None:
    reduce_gc_frequency()
    root_app = app if COMMANDS.keys() & sys.argv[1:] else _create_app(with_summaries=True)
    try:
        try:
            root_app(sys.argv[1:])
        finally:
            # A write error in the interpreter's final flush could not be caught.
            sys.stdout.flush()
    except OsclusterError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        # The buffered output must not fail again at exit.
        sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        sys.exit(f"{error.filename or 'oscluster'}: {error.strerror or error}")
