"""Compute the quota that a plan's additions require, and compare it with the free quota."""

from collections import Counter
from collections.abc import Mapping

from oscluster.plan.checks.health import find_server
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudInventory, Quota, ResourceKind
from oscluster.spec import Spec
from oscluster.state.record import EndpointRecord, NodeRecord, ServerRecord, StackRecord

type FlavorSizes = Mapping[str, tuple[int, int, int]]

# Neutron gives each new security group two rules for egress.
_DEFAULT_RULE_COUNT = 2


def get_flavor_sizes(spec: Spec, inventory: CloudInventory) -> dict[str, tuple[int, int, int]]:
    """Return cores, RAM in MB and disk in GB by flavor ID, from `inventory` or else from the file's `flavors`."""
    sizes = {name: (size.cores, size.ram_mb, size.disk_gb) for name, size in spec.file.flavors.items()}
    flavors = inventory.listings.get(ResourceKind.FLAVOR, ())
    return sizes | {
        flavor.id: (flavor.attributes["vcpus"], flavor.attributes["ram"], flavor.attributes["disk"])
        for flavor in flavors
    }


def compute_required_quota(context: PlanContext, after: StackRecord) -> Counter[str]:
    before, sizes = context.record, get_flavor_sizes(context.spec, context.inventory)
    required_quota: Counter[str] = Counter()
    for name, node in after.nodes.items():
        _add_node_usage(context, required_quota, node, before.nodes.get(name), sizes)
    for name, endpoint in after.endpoints.items():
        previous = before.endpoints.get(name)
        required_quota["ports"] += not previous
        if endpoint.floating_ip and not endpoint.floating_ip.is_existing:
            required_quota["floating IPs"] += not (previous and previous.floating_ip)
        if endpoint.has_balancer:
            required_quota.update(_compute_balancer_usage(context, name, endpoint, after))
    required_quota["Magnum clusters"] += len(after.magnum.clusters.keys() - before.magnum.clusters.keys())
    for name, network in after.networks.items():
        if name not in before.networks and not network.is_existing:
            subnet_count = 1 + ("ipv6" in network.immutable_settings)
            required_quota.update(networks=1, subnets=subnet_count, ports=network.dhcp + network.routed * subnet_count)
    required_quota["routers"] += bool(
        after.router and "existing" not in after.router.immutable_settings and not before.router
    )
    required_quota["server groups"] += len(after.server_group_keys - before.server_group_keys)
    required_quota["security groups"] += len(after.security_groups - before.security_groups)
    required_quota["rules"] += len(after.rules - before.rules) + _DEFAULT_RULE_COUNT * required_quota["security groups"]
    return +required_quota


def _compute_balancer_usage(
    context: PlanContext, name: str, endpoint: EndpointRecord, after: StackRecord
) -> dict[str, int]:
    """Return the Octavia quota for the new listeners of the endpoint `name`, and the new members of its others."""
    previous, pools = context.record.endpoints.get(name), context.spec.endpoints[name].pools
    new_listener_count = len(set(endpoint.listeners).difference(previous.listeners if previous else ()))
    old_node_count, node_count = (
        sum(node.pool in pools for node in record.nodes.values()) for record in (context.record, after)
    )
    if previous and previous.member_count is not None:
        old_node_count = previous.member_count
    kept_listener_count = len(endpoint.listeners) - new_listener_count
    return {
        "load balancers": not (previous and previous.has_balancer),
        **dict.fromkeys(("listeners", "listener pools", "health monitors"), new_listener_count),
        "pool members": new_listener_count * node_count + kept_listener_count * max(node_count - old_node_count, 0),
    }


def is_possibly_unenforced(name: str, quota: Quota) -> bool:
    """Return whether `quota` may be a unified limit that is not registered, which Nova reports as 0 and ignores."""
    return quota.limit == 0 and name in ("servers", "cores", "RAM (MB)")


def get_planned_usage(server: ServerRecord | None, sizes: FlavorSizes) -> Counter[str]:
    """Return the quota that a server with the flavor and boot volume of `server` uses."""
    if not server:
        return Counter()
    cores, ram_mb, _ = sizes.get(server.flavor, (0, 0, 0))
    boot_volume = {"volumes": 1, "gigabytes": server.root_gb} if server.root_gb else {}
    return Counter({"servers": 1, "cores": cores, "RAM (MB)": ram_mb, **boot_volume})


def get_released_usage(context: PlanContext, server: ServerRecord | None, sizes: FlavorSizes) -> Counter[str]:
    """Return the quota that is released by the time that Nova reports `server` as deleted."""
    if not (cloud_server := find_server(context, server)):
        return Counter()
    usage = get_planned_usage(server, sizes)
    # Nova only requests the deletion of the boot volume. Cinder releases its quota later, after the backend deletes it.
    del usage["volumes"], usage["gigabytes"]
    # The embedded flavor is also correct after a resize, or the deletion of the flavor.
    if flavor := cloud_server.attributes.get("flavor"):
        usage["cores"], usage["RAM (MB)"] = flavor["vcpus"], flavor["ram"]
    return usage


def _add_node_usage(
    context: PlanContext,
    required_quota: Counter[str],
    node: NodeRecord,
    previous: NodeRecord | None,
    sizes: FlavorSizes,
) -> None:
    old_server, new_server = previous.server if previous else None, node.server
    if new_server is not old_server:
        # A replaced server is deleted before the create, so the quota that it releases is subtracted.
        required_quota.update(get_planned_usage(new_server, sizes) - get_released_usage(context, old_server, sizes))
    required_quota["ports"] += len(node.ports.keys() - previous.ports.keys()) if previous else len(node.ports)
    if node.trunks:
        required_quota["trunks"] += len(node.trunks.keys() - (previous.trunks if previous else {}).keys())
    if node.floating_ip and not node.floating_ip.is_existing:
        required_quota["floating IPs"] += not (previous and previous.floating_ip)
    for name, volume in node.volumes.items():
        if not volume.is_existing:
            previous_volume = previous.volumes.get(name) if previous else None
            required_quota["volumes"] += not previous_volume
            required_quota["gigabytes"] += volume.size_gb - (previous_volume.size_gb if previous_volume else 0)


def check_quota(context: PlanContext, required_quota: Counter[str], is_creating: bool) -> None:
    if required_quota:
        context.request_quotas(*required_quota)
    if is_creating:
        context.request_quotas("servers")
    quotas = context.inventory.quotas
    free_quota = {name: max(quotas[name].limit - quotas[name].used, 0) for name in required_quota if name in quotas}
    if zero_limits := [name for name in free_quota if is_possibly_unenforced(name, quotas[name])]:
        message = f"Nova reports a limit of 0 for {', '.join(zero_limits)}, which is not checked"
        context.add_warning(("pools",), message, "It reports that for an unset unified limit. Otherwise creates fail.")
        free_quota = {name: amount for name, amount in free_quota.items() if name not in zero_limits}
    if exceeded := [name for name in free_quota if required_quota[name] > free_quota[name]]:
        table = [f"{'':16}{'needed':>8}{'free':>8}{'short by':>10}"]
        table += [
            f"{name:16}{required_quota[name]:8}{free_quota[name]:8}{required_quota[name] - free_quota[name]:10}"
            for name in exceeded
        ]
        hint = "Raise the quota, or add fewer resources. Pulumi creates new resources before it deletes old ones."
        context.add_quota_error(
            ("pools",), "the project's quota is too small for this change", "\n".join([*table, hint])
        )
    for skipped in context.inventory.skipped:
        context.add_warning((), f"not checked, because the cloud does not provide the data: {skipped}")
