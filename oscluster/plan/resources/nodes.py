"""Pools, their nodes, and each node's server."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter

from oscluster.formatting import format_node_ranges
from oscluster.plan.checks.health import ServerHealth, format_status_hint, get_server_health
from oscluster.plan.context import PlanContext
from oscluster.plan.renames import get_original_node, list_former_pool_names
from oscluster.plan.resources.acceptance import omit_accepted_settings
from oscluster.plan.resources.boot_config import BootConfig, build_boot_config
from oscluster.plan.resources.placement import choose_server_groups, choose_zones, compute_boot_dependencies
from oscluster.plan.resources.plans import NodeChange, NodePlan, PoolPlan, ServerPlan
from oscluster.plan.resources.ports import PortPlanner
from oscluster.plan.resources.staleness import HOSTNAME_DIGEST_KEY, list_stale_settings
from oscluster.plan.resources.volumes import plan_volumes
from oscluster.spec import NodeSpec
from oscluster.spec.parsing.placeholders import fill_placeholders
from oscluster.state.digests import compute_digest
from oscluster.state.record import ServerGroupKey, ServerRecord

_NEW_SERVER_HEALTH = ServerHealth()
# The state may have `error` as the old server's power state, which the provider would reject for the new server.
_REPLACEMENT_HEALTH = ServerHealth(keeps_power_state=False)


class NodePlanner:
    """Plans every node of the spec. A recorded server is kept unless its node is in `replaced_nodes`."""

    def __init__(self, context: PlanContext, ports: PortPlanner, replaced_nodes: Collection[str]) -> None:
        self.context, self.ports, self.replaced_nodes = context, ports, replaced_nodes
        self.existing_servers = {
            name: node.server
            for name, node in context.record.nodes.items()
            if node.server and name in context.spec.nodes and name not in replaced_nodes
        }
        self._inactive_nodes: dict[str, list[str]] = defaultdict(list)
        """The names of the nodes, by Nova status."""
        self.nodes_to_create = context.spec.nodes.keys() - self.existing_servers.keys()
        # Nodes without overrides share one settings object, so its identity is a cheap cache key.
        settings_ids = {id(context.spec.nodes[name].settings) for name in self.nodes_to_create}
        self._boot_configs = {
            id(node.settings): build_boot_config(
                context, node, ports.addresses.networks, is_creating=id(node.settings) in settings_ids
            )
            for node in context.spec.distinct_nodes
        }

    def plan_pools(self) -> tuple[PoolPlan, ...]:
        """Return the pools, in topological order of their `after` keys."""
        spec = self.context.spec
        nodes_by_pool = defaultdict(list)
        for node in spec.nodes.values():
            nodes_by_pool[node.pool].append(node)
        predecessors = {name: [other for other in pool.after if other != name] for name, pool in spec.pools.items()}
        last_nodes_by_pool: dict[str, tuple[str, ...]] = {}
        pools, former_names = [], list_former_pool_names(self.context)
        for name in TopologicalSorter(predecessors).static_order():
            if name in spec.pools:
                dependencies = tuple(node for other in predecessors[name] for node in last_nodes_by_pool.get(other, ()))
                pool = self._plan_pool(name, nodes_by_pool[name], dependencies)
                pools.append(replace(pool, former_names=former_names.get(name, ())))
                last_nodes_by_pool[name] = _list_last_booted_nodes(pool) or dependencies
        self._warn_about_inactive_nodes()
        return tuple(pools)

    def _warn_about_inactive_nodes(self) -> None:
        for status, names in self._inactive_nodes.items():
            message = f"not running: {format_node_ranges(names)} ({status})"
            hint = format_status_hint(status, self.existing_servers[names[0]].id if len(names) == 1 else "SERVER")
            self.context.add_warning(self.context.spec.nodes[names[0]].path, message, hint)

    def _plan_pool(self, name: str, nodes: Sequence[NodeSpec], pool_dependencies: tuple[str, ...]) -> PoolPlan:
        if not nodes:
            return PoolPlan(name=name)
        zones = choose_zones(self.context, nodes, self.nodes_to_create)
        group_keys = choose_server_groups(self.context, nodes, self.nodes_to_create)
        new_nodes = [node for node in nodes if node.name in self.nodes_to_create]
        dependencies = compute_boot_dependencies(self.context, new_nodes, group_keys, zones, pool_dependencies)
        plans = tuple(
            self._plan_node(node, zones[node.name], group_keys[node.name], dependencies.get(node.name, ()))
            for node in nodes
        )
        keys_in_use = {node.existing_server.server_group_key for node in plans if node.existing_server}
        keys_in_use.update(group_keys.values())
        return PoolPlan(name=name, nodes=plans, server_group_keys=tuple(sorted(filter(None, keys_in_use))))

    def _plan_node(
        self, node: NodeSpec, zone: str | None, group_key: ServerGroupKey | None, boot_dependencies: tuple[str, ...]
    ) -> NodePlan:
        context, settings = self.context, node.settings
        previous, existing_server = context.record.nodes.get(node.name), self.existing_servers.get(node.name)
        change: NodeChange
        if not previous:
            change, generation, health = "add", 1, _NEW_SERVER_HEALTH
        elif existing_server:
            change, generation = "keep", previous.generation
            health = get_server_health(context, node, previous, existing_server)
            if health.is_inactive:
                self._inactive_nodes[health.status].append(node.name)
        elif node.name in self.replaced_nodes:
            change, generation, health = "replace", previous.generation + 1, _REPLACEMENT_HEALTH
        else:
            change, generation, health = "rebuild", previous.generation, _REPLACEMENT_HEALTH
        boot_config = self._boot_configs[id(settings)]
        plan_server = partial(_plan_server, zone=zone, group_key=group_key, generation=generation, health=health)
        server, compared_server = plan_server(node, boot_config, existing_server), None
        stale_settings: tuple[str, ...] = ()
        if existing_server:
            if original_node := get_original_node(node, previous):
                original_config = replace(boot_config, has_per_node_user_data=True)  # it may contain %pool%
                compared_server = plan_server(original_node, original_config, existing_server)
            stale_settings = list_stale_settings(context, node, boot_config, compared_server or server, existing_server)
            stale_settings = omit_accepted_settings(context, stale_settings, compared_server or server, existing_server)
        ports = self.ports.plan_node_ports(node, existing_server)
        return NodePlan(
            name=node.name,
            server=server,
            ports=ports,
            pool=node.pool,
            index=node.index,
            role=node.role,
            floating_ip=self.ports.addresses.plan_floating_ip(
                (*node.path, "floating_ip"),
                node.name if node.path[0] == "nodes" else f"each node of {node.pool}",
                node.networks[0],
                settings.floating_ip,
                previous.floating_ip if previous else None,
                ports[node.networks[0]],
            ),
            volumes=plan_volumes(context, node, health=health, is_creating=not existing_server),
            labels=settings.labels,
            taints=settings.taints,
            groups=settings.groups,
            ssh_user=settings.ssh_user or context.spec.file.ssh.user,
            change=change,
            existing_server=existing_server,
            stale_settings=stale_settings,
            compared_server=compared_server,
            origin=previous.origin if previous else None,
            fault=health.fault,
            boot_dependencies=boot_dependencies,
            image_name=boot_config.image.name if boot_config.image else settings.image,
        )


def _list_last_booted_nodes(pool: PoolPlan) -> tuple[str, ...]:
    """Return the nodes of `pool` that get a new server, and that no other node of it depends on."""
    dependencies = {name for node in pool.nodes for name in node.boot_dependencies}
    return tuple(node.name for node in pool.nodes if node.change != "keep" and node.name not in dependencies)


def _fill_values(templates: Mapping[str, str], node: NodeSpec) -> dict[str, str]:
    return {key: fill_placeholders(template, node.placeholder_values) for key, template in templates.items()}


def _plan_server(
    node: NodeSpec,
    boot_config: BootConfig,
    existing_server: ServerRecord | None,
    *,
    zone: str | None,
    group_key: ServerGroupKey | None,
    generation: int,
    health: ServerHealth,
) -> ServerPlan:
    scheduler_hints = _fill_values(node.settings.scheduler_hints, node)
    digests = boot_config.compute_node_digests(node, scheduler_hints)
    # The digests of an existing server never change, so one without this digest is compared by its name.
    if not existing_server or HOSTNAME_DIGEST_KEY in existing_server.digests:
        digests = {**digests, HOSTNAME_DIGEST_KEY: compute_digest(node.hostname)}
    return ServerPlan(
        image_id=boot_config.image.id if boot_config.image else existing_server.image if existing_server else "",
        flavor_id=boot_config.flavor.id if boot_config.flavor else existing_server.flavor if existing_server else "",
        networks=node.networks,
        hostname=node.hostname,
        zone=zone,
        server_group_key=group_key,
        scheduler_hints=scheduler_hints,
        metadata=_fill_values(node.settings.metadata, node),
        user_data=boot_config.build_user_data(node),
        config_drive=boot_config.config_drive,
        root_volume=boot_config.root_volume,
        digests=digests,
        generation=generation,
        rejects_updates=health.frozen,
        keeps_power_state=health.keeps_power_state,
    )
