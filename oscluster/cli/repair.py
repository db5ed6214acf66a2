from functools import partial

from oscluster.cli.output import ask_confirmation
from oscluster.cli.parameters import Flag
lazy from oscluster.commands.repair.confirmation import run_repair


def repair_stack(stack: str, /, *, yes: Flag = False, unlock: Flag = False) -> None:
    """Import the resources that a killed run created into the state.

    It shows its plan and asks for confirmation. It backs up the state, and deletes nothing in the cloud.

        oscluster repair prod && pulumi up -s prod

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    yes
        Do not ask for confirmation.
    unlock
        Remove a lock acquired on another host. First verify that its run has exited.
    """
    is_repaired = run_repair(stack, partial(print, flush=True), None if yes else ask_confirmation, unlock=unlock)
    print("Repaired. Run `pulumi up` to complete the interrupted update." if is_repaired else "Nothing to repair.")
