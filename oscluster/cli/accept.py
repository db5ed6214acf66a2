import os
from typing import Annotated

from cyclopts import Parameter

from oscluster.cli.confirmation import confirm_plan
from oscluster.cli.output import print_styled
from oscluster.cli.parameters import Flag, Pools
lazy from oscluster.commands.accept import Acceptance, check_settings
lazy from oscluster.operations.nodes.roll_schedule import RollSelection
lazy from oscluster.stack.deployed_stack import DeployedStack


def accept_settings(
    stack: str,
    /,
    *nodes: Annotated[str, Parameter(name="NODE")],
    settings: Annotated[list[str], Parameter(name="--setting", negative=())],
    pools: Pools = None,
    dry_run: Flag = False,
    yes: Flag = False,
    unlock: Flag = False,
) -> None:
    """Keep the servers that are stale for a setting, so that no roll replaces them for it.

    The servers do not get the file's value. They are stale again when that value next changes.

        oscluster accept prod --setting user_data

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    nodes
        Only these nodes. Default: every node that is stale for the setting.
    settings
        A setting as `oscluster status` names it, such as `user_data` or `key`. Can be repeated.
    pools
        Only nodes of this pool. Can be repeated.
    dry_run
        Print the plan, and change nothing.
    yes
        Do not ask for confirmation in a terminal.
    unlock
        Remove the lock of a command that was killed on another machine.
    """
    check_settings(settings)
    acceptance = Acceptance(DeployedStack.load(stack), settings, RollSelection(nodes, tuple(pools or ())))
    if not acceptance.settings_by_node:
        print("Nothing to accept.")
    elif confirm_plan(acceptance.format_plan(), "Accept these settings?", dry_run=dry_run, yes=yes or not os.isatty(0)):
        acceptance.apply(print_styled, unlock=unlock)
