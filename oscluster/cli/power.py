import os

from oscluster.cli.confirmation import confirm_plan
from oscluster.cli.output import print_styled
from oscluster.cli.parameters import Flag, Pools
lazy from oscluster.commands.power import PowerChange
lazy from oscluster.operations.power import RUNNING, SHELVED, STOPPED
lazy from oscluster.stack.connected_stack import ConnectedStack


def stop_nodes(
    stack: str,
    /,
    *,
    pools: Pools = None,
    shelve: Flag = False,
    dry_run: Flag = False,
    yes: Flag = False,
    unlock: Flag = False,
) -> None:
    """Shut down a stack's servers: workers first, then masters, then etcd.

    Disks and addresses stay, and `pulumi up` leaves the servers stopped. It runs no hooks.

        oscluster stop dev --shelve --yes

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    pools
        Stop only this pool. Can be repeated.
    shelve
        Also release the servers' hosts. Many clouds bill a stopped server, but not a shelved one.
    dry_run
        Print the plan, and change nothing.
    yes
        Do not ask for confirmation. Required without a terminal.
    unlock
        Remove the lock of a command that was killed on another machine.
    """
    target = SHELVED if shelve else STOPPED
    change = PowerChange(ConnectedStack(stack), pools or (), target)
    if not change.stages:
        print(f"Nothing to {target.verb}.")
    elif confirm_plan(change.format_plan(), f"{target.verb.capitalize()} these servers?", dry_run=dry_run, yes=yes):
        change.apply(print_styled, unlock=unlock)


def start_nodes(
    stack: str, /, *, pools: Pools = None, dry_run: Flag = False, yes: Flag = False, unlock: Flag = False
) -> None:
    """Start a stack's stopped or shelved servers: etcd first, then masters, then workers.

        oscluster start dev

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    pools
        Start only this pool. Can be repeated.
    dry_run
        Print the plan, and change nothing.
    yes
        Do not ask for confirmation in a terminal.
    unlock
        Remove the lock of a command that was killed on another machine.
    """
    change = PowerChange(ConnectedStack(stack), pools or (), RUNNING)
    if not change.stages:
        print("Nothing to start.")
    elif confirm_plan(change.format_plan(), "Start these servers?", dry_run=dry_run, yes=yes or not os.isatty(0)):
        change.apply(print_styled, unlock=unlock)
