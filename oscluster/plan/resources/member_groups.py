"""The rules between the nodes of a cluster.

Security group rules add up, and the cluster's group allows all egress and all of its members. So the nodes of a pool
with `egress` or `isolated` have the pool's member group in its place. A pool that `from_pools` names has both.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from oscluster.plan.resources.address_pairs import list_pair_sources
from oscluster.plan.resources.egress import list_egress_permissions
from oscluster.plan.resources.permissions import ALL_SERVICES, Permission, build_minimal_rules
from oscluster.plan.resources.plans import EndpointPlan, NetworkPlan
from oscluster.spec import Spec
from oscluster.state.firewall_rules import CLUSTER_GROUP, SecurityGroupRule, get_member_group


def get_ip_versions(spec: Spec) -> tuple[int, ...]:
    has_ipv6 = any(network.existing or network.ipv6 for network in spec.networks.values())
    return (4, 6) if has_ipv6 else (4,)


def list_policy_pools(spec: Spec) -> list[str]:
    """Return the pools that have nodes, and `egress` or `isolated`."""
    pools = dict.fromkeys(node.pool for node in spec.distinct_nodes)
    return [name for name in pools if spec.pools[name].has_network_policy]


def build_member_rules(
    spec: Spec,
    networks: Mapping[str, NetworkPlan],
    endpoints: Mapping[str, EndpointPlan],
    common_permissions: Sequence[Permission],
) -> Iterator[SecurityGroupRule]:
    """Yield the rules of the cluster's group and of the member groups. Each also allows `common_permissions`."""
    pools, versions, pair_sources = list_policy_pools(spec), get_ip_versions(spec), list_pair_sources(spec)
    all_groups = [CLUSTER_GROUP, *map(get_member_group, pools)]
    all_pairs = [(ALL_SERVICES, cidr) for cidrs in pair_sources.values() for cidr in cidrs]

    def allow_groups(group: str, peer_groups: Sequence[str], direction: str) -> Iterator[SecurityGroupRule]:
        for peer, version in product(peer_groups, versions):
            remote_group = "" if peer == group else peer
            yield SecurityGroupRule(group, ip_version=version, direction=direction, remote_group=remote_group)

    yield from allow_groups(CLUSTER_GROUP, all_groups, "ingress")
    yield from build_minimal_rules(CLUSTER_GROUP, [*common_permissions, *all_pairs])
    for name in pools:
        group, pool = get_member_group(name), spec.pools[name]
        pairs = [(ALL_SERVICES, cidr) for cidr in pair_sources.get(name, ())] if pool.isolated else all_pairs
        yield from allow_groups(group, [group] if pool.isolated else all_groups, "ingress")
        yield from build_minimal_rules(group, [*common_permissions, *pairs])
        if pool.egress is not None:
            yield from allow_groups(group, all_groups, "egress")
        yield from build_minimal_rules(group, list_egress_permissions(spec, name, networks, endpoints), "egress")
