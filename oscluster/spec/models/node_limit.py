"""A number of nodes, written as a count or as a percentage of a pool."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema


@dataclass(frozen=True)
class NodeLimit:
    value: int
    is_percentage: bool = False

    def __str__(self) -> str:
        return f"{self.value}%" if self.is_percentage else str(self.value)

    def resolve_count(self, pool_size: int, *, round_up: bool = False) -> int:
        """Return the number of nodes in a pool of `pool_size`. A percentage above 0 gives at least 1."""
        if not self.is_percentage or not self.value:
            return self.value
        return max(1, (pool_size * self.value + (99 if round_up else 0)) // 100)


def _parse_node_limit(value: object) -> NodeLimit:
    match = re.fullmatch(r"([0-9]{1,10})(%?)", str(value).strip())
    if not match or (match[2] and int(match[1]) > 100):
        raise ValueError("is not a count or a percentage\nWrite an integer such as 2, or 0% to 100%.")
    return NodeLimit(int(match[1]), is_percentage=bool(match[2]))


NodeLimitSetting = Annotated[
    NodeLimit,
    PlainValidator(_parse_node_limit),
    PlainSerializer(lambda limit: str(limit) if limit.is_percentage else limit.value),
    WithJsonSchema({"type": ["integer", "string"]}),
]
