"""The `oscluster sandbox` commands."""

import os
import signal
import sys
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from oscluster.cli import app as root_app
from oscluster.cli.parameters import Flag
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox import Sandbox, shell
from oscluster.sandbox.daemon.guests.linux import is_in_namespace
from oscluster.sandbox.daemon.settings import ExternalNetworks
from oscluster.sandbox.faults import parse_fault
from oscluster.sandbox.progress import print_progress

app = App(
    name="sandbox",
    help="A local OpenStack, optionally with guests. Its data is in `$OSCLUSTER_SANDBOX` or `.sandbox/`.",
)

Seconds = Annotated[float | None, Parameter(validator=validators.Number(gte=0, lte=86400))]


@app.command(name="up")
def start_sandbox(
    *,
    extra: Annotated[
        tuple[Literal["magnum", "designate", "heat", "guests"], ...], Parameter(name="--with", negative=())
    ] = (),
) -> None:
    """Start the sandbox services that are not running.

    Example: `oscluster sandbox up --with magnum`

    Parameters
    ----------
    extra
        Enable this optional service, or `guests`: servers that boot, which requires Linux and root. It stays enabled.
    """
    sandbox = Sandbox()
    with print_progress() as report:
        sandbox.up(extra, report)
    usage = "oscluster sandbox exec bash" if sandbox.has_guests else 'eval "$(oscluster sandbox env)"'
    print(f"The sandbox is at {sandbox.auth_url}. To use it: {usage}", file=sys.stderr)


@app.command(name="down")
def stop_sandbox() -> None:
    """Stop the sandbox. Its data persists until you delete its directory.

    Example: `oscluster sandbox down`
    """
    sandbox = Sandbox()
    sandbox.down()
    print(f"No sandbox is running in {sandbox.root}.", file=sys.stderr)


@app.command(name="env")
def print_environment(*, cloud: str = "sandbox") -> None:
    """Print the shell commands that point `pulumi` and `openstack` exclusively at the sandbox.

    Example: `eval "$(oscluster sandbox env)"`

    Parameters
    ----------
    cloud
        `sandbox` has the member role, and `sandbox-admin` the admin role.
    """
    sandbox = Sandbox()
    if sandbox.has_guests and not is_in_namespace(sandbox.guest_layout.operator_namespace):
        message = f"The sandbox in {sandbox.root} has guests, so it is reachable only in its network namespace."
        raise OsclusterError(Diagnostic(message, "Run: oscluster sandbox exec bash"))
    print(shell.format_exports(sandbox.env(cloud), os.environ))


# The command's own `--help`, `--version` and `--` must reach it.
@app.command(name="exec", help_flags=[], version_flags=[], end_of_options_delimiter="")
def execute_command(*command: Annotated[str, Parameter(name="COMMAND", allow_leading_hyphen=True)]) -> None:
    """Run a command with the sandbox's environment and, if it has guests, in its network namespace.

    Example: `oscluster sandbox exec pulumi up --stack dev`

    Parameters
    ----------
    command
        A program and its arguments.
    """
    match command:
        case ("--help" | "-h", *_):
            root_app.help_print(["sandbox", "exec"])
        case () | ("--",):
            print("COMMAND is missing. For a shell, run: oscluster sandbox exec bash", file=sys.stderr)
            sys.exit(2)
        case ("--", program, *arguments) | (program, *arguments):
            _execute_program(program, arguments)


def _execute_program(program: str, arguments: list[str]) -> None:
    sandbox = Sandbox()
    variables = sandbox.environ() | {"OSCLUSTER_SANDBOX": str(sandbox.root)}
    # Python ignores these signals, and an ignored signal stays ignored after exec.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    with sandbox.enter_namespace():
        try:
            os.execvpe(program, [program, *arguments], variables)
        except (OSError, ValueError) as error:
            raise OsclusterError(Diagnostic(f"Cannot run `{program}`: {getattr(error, 'strerror', error)}")) from None


@app.command(name="set")
def update_settings(
    *,
    project: str | None = None,
    boot_seconds: Seconds = None,
    delete_seconds: Seconds = None,
    fail_boot: Annotated[list[str] | None, Parameter(negative="--no-fail-boot")] = None,
    fail_requests: Annotated[list[str] | None, Parameter(negative="--no-fail-requests")] = None,
    quotas: Literal["default", "unlimited"] | None = None,
    diskless_flavors: bool | None = None,
    external_networks: ExternalNetworks | None = None,
    only_ovn: bool | None = None,
    soft_delete: bool | None = None,
    magnum_delay_seconds: Seconds = None,
    reset: Flag = False,
) -> None:
    """Inject latency, faults or cloud restrictions. Omitted settings keep their values.

    Example: `oscluster sandbox set --boot-seconds 30 --fail-requests 'POST /v2.0/ports 429 times=3'`

    Parameters
    ----------
    project
        Apply the settings to this project only.
    boot_seconds
        Duration of a server's boot.
    delete_seconds
        Duration of a server's deletion.
    fail_boot
        Servers whose name matches this pattern end in ERROR.
    fail_requests
        `METHOD PATH STATUS`, then any of `times=N`, `every=N`, `retry-after=SECONDS`, `service=NAME`.
    quotas
        `default` applies OpenStack's default quotas: 10 servers, 10 volumes and so on.
    diskless_flavors
        Flavors have no disk, so a server needs a boot volume.
    external_networks
        The number of visible external networks.
    only_ovn
        `ovn` is the only load balancer provider.
    soft_delete
        Nova soft-deletes servers, which keep their ports and volumes.
    magnum_delay_seconds
        Delay between Magnum's response to a create or resize and its start.
    reset
        First clear the settings of `--project`, or all settings if it is omitted.
    """
    Sandbox().set(
        project,
        reset=reset,
        boot_seconds=boot_seconds,
        delete_seconds=delete_seconds,
        fail_boot=fail_boot,
        fail_requests=None if fail_requests is None else [parse_fault(text) for text in fail_requests],
        quotas=quotas,
        diskless_flavors=diskless_flavors,
        external_networks=external_networks,
        only_ovn=only_ovn,
        soft_delete=soft_delete,
        magnum_delay_seconds=magnum_delay_seconds,
    )
