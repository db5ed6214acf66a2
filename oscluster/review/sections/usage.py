"""The change in nodes, cores, RAM, disk and floating IPs."""

from collections import Counter
from dataclasses import dataclass

from oscluster.plan import Plan, StackRecord
from oscluster.plan.checks.quota import FlavorSizes, get_flavor_sizes
from oscluster.plan.inventory import ResourceKind
from oscluster.review.review import Finding, format_list
from oscluster.review.sections.nodes import get_cloud_name
from oscluster.spec import Spec

# The number of servers by flavor and root volume size in GB.
type ServerCounts = Counter[tuple[str, int]]


@dataclass(frozen=True)
class _ResourceUsage:
    servers: ServerCounts
    data_gb: int
    floating_ips: int

    def compute_totals(self, sizes: FlavorSizes | None, plan: Plan) -> Counter[str]:
        """Return the total of each metric. If `sizes` is None, count servers by flavor."""
        totals = Counter({"nodes": self.servers.total()})
        for (flavor, root_gb), count in self.servers.items():
            if sizes is None:
                totals.update({f"of flavor {get_cloud_name(plan, ResourceKind.FLAVOR, flavor)}": count})
            else:
                cores, ram_mb, disk_gb = sizes[flavor]
                totals.update({"cores": cores * count, "RAM (MB)": ram_mb * count})
                totals["disk (GB)"] += (root_gb or disk_gb) * count
        root_volumes_gb = sum(root_gb * count for (_, root_gb), count in self.servers.items())
        totals.update(
            {"volumes (GB)": self.data_gb + root_volumes_gb} if sizes is None else {"disk (GB)": self.data_gb}
        )
        totals["floating IPs"] = self.floating_ips
        return totals


def _compute_usage(record: StackRecord) -> _ResourceUsage:
    nodes = record.nodes.values()
    return _ResourceUsage(
        Counter((node.server.flavor, node.server.root_gb) for node in nodes if node.server),
        sum(volume.size_gb for node in nodes for volume in node.volumes.values() if not volume.is_existing),
        sum(bool(node.floating_ip) for node in nodes)
        + sum(bool(endpoint.floating_ip) for endpoint in record.endpoints.values()),
    )


def describe_unsized_flavors(flavors: list[str]) -> str:
    return f"cores and RAM are not counted: `flavors` in the file has no size for {format_list(flavors)}"


def review_usage(plan: Plan, old: Spec | None) -> list[Finding]:
    before, after = _compute_usage(plan.previous_record), _compute_usage(plan.next_record)
    desired_servers = (node.server for node in plan.nodes.values())
    servers = Counter(
        (server.flavor_id, server.root_volume.size_gb if server.root_volume else 0) for server in desired_servers
    )
    after_roll = _ResourceUsage(servers, after.data_gb, after.floating_ips)
    if before == after == after_roll:
        return []
    sizes = (get_flavor_sizes(old, plan.inventory) if old else {}) | get_flavor_sizes(plan.spec, plan.inventory)
    unsized_flavors = sorted(
        {flavor for usage in (before, after, after_roll) for flavor, _ in usage.servers} - sizes.keys()
    )
    before_totals, after_totals, roll_totals = (
        usage.compute_totals(None if unsized_flavors else sizes, plan) for usage in (before, after, after_roll)
    )
    findings = []
    for metric in sorted(
        after_totals | before_totals | roll_totals, key=lambda metric: (metric != "nodes", metric == "floating IPs")
    ):
        change = (
            f" -> {after_totals[metric]:,} ({after_totals[metric] - before_totals[metric]:+,})"
            if after_totals[metric] != before_totals[metric]
            else ""
        )
        change += f", and {roll_totals[metric]:,} after a roll" if roll_totals[metric] != after_totals[metric] else ""
        if change:
            findings.append(Finding(" ", f"{metric}: {before_totals[metric]:,}{change}"))
    if unsized_flavors and not before.servers == after.servers == after_roll.servers:
        findings.append(Finding(" ", describe_unsized_flavors(unsized_flavors)))
    return findings
