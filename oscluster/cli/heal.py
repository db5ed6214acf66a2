import sys

from oscluster.cli.confirmation import confirm_plan
from oscluster.cli.output import print_diagnostics, print_styled
from oscluster.cli.parameters import Flag
from oscluster.cli.signals import handle_termination_as_interrupt
lazy from oscluster.commands.heal.heal import Heal
lazy from oscluster.stack.deployed_stack import DeployedStack


def heal_nodes(stack: str, /, *, dry_run: Flag = False, yes: Flag = False, unlock: Flag = False) -> None:
    """Reboot the nodes that have failed or do not pass `ready`, and replace those that stay so.

    It changes no stopped server, replaces no master or etcd node that is running, and does nothing if over 40% of a
    pool looks failed. It exits 3 if it leaves a failed node.

        oscluster heal prod --yes

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    dry_run
        Run the `ready` hooks, print the plan, and change nothing.
    yes
        Do not ask for confirmation. Required without a terminal.
    unlock
        Remove the lock of a command that was killed on another machine.
    """
    handle_termination_as_interrupt()
    heal = Heal(DeployedStack.load(stack), print_styled, unlock=unlock)
    if plan_text := heal.format_plan():
        if confirm_plan(plan_text, "Heal these nodes?", dry_run=dry_run, yes=yes):
            heal.apply()
    elif not heal.list_skip_reasons():
        print("Nothing to heal.")
    if skip_reasons := heal.list_skip_reasons():
        print_diagnostics(skip_reasons)
        sys.exit(3)
