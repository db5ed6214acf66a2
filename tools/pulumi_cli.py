"""Find, build or download Pulumi, and install a launcher for it in the virtual environment."""

import os
import shlex
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from semver import Version
lazy from pulumi.automation import PulumiCommand

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.progress import READY, print_progress
from oscluster.tuning import PULUMI_TUNING

from .processes import capture_output
from .pulumi_build import PLUGIN_DIRECTORY, ensure_build

LAUNCHER_HEADER = "#!/bin/sh\n# Written by `make pulumi`.\n" + "".join(
    f'export {name}="${{{name}:-{value}}}"\n' for name, value in PULUMI_TUNING.items()
)

# The built plugin has only the resources that components/ declares, so it needs a separate PULUMI_HOME.
SOURCE_BUILD_EXPORTS = """\
export PULUMI_SKIP_UPDATE_CHECK="${{PULUMI_SKIP_UPDATE_CHECK:-true}}"
export PATH={build}/bin:"$PATH"
if [ -z "${{PULUMI_HOME:-}}" ]; then
  export PULUMI_HOME={build}/home
  export PULUMI_CREDENTIALS_PATH="${{PULUMI_CREDENTIALS_PATH:-$HOME/.pulumi}}"
elif [ "$PULUMI_HOME" != {build}/home ]; then
  export PATH={build}/{plugin}:"$PATH"
fi
"""


def install_launcher(launcher: Path) -> None:
    """Write a script to `launcher` that runs Pulumi with `PULUMI_TUNING` as defaults."""
    exports = ""
    if installed_path := find_on_path():
        executable = installed_path
    elif build_directory := ensure_build():
        executable = build_directory / "bin" / "pulumi"
        exports = SOURCE_BUILD_EXPORTS.format(build=shlex.quote(str(build_directory)), plugin=PLUGIN_DIRECTORY)
    else:
        executable = download_pulumi()
    # Replace atomically, because a running shell may be reading the previous launcher.
    temporary_path = launcher.with_name(f".pulumi-{os.getpid()}")
    temporary_path.write_text(f'{LAUNCHER_HEADER}{exports}exec {shlex.quote(str(executable))} "$@"\n')
    temporary_path.chmod(0o755)
    temporary_path.replace(launcher)


def find_on_path() -> Path | None:
    """Return the first `pulumi` on PATH that is not a launcher and is at least as new as the Python SDK."""
    for directory in os.get_exec_path():
        installed_path = shutil.which("pulumi", path=directory)
        if installed_path and not is_launcher(Path(installed_path)) and has_required_version(installed_path):
            return Path(installed_path).absolute()
    return None


def is_launcher(executable: Path) -> bool:
    """Return whether `install_launcher` wrote `executable`."""
    with executable.open("rb") as file:
        return b"Written by `make pulumi`" in file.read(100)


def has_required_version(executable: str) -> bool:
    """Return whether `executable` reports at least the version of the Python SDK."""
    try:
        output = capture_output([executable, "version"], env={**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"})
        return Version.parse(output.strip().removeprefix("v")) >= version("pulumi")
    except subprocess.CalledProcessError, ValueError:
        return False


def download_pulumi() -> Path:
    """Download the official release with the SDK, and return its path."""
    try:
        with print_progress() as report:
            report("pulumi", "downloading the official release")
            command = PulumiCommand.install().command
            report("pulumi", READY)
        return Path(command)
    except (OSError, subprocess.CalledProcessError) as error:
        hint = f"Put Pulumi {version('pulumi')} or later on PATH; or install Go and micromamba, to have it built."
        raise OsclusterError(Diagnostic(f"cannot download Pulumi: {error}", hint)) from None
