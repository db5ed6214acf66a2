"""The stale settings that `oscluster accept` has accepted for a server.

The server's own metadata stores a digest of each accepted value, so an acceptance ends with the server or the value.
"""

import re
from collections.abc import Iterable, Mapping

from oscluster.plan.api_objects import Server
from oscluster.plan.checks.health import find_server
from oscluster.plan.context import PlanContext
from oscluster.plan.resources.plans import ServerPlan
from oscluster.state.digests import compute_digest
from oscluster.state.record import ServerRecord

ACCEPTED_KEY = "oscluster:accepted"
ACCEPTABLE_SETTINGS: Mapping[str, tuple[str, ...]] = frozendict(
    user_data=("user_data", "secrets"),
    key=("key", "more_keys"),
    hostname=("hostname",),
    config_drive=("drive",),
    root_volume=("root",),
    scheduler_hints=("hints",),
    mount=("mount",),
)
"""The digest keys of each setting that is not compared with the cloud."""


def read_accepted_digests(server: Server) -> dict[str, str]:
    """Return the accepted digest of each setting. Malformed entries are ignored: any user can edit the metadata."""
    return dict(re.findall(r"(\w+)=([0-9a-f]+)", server.get("metadata", {}).get(ACCEPTED_KEY, "")))


def compute_setting_digest(desired: ServerPlan, setting: str) -> str:
    if setting == "hostname":  # An old server's plan has no digest of it.
        return compute_digest(desired.hostname)
    return compute_digest([desired.digests.get(key) for key in ACCEPTABLE_SETTINGS[setting]])


def omit_accepted_settings(
    context: PlanContext, settings: Iterable[str], desired: ServerPlan, actual: ServerRecord
) -> tuple[str, ...]:
    """Return the `settings` whose value in `desired` was not accepted for the server `actual`."""
    server = find_server(context, actual)
    accepted = read_accepted_digests(server.attributes) if server else {}
    return tuple(
        setting
        for setting in settings
        if setting not in accepted.keys() & ACCEPTABLE_SETTINGS.keys()
        or accepted[setting] != compute_setting_digest(desired, setting)
    )
