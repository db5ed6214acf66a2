import sys
from typing import Annotated

from cyclopts import Parameter

from oscluster.cli.output import print_diagnostics, print_styled, print_warnings
from oscluster.commands.diff.files import plan_offline
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import escape_control_characters
from oscluster.project.stack_files import find_project_root, list_stack_files, locate_stack
from oscluster.review.render.overview import format_headline


def validate_stacks(*stacks: Annotated[str, Parameter(name="STACK")]) -> None:
    """Check stack files, with no cloud or state.

    Prints every error, or one line per stack. Exits 1 if any file has an error.

        oscluster validate prod stacks/examples/bastion.yaml

    Parameters
    ----------
    stacks
        Stacks' names, or paths of stack files. Default: every stack of the project.
    """
    if not (selected_stacks := stacks or tuple(list_stack_files(find_project_root()))):
        raise OsclusterError(
            Diagnostic(
                "there is no stack file in stacks/",
                "Pass a file's path, or create a project with `oscluster init DIR`.",
            )
        )
    has_errors = False
    for name_or_path in selected_stacks:
        try:
            plan = plan_offline(*locate_stack(name_or_path))
        except OsclusterError as error:
            print_diagnostics(error.diagnostics)
            has_errors = True
        else:
            print_styled(escape_control_characters(f"{plan.spec.path}: valid, {format_headline(plan)}"), "green")
            print_warnings(plan.warnings)
    if has_errors:
        sys.exit(1)
