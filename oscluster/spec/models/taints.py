"""The syntax of a Kubernetes taint."""

from typing import Annotated

from oscluster.spec.models.values import require_pattern

_NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_PREFIX = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/"
_PATTERN = rf"(?a)({_PREFIX})?{_NAME}(=({_NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)"
_ERROR = (
    "is not a taint\nWrite KEY=VALUE:EFFECT or KEY:EFFECT, where EFFECT is NoSchedule, PreferNoSchedule or NoExecute."
)

Taint = Annotated[str, require_pattern(_PATTERN, _ERROR)]
