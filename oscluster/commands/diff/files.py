"""Plan and review stack files offline, without Pulumi, a state or a cloud."""

import os
from collections.abc import Callable
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value
from oscluster.plan import Plan, make_plan
from oscluster.project.revision import find_repository_root
from oscluster.project.stack_files import find_project_root, find_stack_file, locate_stack
from oscluster.review.compare import list_unread_files, review_edit
from oscluster.review.review import Review
from oscluster.spec import Spec, load_spec
from oscluster.spec.parsing.files import FileReader


def plan_offline(stack: str, path: Path) -> Plan:
    plan = make_plan(load_spec(path, Path(stack).name))
    if plan.diagnostics:
        raise OsclusterError(*plan.diagnostics)
    return plan


def try_load_spec(
    path: Path, stack: str, root: Path | None, hook: Callable[[Path], None] | None = None
) -> Spec | OsclusterError:
    try:
        return load_spec(path, stack, root, hook)
    except OsclusterError as error:
        return error


def check_project(project: Path, repository: Path | None) -> None:
    """Reject `stacks` and `Pulumi.*` symlinks that leave `repository`: they are read before any stack file."""
    for path in (project / "stacks", *project.glob("Pulumi.*")):
        if path.is_symlink() and not FileReader(repository).is_readable(path):
            raise OsclusterError(
                Diagnostic(
                    f"{format_value(str(path))} is a symlink to a path outside the repository",
                    "Replace the symlink with the file.",
                )
            )


def review_files(old: str, new: str) -> Review:
    project = find_project_root()
    check_project(project, find_repository_root(project))
    stack, new_path = locate_stack(new, project)
    old_path = Path(old) if Path(old).suffix or os.path.lexists(old) else find_stack_file(project, old)
    # A path argument can read from its own repository; a path from the config, only from the project's.
    old_root, new_root = (
        find_repository_root(path if path == Path(argument) else project)
        for argument, path in ((old, old_path), (new, new_path))
    )
    new_spec = try_load_spec(new_path, stack, new_root)
    if not os.path.lexists(old_path):
        return review_edit(stack, None, new_spec, [f"{old_path} does not exist, so the stack is reviewed as new"])
    # OLD must not read a file that NEW cannot read, or that file would appear to have changed.
    fallback_root = old_path.parent if isinstance(new_spec, Spec) and list_unread_files(new_spec) else None
    return review_edit(stack, try_load_spec(old_path, stack, old_root or fallback_root), new_spec)
