"""How the API lists the objects of a type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Listing:
    """The API request that lists a type."""

    service: str
    path: str
    """May contain inputs of the Pulumi resource in braces."""
    key: str = ""
    """The response's key for the list, if it is not derived from the last segment of `path`."""
    id_field: str = "id"
    name_field: str = "name"
    is_project_scoped: bool = False
    """Whether the inventory filters by project, because an administrator would get every project's resources."""
    query: Mapping[str, object] = frozendict()
    """Further parameters of the inventory's request."""
    is_wrapped: bool = True
    """Whether a request or response has a single object under a key."""

    @property
    def response_key(self) -> str:
        return self.key or self.path.removesuffix("/detail").rpartition("/")[2].replace("-", "_")

    @property
    def object_key(self) -> str:
        """The key of a single object in a request or response. Empty if the object is the body."""
        return self.response_key.removesuffix("s") if self.is_wrapped else ""

    def get_object_path(self, object_id: str) -> str:
        """Return the path for the provider's `object_id`, which is `PARENT/ID` for a type nested in a parent."""
        parent_id, _, object_id = object_id.rpartition("/")
        return re.sub(r"\{\w+\}", parent_id, f"{self.path.removesuffix('/detail')}/{object_id}")
