"""Review the edits that interrupt traffic or access without changing a rule."""

from collections.abc import Iterator

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.resources.network_changes import find_changed_cidrs
from oscluster.review.review import Finding, format_list, group_names
from oscluster.review.sections.mounts import describe_lost_mounts
from oscluster.review.sections.network_policy import describe_trunk_changes, review_egress
from oscluster.review.topology import Topology


def review_connectivity(plan: Plan, before: Topology, after: Topology) -> list[Finding]:
    texts = [*_describe_router(before, after), *_describe_networks(before, after), *_describe_balancers(before, after)]
    texts += _describe_stale_nodes(plan)
    texts += describe_lost_mounts(plan)
    texts += _describe_member_changes(before, after)
    texts += describe_trunk_changes(before.record, after.record)
    return [Finding("!", text, "connectivity reduced") for text in texts] + review_egress(before, after)


def _describe_router(before: Topology, after: Topology) -> Iterator[str]:
    if not ((old := before.record.router) and (new := after.record.router)):
        return
    if before.has_snat and not after.has_snat:
        yield "router: SNAT is disabled, so nodes without a floating IP lose outbound access"
    if old.external_network != new.external_network:
        yield "router: the external network changes, and with it the source address of outbound connections"


def _describe_networks(before: Topology, after: Topology) -> Iterator[str]:
    changed_cidrs = {name: " -> ".join(pair) for name, pair in find_changed_cidrs(before.record, after.record).items()}
    for name, new in after.networks.items():
        if name not in before.record.networks or after.record.networks[name].is_existing:
            continue
        old = before.networks[name]
        if name in changed_cidrs:
            yield f"network {name}: the subnet is replaced ({changed_cidrs[name]}), and its ports get new addresses"
        if before.record.networks[name].dhcp and not after.record.networks[name].dhcp:
            yield f"network {name}: DHCP is disabled, so its clients lose their addresses when the leases expire"
        if removed_servers := sorted(old.dns_servers - new.dns_servers):
            yield f"network {name}: nodes stop using the DNS servers {format_list(removed_servers)}"
        if new.mtu and (not old.mtu or new.mtu < old.mtu):
            old_mtu = old.mtu or "the cloud's default"
            yield f"network {name}: MTU {old_mtu} -> {new.mtu}; running nodes can lose larger packets"


def _describe_balancers(before: Topology, after: Topology) -> Iterator[str]:
    for name, new in after.balancers.items():
        old = before.balancers.get(name)
        if old and old.idle_timeout and new.idle_timeout and new.idle_timeout < old.idle_timeout:
            yield f"endpoint {name}: idle connections are closed after {new.idle_timeout} s, not {old.idle_timeout} s"
        if old and old.proxy_protocol != new.proxy_protocol:
            change = f"`proxy_protocol` {old.proxy_protocol or 'unset'} -> {new.proxy_protocol or 'unset'}"
            yield f"endpoint {name}: {change} recreates its pools, and requests fail until the members expect it"
        if old and new.health_check and old.health_check != new.health_check:
            scheme, _, status = new.health_check
            yield f"endpoint {name}: a member gets no traffic unless the new {scheme} health check returns {status}"


def _describe_member_changes(before: Topology, after: Topology) -> Iterator[str]:
    """Describe each endpoint that keeps none of its nodes, and gets others."""
    for name in after.record.endpoints:
        old, new = ({key for key, node in side.nodes.items() if name in node.endpoints} for side in (before, after))
        if old and new and old.isdisjoint(new):
            yield f"endpoint {name}: all its nodes change at once; to avoid an outage, first list both pools in `pool`"


def _describe_stale_nodes(plan: Plan) -> Iterator[str]:
    """Describe what the next roll will remove."""
    servers = {name: (node.existing_server, node.server) for name, node in plan.nodes.items() if node.existing_server}
    lost_networks = {
        name: networks
        for name, (old, new) in servers.items()
        if (networks := tuple(network for network in old.networks if network not in new.networks))
    }
    for networks, names in group_names(lost_networks, lost_networks.__getitem__).items():
        yield f"{format_node_ranges(names)}: the next roll detaches {format_list(networks)}"
    if names := [name for name, (old, new) in servers.items() if old.digests.get("key") != new.digests.get("key")]:
        yield f"{format_node_ranges(names)}: the old SSH key works until the next roll, and the new one only after it"
