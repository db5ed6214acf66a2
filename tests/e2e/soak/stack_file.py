"""The model's interpretation of a stack file, as a plain dict. It imports nothing from oscluster."""

import json
from itertools import count, islice

_ROLES = {"masters": "master", "workers": "worker"}


def copy_file(file):
    return json.loads(json.dumps(file))


def is_absent(entry):
    return bool(entry) and entry.get("state") == "absent"


def filter_present(section):
    return {name: entry for name, entry in section.items() if not is_absent(entry)}


def get_pool_name(node):
    return node.rpartition("-")[0]


def is_marked_absent(file, node):
    return is_absent(file["nodes"].get(node)) or is_absent(file["pools"].get(get_pool_name(node)))


def _merge_layers(base, override):
    merged = base | override
    return merged | {
        key: _merge_layers(base[key], override[key]) for key in base if isinstance(override.get(key), dict)
    }


def resolve_settings(file, pool, node=None):
    default_values = {
        "role": _ROLES.get(pool),
        "networks": list(filter_present(file["networks"])),
        "affinity": "soft-anti-affinity",
        "floating_ip": False,
        "zones": [],
        "volumes": {},
        "addresses": {},
        "metadata": {},
        "max_remove": 1 if file.get("protect") else None,
    }
    return _merge_layers(
        _merge_layers(default_values | file["defaults"], file["pools"][pool]), file["nodes"].get(node, {})
    )


def resolve_nodes(file):
    """Return each node's settings. A pool has the lowest `count` indexes that are not absent."""
    results = {}
    for pool, entry in filter_present(file["pools"]).items():
        names = (name for index in count() if not is_marked_absent(file, name := f"{pool}-{index}"))
        results |= {name: resolve_settings(file, pool, name) for name in islice(names, entry["count"])}
    return results


def find_errors(file):
    """Yield the errors of `file` that do not depend on the cluster's state."""
    pools, networks = filter_present(file["pools"]), list(filter_present(file["networks"]))
    if any(get_pool_name(name) not in file["pools"] for name in file["nodes"]):
        yield "a node of no pool"
    entries = [resolve_settings(file, pool) for pool in pools]
    entries += [
        resolve_settings(file, get_pool_name(name), name)
        for name in filter_present(file["nodes"])
        if get_pool_name(name) in pools
    ]
    for entry in entries:
        if not set(entry["networks"]) <= set(networks):
            yield "an unknown network"
        elif entry["floating_ip"] is True and entry["networks"][0] != networks[0]:
            yield "a floating IP with no router"


def get_ingress_sources(file):
    """Return the permitted external ingress, as (port, CIDR) pairs."""
    sources = {(22, cidr) for cidr in file["ssh"]["allow_from"]}
    for entry in resolve_nodes(file).values():
        sources |= {(rule["ports"], rule["allow_from"]) for rule in entry.get("ingress", ())}
    return sources
