"""A difference between the file as deployed and the cloud, and its correction."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from oscluster.errors import Diagnostic

EXISTENCE = "existence"
"""The `attribute` of a resource that is missing or unmanaged. Its values are `PRESENT` and `ABSENT`."""
PRESENT, ABSENT = "present", "absent"
FIX_HINT = "Run `oscluster drift STACK --fix`."


@dataclass(frozen=True)
class ApiRequest:
    method: Literal["PUT", "POST", "DELETE"]
    service: str
    path: str
    body: Mapping[str, object] | None = None
    load_balancer_id: str = ""
    """The load balancer that must be ACTIVE before the request, and again after it."""


class CorrectionKind(StrEnum):
    UPDATE = "update"
    """The requests restore the attribute in place. `pulumi up` sends them too."""
    RECREATE = "recreate"
    """The object is gone, and a new one loses nothing: a refresh of its URN and an update create it."""
    DELETE = "delete"
    """The requests delete an unmanaged object. Only `oscluster drift --fix` sends them."""


@dataclass(frozen=True)
class Correction:
    kind: CorrectionKind
    requests: tuple[ApiRequest, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Drift:
    resource_type: str
    """The `noun` of the type in the registry."""
    name: str
    """The logical name. An unmanaged object has that of the resource that contains it."""
    id: str
    urn: str
    """Empty for an unmanaged object."""
    attribute: str
    """The API's field, or `EXISTENCE`."""
    expected: object
    actual: object
    """Like `expected`, a JSON value."""
    correction: Correction | None
    """None if a server, volume or address was lost, or if a restart would be required."""
    hint: str = FIX_HINT

    def has_correction(self, *kinds: CorrectionKind) -> bool:
        return self.correction is not None and self.correction.kind in kinds

    @property
    def message(self) -> str:
        resource = f"the {self.resource_type} {self.name} ({self.id})"
        expected, actual = (json.dumps(value, ensure_ascii=False) for value in (self.expected, self.actual))
        if self.attribute != EXISTENCE:
            return f"{resource} differs in `{self.attribute}`: expected {expected}, actual {actual}"
        if self.expected == ABSENT:
            return f"{self.name} has the {self.resource_type} {self.id}, which the file does not declare: {self.actual}"
        return f"{resource} no longer exists in the cloud"

    def to_diagnostic(self) -> Diagnostic:
        return Diagnostic(self.message, self.hint)
