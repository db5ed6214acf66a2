"""The source ranges that `allowed_addresses` adds to the nodes of a pool.

A rule with a remote group matches these ranges on iptables and Open vSwitch, but not on OVN. So wherever the firewall
admits a pool's nodes, it also admits their ranges by CIDR.
"""

from collections import defaultdict

from oscluster.spec import Spec
from oscluster.spec.models.values import Cidr

OWNER_PREFIX = "owner:"


def list_pair_sources(spec: Spec) -> dict[str, list[Cidr]]:
    """Return the ranges of each pool that has any. The pools of `spec.owner` are prefixed with `OWNER_PREFIX`."""
    sources: dict[str, dict[Cidr, None]] = defaultdict(dict)
    for node in spec.distinct_nodes:
        sources[node.pool] |= dict.fromkeys(node.settings.allowed_addresses)
    owner_sources = list_pair_sources(spec.owner) if spec.owner else {}
    return {pool: list(cidrs) for pool, cidrs in sources.items() if cidrs} | {
        OWNER_PREFIX + pool: cidrs for pool, cidrs in owner_sources.items()
    }
