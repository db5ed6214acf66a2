import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from oscluster.cli.confirmation import require_confirmation
from oscluster.cli.output import print_json
from oscluster.cli.parameters import Flag
from oscluster.errors import Diagnostic, OsclusterError
lazy from oscluster.commands.drift.detection import StackDrift, detect_stacks_drift
lazy from oscluster.commands.drift.fix import fix_drift, render_fix_plan
lazy from oscluster.commands.drift.report import render_markdown, render_text, serialize_drift
lazy from oscluster.plan.drift.model import Drift

type DriftFormat = Literal["text", "markdown", "json"]
type DriftResult = tuple[Mapping[str, Sequence[Drift]], list[Diagnostic]]


def show_drift(
    *stacks: Annotated[str, Parameter(name="STACK", required=True)],
    format: DriftFormat = "text",
    fix: Flag = False,
    dry_run: Flag = False,
    yes: Flag = False,
    unlock: Flag = False,
) -> None:
    """List the differences between the cloud and the stack file as it was last deployed.

    Exits 3 if a difference remains. Without `--fix` it changes nothing, and needs no lock.

        oscluster drift prod staging

    Parameters
    ----------
    stacks
        A stack's name, or the path of its file.
    format
        `text` for a terminal, `markdown` for a job summary, or `json`.
    fix
        Correct each difference of one stack that needs no restart, and no new server, volume or address.
        It applies no pending edit of the file.
    dry_run
        With `--fix`, print the corrections, and change nothing.
    yes
        With `--fix`, do not ask for confirmation. Required without a terminal.
    unlock
        With `--fix`, remove the lock of a roll or a `--fix` that was killed on another machine.
    """
    if (fix and len(stacks) > 1) or ((dry_run or yes or unlock) and not fix):
        print("`--fix` takes one STACK, and `--dry-run`, `--yes` and `--unlock` require `--fix`.", file=sys.stderr)
        sys.exit(2)
    if fix:
        drifts, diagnostics = _fix_stack(stacks[0], format, dry_run=dry_run, yes=yes, unlock=unlock)
    else:
        drifts, diagnostics = detect_stacks_drift(stacks)
    entries = {stack: [serialize_drift(stack, drift) for drift in drifts[stack]] for stack in drifts}
    if format == "json":
        print_json({"drift": [entry for stack_entries in entries.values() for entry in stack_entries]})
    elif entries:
        render = render_markdown if format == "markdown" else render_text
        print("\n\n".join(render(stack, stack_entries) for stack, stack_entries in entries.items()))
    if diagnostics:
        raise OsclusterError(*diagnostics)
    if any(entries.values()):
        sys.exit(3)


def _fix_stack(name_or_path: str, output_format: DriftFormat, *, dry_run: bool, yes: bool, unlock: bool) -> DriftResult:
    """Correct the stack's drift, and return the drift that remains."""
    stack = StackDrift(name_or_path)
    print_message = partial(print, file=sys.stdout if output_format == "text" else sys.stderr, flush=True)
    if has_corrections := any(drift.correction for drift in stack.drifts):
        print_message(render_fix_plan(stack))
    if dry_run or not has_corrections:
        return {stack.cli.stack: stack.drifts}, []
    require_confirmation("Apply these corrections?", yes=yes)
    remaining_drifts, failures = fix_drift(stack, print_message, unlock=unlock)
    return {stack.cli.stack: remaining_drifts}, failures
