"""Render reviews as terminal text, Markdown and JSON. The verdict is always the first line."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from textwrap import wrap

from oscluster.errors import Diagnostic
from oscluster.formatting import escape_control_characters, get_code_delimiter
from oscluster.review.render.json_types import DiagnosticJson, LevelJson, ReviewJson, StackReviewJson, SummaryJson
from oscluster.review.review import Finding, Level, Review, format_count

_MAX_FINDINGS = 15
_MAX_DIAGNOSTICS = 10
# GitHub limits a comment to 65,536 characters.
_MAX_COMMENT_LENGTH = 60_000
_MAX_FINDING_LENGTH = 400
_LINE_WIDTH = 110
_NO_STACKS_VERDICT = "No change: no stack is affected"
_LEVEL_STYLES = {Level.UNCHANGED: "bold", Level.SAFE: "bold green", Level.CAREFUL: "bold yellow"}
_SYMBOL_STYLES = {"+": "green", "-": "red", "!": "yellow"}
_LEVEL_ICONS = {Level.UNCHANGED: "⚪", Level.SAFE: "🟢", Level.CAREFUL: "🟠"}
_LEVEL_NAMES: dict[Level, LevelJson] = {
    Level.UNCHANGED: "unchanged",
    Level.SAFE: "safe",
    Level.CAREFUL: "careful",
    Level.REJECTED: "refused",
    Level.UNEXPECTED: "unforeseen",
}
_VERDICT_PREFIXES = {
    Level.UNCHANGED: "No change",
    Level.SAFE: "Safe, nothing is lost",
    Level.CAREFUL: "CAREFUL",
    Level.REJECTED: "REFUSED",
    Level.UNEXPECTED: "STOP",
}


def _sort_by_severity(reviews: Sequence[Review]) -> list[Review]:
    return sorted(reviews, key=lambda review: -review.level)


def _compute_overall_verdict(reviews: Sequence[Review]) -> tuple[Level, str]:
    if len(reviews) < 2:
        return (reviews[0].level, reviews[0].verdict) if reviews else (Level.UNCHANGED, _NO_STACKS_VERDICT)
    levels = [review.level for review in _sort_by_severity(reviews)]
    counts = ", ".join(f"{levels.count(level)} {_LEVEL_NAMES[level]}" for level in dict.fromkeys(levels))
    return levels[0], f"{_VERDICT_PREFIXES[levels[0]]}: {format_count(len(reviews), 'stack')} ({counts})"


def _format_diagnostics(diagnostics: Sequence[Diagnostic], max_count: int | None) -> list[Finding]:
    findings = []
    for diagnostic in diagnostics[:max_count]:
        first, *hint = str(diagnostic).splitlines()
        findings += [Finding("!", first), *(Finding(" ", line.removeprefix("  ")) for line in hint)]
    return findings + _format_omitted_count(diagnostics, max_count)


def _format_omitted_count(items: Sequence[object], max_count: int | None) -> list[Finding]:
    return [Finding(" ", f"and {len(items) - max_count:,} more")] if max_count and len(items) > max_count else []


def _iterate_sections(review: Review, is_bounded: bool) -> Iterator[tuple[str, list[Finding]]]:
    max_count, max_diagnostics = (_MAX_FINDINGS, _MAX_DIAGNOSTICS) if is_bounded else (None, None)
    unexpected_steps = [Finding("-", step) for step in review.unexpected_steps]
    sections = [
        (
            "THE PLAN DID NOT PREDICT THIS",
            unexpected_steps[:max_count] + _format_omitted_count(unexpected_steps, max_count),
        ),
        ("Problems", _format_diagnostics(review.diagnostics, max_diagnostics)),
        *(
            (title, findings[:max_count] + _format_omitted_count(findings, max_count))
            for title, findings in review.sections.items()
        ),
        ("Warnings", _format_diagnostics(review.warnings, max_diagnostics)),
    ]
    return ((title, findings) for title, findings in sections if findings)


def render_text(reviews: Sequence[Review]) -> Iterator[tuple[str, str]]:
    """Yield each line of `reviews` with its style."""
    if len(reviews) != 1:
        level, verdict = _compute_overall_verdict(reviews)
        yield verdict, _LEVEL_STYLES.get(level, "bold red")
    for review in _sort_by_severity(reviews):
        if len(reviews) > 1:
            yield "", ""
        yield (
            f"{escape_control_characters(review.stack)}: {review.verdict}",
            _LEVEL_STYLES.get(review.level, "bold red"),
        )
        for title, findings in _iterate_sections(review, is_bounded=False):
            yield "", ""
            yield title, "bold"
            yield from (
                (f"{symbol} {escape_control_characters(text)}", _SYMBOL_STYLES.get(symbol, ""))
                for symbol, text, *_ in findings
            )


def render_markdown(reviews: Sequence[Review]) -> str:
    """Return `reviews` as Markdown. User text is inside code, where mentions, links and HTML are not rendered."""
    ordered, (level, verdict) = _sort_by_severity(reviews), _compute_overall_verdict(reviews)
    header = [] if len(reviews) == 1 else [f"## {_LEVEL_ICONS.get(level, '🛑')} {verdict}"]
    blocks_by_review = [[_render_heading(review)] for review in ordered]
    remaining_length = _MAX_COMMENT_LENGTH - sum(len(blocks[0]) + 2 for blocks in blocks_by_review)
    truncation_note = []
    # All verdicts are included; findings, and then diagrams, only while they fit in `remaining_length`.
    for render in (_render_findings, _render_diagram_block):
        for blocks, block in zip(blocks_by_review, map(render, ordered), strict=True):
            if len(block) + 2 > remaining_length:
                truncation_note = ["Some details did not fit. `--format text` has them all."]
            elif block:
                blocks.append(block)
                remaining_length -= len(block) + 2
    return "\n\n".join([*header, *chain.from_iterable(blocks_by_review), *truncation_note])


def _render_heading(review: Review) -> str:
    name = escape_control_characters(review.stack)
    delimiter, padding = get_code_delimiter(name, 1), " " if "`" in name else ""
    return (
        f"### {_LEVEL_ICONS.get(review.level, '🛑')} {delimiter}{padding}{name}{padding}{delimiter}: {review.verdict}"
    )


def _render_code_block(text: str, language: str) -> str:
    fence = get_code_delimiter(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _render_findings(review: Review) -> str:
    lines = []
    for title, findings in _iterate_sections(review, is_bounded=True):
        lines.append(f"@@ {title} @@")
        for symbol, text, *_ in findings:
            text = escape_control_characters(text)
            text = text if len(text) <= _MAX_FINDING_LENGTH else f"{text[:_MAX_FINDING_LENGTH]}..."
            lines += wrap(
                text,
                _LINE_WIDTH,
                initial_indent=f"{symbol} ",
                subsequent_indent=f"{symbol}     ",
                break_on_hyphens=False,
            )
    return _render_code_block("\n".join(lines), "diff") if lines else ""


def _render_diagram_block(review: Review) -> str:
    if not review.diagram:
        return ""
    diagram = _render_code_block(review.diagram, "mermaid")
    return f"<details><summary>The cluster after this change</summary>\n\n{diagram}\n\n</details>"


def serialize_diagnostic(diagnostic: Diagnostic) -> DiagnosticJson:
    location = diagnostic.location
    return {
        "file": location.file,
        "line": location.line,
        "key": location.key,
        "message": diagnostic.message,
        "remedy": diagnostic.hint,
    }


def _merge_lists(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


def _serialize_summary(reviews: Sequence[Review]) -> SummaryJson:
    level, verdict = _compute_overall_verdict(reviews)
    return {
        "verdict": verdict,
        "level": _LEVEL_NAMES[level],
        "data_loss": any(review.loses_data for review in reviews),
        "added": _merge_lists(review.added for review in reviews),
        "leaving": _merge_lists(review.removed_nodes for review in reviews),
        "replaced": _merge_lists(review.replaced for review in reviews),
        "stale": _merge_lists(review.stale for review in reviews),
        "unforeseen": _merge_lists(review.unexpected_steps for review in reviews),
        "problems": [serialize_diagnostic(diagnostic) for review in reviews for diagnostic in review.diagnostics],
        "warnings": [serialize_diagnostic(warning) for review in reviews for warning in review.warnings],
    }


def _serialize_stack_review(review: Review) -> StackReviewJson:
    texts = {title: [finding.text for finding in findings] for title, findings in review.sections.items() if findings}
    return {**_serialize_summary([review]), "findings": texts}


def render_json(reviews: Sequence[Review]) -> ReviewJson:
    stacks = {review.stack: _serialize_stack_review(review) for review in reviews}
    return {**_serialize_summary(reviews), "stacks": stacks}
