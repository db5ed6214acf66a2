"""The environment of the make targets, isolated from the user's clouds and state backends."""

import os
from collections.abc import Iterable
from pathlib import Path

from . import VENV_BIN

# OpenStack, Pulumi, its S3 and PostgreSQL backends, OpenTofu, and roll requests.
REMOVED_PREFIXES = ("OS_", "PULUMI_", "AWS_", "PG", "TF_", "OSCLUSTER_ROLL")
PRESERVED_NAMES = ("PULUMI_HOME",)


def build_isolated_environment(path_directories: Iterable[Path] = ()) -> dict[str, str]:
    """Return `os.environ` without cloud and backend settings, with .venv and `path_directories` first on PATH."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in PRESERVED_NAMES or not name.startswith(REMOVED_PREFIXES)
    }
    return inherited | {
        "PATH": os.pathsep.join(map(str, [VENV_BIN, *path_directories, *os.get_exec_path()])),
        # If unset, these two default to the user's clouds.yaml and `pulumi login`.
        "OS_CLIENT_CONFIG_FILE": os.devnull,
        "PULUMI_BACKEND_URL": f"file://{os.devnull}",
    }
