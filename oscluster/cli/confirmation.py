"""The plan and the confirmation prompt of a command that deletes or restarts something."""

import os
import sys

from oscluster.cli.output import ask_confirmation, print_styled
from oscluster.errors import Diagnostic, OsclusterError


def require_confirmation(question: str, *, yes: bool) -> None:
    """Raise unless `yes` is true, or the user answers `question` with yes in a terminal."""
    if not yes and not (os.isatty(0) and ask_confirmation(question)):
        raise OsclusterError(Diagnostic("nothing was changed", "Answer `yes` in a terminal, or pass `--yes`."))


def confirm_plan(plan_text: str, question: str, *, dry_run: bool, yes: bool) -> bool:
    """Print `plan_text`, and return whether to apply it: False for `dry_run`. Raise if it is not confirmed."""
    is_interactive = os.isatty(0) and not (yes or dry_run)
    # The plan must be visible beside the prompt, also when stdout is redirected.
    print_styled(plan_text, stream=sys.stderr if is_interactive else sys.stdout)
    if not dry_run:
        require_confirmation(question, yes=yes)
    return not dry_run
