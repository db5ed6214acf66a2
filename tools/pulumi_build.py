"""Build the Pulumi CLI and the OpenStack plugin from the Go modules in tools/pulumi/."""

import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.cache import ensure_cached
from oscluster.sandbox.installers import ERROR_LINE_COUNT, build_conda_command
from oscluster.sandbox.progress import ProgressCallback, call_periodically, print_progress

from . import CHECKOUT
from .processes import Command, capture_output, run_commands

SOURCES = CHECKOUT / "tools" / "pulumi"
ENGINE_MODULE = "github.com/pulumi/pulumi/pkg/v3"
LANGUAGE_HOST = "pulumi-sdk-python=3.125.0"
PLUGIN_DIRECTORY = f"home/plugins/resource-openstack-v{version('pulumi-openstack')}"
PLUGIN_PATH = f"{PLUGIN_DIRECTORY}/pulumi-resource-openstack"
GO_FLAGS = ("-mod=readonly", "-buildvcs=false", "-trimpath")
CACHE_NAME = "pulumi"


@dataclass(frozen=True, kw_only=True)
class GoBuild:
    """The build of `package` in the module `SOURCES / module`, which logs to `log_directory`."""

    module: str
    package: str
    version_assignment: str
    output_path: Path
    log_directory: Path

    def build_command(self) -> Command:
        """Return a command that lists the packages missing from Go's cache, and then compiles them."""
        # Low priority, so that a sandbox that starts concurrently does not time out.
        go = ["nice", "go", "-C", str(SOURCES / self.module)]
        list_command = [*go, "list", *GO_FLAGS, "-deps", "-f", "{{if .Stale}}{{.ImportPath}}{{end}}", self.package]
        options = [*GO_FLAGS, "-v", f"-ldflags=-s -w -X {self.version_assignment}", "-o", str(self.output_path)]
        build_command = [*go, "build", *options, self.package]
        script = f'exec 2> "$0.log"; {shlex.join(list_command)} > "$0.packages" && exec {shlex.join(build_command)}'
        return ["sh", "-c", script, self.log_directory / self.module]

    def read_lines(self, suffix: str) -> list[str]:
        """Return the lines written so far to the `log` or `packages` file."""
        path = self.log_directory / f"{self.module}.{suffix}"
        return path.read_text(errors="replace").splitlines() if path.exists() else []


def ensure_build() -> Path | None:
    """Return the cached build's directory, or None if micromamba or a recent enough Go is missing."""
    if not (shutil.which("micromamba") and has_required_go()):
        return None
    with print_progress() as report:
        return ensure_cached(CACHE_NAME, get_build_inputs(), lambda directory: build_all(directory, report), report)


def has_required_go() -> bool:
    """Return whether `go` accepts the module's Go version. It may download a newer toolchain to do so."""
    command = ["go", "-C", str(SOURCES / "cli"), "list", "-m"]
    return bool(shutil.which("go")) and not subprocess.run(command, capture_output=True).returncode


def get_build_inputs() -> list[str]:
    """Return the cache key: the Go toolchain, flags, versions and sources."""
    toolchain = capture_output(["go", "-C", SOURCES / "cli", "env", "GOVERSION", "GOOS", "GOARCH"])
    source_paths = sorted(path for pattern in ("*/go.*", "*/*.go") for path in SOURCES.glob(pattern))
    return [toolchain, *GO_FLAGS, LANGUAGE_HOST, PLUGIN_DIRECTORY, *(path.read_text() for path in source_paths)]


def format_status(builds: list[GoBuild]) -> str:
    """Return the combined progress of `builds`, which share many packages."""
    log_lines = {line for build in builds for line in build.read_lines("log")}
    package_lists = [build.read_lines("packages") for build in builds]
    packages = {package for package_list in package_lists for package in package_list}
    if not all(package_lists):
        return f"resolving Go modules ({sum(line.startswith('go: downloading') for line in log_lines)} downloaded)"
    return f"compiling and linking ({len(packages & log_lines)} of {len(packages)} Go packages)"


def build_all(directory: Path, report: ProgressCallback) -> None:
    """Build the CLI and the plugin into `directory`, and add conda-forge's Python language host."""
    go_mod_words = (SOURCES / "cli" / "go.mod").read_text().split()
    engine_version = go_mod_words[go_mod_words.index(ENGINE_MODULE) + 1].removeprefix("v")
    with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
        conda_prefix = Path(temporary_directory, "conda")
        builds = [
            GoBuild(
                module="cli",
                package=f"{ENGINE_MODULE}/cmd/pulumi",
                version_assignment=f"github.com/pulumi/pulumi/sdk/v3/go/common/version.Version={engine_version}",
                output_path=directory / "bin/pulumi",
                log_directory=Path(temporary_directory),
            ),
            GoBuild(
                module="plugin",
                package=".",
                version_assignment=f"main.version={version('pulumi-openstack')}",
                output_path=directory / PLUGIN_PATH,
                log_directory=Path(temporary_directory),
            ),
        ]
        try:
            with call_periodically(lambda: report(CACHE_NAME, format_status(builds))):
                # One module compiles while the other downloads. GOGC reduces the compiler's garbage collection.
                run_commands(
                    build_conda_command(conda_prefix, "--no-deps", LANGUAGE_HOST),
                    *(build.build_command() for build in builds),
                    env={**os.environ, "GOGC": "200", "GOWORK": "off"},
                )
        except subprocess.CalledProcessError as error:
            for build in builds:
                if error.cmd == build.build_command():
                    log_tail = "\n".join(build.read_lines("log")[-ERROR_LINE_COUNT:])
                    raise OsclusterError(
                        Diagnostic(f"`go build` failed in {SOURCES / build.module}.", log_tail)
                    ) from None
            raise
        for executable in conda_prefix.glob("bin/pulumi-language-python*"):
            shutil.copy(executable, directory / "bin")
