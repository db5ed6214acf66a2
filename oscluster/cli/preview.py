import sys
from typing import Annotated

from cyclopts import Parameter

from oscluster.cli.output import print_styled
from oscluster.cli.reviews import FailOn, ReviewFormat, print_reviews
from oscluster.commands.preview import review_stack


def preview_stack(
    stack: Annotated[str, Parameter(name="STACK")], /, *, format: ReviewFormat = "text", fail_on: FailOn | None = None
) -> None:
    """Review what `pulumi up` would do, from the stack's state and the cloud. Changes nothing.

    Exits 1 if `pulumi up` would be rejected, or would delete, replace, rebuild or resize a resource unexpectedly.

        oscluster preview prod --format markdown

    Parameters
    ----------
    stack
        A stack's name, or the path of its file.
    format
        `text` for a terminal, `markdown` for a pull request, or `json`.
    fail_on
        Exit 3 if the verdict is `careful`, or only on `data-loss`: of a data volume, a Magnum cluster or a quorum.
    """
    if sys.stderr.isatty():
        print_styled("Reading the state and the cloud...", "dim", sys.stderr)
    print_reviews([review_stack(stack)], format, fail_on)
