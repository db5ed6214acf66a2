"""Move the settings that pools share to `defaults`, and mark required values that the source does not set."""

import re
from copy import deepcopy
from statistics import mode

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.stack_config import MissingValue, StackConfig
from oscluster.convert.document import Document, index_entries
from oscluster.errors import SourceLocation
from oscluster.spec.models.pools import infer_role

REQUIRED_KEYS = ("image", "flavor")
CLOUD_REFERENCE_KEYS = (*REQUIRED_KEYS, "existing", "existing_keypair", "subnet", "external_network", "security_groups")
FREE_FORM_KEY_PATTERN = re.compile(r"\.(metadata|scheduler_hints)\.")


def extract_defaults(stack: StackConfig) -> Document:
    """Return a copy of `stack` without implied values, and with the settings that its pools share under `defaults`."""
    document: Document = deepcopy(dict(stack))
    pools: dict[str, Document] = document.get("pools", {})
    for name, pool in pools.items():
        if pool["role"] == infer_role(name):
            del pool["role"]
        if pool.get("networks") == list(document.get("networks", {})):
            del pool["networks"]
    first_pool = next(iter(pools.values()), {})
    shareable_keys = first_pool.keys() - {"role", "count", "hostname"} if len(pools) > 1 else {*REQUIRED_KEYS, "zones"}
    document["defaults"] = {}
    for key in [key for key in first_pool if key in shareable_keys]:
        values = [pool.get(key) for pool in pools.values() if pool["count"] or key in pool or key not in REQUIRED_KEYS]
        # A majority suffices for the image, so that `--set defaults.image` applies even if one pool has another.
        default, min_count = (mode(values), len(values) // 2 + 1) if key == "image" else (first_pool[key], len(values))
        if None not in values and values.count(default) >= min_count:
            document["defaults"][key] = default
            for pool in pools.values():
                if pool.get(key) == default:
                    del pool[key]
    return document


def mark_missing_values(document: Document, notes: NoteCollector) -> None:
    """Put a `MissingValue` at each required key of `document` that has no usable value, and add a note for each."""
    defaults, pools = document.get("defaults", {}), document.get("pools", {})
    if isinstance(defaults, dict) and isinstance(pools, dict):
        nonempty_pools = [pool for pool in pools.values() if isinstance(pool, dict) and pool.get("count")]
        for key in [key for key in REQUIRED_KEYS if key not in defaults]:
            incomplete_pools = [pool for pool in nonempty_pools if key not in pool]
            if len(incomplete_pools) == 1 and len(pools) > 1:
                incomplete_pools[0][key] = MissingValue()
            elif incomplete_pools:
                document.setdefault("defaults", {})[key] = MissingValue()
    for key, (parent, name) in index_entries(document).items():
        # `%cluster%` is not expanded in references to cloud resources, and the Heat stack's name is unknown.
        if name in CLOUD_REFERENCE_KEYS and not FREE_FORM_KEY_PATTERN.search(key) and "%cluster%" in str(parent[name]):
            parent[name] = MissingValue()
        if isinstance(parent[name], MissingValue):
            hint = f"Set it with: --set {key}=VALUE"
            notes.add_note("missing", "the source does not set this value", SourceLocation(key=key), hint)
