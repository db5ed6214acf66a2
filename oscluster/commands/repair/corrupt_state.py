"""Recover a `file://` backend, which replaces the state atomically, but not the `.attrs` file next to it.

A kill can leave that file empty. Pulumi then cannot read the state, although it can if the file is absent.
"""

import glob
from pathlib import Path
from urllib.parse import unquote

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.stack.pulumi_cli import PulumiCli


def remove_empty_attributes(cli: PulumiCli) -> list[Path]:
    """Delete and return the stack's empty `.attrs` files. This is safe during an update: each save recreates them."""
    scheme, _, location = cli.get_backend_url().partition("://")
    stacks_directory = cli.root / Path(unquote(location.partition("?")[0])).expanduser() / ".pulumi" / "stacks"
    paths = stacks_directory.rglob(f"{glob.escape(Path(cli.stack).name)}.json*.attrs") if scheme == "file" else ()
    if not (empty_paths := [path for path in paths if not path.stat().st_size]):
        hint = "Restore the last valid state from `.pulumi/history` in the backend."
        raise OsclusterError(Diagnostic(f"the saved state of {cli.stack} is truncated", hint))
    try:
        for path in empty_paths:
            path.unlink()
    except OSError as error:
        raise OsclusterError(
            Diagnostic(
                f"cannot delete an empty file that prevents Pulumi from reading the state: {error}",
                "Delete it manually.",
            )
        ) from None
    return empty_paths
