"""Read a git repository's files at a revision. Only plumbing commands run, so no hook or filter is executed."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value
from oscluster.project.templates import find_template_files
from oscluster.spec.parsing.files import FileReader

_SYMLINK_MODE = b"120000"


def find_repository_root(path: Path) -> Path | None:
    """Return the root of the repository that contains `path`, preferring that of the working directory.

    Symlinks are not resolved, so that a symlink cannot select the root that confines it.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 (Path.resolve follows symlinks)
    working_directory = Path.cwd()
    candidates = [
        directory for directory in (working_directory, *working_directory.parents) if path.is_relative_to(directory)
    ]
    return next((directory for directory in (*candidates, *path.parents) if (directory / ".git").exists()), None)


def _run_git(repository: Path, *arguments: str, diagnostic: Diagnostic | None = None) -> bytes:
    """Return git's stdout. If git fails with an empty stderr, raise `diagnostic`."""
    try:
        result = subprocess.run(["git", *arguments], cwd=repository, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise OsclusterError(
            Diagnostic("`git` was not found on PATH", "Install it, or run `oscluster diff OLD NEW`.")
        ) from None
    if result.returncode:
        stderr = result.stderr.decode(errors="replace").strip()
        raise OsclusterError(
            diagnostic if diagnostic and not stderr else Diagnostic(f"`git {arguments[0]}` failed", stderr)
        )
    return result.stdout


@dataclass(frozen=True)
class Revision:
    """A checkout in `directory` whose files are written on demand, so that the repository's size does not matter."""

    repository: Path
    directory: Path
    blobs: dict[str, str]
    """The blob ID of each file, by its path in the repository."""

    @classmethod
    def open(cls, repository: Path, name: str, directory: Path) -> Revision:
        """Index the revision `name` of `repository`, and create its symlinks in `directory`."""
        not_found = Diagnostic(
            f"git revision {format_value(name)} was not found", "Check the name. In a shallow clone, fetch it first."
        )
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        commit = _run_git(repository, *arguments, diagnostic=not_found).decode().strip()
        revision = cls(repository, directory.resolve(), {})
        for entry in _run_git(repository, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
            attributes, _, path = entry.partition(b"\t")
            mode, object_type, blob_id = attributes.split()
            if mode == _SYMLINK_MODE:
                revision._create_symlink(revision.directory / os.fsdecode(path), blob_id.decode())
            elif object_type == b"blob":
                revision.blobs[os.fsdecode(path)] = blob_id.decode()
        return revision

    def _create_symlink(self, path: Path, blob_id: str) -> None:
        if FileReader(self.directory).is_readable(path) and not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(os.fsdecode(_run_git(self.repository, "cat-file", "blob", blob_id)))

    def fetch_file(self, path: Path) -> None:
        """Write the file that `path` resolves to in the checkout, if the revision contains it."""
        real_path = Path(os.path.realpath(self.directory / path))
        if not FileReader(self.directory).is_readable(real_path) or os.path.lexists(real_path):
            return
        if blob_id := self.blobs.get(real_path.relative_to(self.directory).as_posix()):
            real_path.parent.mkdir(parents=True, exist_ok=True)
            real_path.write_bytes(_run_git(self.repository, "cat-file", "blob", blob_id))

    def fetch_project(self, project: Path) -> None:
        """Write the files that are required to list the stacks of `project`."""
        stacks_directory = Path(os.path.relpath(os.path.realpath(self.directory / project / "stacks"), self.directory))
        for path in map(Path, (path for path in self.blobs if path.endswith((".yaml", ".yml")))):
            if path.parent == stacks_directory or (path.parent == project and path.name.startswith("Pulumi.")):
                self.fetch_file(path)
        for link in (self.directory / project).glob("Pulumi.*"):
            self.fetch_file(link)
        # Whether an extended file is a stack depends on the files that it references.
        stack_files = list((self.directory / project).glob("stacks/*.y*ml"))
        find_template_files(stack_files, (), self.directory / project, self.fetch_file)
