import json
import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from oscluster.review.render.formats import render_json, render_markdown, render_text
from tests.support.stack_files import edit_workers

MARKUP_TEXT = 'x``` @team <img src=x> [a](b) | "]; click p0 #1 %%{init}%% `'


def get_text_outside_code(markdown):
    """Return the content of `markdown` outside code blocks and code spans."""
    tokens = MarkdownIt().parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    return "".join(token.content for token in tokens + inline if token.type not in ("fence", "code_inline", "inline"))


def render_all_formats(review):
    return render_markdown([review]) + str(list(render_text([review]))) + json.dumps(render_json([review]))


def test_verdict_is_first_line_and_diagram_is_collapsed(review_stack_edit):
    review = review_stack_edit(edit_workers(count=3))
    first, *rest = render_markdown([review]).splitlines()
    assert first.endswith("`prod`: CAREFUL: 1 node removed")
    assert rest[rest.index("```mermaid") - 2].startswith("<details>")
    assert next(render_text([review]))[0] == "prod: CAREFUL: 1 node removed"


@pytest.mark.parametrize(
    "edit",
    [
        edit_workers(flavor=MARKUP_TEXT, zones=MARKUP_TEXT, count=5, labels={MARKUP_TEXT: "a"})
        | {"tags": MARKUP_TEXT[:50]},
        {f"\n```\n{MARKUP_TEXT}\n\x1b[2J": 1},
    ],
)
def test_user_text_is_escaped(review_stack_edit, edit):
    review = replace(review_stack_edit(edit), stack=f"{MARKUP_TEXT}\n# big")
    markdown = render_markdown([review])
    assert markdown.count("@team") > 1
    assert not re.search("team|img|click|big", get_text_outside_code(markdown))
    assert "\x1b" not in markdown + "".join(line for line, _ in render_text([review]))


def test_mermaid_label_contains_only_plain_characters(review_stack_edit):
    diagram = review_stack_edit(
        edit_workers(flavor=MARKUP_TEXT, zones=MARKUP_TEXT, count=5) | {"external_network": MARKUP_TEXT}
    ).diagram
    assert "team" in diagram
    for line in diagram.splitlines():
        assert re.fullmatch(r'[^"]*("([\w .,/-]|#\d+;|<br/>)*"[])}]+)?', line), line


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("direction TB", "direction#32;TB"),
        ("- a", "#45; a"),
        ("1. a", "1#46; a"),
        ("www.example.org", "www#46;example.org"),
        ("ext-net 10.1.0.0/24", "ext-net 10.1.0.0/24"),
    ],
)
def test_mermaid_label_escapes_statements_lists_and_links(review_stack_edit, name, label):
    assert f'outside(("{label}"))' in review_stack_edit({"external_network": name}).diagram


@pytest.mark.parametrize(
    "edit",
    [
        edit_workers(user_data="MARKER %var:dns%", vars={"dns": "MARKER"}, metadata={"user": "MARKER"}, count=5),
        edit_workers(vars={"dns": "MARKER"}, roll={"drain": "drain --token MARKER"}),
        edit_workers(vars="MARKER", user_data=["MARKER"]),
    ],
)
def test_user_data_vars_metadata_and_hooks_are_never_printed(review_stack_edit, edit):
    review = review_stack_edit(edit, edit_workers(vars={"dns": "OLDMARKER"}))
    assert review.level
    assert "MARKER" not in render_all_formats(review)


def test_markdown_length_is_independent_of_node_count(review_stack_edit):
    node_overrides = {
        f"workers-{index}": {"metadata": {f"k{index}": "v"}, "flavor": f"f{index}"} for index in range(0, 200, 4)
    }
    node_overrides |= {f"workers-{index}": {"state": "absent"} for index in range(1, 200, 4)}
    assert (
        len(render_markdown([review_stack_edit(edit_workers(count=1000, image="debian"), edit_workers(count=500))]))
        < 1500
    )
    assert len(render_markdown([review_stack_edit({"nodes": node_overrides}, edit_workers(count=1000))])) < 5000


def test_diagnostics_are_truncated_only_in_markdown(review_stack_edit):
    review = review_stack_edit({"nodes": {f"workers-{index}": {"flavour": "big"} for index in range(50)}})
    assert "and 40 more" in render_markdown([review])
    assert len(render_json([review])["problems"]) == 50


def test_many_stacks_fit_one_comment_with_all_verdicts_sorted_by_severity(review_stack_edit):
    safe_reviews = [replace(review_stack_edit(edit_workers(count=5)), stack="safe")] * 200
    markdown = render_markdown([*safe_reviews, review_stack_edit(edit_workers(count=3))])
    assert len(markdown) < 65_536
    assert markdown.splitlines()[0].endswith("CAREFUL: 201 stacks (1 careful, 200 safe)")
    assert "`prod`" in markdown.splitlines()[2]
    assert markdown.count("`safe`: Safe") == 200
