"""The access log: one JSON line per HTTP request."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

LOG_FILE = "log/requests.jsonl"


@dataclass(frozen=True)
class Request:
    """An entry of the access log."""

    time: float
    service: str
    method: str
    path: str
    query: str
    status: int
    project_id: str | None
    user_agent: str
    internal: bool
    """Whether one service sent the request to another."""


def append_request(request: Request, root: Path = Path()) -> None:
    """Append `request` in a single write, which is atomic across services."""
    with (root / LOG_FILE).open("ab", buffering=0) as log:
        log.write(json.dumps(asdict(request)).encode() + b"\n")


def read_requests(root: Path, project_id: str | None = None) -> list[Request]:
    """Return the logged requests, filtered by `project_id` unless it is None."""
    with (root / LOG_FILE).open() as log:
        complete_lines = (line for line in log if line.endswith("\n"))
        requests = (Request(**json.loads(line)) for line in complete_lines if (project_id or "") in line)
        return [request for request in requests if project_id in (None, request.project_id)]
