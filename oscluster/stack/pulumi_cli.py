"""Run the `pulumi` command for one stack."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.state.exported_state import ExportedState
from oscluster.tuning import PULUMI_TUNING


@dataclass(frozen=True)
class PulumiCli:
    stack: str
    root: Path
    """The directory of Pulumi.yaml."""

    def build_command(self, *arguments: str) -> list[str]:
        return [_find_executable(), *arguments, "--stack", self.stack, "--non-interactive"]

    def build_environment(self, overrides: Mapping[str, str] | None = None) -> dict[str, str]:
        return {**PULUMI_TUNING, "PULUMI_SKIP_UPDATE_CHECK": "true", **os.environ, **(overrides or {})}

    def run(self, *arguments: str, stdin: str = "") -> str:
        """Return the stdout of `pulumi` with `arguments`. On failure, raise `OsclusterError` with its stderr."""
        return self._capture_output(self.build_command(*arguments), " ".join(arguments), stdin)

    def _capture_output(self, command: list[str], subcommand: str, stdin: str = "") -> str:
        process = subprocess.run(
            command, cwd=self.root, env=self.build_environment(), input=stdin, capture_output=True, text=True
        )
        if process.returncode and "failed to load checkpoint: EOF" in process.stderr:
            raise CorruptStateError(self)
        if process.returncode:
            raise OsclusterError(Diagnostic(f"`pulumi {subcommand}` failed for {self.stack}", process.stderr.strip()))
        return process.stdout

    def get_backend_url(self) -> str:
        return str(
            json.loads(self._capture_output([_find_executable(), "whoami", "--json", "--non-interactive"], "whoami"))[
                "url"
            ]
        )

    def export_state(self, show_secrets: bool = False) -> ExportedState:
        state: ExportedState = json.loads(self.run("stack", "export", *_get_secrets_flags(show_secrets)))
        return state

    def read_config(self, show_secrets: bool = False) -> dict[str, str]:
        """Return the Pulumi config by full key, such as `openstack:cloud`."""
        entries = json.loads(self.run("config", "--json", *_get_secrets_flags(show_secrets)) or "{}")
        return {key: entry.get("value", "") for key, entry in entries.items()}


class CorruptStateError(OsclusterError):
    def __init__(self, cli: PulumiCli) -> None:
        message = f"Pulumi cannot read the state of {cli.stack}: a run was killed while saving it"
        super().__init__(Diagnostic(message, f"Run: {shlex.join(['oscluster', 'repair', cli.stack])}"))
        self.cli = cli


def _find_executable() -> str:
    search_path = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    if not (executable := shutil.which("pulumi", path=search_path)):
        raise OsclusterError(Diagnostic("`pulumi` was not found on PATH", "Install it, or add its directory to PATH."))
    return executable


def _get_secrets_flags(show_secrets: bool) -> list[str]:
    return ["--show-secrets"] if show_secrets else []
