"""Serialization and checks of the settings that templates, clusters and node groups share."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from oscluster.formatting import format_value
from oscluster.plan.api_objects import MagnumObject
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.magnum.health import get_failure_reason
from oscluster.redaction import REDACTED, is_secret, redact_key
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.digests import compute_secrets_digest, get_changed_keys
from oscluster.state.magnum_record import MagnumRecord

_DIGEST_PREFIX = "hidden:"
_DIGEST_PATTERN = re.compile(_DIGEST_PREFIX + "[0-9a-f]{6}")
_KINDS_BY_KEY = {
    "image": ResourceKind.IMAGE,
    "flavor": ResourceKind.FLAVOR,
    "master_flavor": ResourceKind.FLAVOR,
    "keypair": ResourceKind.KEY_PAIR,
    "network": ResourceKind.NETWORK,
    "subnet": ResourceKind.SUBNET,
}


def serialize_settings(context: PlanContext, settings: Mapping[str, object]) -> dict[str, str]:
    """Return `settings` as text, with a keyed digest for each secret, so that no state or review shows it."""
    if secret_keys := [key for key, value in settings.items() if is_secret(key, value)]:
        context.request_digest_key()
    return hide_settings(context, settings, secret_keys)


def hide_settings(context: PlanContext, settings: Mapping[str, object], hidden_keys: Collection[str]) -> dict[str, str]:
    """Return `settings` as text, with a keyed digest as the value of each of `hidden_keys`."""
    texts = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.items()}
    return texts | {key: _DIGEST_PREFIX + get_keyed_digest(context, {key: texts[key]}) for key in hidden_keys}


def get_keyed_digest(context: PlanContext, settings: Mapping[str, str]) -> str:
    (digest,) = compute_secrets_digest(settings, context.record.digest_key or "offline").values()
    return digest


def redact_record(context: PlanContext) -> MagnumRecord:
    """Return the record with a digest for each secret that it has in clear, so that it compares equal to the file."""

    def redact_settings(settings: Mapping[str, str]) -> dict[str, str]:
        clear_keys = [key for key, text in settings.items() if not _DIGEST_PATTERN.fullmatch(text)]
        return hide_settings(context, settings, [key for key in clear_keys if is_secret(key, settings[key])])

    record = context.record.magnum
    templates = {
        name: replace(template, settings=redact_settings(template.settings))
        for name, template in record.templates.items()
    }
    clusters = {}
    for name, cluster in record.clusters.items():
        groups = {
            key: replace(group, immutable_settings=redact_settings(group.immutable_settings))
            for key, group in cluster.groups.items()
        }
        clusters[name] = replace(cluster, immutable_settings=redact_settings(cluster.immutable_settings), groups=groups)
    return replace(record, templates=templates, clusters=clusters)


def format_settings(settings: Mapping[str, str]) -> dict[str, str]:
    return {key: REDACTED if _DIGEST_PATTERN.fullmatch(text) else text for key, text in settings.items()}


def check_immutable_settings(
    context: PlanContext, path: KeyPath, kind: str, previous: Mapping[str, str], desired: Mapping[str, str]
) -> None:
    """Reject each change from `previous` to `desired`, for which the provider would replace the resource."""
    name = path[-1]
    hint = (
        f"Revert it. To change it, add a {kind} under a new name, move the workloads, and mark {name} `state: absent`."
    )
    for key in get_changed_keys(previous, desired):
        old, new = (
            format_value(format_settings(values)[key]) if key in values else "none" for values in (previous, desired)
        )
        key_text = redact_key(key, has_value=bool(previous.get(key) or desired.get(key)))
        message = f"changing `{key_text}` from {old} to {new} would replace the {kind} {name}"
        is_label = key.startswith("labels.") and kind == ResourceKind.MAGNUM_CLUSTER
        label_hint = " A label that is changed in the template is an upgrade instead." if is_label else ""
        context.add_error((*path, *key.split(".", 1)), message, hint + label_hint)


def check_names(context: PlanContext, path: KeyPath, settings: Mapping[str, object]) -> None:
    """Resolve the names in the `settings` of a new resource. Magnum would reject one only after other steps ran."""
    for key in [key for key in _KINDS_BY_KEY if settings.get(key)]:
        name = str(settings[key])
        if key == "network" and name in context.spec.networks:
            continue
        resource = context.find_resource(_KINDS_BY_KEY[key], name, (*path, key))
        if key == "image" and resource and resource.attributes and not resource.attributes.get("os_distro"):
            hint = "Use an image that is built for Magnum."
            context.add_error((*path, key), f"the image {format_value(name)} lacks the property `os_distro`", hint)


def check_still_declared(
    context: PlanContext, path: KeyPath, kind: str, recorded: Collection[str], declared: Collection[str]
) -> None:
    for name in recorded:
        if name not in declared:
            hint = f"Restore its lines; or, to delete it, write `{name}: {{state: absent}}` under `{path[-1]}`."
            context.add_error(path, f"the {kind} {name} is in the stack, but no longer in the file", hint)


def reject_unread(context: PlanContext, path: KeyPath, kind: str, resource_id: str, live: MagnumObject | None) -> None:
    """Reject a resource without its computed outputs, which the provider would replace."""
    message = f"the wait for the {kind} {path[-1]} ({resource_id}) failed, so its entry in the state is incomplete"
    hint = f"Run `oscluster repair {context.spec.path}` to read it from the cloud, then `pulumi up` again."
    if live and live["status"] == "CREATE_FAILED":
        message += f"; it {get_failure_reason(live)}"
        hint += "\nOr, to delete it and create it again, mark it `state: absent` for one `pulumi up`."
    context.add_error(path, message, hint)


def report_missing_resource(context: PlanContext, path: KeyPath, kind: str, resource_id: str) -> None:
    hint = "Run `pulumi refresh`; the next `pulumi up` then creates a replacement. Or mark it `state: absent`."
    context.add_error(path, f"the {kind} {path[-1]} ({resource_id}) no longer exists in the cloud", hint)
