"""Render a planned cluster as a headline and tables."""

from collections import Counter
from collections.abc import Iterator, Sequence

from oscluster.formatting import escape_control_characters, format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.checks.quota import get_flavor_sizes
from oscluster.plan.resources.plans import NetworkPlan, PoolPlan
from oscluster.review.review import format_count, format_list
from oscluster.review.sections.exposure import describe_rules, list_external_ingress
from oscluster.review.sections.magnum import GROUP_TITLES, build_node_group_rows
from oscluster.review.sections.network_policy import describe_egress
from oscluster.review.sections.usage import describe_unsized_flavors


def format_headline(plan: Plan) -> str:
    counts = {"network": len(plan.networks), "endpoint": len(plan.endpoints)}
    counts |= {"Magnum template": len(plan.magnum.templates), "Magnum cluster": len(plan.magnum.clusters)}
    parts = (
        [f"{format_count(len(plan.nodes), 'node')} in {format_count(len(plan.pools), 'pool')}"] if plan.pools else []
    )
    return ", ".join([*parts, *(format_count(count, noun) for noun, count in counts.items() if count)]) or "no nodes"


def format_network_range(network: NetworkPlan) -> str:
    if network.existing_id:
        return f"existing {network.existing_name}"
    return ", ".join(subnet.cidr or "IPv6 from a pool" for subnet in network.subnets)


def collect_pool_settings(plan: Plan, pool: PoolPlan) -> tuple[list[str], list[str], Counter[str], list[str]]:
    """Return the flavors, images, node count by zone, and networks of the nodes of `pool`."""
    settings = [plan.spec.nodes[node.name].settings for node in pool.nodes] or [plan.spec.pools[pool.name]]
    return (
        list(dict.fromkeys(entry.flavor or "" for entry in settings)),
        list(dict.fromkeys(entry.image or "" for entry in settings)),
        Counter(node.server.zone for node in pool.nodes if node.server.zone),
        list(dict.fromkeys(name for node in pool.nodes for name in node.server.networks)),
    )


def _list_unsized_flavors(plan: Plan) -> list[str]:
    sizes = get_flavor_sizes(plan.spec, plan.inventory)
    return sorted({node.settings.flavor or "" for node in plan.spec.distinct_nodes} - sizes.keys())


def get_reportable_quota(plan: Plan) -> dict[str, int]:
    """Return the required quota. Cores and RAM are omitted if a flavor has no size: a partial sum would mislead."""
    omitted_quotas = ("cores", "RAM (MB)") if _list_unsized_flavors(plan) else ()
    return {quota_name: count for quota_name, count in plan.required_quota.items() if quota_name not in omitted_quotas}


def _render_table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[tuple[str, str]]:
    if not rows:
        return
    cells = [list(titles), *([escape_control_characters(str(cell)) or "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    yield "", ""
    for index, row in enumerate(cells):
        yield "  ".join(map(str.ljust, row, widths, strict=False)).rstrip(), "" if index else "bold"


def _build_pool_row(plan: Plan, pool: PoolPlan) -> list[object]:
    flavors, images, zones, networks = collect_pool_settings(plan, pool)
    volumes = (
        f"{name} {'existing' if volume.existing_id else f'{volume.size_gb} GB'}"
        for node in pool.nodes
        for name, volume in node.volumes.items()
    )
    return [
        format_node_ranges((node.name for node in pool.nodes), 4) or f"none in {pool.name}",
        plan.spec.get_role(pool.name),
        format_list(flavors, 3),
        format_list(images, 3),
        format_list(f"{zone}:{count}" for zone, count in zones.items()),
        format_list(networks),
        format_list(volumes, 3),
        sum(bool(node.floating_ip) for node in pool.nodes) or "",
    ]


def _build_network_row(plan: Plan, name: str) -> list[str]:
    network = plan.next_record.networks[name]
    settings = ["", ""] if network.is_existing else [_format_boolean(network.routed), _format_boolean(network.dhcp)]
    return [name, format_network_range(plan.networks[name]), *settings]


def render_overview(plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield each line of the overview of `plan` with its style."""
    yield f"{plan.name}: {format_headline(plan)}{', protected' if plan.next_record.protect else ''}", "bold"
    titles = ("Nodes", "Role", "Flavor", "Image", "Zones", "Networks", "Volumes", "Floating IPs")
    yield from _render_table(titles, [_build_pool_row(plan, pool) for pool in plan.pools])
    yield from _render_table(
        ("Network", "Range", "Routed", "DHCP"), [_build_network_row(plan, name) for name in plan.networks]
    )
    endpoints = [
        (
            name,
            plan.spec.endpoints[name].via,
            format_list(endpoint.pools),
            format_list(endpoint.listeners),
            _format_boolean(endpoint.floating_ip),
        )
        for name, endpoint in plan.endpoints.items()
    ]
    yield from _render_table(("Endpoint", "Via", "Pool", "Ports", "Floating IP"), endpoints)
    yield from _render_table(GROUP_TITLES, build_node_group_rows(plan))
    yield from _render_table(["Ways in"], [[text] for text in describe_rules(list_external_ingress(plan.next_record))])
    policies = [
        (name, _format_boolean(pool.isolated), describe_egress(pool.egress))
        for name, pool in plan.spec.pools.items()
        if pool.has_network_policy
    ]
    yield from _render_table(("Policy", "Isolated", "Egress"), policies)
    yield from _render_table(
        ("Quota", "Needed"), [(quota_name, f"{count:,}") for quota_name, count in get_reportable_quota(plan).items()]
    )
    if unsized_flavors := _list_unsized_flavors(plan):
        yield escape_control_characters(describe_unsized_flavors(unsized_flavors)), "dim"


def _format_boolean(value: object) -> str:
    return "yes" if value else "no"
