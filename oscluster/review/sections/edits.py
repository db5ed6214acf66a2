"""Review the keys that differ between two stack files, so that settings that no record stores are also reported."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.redaction import REDACTED, may_be_secret, redact_key
from oscluster.review.review import Finding, format_list, group_names
from oscluster.spec import Spec
from oscluster.spec.models.pools import Defaults, NodeEntry, Settings
from oscluster.spec.models.values import Model

# The values of other keys are never printed: they are free text, which may hold a secret.
_PRINTABLE_KEYS = {
    *("tags", "protect", "check_quota", "external_network", "snat", "user", "ssh_user", "jump", "role", "zones"),
    *("dns", "dhcp", "mtu", "routed", "gateway", "cidr", "port_security", "ports", "protocol", "pool", "scheme"),
    *("idle_timeout", "size_gb", "allowed_addresses", "security_groups", "groups", "after", "batch_size"),
    *("max_remove", "max_unavailable", "max_surge", "timeout", "allow_from", "count", "isolated"),
    *("ttl", "node_addresses", "dns_name", "proxy_protocol", "interval", "retries", "expected_status", "taints"),
    *("mount", "filesystem", "allow_public_addresses"),
}
_FREE_TEXT_KEYS = {"metadata", "labels", "vars", "scheduler_hints", "more_keys"}
_IN_PLACE_KEYS = {"tags", "router", "external_network", "networks", "endpoints", "dns_records"}
_NODE_IN_PLACE_KEYS = {
    "metadata",
    "volumes",
    "allowed_addresses",
    "security_groups",
    "ingress",
    "ports",
    "floating_ip",
    "addresses",
}
_EXPORT_KEYS = {"labels", "taints", "groups", "ssh_user"}
_SEPARATELY_REVIEWED_KEYS = {"extends", "defaults", "pools", "nodes", "protect"}
_POOL_KEYS = sorted(Defaults.model_fields.keys() - Settings.model_fields.keys() - {"count"})
_NODE_KEYS = [key for key in NodeEntry.model_fields if key not in ("state", "replace")]


class _Edit(NamedTuple):
    path: tuple[str, ...]
    old: object
    new: object

    def __str__(self) -> str:
        key = ".".join([*self.path[:-1], redact_key(self.path[-1], has_value=bool(self.old or self.new))])
        is_section = isinstance(self.old, Mapping) or isinstance(self.new, Mapping)
        if self.path[-1] in _PRINTABLE_KEYS and _FREE_TEXT_KEYS.isdisjoint(self.path[:-1]) and not is_section:
            return f"{key} {_format_setting(self.old)} -> {_format_setting(self.new)}"
        return f"{key} {'added' if self.old is None else 'removed' if self.new is None else 'changed'}"


def _format_setting(value: object) -> str:
    if type(value) is tuple:
        return f"[{format_list(map(_format_setting, value))}]"
    if isinstance(value, tuple):
        return ":".join(map(str, dict.fromkeys(value)))
    if isinstance(value, str) and may_be_secret(value):
        return REDACTED
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _find_edits(old: object, new: object, path: tuple[str, ...]) -> Iterator[_Edit]:
    old, new = (vars(side) if isinstance(side, Model) else side for side in (old, new))
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from _find_edits(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield _Edit(path, old, new)


def review_setting_edits(previous: Plan, plan: Plan) -> dict[str, list[Finding]]:
    old, new = previous.spec, plan.spec
    in_place, settings = _review_node_edits(previous, plan)
    for key in [key for key in vars(new.file) if key not in _SEPARATELY_REVIEWED_KEYS]:
        for edit in _find_edits(getattr(old.file, key), getattr(new.file, key), (key,)):
            is_reported = key == "magnum" and edit.path[1::2] != ("clusters", "timeout")
            if not is_reported and not (key in ("networks", "endpoints") and edit.path[2:] in ((), ("state",))):
                is_in_place = key in _IN_PLACE_KEYS or edit.path == ("ssh", "allow_from")
                (in_place if is_in_place else settings).append(Finding("~", str(edit)))
    for pool in [pool for pool in new.pools if pool in old.pools]:
        for key in _POOL_KEYS:
            edits = _find_edits(getattr(old.pools[pool], key), getattr(new.pools[pool], key), ("pools", pool, key))
            (in_place if key in ("isolated", "egress") else settings).extend(Finding("~", str(edit)) for edit in edits)
    return {"In place": in_place, "Settings": settings}


def review_ineffective_edits(old: Spec, new: Spec) -> list[Finding]:
    """Report edits that affect no node, such as an entry beyond `count` or an already applied `replace`."""
    edits = (edit for edit in _find_edits(old.file, new.file, ()) if edit.path[0] != "defaults")
    return [Finding("~", f"{edit}, which affects no node now") for edit in edits]


def _review_node_edits(previous: Plan, plan: Plan) -> tuple[list[Finding], list[Finding]]:
    """Return the in-place and other findings for nodes in both plans. Shared settings are compared only once."""
    old, new = previous.spec.nodes, plan.spec.nodes
    common_nodes = (name for name in new if name in old)
    nodes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for names in group_names(common_nodes, lambda name: (id(old[name].settings), id(new[name].settings))).values():
        old_settings, new_settings = old[names[0]].settings, new[names[0]].settings
        for key in _NODE_KEYS:
            for edit in _find_edits(getattr(old_settings, key, {}), getattr(new_settings, key, {}), (key,)):
                is_reported = key not in _NODE_IN_PLACE_KEYS | _EXPORT_KEYS and any(
                    plan.nodes[name].stale_settings for name in names
                )
                if not is_reported and edit.path[2:] != ("state",):
                    nodes[_classify_edit(edit), str(edit)] += names
    in_place, settings = [], []
    for (category, text), names in nodes.items():
        if category == "in place":
            in_place.append(Finding("~", f"{format_node_ranges(names)}: {text}"))
        else:
            settings.append(Finding("~", f"{format_node_ranges(names)}: {text} ({category})"))
    return in_place, settings


def _classify_edit(edit: _Edit) -> str:
    key = edit.path[0]
    if key == "volumes" and edit.path[2:] in (("mount",), ("filesystem",)):
        return "for new servers"
    if key == "allow_public_addresses":
        return "a confirmation"
    return "in place" if key in _NODE_IN_PLACE_KEYS else "for the exports" if key in _EXPORT_KEYS else "for new servers"
