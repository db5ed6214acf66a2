"""Discovery and installation of the sandbox's Python, which is independent of the one that runs oscluster."""

import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.cache import ensure_cached, get_entry_path, is_complete
from oscluster.sandbox.installers import InstallerError, build_conda_command, build_uv_command, run_installer
from oscluster.sandbox.progress import READY, ProgressCallback

# Keystone (elementpath) and Octavia (pecan) fail at import on Python 3.15.
PYTHON_VERSION = "3.14"
EXECUTABLE_NAME = f"python{PYTHON_VERSION}"
UV_REQUEST = f"cpython@{PYTHON_VERSION}+gil"
CONDA_PACKAGES = (f"python={PYTHON_VERSION}", "python-gil")
PROGRESS_STEP = "python"
VERSION_SCRIPT = "import os, sys; print(os.path.realpath(sys.executable)); print(sys.version)"


@dataclass(frozen=True)
class Interpreter:
    """A Python executable, with symbolic links resolved, and its `sys.version`."""

    path: Path
    version: str


def ensure_interpreter(report: ProgressCallback) -> Interpreter:
    """Return an installed Python `PYTHON_VERSION`, or else install one with uv, or else with micromamba."""
    if interpreter := _find_on_path() or _find_in_conda_cache() or _find_uv_managed():
        return interpreter
    errors = []
    for install in (_install_with_uv, _install_with_micromamba):
        try:
            if interpreter := install(report):
                return interpreter
        except InstallerError as error:
            errors.append(str(error))
    hint = f"Put `{EXECUTABLE_NAME}` on PATH, or install micromamba to get it from conda-forge; then run this again."
    message = f"The sandbox requires Python {PYTHON_VERSION}, which is not installed and could not be downloaded."
    raise OsclusterError(Diagnostic(message, "\n".join([*errors, hint])))


def _inspect_executable(path: Path) -> Interpreter | None:
    """Return the interpreter that `path` runs, or None if it fails or has another version."""
    # PYENV_VERSION overrides the `.python-version` that a pyenv shim would read.
    environment = {**os.environ, "PYENV_VERSION": PYTHON_VERSION}
    with suppress(OSError, subprocess.CalledProcessError):
        command = [str(path), "-I", "-c", VERSION_SCRIPT]
        output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
        resolved_path, _, version = output.strip().partition("\n")
        if version.startswith(f"{PYTHON_VERSION}.") and "free-threading" not in version:
            return Interpreter(Path(resolved_path), version)
    return None


def _find_on_path() -> Interpreter | None:
    # `uv python find` aborts if the first executable on PATH is a shim that fails.
    candidates = (Path(directory, EXECUTABLE_NAME).absolute() for directory in os.get_exec_path())
    return next(filter(None, map(_inspect_executable, candidates)), None)


def _find_in_conda_cache() -> Interpreter | None:
    entry_path = get_entry_path(PROGRESS_STEP, CONDA_PACKAGES)
    return _inspect_executable(entry_path / "env/bin" / EXECUTABLE_NAME) if is_complete(entry_path) else None


def _find_uv_managed() -> Interpreter | None:
    command = build_uv_command("python", "find", "--no-project", "--system", "--managed-python", UV_REQUEST)
    try:
        return _inspect_executable(Path(run_installer(command)[-1]))
    except InstallerError:
        return None


def _install_with_uv(report: ProgressCallback) -> Interpreter | None:
    report(PROGRESS_STEP, f"downloading Python {PYTHON_VERSION} with uv")
    run_installer(build_uv_command("python", "install", "--no-bin", UV_REQUEST))
    report(PROGRESS_STEP, READY)
    return _find_uv_managed()


def _install_with_micromamba(report: ProgressCallback) -> Interpreter | None:
    def create_environment(directory: Path) -> None:
        report(PROGRESS_STEP, f"downloading Python {PYTHON_VERSION} from conda-forge")
        run_installer(build_conda_command(directory / "env", *CONDA_PACKAGES))

    if shutil.which("micromamba"):
        ensure_cached(PROGRESS_STEP, CONDA_PACKAGES, create_environment, report)
    return _find_in_conda_cache()
