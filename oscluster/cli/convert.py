import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oscluster.convert import SourceFormat, convert_files
from oscluster.errors import OsclusterError


def convert_cluster(
    source_format: Annotated[SourceFormat, Parameter(name="FORMAT")],
    /,
    *paths: Annotated[Path, Parameter(name="FILE", required=True)],
    overrides: Annotated[list[str] | None, Parameter(name="--set", negative=())] = None,
) -> None:
    """Print a stack file for a cluster that another tool defines.

    Omitted and assumed values are reported on stderr. The file describes a new cluster: no running server is adopted.

        oscluster convert heat cluster.yaml env.yaml --set defaults.image=ubuntu-24.04 > stacks/prod.yaml

    Parameters
    ----------
    source_format
        The format of the source files.
    paths
        The source files. A later file overrides an earlier one.
    overrides
        KEY=VALUE: set or override a dotted key of the stack file. Can be repeated.
    """
    result = convert_files(source_format, paths, overrides or [])
    sys.stdout.buffer.write(result.text.encode())  # A stack file is UTF-8 in every locale.
    sys.stdout.buffer.flush()
    for note in result.notes:
        print(note, file=sys.stderr)
    if result.errors:
        raise OsclusterError(*result.errors)
