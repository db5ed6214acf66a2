import sys
from typing import Annotated

from cyclopts import Parameter

from oscluster.commands.ssh import run_ssh


def connect_to_node(
    stack: Annotated[str, Parameter(name="STACK")],
    node: Annotated[str, Parameter(name="NODE")],
    /,
    *command: Annotated[str, Parameter(name="COMMAND")],
) -> None:
    """Open an SSH session on a node, or run a command there.

    It uses the node's user, the stack's generated key, the bastion or jump host, and the host key from the server's
    console log. The exit code is that of `ssh`.

        oscluster ssh prod workers-0 -- sudo journalctl -u kubelet

    Parameters
    ----------
    stack
        A stack's name or file.
    node
        A node's name or host name.
    command
        A command for the node's shell, after `--`. Default: a login shell.
    """
    sys.exit(run_ssh(stack, node, command))
