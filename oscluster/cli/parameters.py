"""Parameter types that several commands share."""

from typing import Annotated

from cyclopts import Parameter

# A boolean option with no `--no-` form.
Flag = Annotated[bool, Parameter(negative=())]
Pools = Annotated[list[str] | None, Parameter(name="--pool", negative=())]
