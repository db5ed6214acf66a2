"""The set-up of guests, and the wait for their boot."""

import os

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox import Sandbox
from oscluster.sandbox.daemon.guests.container import Container
from oscluster.sandbox.daemon.guests.linux import wait_until
from oscluster.sandbox.guests import lifecycle, preflight
from oscluster.sandbox.progress import print_progress

from .processes import run_commands

BOOT_TIMEOUT_SECONDS = 300


def install_system_packages() -> None:
    """Install the missing packages that guests require, from the host's APT sources."""
    if diagnostics := preflight.diagnose_host():
        raise OsclusterError(*diagnostics)
    if packages := preflight.list_missing_packages():
        env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run_commands(["apt-get", "-qq", "update"], env=env)
        run_commands(["apt-get", "-qq", "install", "--no-install-recommends", *packages], env=env)


def set_up_guests() -> None:
    """Install the system packages, and build the cached images."""
    install_system_packages()
    with print_progress() as report:
        lifecycle.install_dependencies(report)


def wait_for_boot(sandbox: Sandbox, server_id: str) -> None:
    """Wait until cloud-init has finished on the server `server_id`."""
    container = Container(sandbox.guest_layout, server_id)
    if not wait_until(lambda: container.read_boot_errors() is not None, BOOT_TIMEOUT_SECONDS):
        message = f"Server {server_id} did not boot within {BOOT_TIMEOUT_SECONDS} s."
        raise OsclusterError(Diagnostic(message, f"See {container.console_log}"))
