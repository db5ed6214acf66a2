"""The managed attributes of servers, volumes and attachments. A server's boot settings make it stale instead."""

import json
from collections.abc import Callable

from oscluster.plan.checks.health import format_status_hint, get_status_rule
from oscluster.plan.drift.common import DESCRIPTION, NAME, TAGS
from oscluster.plan.drift.comparison import ApiFields, Attribute, Comparison, Difference, StackSnapshot
from oscluster.plan.drift.model import ABSENT, EXISTENCE, PRESENT, ApiRequest
from oscluster.plan.inventory import ResourceKind
from oscluster.redaction import REDACTED

LOST_VOLUME_HINT = (
    "Its data is lost. Mark it `state: absent` under the node's `volumes`, and run `pulumi up`.\n"
    "Then remove that line for a blank volume, or write `existing: NAME` for a restored backup."
)
_ATTACHED_VOLUMES = "os-extended-volumes:volumes_attached"


def restrict_to_status(server: ApiFields, difference: Difference | None) -> Difference | None:
    """Return `difference` without its requests if Nova would reject them, or None if `server` is a fault anyway."""
    rule = get_status_rule(server["status"])
    if difference is None or rule.state == "failed":
        return None
    if rule.accepts_updates:
        return difference
    hint = f"The server is {server['status']}. {format_status_hint(server['status'], server['id'])}\n{difference.hint}"
    return difference._replace(requests=(), hint=hint)


def _define_server_attribute(field: str, compare: Callable[[Comparison], Difference | None]) -> Attribute:
    return Attribute(field, lambda comparison: restrict_to_status(comparison.live, compare(comparison)))


def _compare_metadata(comparison: Comparison) -> Difference | None:
    """Compare the managed keys. A secret value is compared only if the state was exported with its plaintext."""
    metadata, live = comparison.resource.inputs.get("metadata") or {}, comparison.live["metadata"]
    secrets = {key: json.loads(value["plaintext"]) for key, value in metadata.items() if _is_decrypted(value)}
    values = {key: value for key, value in (metadata | secrets).items() if isinstance(value, str)}
    if not (changed := {key: value for key, value in values.items() if live.get(key) != value}):
        return None
    request = ApiRequest("POST", "compute", f"{comparison.path}/metadata", {"metadata": changed})
    expected, actual = (
        {key: REDACTED if key in secrets and key in entries else entries.get(key) for key in changed}
        for entries in (changed, live)
    )
    return Difference(expected, actual, (request,))


def _is_decrypted(value: object) -> bool:
    return isinstance(value, dict) and "plaintext" in value


def _compare_size(comparison: Comparison) -> Difference | None:
    expected, actual = comparison.resource.get_managed_input("size"), comparison.live["size"]
    if expected in (None, actual) or comparison.live.get("status") == "extending":
        return None
    edit = f"A volume cannot shrink: write `size_gb: {actual}`. " if actual > expected else ""
    return Difference(int(expected), actual, hint=f"{edit}Run `pulumi up --refresh`.")


def _compare_volume_status(comparison: Comparison) -> Difference | None:
    if not (status := comparison.live["status"]).startswith("error"):
        return None
    return Difference("in-use", status, hint="Ask the cloud's operator to recover the volume and reset its status.")


def _has_foreign_attachment(snapshot: StackSnapshot, volume: ApiFields) -> bool:
    return any(attachment["server_id"] not in snapshot.record.ids for attachment in volume.get("attachments", ()))


def is_attached_to_foreign_server(comparison: Comparison) -> bool:
    return _has_foreign_attachment(comparison.snapshot, comparison.live)


def _compare_attachment(comparison: Comparison) -> Difference | None:
    """Read the attachment from Nova: Cinder omits those of a shelved server. A new one has the same ID."""
    snapshot, inputs = comparison.snapshot, comparison.resource.inputs
    server_id, volume_id = inputs["instanceId"], inputs["volumeId"]
    server = snapshot.find_object(ResourceKind.SERVER, server_id)
    if not server or _ATTACHED_VOLUMES not in server:
        return None
    if any(attached["id"] == volume_id for attached in server[_ATTACHED_VOLUMES]):
        return None
    if snapshot.is_deleted(ResourceKind.VOLUME, volume_id):
        return None if volume_id in snapshot.record.ids else Difference(PRESENT, ABSENT, hint=LOST_VOLUME_HINT)
    if _has_foreign_attachment(snapshot, snapshot.find_object(ResourceKind.VOLUME, volume_id) or {}):
        return None
    body = {"volumeAttachment": {"volumeId": volume_id}}
    request = ApiRequest("POST", "compute", f"servers/{server_id}/os-volume_attachments", body)
    return restrict_to_status(server, Difference(PRESENT, ABSENT, (request,)))


SERVER_ATTRIBUTES = (_define_server_attribute("metadata", _compare_metadata), _define_server_attribute(*TAGS))
VOLUME_ATTRIBUTES = (NAME, DESCRIPTION, Attribute("size", _compare_size), Attribute("status", _compare_volume_status))
ATTACHMENT_ATTRIBUTES = (Attribute(EXISTENCE, _compare_attachment),)
