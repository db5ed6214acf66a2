"""Find the Pulumi project and its stack files, without running Pulumi."""

from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value, suggest_names
from oscluster.project.templates import find_template_files
from oscluster.spec.parsing.document import LocatedMap, parse_document

_SUFFIXES = (".yaml", ".yml")


def find_project_root() -> Path:
    """Return the nearest directory with a Pulumi.yaml, else the working directory.

    The path is relative, which keeps messages short.
    """
    directories = [Path.cwd(), *Path.cwd().parents]
    levels = (level for level, directory in enumerate(directories) if (directory / "Pulumi.yaml").is_file())
    return Path(*[".."] * next(levels, 0))


def _read_yaml_map(path: Path) -> LocatedMap:
    return parse_document(path.read_bytes(), str(path))[0] if path.is_file() else LocatedMap()


def read_project_name(root: Path) -> str:
    return str(_read_yaml_map(root / "Pulumi.yaml").get("name", ""))


def is_always_refreshed(root: Path) -> bool:
    """Return whether Pulumi.yaml makes every update refresh the state first."""
    options = _read_yaml_map(root / "Pulumi.yaml").get("options")
    return isinstance(options, LocatedMap) and options.get("refresh") == "always"


def get_default_stack_file(root: Path, stack: str) -> Path:
    candidates = [root / "stacks" / f"{stack}{suffix}" for suffix in _SUFFIXES]
    return next(filter(Path.is_file, candidates), candidates[0])


def read_stack_config(root: Path, stack: str) -> LocatedMap:
    """Return the `config` of `Pulumi.<stack>.yaml`. Secrets are not decrypted."""
    config = _read_yaml_map(root / f"Pulumi.{stack}.yaml").get("config")
    return config if isinstance(config, LocatedMap) else LocatedMap()


def find_stack_file(root: Path, stack: str) -> Path:
    """Return the path in the config key `file` of `stack`, else `stacks/<stack>.yaml`."""
    config = read_stack_config(root, stack)
    configured_path = config.get(f"{read_project_name(root)}:file") or config.get("file")
    return root / configured_path if isinstance(configured_path, str) else get_default_stack_file(root, stack)


def list_stack_files(root: Path) -> dict[str, Path]:
    """Return the stack files by stack name, without the partial files that they extend."""
    files = _list_candidate_files(root)
    # A file that has a Pulumi config is a stack, even if it is invalid.
    configured_files = {path for stack, path in files.items() if (root / f"Pulumi.{stack}.yaml").exists()}
    templates = find_template_files(set(files.values()) - configured_files, configured_files, root)
    return {stack: path for stack, path in files.items() if path not in templates}


def _list_candidate_files(root: Path) -> dict[str, Path]:
    """Return the files by stack name: those in `stacks/`, and those that a stack's config specifies."""
    stack_names = [path.name.removeprefix("Pulumi.").removesuffix(".yaml") for path in root.glob("Pulumi.*.yaml")]
    configured_files = {stack: find_stack_file(root, stack) for stack in stack_names}
    configured_files = {
        stack: path for stack, path in configured_files.items() if path != get_default_stack_file(root, stack)
    }
    default_files = [
        path for path in root.glob("stacks/*") if path.suffix in _SUFFIXES and path not in configured_files.values()
    ]
    return dict(sorted(({path.stem: path for path in default_files} | configured_files).items()))


def resolve_stack_name(name_or_path: str) -> str:
    """Return the stack name for `name_or_path`. The stack file need not exist."""
    return locate_stack(name_or_path)[0] if Path(name_or_path).suffix in _SUFFIXES else name_or_path


def locate_stack(name_or_path: str, root: Path | None = None) -> tuple[str, Path]:
    """Return the name and the file of the stack that `name_or_path` identifies."""
    root, path = root or find_project_root(), Path(name_or_path)
    if path.suffix in _SUFFIXES or path.is_file():
        stacks = (stack for stack, file in _list_candidate_files(root).items() if file.resolve() == path.resolve())
        return next(stacks, path.stem), path
    if not (file := find_stack_file(root, path.name)).is_file():
        raise OsclusterError(
            Diagnostic(
                f"there is no stack {format_value(name_or_path)}: {file} does not exist",
                suggest_names(name_or_path, list_stack_files(root)),
            )
        )
    return name_or_path, file
