"""Show the plan of `oscluster repair`, confirm it, and apply it."""

from collections.abc import Callable

from oscluster.commands.repair.corrupt_state import remove_empty_attributes
from oscluster.commands.repair.repair import Repair
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.pulumi_cli import CorruptStateError


def run_repair(
    name_or_path: str, print_message: Callable[[str], None], confirm: Callable[[str], bool] | None, *, unlock: bool
) -> bool:
    """Repair the stack, and return whether it needed a repair. If `confirm` is None, do not prompt."""
    repair = _plan_repair(name_or_path, print_message)
    if repair.change_descriptions:
        print_message("\n".join(repair.change_descriptions))
        for owner in () if unlock else repair.remote_lock_owners:
            if not (confirm and confirm(f"The lock belongs to another host. Has the run of {owner} exited?")):
                hint = "If it has exited, run this command again with `--unlock`. Nothing was changed."
                raise OsclusterError(Diagnostic(f"the run of {owner} may still be in progress", hint))
        if confirm:
            if not confirm("Repair the state?"):
                raise OsclusterError(Diagnostic("nothing was changed", "To repair, answer `yes` or pass `--yes`."))
            repair.check_state_unchanged()
        repair.apply(print_message)
    if repair.state_repair.unresolved_diagnostics:
        raise OsclusterError(*repair.state_repair.unresolved_diagnostics)
    return bool(repair.change_descriptions)


def _plan_repair(name_or_path: str, print_message: Callable[[str], None]) -> Repair:
    try:
        return Repair(DeployedStack.load(name_or_path))
    except CorruptStateError as error:
        for path in remove_empty_attributes(error.cli):
            print_message(f"Removed {path}, which the run left empty")
        return Repair(DeployedStack.load(name_or_path))
