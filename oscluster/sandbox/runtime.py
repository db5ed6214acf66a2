"""The virtual environment with OpenStack, which all sandboxes of a user share."""

from pathlib import Path

from oscluster.sandbox.cache import ensure_cached
from oscluster.sandbox.installers import build_uv_command, run_installer
from oscluster.sandbox.interpreter import ensure_interpreter
from oscluster.sandbox.progress import ProgressCallback

LOCK_FILE = Path(__file__).with_name("requirements.lock")
CACHE_NAME = "sandbox"


def ensure_runtime(report: ProgressCallback) -> Path:
    """Return the environment for `LOCK_FILE` and the sandbox's interpreter, installing it if it is not cached."""
    interpreter = ensure_interpreter(report)

    def install_packages(directory: Path) -> None:
        for arguments in (
            ["venv", "--no-project", "--python", str(interpreter.path), str(directory)],
            ["pip", "install", "--no-deps", "--python", str(directory), "--requirements", str(LOCK_FILE)],
        ):
            run_installer(build_uv_command(*arguments), lambda line: report(CACHE_NAME, line))

    inputs = [str(interpreter.path), interpreter.version, LOCK_FILE.read_text()]
    return ensure_cached(CACHE_NAME, inputs, install_packages, report)
