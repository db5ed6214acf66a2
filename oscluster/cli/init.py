import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oscluster.commands.init.project import create_project


def init_project(
    directory: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    cloud: str | None = None,
    public_key: Path | None = None,
    allow_from: Annotated[tuple[str, ...], Parameter(negative=())] = (),
) -> None:
    """Write a new Pulumi project, with a stack file, a test and GitHub workflows.

    If one of its files exists, nothing is written.

        oscluster init my-cluster --cloud mycloud --allow-from 203.0.113.7

    Parameters
    ----------
    directory
        The project directory.
    cloud
        A name from clouds.yaml. The stack file is configured for that cloud, which is only read. Default: the sandbox.
    public_key
        The SSH public key file for the nodes. Default: id_ed25519.pub, id_ecdsa.pub or id_rsa.pub in `~/.ssh`.
    allow_from
        An address or CIDR allowed to reach SSH and the API. Can be repeated. Default: none.
    """
    print_message = partial(print, file=sys.stderr)
    warnings = create_project(
        directory, cloud_name=cloud, public_key_path=public_key, allow_from=allow_from, print_message=print_message
    )
    print_message(f"Wrote a project in {directory}. Its README.md has the next steps.", *warnings, sep="\n")
