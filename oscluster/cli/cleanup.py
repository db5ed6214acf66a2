import sys

from oscluster.cli.confirmation import confirm_plan
from oscluster.cli.output import print_styled
from oscluster.cli.parameters import Flag
lazy from oscluster.commands.cleanup import Cleanup, format_remaining_blockers
lazy from oscluster.stack.connected_stack import ConnectedStack


def clean_up_stack(stack: str, /, *, dry_run: Flag = False, yes: Flag = False, unlock: Flag = False) -> None:
    """Delete the load balancers, ports and routes that workloads left on a stack's own networks and router.

    They block `pulumi destroy`. It deletes no volume or floating IP, and exits 3 if a blocker remains.

        oscluster cleanup dev && pulumi destroy -s dev

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    dry_run
        Print the plan, and change nothing.
    yes
        Do not ask for confirmation. Required without a terminal.
    unlock
        Remove the lock of a command that was killed on another machine.
    """
    cleanup = Cleanup(ConnectedStack(stack))
    if not dry_run:
        cleanup.check_unprotected()
    if not cleanup.planned_blockers:
        print("Nothing to delete.")
    elif confirm_plan(cleanup.format_plan(), "Delete these resources?", dry_run=dry_run, yes=yes):
        cleanup.apply(print_styled, unlock=unlock)
    if remaining := [blocker for blocker in cleanup.blockers if not (dry_run and blocker.removal)]:
        print(format_remaining_blockers(remaining))
        sys.exit(3)
