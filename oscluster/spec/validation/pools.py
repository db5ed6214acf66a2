"""Validate pools, and the settings that pools and nodes share."""

from graphlib import CycleError, TopologicalSorter
from ipaddress import IPv4Address

from oscluster.formatting import format_value, suggest_names
from oscluster.spec.models.pools import NodeEntry, Settings, infer_role, split_node_name
from oscluster.spec.parsing.error_values import format_key, format_key_at
from oscluster.spec.parsing.placeholders import find_placeholders
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector
from oscluster.spec.validation.firewall import check_ingress, check_policy
from oscluster.spec.validation.guest_settings import check_guest_settings
from oscluster.spec.validation.ports import check_ports

# A node's network names are stored in a single server metadata value.
_MAX_NETWORK_NAMES_LENGTH = 255


def check_pools(spec: Spec, collector: DiagnosticCollector) -> None:
    for name, pool in spec.pools.items():
        path = ("pools", name)
        if pool.count is None:
            collector.require_key(path, "count", "Add the node count, such as `count: 3`.")
        if not pool.role and not infer_role(name):
            collector.require_key(
                path, "role", "The pool name implies no role. Write master, etcd, worker, bastion or other."
            )
        _check_role(name, collector)
        for dependency in pool.after:
            collector.check_reference((*path, "after"), "pool", dependency, spec.file.pools)
        _check_settings(path, pool, collector)
        check_policy(path, pool, collector)
    _check_dependency_cycles(spec, collector)
    _check_node_entries(spec, collector)


def _check_node_entries(spec: Spec, collector: DiagnosticCollector) -> None:
    for name, entry in spec.file.nodes.items():
        pool_name, _ = split_node_name(name)
        if pool_name not in spec.file.pools:
            if collector.has_invalid_value(("pools",), pool_name):
                continue
            hint = "A node's name is `<pool>-<index>`. " + suggest_names(
                name, [f"{pool}-0" for pool in spec.file.pools]
            )
            collector.add_error(
                ("nodes", name),
                f"{format_key_at(spec.get_location('nodes', name), name)} does not belong to any pool",
                hint,
            )
        elif entry.state == "absent" and entry.replace:
            collector.add_error(
                ("nodes", name, "replace"), "an absent node cannot be replaced", "Keep `state` or `replace`."
            )
        elif entry.state == "present" and pool_name in spec.pools:
            _check_settings(("nodes", name), entry, collector)


def _check_role(pool: str, collector: DiagnosticCollector) -> None:
    """Reject a role from `defaults` that contradicts the name of `pool`: masters would lose their quorum checks."""
    role, implied_role = collector.spec.get_role(pool), infer_role(pool)
    if implied_role not in (None, role) and collector.spec.get_location("pools", pool, "role").key.startswith(
        "defaults."
    ):
        message = f"`defaults` sets the role of {pool} to {role}, but its name implies {implied_role}"
        collector.add_error(("pools", pool), message, f"Write `role: {implied_role}` or `role: {role}` under the pool.")


