"""The offline review: two versions of a stack file, either of which may be missing or invalid."""

from collections.abc import Sequence
from dataclasses import replace

from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from oscluster.review.findings import review_plan
from oscluster.review.renames import rename_spec
from oscluster.review.render.diagram import render_diagram
from oscluster.review.render.overview import format_headline
from oscluster.review.review import Finding, Level, Review, build_rejection_review, format_list
from oscluster.review.sections.edits import review_ineffective_edits, review_setting_edits
from oscluster.review.topology import Topology, build_topology
from oscluster.spec import Spec
from oscluster.spec.parsing.layers import format_unread_placeholder

type SpecVersion = Spec | OsclusterError | None


def list_unread_files(spec: Spec) -> list[str]:
    """Return the paths that `spec` references and that were not read because they are outside the repository."""
    texts = [spec.file.ssh.public_key, *(node.settings.user_data for node in spec.distinct_nodes)]
    return [
        text.removeprefix(format_unread_placeholder(""))
        for text in texts
        if text and text.startswith(format_unread_placeholder("")) and "\n" not in text
    ]


def review_edit(
    stack: str,
    old: SpecVersion,
    new: SpecVersion,
    notes: Sequence[str] = (),
    changed_config_keys: Sequence[str] = (),
    changed_program_files: Sequence[str] = (),
) -> Review:
    """Review the edit from `old` to `new`. `changed_config_keys` are keys of the stack's Pulumi config."""
    if isinstance(new, OsclusterError):
        return build_rejection_review(stack, new.diagnostics)
    if new is None:
        return _review_deleted_file(stack, old)
    if isinstance(old, OsclusterError):
        return _review_without_baseline(stack, old, new)
    previous = make_plan(old) if old else None
    plan = make_plan(new, previous.next_record if previous else None)
    if previous and plan.renamed_pools:
        old = rename_spec(previous.spec, plan.renamed_pools)
        previous = make_plan(old, previous.next_record)
    before = build_topology(previous) if previous else Topology(plan.previous_record)
    sections = review_setting_edits(previous, plan) if previous else {}
    if changed_config_keys:
        text = f"{format_list(changed_config_keys)} changed: only `oscluster preview` can show the effect"
        sections["Pulumi config"] = [Finding("!", text, "the Pulumi config changes")]
    if changed_program_files:
        text = f"{format_list(changed_program_files)} changed: only `oscluster preview` can show the effect"
        sections["Program"] = [Finding("!", text, "the program changes")]
    if list_unread_files(new):
        notes = [*notes, "files outside the repository were not read, so their changes are not shown"]
    previous_warnings = {warning.message for warning in previous.warnings} if previous else set()
    plan = replace(
        plan, warnings=tuple(warning for warning in plan.warnings if warning.message not in previous_warnings)
    )
    review = review_plan(stack, plan, before, sections, old)
    if old and review.level == Level.UNCHANGED and (ineffective_edits := review_ineffective_edits(old, new)):
        review = review_plan(stack, plan, before, {"Settings": ineffective_edits}, old)
    return replace(review, sections={**review.sections, "Notes": [Finding(" ", note) for note in notes]})


def _review_deleted_file(stack: str, old: SpecVersion) -> Review:
    subject = f"its cluster ({format_headline(make_plan(old))})" if isinstance(old, Spec) else "its cluster"
    findings = [
        Finding("!", f"Nothing destroys {subject}: it keeps running, and `pulumi up` can no longer change it."),
        Finding("!", f"Unless `pulumi destroy --stack {stack}` has been run, restore the file."),
        Finding("!", "A file under a new name is a new stack, and creates a second cluster."),
    ]
    return Review(
        stack=stack, level=Level.CAREFUL, verdict="CAREFUL: THE STACK FILE IS DELETED", sections={"Deleted": findings}
    )


def _review_without_baseline(stack: str, old: OsclusterError, new: Spec) -> Review:
    plan = make_plan(new)
    if plan.diagnostics:
        return build_rejection_review(stack, plan.diagnostics)
    first_error = old.diagnostics[0]
    findings = [
        Finding("!", f"The old file has an error: {first_error.location}: {first_error.message}"),
        Finding("!", "Run `oscluster preview` to see what the new one does to the cluster."),
        Finding(" ", f"The new file has {format_headline(plan)}."),
    ]
    verdict = "CAREFUL: the file is valid now, but the old file was not, so they were not compared"
    return Review(
        stack=stack,
        level=Level.CAREFUL,
        verdict=verdict,
        sections={"Not compared": findings},
        warnings=plan.warnings,
        diagram=render_diagram(plan),
    )
