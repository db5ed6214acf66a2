"""Global and per-project fault injection settings. Services reread the file on each use."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from random import Random
from typing import Literal

SETTINGS_FILE = "settings.json"
COUNTERS_DIRECTORY = "counters"
GLOBAL_SCOPE = "*"

ExternalNetworks = Literal["one", "several", "none"]


@dataclass(frozen=True)
class RequestFault:
    """A rule that responds with `status` to every `every`-th matching request, at most `times` times."""

    method: str = "*"
    path: str = "*"
    status: int = 503
    times: int | None = None
    every: int = 1
    retry_after: int | None = None
    service: str = "*"
    id: str = field(default="", compare=False, repr=False)
    """The name of the match counter's file. Setting the fault again generates a new ID."""

    def matches(self, service: str, method: str, path: str) -> bool:
        """Return whether the rule's glob patterns match the request."""
        return (
            fnmatchcase(service, self.service)
            and fnmatchcase(method, self.method.upper())
            and fnmatchcase(path, self.path)
        )

    def register_match(self, root: Path) -> bool:
        """Count one match and return whether to inject the fault.

        The count is the size of a file, because appending is atomic across services.
        """
        with (root / COUNTERS_DIRECTORY / self.id).open("ab", buffering=0) as counter:
            counter.write(b".")
            fault_count, remainder = divmod(counter.tell(), self.every)
        return not remainder and (self.times is None or fault_count <= self.times)


@dataclass(frozen=True)
class Settings:
    """The effective settings of one project."""

    boot_seconds: float = 0
    delete_seconds: float = 0
    fail_boot: Sequence[str] = ()
    fail_requests: Sequence[RequestFault] = ()
    diskless_flavors: bool = False
    external_networks: ExternalNetworks = "one"
    only_ovn: bool = False
    soft_delete: bool = False
    magnum_delay_seconds: float = 0
    boot_spread_seconds: float = 0

    def draw_boot_seconds(self, boot_index: int) -> float:
        """Return the duration of a project's boot number `boot_index`, which is the same in every sandbox."""
        return max(self.boot_seconds + Random(boot_index).uniform(-1, 1) * self.boot_spread_seconds, 0)

    def should_fail_boot(self, server_name: str) -> bool:
        """Return whether `server_name` matches a pattern in `fail_boot`."""
        return any(fnmatchcase(server_name, pattern) for pattern in self.fail_boot)


def load_settings(project_id: str | None, root: Path = Path()) -> Settings:
    """Return the global settings, overridden by those of `project_id`."""
    scopes = json.loads((root / SETTINGS_FILE).read_bytes())
    values = scopes.get(GLOBAL_SCOPE, {}) | scopes.get(project_id, {})
    faults = [RequestFault(**fault) for fault in values.pop("fail_requests", ())]
    return Settings(**values, fail_requests=faults)
