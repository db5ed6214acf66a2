"""Save a copy of the state before a command imports a modified one."""

import json
import os
import tempfile
import time
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.state.exported_state import ExportedState


def write_state_backup(cli: PulumiCli, state: ExportedState) -> str:
    """Write `state`, whose secrets are encrypted, to a file with mode 600, and return its path."""
    directory = cli.root / ".oscluster"
    prefix = f"{Path(cli.stack).name}-{time.strftime('%Y%m%d-%H%M%S')}-"
    try:
        directory.mkdir(exist_ok=True)
        (directory / ".gitignore").write_text("*\n")
        with tempfile.NamedTemporaryFile("w", dir=directory, prefix=prefix, suffix=".json", delete=False) as file:
            json.dump(state, file, indent=1)
    except OSError as error:
        raise OsclusterError(
            Diagnostic(f"cannot write a backup of the state: {error}", "Nothing was changed.")
        ) from None
    return os.path.relpath(file.name)
