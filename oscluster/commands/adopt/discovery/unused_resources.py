"""Report the source's resources that no node uses. After the release, no tool manages them."""

from collections import Counter
from collections.abc import Collection

from oscluster.commands.adopt.discovery.context import DiscoveryContext
from oscluster.plan.inventory import ResourceKind
from oscluster.review.review import format_count

_REPORTED_KINDS = (
    *(ResourceKind.NETWORK, ResourceKind.ROUTER, ResourceKind.SECURITY_GROUP, ResourceKind.FLOATING_IP),
    *(ResourceKind.VOLUME, ResourceKind.SERVER_GROUP),
)


def report_unused_resources(
    context: DiscoveryContext, endpoint_port_ids: set[str], managed_network_ids: Collection[str]
) -> None:
    live = context.live
    ports = [*live.ports_by_device.get(server_id, ()) for server_id in context.server_ids]
    network_ids = {port["network_id"] for port in ports}
    port_ids = {port["id"] for port in ports} | endpoint_port_ids
    interfaces = live[ResourceKind.ROUTER_PORT].values()
    router_ids = {port["device_id"] for port in interfaces if port["network_id"] in network_ids}
    declared_router_ids = {port["device_id"] for port in interfaces if port["network_id"] in managed_network_ids}
    for router_id in sorted((router_ids - declared_router_ids) & (context.source.owned_ids or set())):
        context.add_omission(
            f"{context.format_resource(ResourceKind.ROUTER, router_id)}, which routes no network of the stack"
        )
    used_ids = {
        *network_ids,
        *router_ids,
        *(*port["security_groups"] for port in ports),
        *(each["id"] for port_id in port_ids for each in live.floating_ips_by_port.get(port_id, ())),
        *(each["id"] for member in context.members for each in member.server["os-extended-volumes:volumes_attached"]),
        *(id_ for id_, group in live[ResourceKind.SERVER_GROUP].items() if context.server_ids & {*group["members"]}),
    }
    for kind in _REPORTED_KINDS:
        for resource_id in sorted((live[kind].keys() & (context.source.owned_ids or ())) - used_ids):
            context.add_omission(f"{context.format_resource(kind, resource_id)}, which no node uses")
    for resource_type, count in Counter(context.source.unsupported_types).items():
        context.add_omission(f"{format_count(count, 'resource')} of the type {resource_type}")
