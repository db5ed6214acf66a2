"""Review each stack that differs between a git revision and the working tree."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from oscluster.commands.diff.files import check_project, try_load_spec
from oscluster.commands.diff.program_files import read_program_files
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value, suggest_names
from oscluster.project.revision import Revision, find_repository_root
from oscluster.project.stack_files import find_project_root, list_stack_files, read_stack_config
from oscluster.review.compare import SpecVersion, review_edit
from oscluster.review.review import Review
from oscluster.spec.parsing.document import MAX_FILE_BYTES

# Each version is read with its root as the working directory, so that messages have repository-relative paths.
_ROOT = Path()


@dataclass
class _StackVersion:
    """One stack, before or after the change."""

    spec: SpecVersion = None
    config: Mapping[str, object] = field(default_factory=dict)
    contents: dict[Path, bytes | None] = field(default_factory=dict)
    """The content of each referenced file, valid or not. The stack is affected if these differ."""


def review_revision(revision_name: str, stack_arguments: Sequence[str]) -> list[Review]:
    """Review `stack_arguments` against `revision_name`; if there are none, review each affected stack."""
    if not (repository := find_repository_root(_ROOT)):
        raise OsclusterError(
            Diagnostic("this is not a git repository", "Run it in one, or run `oscluster diff OLD NEW`.")
        )
    with TemporaryDirectory(prefix="oscluster-") as directory:
        revision = Revision.open(repository, revision_name, Path(directory))
        project = _find_project(revision)
        paths = {argument: Path(os.path.relpath(argument, repository)) for argument in stack_arguments}
        with chdir(repository):
            check_project(project, _ROOT)
            current_files = list_stack_files(project)
            program = read_program_files(project)
        with chdir(directory):
            base_files = _list_base_stack_files(revision, project, current_files)
            base_program = read_program_files(project, revision.fetch_file)
        changed_program_files = sorted(
            str(path) for path in base_program | program if base_program.get(path) != program.get(path)
        )
        selected_stacks = [
            _resolve_stack_argument(argument, path, revision, base_files, current_files)
            for argument, path in paths.items()
        ] or sorted(base_files | current_files)
        if not selected_stacks:
            raise OsclusterError(
                Diagnostic("there is no stack file in stacks/", "Run it in the directory of Pulumi.yaml.")
            )
        reviews = []
        for stack in dict.fromkeys(selected_stacks):
            with chdir(directory):
                old = _load_stack_version(project, stack, base_files.get(stack), revision.fetch_file)
            with chdir(repository):
                new = _load_stack_version(project, stack, current_files.get(stack))
            if stack_arguments or changed_program_files or (old.contents, old.config) != (new.contents, new.config):
                reviews.append(
                    review_edit(
                        stack,
                        old.spec,
                        new.spec,
                        changed_config_keys=_list_changed_config_keys(old, new),
                        changed_program_files=changed_program_files if old.spec else (),
                    )
                )
    return reviews


def _find_project(revision: Revision) -> Path:
    """Return the project that contains the working directory, or else the only project below it."""
    project = Path(os.path.relpath(find_project_root(), revision.repository))
    if project.parts[:1] == ("..",):
        project = Path(os.path.relpath(_ROOT, revision.repository))
    project_directory = revision.repository / project
    if (project_directory / "Pulumi.yaml").exists() or (project_directory / "stacks").exists():
        return project
    project_files = [Path(path) for path in revision.blobs if path.endswith("Pulumi.yaml")]
    project_files += [path.relative_to(revision.repository) for path in project_directory.glob("*/Pulumi.yaml")]
    nested_projects = {
        path.parent for path in project_files if path.name == "Pulumi.yaml" and path.is_relative_to(project)
    }
    return nested_projects.pop() if len(nested_projects) == 1 else project


def _list_base_stack_files(revision: Revision, project: Path, current_files: Mapping[str, Path]) -> dict[str, Path]:
    revision.fetch_project(project)
    try:
        check_project(project, _ROOT)
        return list_stack_files(project)
    except OsclusterError:
        # An invalid Pulumi file in the base revision must not block the change that fixes it.
        return {stack: path for stack, path in current_files.items() if path.as_posix() in revision.blobs}


def _resolve_stack_argument(
    argument: str, path: Path, revision: Revision, base_files: dict[str, Path], current_files: dict[str, Path]
) -> str:
    """Return the stack that `argument` names. Any other file is added by path to the mappings that contain it."""
    all_files = base_files | current_files
    if stack := next((stack for stack, file in all_files.items() if argument == stack or path == file), None):
        return stack
    for files, has_file in (
        (base_files, path.as_posix() in revision.blobs),
        (current_files, (revision.repository / path).is_file()),
    ):
        if has_file:
            files[str(path)] = path
    if str(path) not in base_files | current_files:
        raise OsclusterError(
            Diagnostic(f"there is no stack {format_value(argument)}", suggest_names(argument, all_files))
        )
    return str(path)


def _load_stack_version(
    project: Path, stack: str, path: Path | None, fetch: Callable[[Path], None] | None = None
) -> _StackVersion:
    if not path:
        return _StackVersion()
    version = _StackVersion(contents={path: None})

    def record_file(file: Path) -> None:
        if fetch:
            fetch(file)
        version.contents[file] = None
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file can raise)
            with suppress(OSError), file.open("rb") as stream:
                version.contents[file] = stream.read(MAX_FILE_BYTES + 1)

    version.spec = try_load_spec(path, path.stem if stack == str(path) else stack, _ROOT, record_file)
    with suppress(OsclusterError):
        check_project(project, _ROOT)
        version.config = read_stack_config(project, stack)
    return version


def _list_changed_config_keys(old: _StackVersion, new: _StackVersion) -> list[str]:
    """Return the config keys that differ, except `file`, whose effect the review already shows."""
    changed = (key for key in {**old.config, **new.config} if old.config.get(key) != new.config.get(key))
    return [key for key in changed if key.rpartition(":")[2] != "file"] if old.spec else []
