import os
import sys
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from oscluster.cli.output import ask_confirmation, print_styled
from oscluster.cli.parameters import Flag, Pools
from oscluster.cli.signals import handle_termination_as_interrupt
from oscluster.errors import Diagnostic, OsclusterError
lazy from oscluster.commands.roll.roll import Roll
lazy from oscluster.operations.nodes.roll_schedule import RollSelection
lazy from oscluster.stack.deployed_stack import DeployedStack


def roll_nodes(
    stack: str,
    /,
    *nodes: Annotated[str, Parameter(name="NODE")],
    pools: Pools = None,
    reasons: Annotated[list[str] | None, Parameter(name="--reason", negative=())] = None,
    limit: int | None = None,
    dry_run: Flag = False,
    yes: Flag = False,
    unlock: Flag = False,
    forget: Flag = False,
) -> None:
    """Replace the servers of stale nodes in a sliding window.

    Addresses and data volumes stay; root disks do not. It stops at the first failure, and resumes when run again.
    In a terminal it shows its plan and asks for confirmation. Masters and etcd nodes need a `ready` hook.

        oscluster roll prod --pool workers --limit 1

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    nodes
        Replace these nodes, even if they are not stale.
    pools
        Replace only nodes of this pool. Can be repeated.
    reasons
        Replace only nodes that are stale for this setting, such as `image`. Can be repeated.
    limit
        The maximum number of nodes to replace.
    dry_run
        Print the plan, and change nothing.
    yes
        Do not ask for confirmation.
    unlock
        Remove the lock of a roll that was killed on another machine.
    forget
        Replace nothing, and delete the checkpoints that a previous roll left on these nodes.
    """
    if limit is not None and limit < 1:
        raise OsclusterError(Diagnostic(f"`--limit {limit}` would roll nothing", "Pass a limit of at least 1."))
    if forget and dry_run:
        raise OsclusterError(
            Diagnostic(
                "`--forget` cannot be combined with `--dry-run`", "`oscluster status` lists the unfinished nodes."
            )
        )
    handle_termination_as_interrupt()
    selection = RollSelection(nodes, tuple(pools or ()), tuple(reasons or ()), limit)
    roll = Roll(DeployedStack.load(stack), selection, partial(print, flush=True))
    try:
        if forget:
            roll.delete_checkpoints(unlock=unlock)
        elif dry_run:
            roll.print_plan()
        else:
            roll.replace_nodes(_confirm_plan if os.isatty(0) and not yes else print_styled, unlock=unlock)
    except KeyboardInterrupt:
        raise OsclusterError(Diagnostic("the roll was interrupted", "Run it again to resume.")) from None


def _confirm_plan(plan_text: str) -> None:
    print_styled(plan_text, stream=sys.stderr)
    if not ask_confirmation("Replace these servers?"):
        raise OsclusterError(
            Diagnostic("the roll was cancelled, and nothing was changed", "Answer `yes`, or pass `--yes`.")
        )
