"""Create .venv and install uv.lock into it, unless it is up to date: `python3 tools/bootstrap.py`.

This runs before any dependency is installed, and possibly on an older Python, so it uses only the standard library.
"""

import fcntl
import hashlib
import re
import signal
import subprocess
import sys
import time
import venv
from contextlib import suppress
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
VENV = CHECKOUT / ".venv"
VENV_PYTHON = VENV / "bin/python"
VENV_UV = VENV / "bin/uv"
DIGEST_FILE = VENV / ".installed"
# setup.py installs a copy of plugin.py, even in editable mode.
INPUT_FILES = ("pyproject.toml", "setup.py", "oscluster/plugin.py", "uv.lock", "tools/bootstrap.py")
PROGRESS_INTERVAL_SECONDS = 4
REQUIRED_VERSION = (CHECKOUT / ".python-version").read_text().strip()


def is_supported(version: str) -> bool:
    """Return whether `version`, a `sys.version` string, is at least `REQUIRED_VERSION`."""
    return [*map(int, re.findall(r"\d+", version)[:2])] >= [*map(int, REQUIRED_VERSION.split("."))]


def get_venv_version() -> str:
    """Return the `sys.version` of .venv's interpreter, or an empty string if it does not run."""
    try:
        return subprocess.check_output([VENV_PYTHON, "-I", "-c", "import sys; print(sys.version)"], text=True)
    except (OSError, subprocess.CalledProcessError):
        return ""


def compute_digest() -> str:
    """Return a digest of everything that the contents of .venv depend on."""
    inputs = [str(CHECKOUT), get_venv_version(), *((CHECKOUT / name).read_text() for name in INPUT_FILES)]
    return hashlib.sha256("\0".join(inputs).encode()).hexdigest()


def run_step(description: str, *command: object) -> None:
    """Run `command`, and print `description` with the elapsed time every `PROGRESS_INTERVAL_SECONDS`."""
    start_time = time.monotonic()
    with subprocess.Popen([*map(str, command)], cwd=CHECKOUT, stdout=sys.stderr) as process:
        try:
            while process.poll() is None:
                print(f"[{time.monotonic() - start_time:4.0f} s] .venv: {description}", file=sys.stderr, flush=True)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(PROGRESS_INTERVAL_SECONDS)
        finally:
            process.terminate()
    if process.returncode:
        sys.exit(f"Failed while {description}. Run the command again to resume.")


def install_packages() -> None:
    """Install uv with pip, and then the locked packages with uv."""
    if not VENV_UV.exists():
        (uv_version,) = re.findall(r'(?m)^name = "uv"\nversion = "(.+)"', (CHECKOUT / "uv.lock").read_text())
        run_step("installing pip", VENV_PYTHON, "-m", "ensurepip")
        run_step(
            "installing uv", VENV_PYTHON, "-m", "pip", "install", "--quiet", "--force-reinstall", f"uv=={uv_version}"
        )
    # Unlike `uv sync --frozen`, which uses the URLs in uv.lock, this respects a mirror in UV_DEFAULT_INDEX.
    requirements = VENV / "requirements.txt"
    run_step("exporting uv.lock", VENV_UV, "export", "--quiet", "--frozen", "--all-extras", "-o", requirements)
    # Without precompiled bytecode, PYTHONDONTWRITEBYTECODE would make every run compile its imports.
    options = ["--quiet", "--no-deps", "--compile-bytecode", "--python", VENV_PYTHON, "--requirements", requirements]
    run_step("installing and compiling the packages in uv.lock", VENV_UV, "pip", "install", *options)
    # uv compiles only what it has just installed, which excludes the packages of an interrupted run.
    directories = [VENV / "lib", "oscluster", "components"]
    run_step("compiling the remaining modules", VENV_PYTHON, "-Wignore", "-m", "compileall", "-q", *directories)


def ensure_venv() -> None:
    """Recreate .venv if its interpreter is missing or too old, and reinstall if an input has changed."""
    if not is_supported(get_venv_version()):
        if not is_supported(sys.version):
            sys.exit(
                f"oscluster requires Python {REQUIRED_VERSION} or later, but {sys.executable} is "
                f"{sys.version.split()[0]}. Run: make PYTHON=python{REQUIRED_VERSION} TARGET"
            )
        venv.create(VENV, clear=True, symlinks=True)
    digest = compute_digest()
    if not DIGEST_FILE.exists() or DIGEST_FILE.read_text() != digest:
        DIGEST_FILE.unlink(missing_ok=True)
        install_packages()
        DIGEST_FILE.write_text(digest)


def main() -> None:
    """Run `ensure_venv` under a lock, which is outside .venv because that may be deleted."""
    (CHECKOUT / "build").mkdir(exist_ok=True)
    with (CHECKOUT / "build/venv.lock").open("w") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(".venv: waiting for another process to install it", file=sys.stderr, flush=True)
            fcntl.flock(lock_file, fcntl.LOCK_EX)
        ensure_venv()


if __name__ == "__main__":
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda signal_number, _: sys.exit(128 + signal_number))
    main()
