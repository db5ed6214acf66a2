"""Factor the settings of a pool's nodes into the pool, and the exceptions."""

from collections import Counter
from collections.abc import Mapping
from typing import cast

from oscluster.convert.common.pools import NodesByIndex, find_hostname_template, split_shared_settings
from oscluster.convert.document import Document
from oscluster.spec.parsing.placeholders import fill_placeholders

# `split_shared_settings` could give the pool a value of these that only one node can have.
_NODE_SPECIFIC_KEYS = ("addresses", "volumes", "user_data")
_TEMPLATE_KEYS = ("hostname", "metadata")


def factor_pool(nodes: Mapping[int, Document], default_hostname: str) -> tuple[Document, dict[int, Document]]:
    """Return the settings of the pool, and the overrides of each of its `nodes`.

    The pool gets each value that most nodes have. `default_hostname` is the template that applies without `hostname`.
    """
    common = {
        index: {key: node[key] for key in node if key not in _NODE_SPECIFIC_KEYS} for index, node in nodes.items()
    }
    shared: Document = dict(split_shared_settings(cast(NodesByIndex, common))[0])
    pool: Document = {}
    for key in dict.fromkeys([*node for node in nodes.values()]):
        values = [_get_shareable_value(key, node.get(key), index) for index, node in nodes.items()]
        if (value := shared.get(key) or _find_majority(values)) is not None:
            pool[key] = value
    overrides = {}
    for index, node in nodes.items():
        inherited = {"hostname": default_hostname} | pool
        inherited |= {key: _fill_index(inherited[key], index) for key in _TEMPLATE_KEYS if key in inherited}
        # A node keeps its zone if the pool lists it.
        overrides[index] = _subtract_settings(node | {"zones": None}, inherited | {"zones": None})
        if overrides[index].get("floating_ip", True) is None:
            overrides[index]["floating_ip"] = False
    if zones := sorted({*node.get("zones", ()) for node in nodes.values()}):
        pool["zones"] = zones
    if pool.get("hostname") == default_hostname:
        del pool["hostname"]
    return pool, overrides


def extract_common_metadata(document: Document) -> None:
    """Move the metadata entries that all pools of `document` have to its `defaults`."""
    pools = list(document["pools"].values())
    for key, value in list(pools[0].get("metadata", {}).items()):
        if len(pools) > 1 and all(pool.get("metadata", {}).get(key) == value for pool in pools):
            document["defaults"].setdefault("metadata", {})[key] = value
            for pool in pools:
                pool["metadata"] = {name: each for name, each in pool["metadata"].items() if name != key}
                if not pool["metadata"]:
                    del pool["metadata"]


def _get_shareable_value(key: str, value: object, index: int) -> object:
    """Return the part of a node's `value` that a pool can have."""
    match key, value:
        case "addresses", _:
            return None
        case "hostname", str(hostname):
            return find_hostname_template(index, hostname)
        case "floating_ip", str():
            return True
        case "volumes", dict(volumes):
            return {name: volume for name, volume in volumes.items() if "existing" not in volume} or None
    return value


def _find_majority(values: list[object]) -> object:
    [(text, count)] = Counter(map(repr, values)).most_common(1)
    return next(value for value in values if repr(value) == text) if 2 * count > len(values) else None


def _fill_index(template: object, index: int) -> object:
    if isinstance(template, dict):
        return {key: _fill_index(value, index) for key, value in template.items()}
    return fill_placeholders(str(template), {"index": str(index)})


def _subtract_settings(settings: Document, inherited: Document) -> Document:
    """Return the entries that turn `inherited` into `settings`: maps merge, and a null unsets a key."""
    overrides: Document = {}
    for key in settings | inherited:
        value, inherited_value = settings.get(key), inherited.get(key)
        if isinstance(value, dict) and isinstance(inherited_value, dict):
            if nested := _subtract_settings(value, inherited_value):
                overrides[key] = nested
        elif value != inherited_value:
            overrides[key] = value
    return overrides
