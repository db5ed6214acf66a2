"""Select servers by name, for `--servers POOL=GLOB`."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from oscluster.commands.adopt.sources.model import Source, SourceServer
from oscluster.convert.common.stack_config import normalize_name
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.formatting import format_value, suggest_names
from oscluster.plan.drift.comparison import ApiFields

_LOCATION = SourceLocation(key="--servers")


def select_servers(selectors: Sequence[str], servers: Mapping[str, ApiFields]) -> Source:
    """Return the `servers` whose name or ID matches one of `selectors`, each of which is `POOL=GLOB`."""
    pools_by_id: dict[str, str] = {}
    errors = []
    for selector in selectors:
        pool, _, pattern = selector.partition("=")
        if not pattern or pool.lower() != normalize_name(pool):
            hint = "POOL is up to 40 letters, digits, `-` and `_`, and starts with a letter: 'workers=k8s-node-*'."
            errors.append(Diagnostic(f"{format_value(selector)} is not POOL=GLOB", hint, _LOCATION))
            continue
        matches = [id_ for id_, server in servers.items() if id_ == pattern or fnmatchcase(server["name"], pattern)]
        if not matches:
            hint = suggest_names(pattern, (server["name"] for server in servers.values()))
            errors.append(Diagnostic(f"no server of the project matches {format_value(pattern)}", hint, _LOCATION))
        for server_id in matches:
            if (other_pool := pools_by_id.setdefault(server_id, pool)) != pool:
                message = f"{format_value(servers[server_id]['name'])} matches the pools {other_pool} and {pool}"
                errors.append(Diagnostic(message, "Use patterns that do not overlap.", _LOCATION))
    if errors:
        raise OsclusterError(*errors)
    return Source(
        description="running servers",
        servers=[SourceServer(id=server_id, pool=pool) for server_id, pool in pools_by_id.items()],
    )
