"""The record that the stack will have after a plan is applied."""

from dataclasses import replace

from oscluster.plan.context import PlanContext
from oscluster.plan.magnum.planner import build_next_magnum_record
from oscluster.plan.plan import ResourcePlans
from oscluster.plan.renames import list_former_pool_names
from oscluster.plan.resources.plans import (
    EndpointPlan,
    FloatingIpPlan,
    NetworkPlan,
    NodePlan,
    PortPlan,
    RouterPlan,
    VolumePlan,
)
from oscluster.state.record import (
    EndpointRecord,
    FloatingIpRecord,
    NetworkRecord,
    NodeRecord,
    PortRecord,
    RouterRecord,
    ServerRecord,
    StackRecord,
    VolumeRecord,
)
from oscluster.state.trunks import TrunkRecord

_UNKNOWN_PORT = PortRecord()
_EMPTY_NODE = NodeRecord(pool="", index=0, role="other")


def build_next_record(context: PlanContext, resources: ResourcePlans) -> StackRecord:
    """Return `context.record` with `resources` applied. The IDs and addresses that the cloud assigns stay empty."""
    previous, key_pair, router = context.record, resources.key_pair, resources.router
    return replace(
        previous,
        name=context.spec.name,
        project=context.inventory.project or previous.project,
        region=context.inventory.region or previous.region,
        resources=(),
        dropped_volumes=(),
        cluster=None,
        former_pool_names=list_former_pool_names(context),
        protect=context.spec.file.protect,
        resolved_ids=dict(sorted(context.resolved_ids.items())),
        router=_build_router_record(router) if router else None,
        networks={name: _build_network_record(network) for name, network in resources.networks.items()},
        security_groups=frozenset(resources.firewall.groups),
        rules=frozenset(resources.firewall.rules),
        key_pairs={
            suffix: previous.key_pairs.get(suffix, "") for suffix in (key_pair.name_suffixes if key_pair else ())
        },
        has_private_key=bool(
            key_pair and (key_pair.keeps_private_key or not (key_pair.public_key or key_pair.existing_name))
        ),
        has_digest_key=previous.has_digest_key or context.needs_digest_key,
        server_group_keys=frozenset((pool.name, key) for pool in resources.pools for key in pool.server_group_keys),
        nodes={name: _build_node_record(context, node) for name, node in resources.nodes.items()},
        endpoints={
            name: _build_endpoint_record(endpoint, previous.endpoints.get(name))
            for name, endpoint in resources.endpoints.items()
        },
        record_sets=resources.dns.record_sets,
        magnum=build_next_magnum_record(previous.magnum, resources.magnum),
    )


def _build_router_record(router: RouterPlan) -> RouterRecord:
    return RouterRecord(immutable_settings=router.immutable_settings, external_network=router.external_network_id)


def _build_network_record(network: NetworkPlan) -> NetworkRecord:
    if network.existing_id:
        return NetworkRecord(immutable_settings=network.immutable_settings)
    return NetworkRecord(
        immutable_settings=network.immutable_settings,
        port_security=network.port_security is not False,
        dhcp=network.subnets[0].dhcp,
        routed=network.subnets[0].routed,
        mtu=network.mtu,
        has_allocation_pools=bool(network.subnets[0].allocation_pools),
    )


def _build_node_record(context: PlanContext, node: NodePlan) -> NodeRecord:
    previous, desired = context.record.nodes.get(node.name, _EMPTY_NODE), node.server
    server = node.existing_server or ServerRecord(
        digests=desired.digests,
        hostname=desired.hostname or node.name,
        networks=desired.networks,
        image=desired.image_id,
        flavor=desired.flavor_id,
        root_gb=desired.root_volume.size_gb if desired.root_volume else 0,
        server_group_key=desired.server_group_key,
        replace_request=context.spec.nodes[node.name].replace,
    )
    return NodeRecord(
        pool=node.pool,
        index=node.index,
        role=node.role,
        server=server,
        generation=desired.generation,
        origin=previous.origin,
        zone=previous.zone if node.existing_server else desired.zone,
        ports={name: _build_port_record(port, previous.ports.get(name)) for name, port in node.ports.items()},
        trunks={name: TrunkRecord(port.trunk.vlan_ids) for name, port in node.ports.items() if port.trunk},
        floating_ip=_build_floating_ip_record(node.floating_ip, previous.floating_ip),
        volumes={key: _build_volume_record(volume, previous.volumes.get(key)) for key, volume in node.volumes.items()},
    )


def _build_port_record(port: PortPlan, previous: PortRecord | None = None) -> PortRecord:
    record = previous or (PortRecord(address=port.address) if port.address else _UNKNOWN_PORT)
    if (record.vnic_type, record.port_security) == (port.vnic_type, port.port_security):
        return record
    return replace(record, vnic_type=port.vnic_type, port_security=port.port_security)


def _build_floating_ip_record(
    plan: FloatingIpPlan | None, previous: FloatingIpRecord | None
) -> FloatingIpRecord | None:
    if not plan:
        return None
    return replace(
        previous or FloatingIpRecord(address=plan.address, is_existing=plan.is_existing),
        retained=bool(plan.address) and not plan.is_existing,
        unbinds_on_delete=not (plan.address and plan.is_transferred),
        has_association=bool(plan.address) and not plan.omits_association,
    )


def _build_volume_record(volume: VolumePlan, previous: VolumeRecord | None) -> VolumeRecord:
    if volume.existing_id:
        return VolumeRecord(is_existing=True, attached=volume.attach, id=volume.existing_id)
    if previous and not previous.is_existing:
        return replace(previous, size_gb=volume.size_gb, attached=volume.attach, retained=volume.retained)
    return VolumeRecord(size_gb=volume.size_gb, type=volume.type, zone=volume.zone, attached=volume.attach)


def _build_endpoint_record(endpoint: EndpointPlan, previous: EndpointRecord | None) -> EndpointRecord:
    return EndpointRecord(
        immutable_settings=endpoint.immutable_settings,
        port=previous.port if previous else _build_port_record(endpoint.port),
        floating_ip=_build_floating_ip_record(endpoint.floating_ip, previous.floating_ip if previous else None),
        listeners=endpoint.listeners,
        allow_from=endpoint.allow_from,
        balancer_id=previous.balancer_id if previous else "",
    )
