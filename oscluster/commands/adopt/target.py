"""The stack that adopts a cluster. Its file and its Pulumi stack may not exist yet."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value
from oscluster.project.stack_files import (
    find_project_root,
    find_stack_file,
    locate_stack,
    read_project_name,
    read_stack_config,
)
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.state.exported_state import ExportedState

_CLOUD_KEY = "openstack:cloud"


@dataclass(frozen=True, kw_only=True)
class TargetStack:
    cli: PulumiCli
    path: Path
    project: str
    """Empty outside a Pulumi project."""
    state: ExportedState | None
    """None if the Pulumi stack does not exist."""
    config: Mapping[str, str]
    """The Pulumi config by full key, including `new_config`."""
    new_config: Mapping[str, str]

    @classmethod
    def load(cls, name_or_path: str, cloud_name: str | None) -> TargetStack:
        """Read the stack's state and config. `cloud_name` is the entry of clouds.yaml for a stack that has none."""
        root = find_project_root()
        project = read_project_name(root)
        if Path(name_or_path).suffix in (".yaml", ".yml"):
            stack, path = locate_stack(name_or_path, root)
        else:
            stack, path = name_or_path, find_stack_file(root, Path(name_or_path).name)
        cli = PulumiCli(stack, root)
        state, config = _read_stack(cli) if project else (None, {})
        new_config = {}
        if cloud_name and config.get(_CLOUD_KEY, cloud_name) != cloud_name:
            message = f"`--cloud` is {format_value(cloud_name)}, but {stack} has {format_value(config[_CLOUD_KEY])}"
            raise OsclusterError(Diagnostic(message, f"Omit `--cloud`, or change {_CLOUD_KEY} with `pulumi config`."))
        has_login = config.keys() & {_CLOUD_KEY, "openstack:authUrl"}
        if not has_login and (name := cloud_name or os.environ.get("OS_CLOUD")):
            new_config[_CLOUD_KEY] = name
        if path.resolve() != find_stack_file(root, Path(stack).name).resolve():
            if state and state["deployment"].get("resources"):
                hint = "Pass the stack's name, or give the file another name."
                raise OsclusterError(Diagnostic(f"the stack {stack} has another file than {path}", hint))
            new_config[f"{project}:file"] = os.path.relpath(path, root)
        return cls(cli=cli, path=path, project=project, state=state, config=config | new_config, new_config=new_config)

    @property
    def name(self) -> str:
        """The stack's name without its organization."""
        return Path(self.cli.stack).name

    def get_config(self, namespace: str) -> dict[str, str]:
        prefix = f"{namespace}:"
        return {key.removeprefix(prefix): value for key, value in self.config.items() if key.startswith(prefix)}

    def describe_creation(self, secrets: Mapping[str, str], *, writes_file: bool) -> list[str]:
        return [
            *([f"Create the Pulumi stack {self.cli.stack}"] if self.state is None else []),
            *(f"Set {key} to {value}" for key, value in self.new_config.items()),
            *([f"Store the source's user data in the secrets {', '.join(secrets)}"] if secrets else []),
            *([f"Write {self.path}"] if writes_file else []),
        ]

    def create(self, secrets: Mapping[str, str], text: str | None) -> None:
        """Create the Pulumi stack if necessary, set `secrets`, and then write `text` to the stack file."""
        if self.state is None:
            self.cli.run("stack", "init", "--no-select")
        for key, value in self.new_config.items():
            self.cli.run("config", "set", "--plaintext", "--raw", key, stdin=value)
        for name, value in secrets.items():
            self.cli.run("config", "set", "--secret", "--raw", name, stdin=value)
        if text is not None:
            # A partly written file would be compared with the cloud by the next run.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            partial_path = self.path.with_name(f".{self.path.name}.partial")
            partial_path.write_text(text, encoding="utf-8")
            partial_path.replace(self.path)


def _read_stack(cli: PulumiCli) -> tuple[ExportedState | None, dict[str, str]]:
    with ThreadPoolExecutor() as executor:
        state, config = executor.submit(cli.export_state), executor.submit(cli.read_config, show_secrets=True)
        import_module("oscluster.cloud.connection")  # while the subprocesses run
    if "no stack named" not in str(state.exception()):
        return state.result(), config.result()
    # A project's config file can precede its stack, as after `oscluster init` or a clone.
    entries = read_stack_config(cli.root, Path(cli.stack).name)
    return None, {key: value for key, value in entries.items() if isinstance(value, str)}
