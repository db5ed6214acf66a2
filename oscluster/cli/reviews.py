"""Print the reviews of `diff` and `preview`, and set the exit code."""

import sys
from collections.abc import Sequence
from typing import Literal, NoReturn

from oscluster.cli.output import print_json, print_styled
from oscluster.review.render.formats import render_json, render_markdown, render_text
from oscluster.review.review import Level, Review

ReviewFormat = Literal["text", "markdown", "json"]
FailOn = Literal["careful", "data-loss"]


def print_reviews(reviews: Sequence[Review], output_format: ReviewFormat, fail_on: FailOn | None) -> None:
    if output_format == "json":
        print_json(render_json(reviews))
    elif output_format == "markdown":
        print(render_markdown(reviews))
    else:
        for line, style in render_text(reviews):
            print_styled(line, style)
    if any(review.level >= Level.REJECTED for review in reviews):
        sys.exit(1)
    if fail_on == "careful" and any(review.level == Level.CAREFUL for review in reviews):
        _exit_with_finding("--fail-on careful: the verdict is CAREFUL")
    if fail_on == "data-loss" and any(review.loses_data for review in reviews):
        _exit_with_finding("--fail-on data-loss: a data volume, a Magnum cluster or a quorum would be lost")


def _exit_with_finding(message: str) -> NoReturn:
    print_styled(message, "red", sys.stderr)
    sys.exit(3)
