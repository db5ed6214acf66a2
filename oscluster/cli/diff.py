from typing import Annotated

from cyclopts import Parameter

from oscluster.cli.reviews import FailOn, ReviewFormat, print_reviews
from oscluster.commands.diff.affected_stacks import review_revision
from oscluster.commands.diff.files import review_files
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.review.review import Level, Review


def diff_stacks(
    *stacks: Annotated[str, Parameter(name="STACK")],
    base: Annotated[str | None, Parameter(name="--base")] = None,
    format: ReviewFormat = "text",
    fail_on: FailOn | None = None,
) -> None:
    """Review the effect of an edit on a cluster, with no cloud, state or credentials.

    The verdict is the first line. Exits 1 if `pulumi up` would reject the edit.

        oscluster diff old.yaml stacks/prod.yaml
        oscluster diff --base origin/main --format markdown

    Parameters
    ----------
    stacks
        Two stack files, OLD and NEW. With --base, the stacks to review; default: all that the edit affects.
    base
        A git revision to compare the working tree with.
    format
        `text` for a terminal, `markdown` for a pull request, or `json`.
    fail_on
        Exit 3 if the verdict is `careful`, or only on `data-loss`: of a data volume, a Magnum cluster or a quorum.
    """
    if base is not None:
        try:
            reviews = review_revision(base, stacks)
        except OsclusterError as error:
            # A workflow posts the output, so an error must also be printed as a review.
            reviews = [
                Review("diff", Level.REJECTED, "REFUSED: nothing could be compared", diagnostics=error.diagnostics)
            ]
        print_reviews(reviews, format, fail_on)
    elif len(stacks) == 2:
        print_reviews([review_files(*stacks)], format, fail_on)
    else:
        hint = "Run `oscluster diff OLD NEW`, or `oscluster diff --base HEAD` for uncommitted edits."
        raise OsclusterError(Diagnostic("diff requires two files, or --base", hint))
