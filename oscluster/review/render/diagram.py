"""Render the cluster as a Mermaid flowchart, with one box per pool."""

import re
from collections.abc import Iterator
from itertools import islice

from oscluster.plan import Plan
from oscluster.plan.resources.plans import PoolPlan
from oscluster.review.render.overview import collect_pool_settings, format_network_range
from oscluster.review.review import format_count, format_list

_MAX_BOXES = 24
_MAX_LINE_LENGTH = 60
# Even within quotes, `direction TB` is a statement, and Markdown finds lists and links: `- a`, `1. a`, `www.a.org`.
_SPECIAL_CHARACTER = re.compile(r"[^A-Za-z0-9 .,/-]|(?<=direction) |^\W|\.(?= )|(?<=www)\.")


def _format_label(*lines: str) -> str:
    """Return `lines` as a quoted label, with an entity code for each Mermaid, Markdown or HTML metacharacter."""
    escaped = (_SPECIAL_CHARACTER.sub(lambda match: f"#{ord(match[0])};", line[:_MAX_LINE_LENGTH]) for line in lines)
    return '"' + "<br/>".join(filter(None, escaped)) + '"'


def render_diagram(plan: Plan) -> str:
    """Return the flowchart of `plan`. Box IDs are numbered, because a name such as `end` is a Mermaid keyword."""
    networks = {name: f"n{index}" for index, name in enumerate(islice(plan.networks, _MAX_BOXES))}
    pools = {pool.name: f"p{index}" for index, pool in enumerate(plan.pools[:_MAX_BOXES])}
    lines = list(_render_networks(plan, networks))
    for pool in plan.pools[:_MAX_BOXES]:
        lines += _render_pool(plan, pool, pools[pool.name], networks)
    for index, endpoint in enumerate(islice(plan.endpoints.values(), _MAX_BOXES)):
        kind = "load balancer" if endpoint.balancer else "virtual IP"
        lines.append(f"e{index}{{{{{_format_label(endpoint.name, kind, format_list(endpoint.listeners, 4))}}}}}")
        if endpoint.floating_ip:
            lines.append(f"outside -.-> e{index}")
        lines += [f"e{index} --> {pools[pool]}" for pool in endpoint.pools if pool in pools]
    for index, (name, cluster) in enumerate(islice(plan.spec.file.magnum.clusters.items(), _MAX_BOXES)):
        if cluster.state == "present":
            size = f"{format_count(cluster.master_count, 'master')}, {format_count(cluster.node_count, 'worker')}"
            lines.append(f"m{index}[[{_format_label(name, 'Magnum cluster', size)}]]")
    if omitted_count := len(plan.pools) - len(pools):
        lines.append(f"more[{_format_label(f'and {omitted_count} more pools')}]")
    if any(line.startswith("outside ") for line in lines):
        lines.insert(0, f"outside(({_format_label(plan.spec.file.external_network or 'outside')}))")
    return "\n  ".join(["flowchart TB", *lines])


def _render_networks(plan: Plan, box_ids: dict[str, str]) -> Iterator[str]:
    if plan.router:
        yield f"router({_format_label('router', plan.spec.file.router.existing or '')})"
        yield "outside --- router"
    for name, box_id in box_ids.items():
        yield f"{box_id}([{_format_label(name, format_network_range(plan.networks[name]))}])"
        if plan.router and plan.spec.is_routed(name):
            yield f"router --- {box_id}"


def _render_pool(plan: Plan, pool: PoolPlan, box_id: str, networks: dict[str, str]) -> Iterator[str]:
    flavors, _, zones, pool_networks = collect_pool_settings(plan, pool)
    label = _format_label(pool.name, f"{len(pool.nodes)} x {format_list(flavors, 2)}", format_list(zones, 4))
    yield f"{box_id}[{label}]"
    yield from (f"{networks[name]} --- {box_id}" for name in pool_networks if name in networks)
    if any(node.floating_ip for node in pool.nodes):
        yield f"outside -. floating IP .-> {box_id}"
