import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oscluster.cli.confirmation import require_confirmation
from oscluster.cli.parameters import Flag
lazy from oscluster.commands.adopt import command
lazy from oscluster.commands.adopt.target import TargetStack


def adopt_cluster(
    stack: str,
    /,
    *,
    heat_stack: str | None = None,
    terraform_state: Path | None = None,
    servers: Annotated[list[str] | None, Parameter(negative=(), consume_multiple=True)] = None,
    cloud: str | None = None,
    dry_run: Flag = False,
    yes: Flag = False,
    release: Flag = False,
) -> None:
    """Import a running cluster, without deleting or restarting anything.

    It writes the stack file from the cloud, or checks an existing one against it. It shows its plan and asks for
    confirmation, and then prints the commands that release the cluster from the old tool.

        oscluster adopt prod --heat-stack k8s --dry-run
        oscluster adopt prod --servers 'masters=k8s-master-*' 'workers=k8s-node-*'

    Parameters
    ----------
    stack
        A new stack's name, or the path of its file.
    heat_stack
        The name or ID of the Heat stack that has the cluster.
    terraform_state
        The Terraform or OpenTofu state file that has the cluster.
    servers
        POOL=GLOB: the servers of a pool, by name. Can be repeated.
    cloud
        The entry of clouds.yaml, for a stack that has none. Default: OS_CLOUD.
    dry_run
        Print the stack file, print the plan on stderr, and change nothing.
    yes
        Do not ask for confirmation. Required without a terminal.
    release
        With `--heat-stack`, after the adoption: make Heat retain every resource when its stack is deleted.
    """
    if sum(map(bool, (heat_stack, terraform_state, servers))) != 1 or (release and not heat_stack):
        message = (
            "Pass one of `--heat-stack`, `--terraform-state` and `--servers`. `--release` requires `--heat-stack`."
        )
        print(message, file=sys.stderr)
        sys.exit(2)
    target = TargetStack.load(stack, cloud)
    terminal = command.Terminal(
        print_message=partial(print, file=sys.stderr if dry_run else sys.stdout, flush=True),
        print_file=_print_file if dry_run else None,
        require_confirmation=partial(require_confirmation, yes=yes),
    )
    if release and heat_stack:
        command.release_heat_stack(target, heat_stack, terminal)
    else:
        options = command.SourceOptions(
            heat_stack=heat_stack, terraform_state=terraform_state, server_selectors=servers or ()
        )
        command.adopt_cluster(target, options, terminal)


def _print_file(text: str) -> None:
    sys.stdout.buffer.write(text.encode())  # A stack file is UTF-8 in every locale.
    sys.stdout.buffer.flush()