def _check_dependency_cycles(spec: Spec, collector: DiagnosticCollector) -> None:
    try:
        TopologicalSorter({name: set(pool.after) - {name} for name, pool in spec.pools.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        collector.add_error(
            ("pools", cycle[0], "after"), f"`after` has a dependency cycle: {' > '.join(cycle)}", "Remove one `after`."
        )


def _check_settings(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    is_affinity_valid = not collector.has_invalid_value(path, "affinity")
    if settings.max_server_per_host and settings.affinity != "anti-affinity" and is_affinity_valid:
        message = f"Nova ignores `max_server_per_host` with {settings.affinity}"
        collector.add_error((*path, "max_server_per_host"), message, "Write `affinity: anti-affinity`, or remove it.")
    if settings.affinity == "affinity" and len(set(settings.zones)) > 1:
        collector.add_error(
            (*path, "zones"),
            "`affinity: affinity` puts all nodes on one host, but `zones` lists several zones",
            "List one zone, or use soft-affinity.",
        )
    if "group" in settings.scheduler_hints and settings.affinity != "none" and is_affinity_valid:
        hint = "Write `affinity: none` to use a server group of your own."
        collector.add_error((*path, "scheduler_hints", "group"), "the hint `group` would override `affinity`", hint)
    if isinstance(settings.floating_ip, IPv4Address) and not isinstance(settings, NodeEntry):
        hint = "Write `true` here, and the reserved address under `nodes`."
        collector.add_error((*path, "floating_ip"), f"{settings.floating_ip} can be assigned to only one node", hint)
    _check_networks(path, settings, collector)
    _check_volumes(path, settings, collector)
    check_ports(path, settings, collector)
    check_ingress(path, settings, collector)
    _check_placeholders(path, settings, collector)
    check_guest_settings(path, settings, collector)


def _check_networks(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    spec, key_path = collector.spec, (*path, "networks")
    names = spec.get_network_names(settings)
    if not names:
        collector.add_error(key_path, "a node requires a network", "List at least one that is not absent.")
    elif len(set(names)) < len(names):
        collector.add_error(
            key_path, f"a network is listed twice in {format_value(', '.join(names))}", "List each once."
        )
    elif len(",".join(names)) > _MAX_NETWORK_NAMES_LENGTH:
        collector.add_error(
            key_path, f"the network names exceed {_MAX_NETWORK_NAMES_LENGTH} characters in total", "Shorten them."
        )
    known_networks = [name for name in names if collector.check_reference(key_path, "network", name, spec.networks)]
    has_floating_ip = settings.floating_ip not in (False, "absent")
    if (
        has_floating_ip
        and known_networks
        and known_networks[0] == names[0]
        and not collector.has_invalid_value(path, "networks")
    ):
        check_floating_ip((*path, "floating_ip"), names[0], collector)
    for name in settings.addresses if isinstance(settings, NodeEntry) else ():
        is_known = collector.check_reference((*path, "addresses", name), "network", name, spec.networks)
        if is_known and name not in spec.get_port_networks(settings):
            collector.add_error(
                (*path, "addresses", name), f"the node is not on {name}", "Add it to the node's `networks`."
            )


def check_floating_ip(path: KeyPath, network: str, collector: DiagnosticCollector) -> None:
    spec = collector.spec
    if spec.file.external_network == "none":
        collector.add_error(
            path, "a floating IP requires an external network", "Remove it, or `external_network: none`."
        )
    elif not spec.supports_floating_ip(network) and not collector.has_invalid_value(
        ("networks", network), "routed", "existing"
    ):
        hint = f"Write `routed: true` under networks.{network}, or use a routed network."
        collector.add_error(path, f"a floating IP cannot reach {network}, which is not routed", hint)


def _check_volumes(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    if settings.root_volume and not settings.root_volume.size_gb:
        collector.require_key((*path, "root_volume"), "size_gb", "Add the size, such as `size_gb: 40`.")
    for name, volume in settings.volumes.items():
        key_path = (*path, "volumes", name)
        if volume.existing and not isinstance(settings, NodeEntry):
            collector.add_error(
                (*key_path, "existing"),
                f"{format_value(volume.existing)} can be assigned to only one node",
                "Move it under `nodes`.",
            )
        elif volume.state == "present" and not volume.size_gb and not volume.existing:
            collector.require_key(key_path, "size_gb", "Add the size, such as `size_gb: 20`.", "existing")


def _check_placeholders(path: KeyPath, settings: Settings, collector: DiagnosticCollector) -> None:
    spec = collector.spec
    names_by_kind = {"address": spec.get_port_networks(settings), "endpoint": spec.endpoints, "var": settings.vars}
    names_by_kind["volume"] = [name for name, volume in settings.volumes.items() if volume.state == "present"]
    sections = {"address": ("networks",), "endpoint": ("endpoints",), "var": (*path, "vars")}
    sections["volume"] = (*path, "volumes")
    for placeholder in find_placeholders(settings.user_data or ""):
        kind, _, name = placeholder.partition(":")
        if (
            kind in names_by_kind
            and name not in names_by_kind[kind]
            and not collector.has_invalid_value(sections[kind], name)
        ):
            message = f"%{placeholder}% in the user data is not defined for this node"
            keys = [format_key(key, has_value=kind != "var" or bool(settings.vars[key])) for key in names_by_kind[kind]]
            collector.add_error((*path, "user_data"), message, suggest_names(name, keys))
    for section in ("metadata", "scheduler_hints"):
        for key, text in getattr(settings, section).items():
            for placeholder in [name for name in find_placeholders(text) if ":" in name]:
                hint = "Here the placeholders are %cluster%, %pool%, %role%, %index% and %node%."
                collector.add_error((*path, section, key), f"%{placeholder}% works only in user data", hint)
