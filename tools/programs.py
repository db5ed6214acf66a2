"""External programs for the end-to-end tests and benchmarks, pinned in programs.toml."""

import shlex
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.cache import ensure_cached
from oscluster.sandbox.installers import build_conda_command
from oscluster.sandbox.progress import ProgressCallback, print_progress

from . import CHECKOUT, VENV_BIN
from .processes import run_commands

PINS: dict[str, list[str]] = tomllib.loads((CHECKOUT / "tools" / "programs.toml").read_text())


def ensure_programs(*, bench: bool) -> list[Path]:
    """Install the missing programs, including the benchmarks' if `bench`, and return their directories for PATH."""
    missing_programs = [program for program in ("ssh", "jq") if not shutil.which(program)]
    groups = ["tests", *missing_programs, *(["bench"] if bench else [])]
    with print_progress() as report:
        python_prefix = ensure_python_environment(report)
        installed = [python_prefix, *(ensure_conda_environment(group, report) for group in groups)]
        if not shutil.which("cloud-init"):
            installed.append(ensure_cloud_init(python_prefix, report))
    return [directory / "bin" for directory in installed]


def ensure_conda_environment(group: str, report: ProgressCallback) -> Path:
    """Return the prefix of a conda environment with the packages of `group`."""

    def install(directory: Path) -> None:
        _require_program(
            "micromamba", f"to install {', '.join(PINS[group])}", "Install micromamba, and run this again."
        )
        run_commands(build_conda_command(directory / "env", *PINS[group]))

    return ensure_cached(f"conda-{group}", PINS[group], install, report) / "env"


def ensure_python_environment(report: ProgressCallback) -> Path:
    """Return an environment that is separate from .venv, so that oscluster cannot import its packages."""
    interpreter = Path(sys.executable).resolve()

    def install(directory: Path) -> None:
        run_commands([VENV_BIN / "uv", "venv", "--quiet", "--python", interpreter, directory / "env"])
        run_commands([VENV_BIN / "uv", "pip", "install", "--quiet", "--python", directory / "env", *PINS["python"]])

    return ensure_cached("python-programs", [str(interpreter), sys.version, *PINS["python"]], install, report) / "env"


def ensure_cloud_init(python_prefix: Path, report: ProgressCallback) -> Path:
    """Extract the distribution's package and return its directory. Installing it would change the host's boot."""

    def install(directory: Path) -> None:
        _require_program("apt-get", "to fetch cloud-init", "Put `cloud-init` on PATH, and run this again.")
        with tempfile.TemporaryDirectory() as apt_directory:
            # Private package lists need no root access and leave the system's lists unchanged.
            Path(apt_directory, "lists", "partial").mkdir(parents=True)
            directory_options = f"-o Dir::State::Lists={apt_directory}/lists -o Dir::Cache={apt_directory}"
            apt = f"apt-get -qq {directory_options} -o APT::Sandbox::User=root"
            extract = f"dpkg-deb --extract cloud-init_*.deb {shlex.quote(str(directory))}"
            run_commands(["sh", "-ec", f"cd {apt_directory}; {apt} update; {apt} download cloud-init; {extract}"])
        modules = shlex.quote(str(directory / "usr/lib/python3/dist-packages"))
        interpreter = shlex.quote(str(python_prefix / "bin" / "python"))
        launcher = directory / "bin" / "cloud-init"
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_text(f'#!/bin/sh\nPYTHONPATH={modules} exec {interpreter} -m cloudinit.cmd.main "$@"\n')
        launcher.chmod(0o755)

    return ensure_cached("cloud-init", [str(python_prefix)], install, report)


def _require_program(program: str, purpose: str, hint: str) -> None:
    if not shutil.which(program):
        raise OsclusterError(Diagnostic(f"`{program}` is not on PATH, and is required {purpose}", hint))
