"""Map the plans of the router, networks, firewall and endpoints to arguments."""

from typing import cast

from oscluster.naming import OwnershipTags
from oscluster.plan.resources.plans import (
    RESERVED_DESCRIPTION,
    EndpointPlan,
    FloatingIpPlan,
    NetworkPlan,
    PortPlan,
    RouterPlan,
)
from oscluster.spec.models.health_check import HealthCheck
from oscluster.state.record_inputs import EndpointRecordInput, NetworkRecordInput, PortOwnershipInput, RouterRecordInput

from ..args import Managed
from ..endpoint import EndpointArgs, LoadBalancerArgs
from ..floating_ip import FloatingIpArgs, ManagedFloatingIp
from ..health_check import HealthCheckArgs
from ..network import ManagedNetwork, Network, NetworkArgs, SegmentArgs
from ..port import ManagedPort, PortArgs
from ..router import Router, RouterArgs
from ..subnet import ManagedSubnet, SubnetArgs


def build_router_args(plan: RouterPlan, tags: OwnershipTags) -> RouterArgs:
    return RouterArgs(
        external_network_id=plan.external_network_id,
        existing_id=plan.existing_id,
        snat=plan.snat,
        zone_hints=plan.zone_hints,
        managed=Managed(ownership_tags=tags, record=RouterRecordInput(fixed=dict(plan.immutable_settings))),
    )


def build_network_args(plan: NetworkPlan, name: str, router: Router | None, tags: OwnershipTags) -> NetworkArgs:
    subnets = [
        SubnetArgs(
            cidr=subnet.cidr,
            subnet_pool_id=subnet.subnet_pool_id,
            existing_id=subnet.existing_id,
            ip_version=subnet.ip_version,
            router_id=router.router_id if router and subnet.routed else None,
            gateway=subnet.gateway,
            dhcp=subnet.dhcp,
            dns=subnet.dns,
            allocation_pools=subnet.allocation_pools,
            managed=ManagedSubnet(ownership_tags=tags, is_replaceable=subnet.is_replaceable),
        )
        for subnet in plan.subnets
    ]
    segment = None
    if plan.segment:
        network_type, physical_network, segmentation_id = plan.segment
        segment = SegmentArgs(
            network_type=network_type, physical_network=physical_network, segmentation_id=segmentation_id
        )
    record = NetworkRecordInput(name=plan.name, fixed=dict(plan.immutable_settings))
    return NetworkArgs(
        subnets=subnets,
        existing_id=plan.existing_id,
        existing_name=plan.existing_name or name,
        mtu=plan.mtu,
        port_security=plan.port_security,
        zone_hints=plan.zone_hints,
        segment=segment,
        managed=ManagedNetwork(ownership_tags=tags, record=record, any_subnet=plan.uses_any_subnet),
    )


def build_managed_port(plan: PortPlan) -> ManagedPort:
    return ManagedPort(
        is_new=plan.is_new,
        writes_groups=plan.writes_groups,
        writes_pairs=plan.writes_pairs,
        foreign_group_ids=plan.foreign_group_ids,
        foreign_pairs=plan.foreign_pairs,
        foreign_tags=plan.foreign_tags,
    )


def build_ownership_input(plan: PortPlan) -> PortOwnershipInput:
    return cast(PortOwnershipInput, {key: list(entries) for key, entries in plan.ownership._asdict().items()})


def build_floating_ip_args(plan: FloatingIpPlan | None) -> FloatingIpArgs | None:
    if not plan:
        return None
    return FloatingIpArgs(
        network_name=None if plan.is_existing else plan.network,
        address=plan.address,
        managed=ManagedFloatingIp(is_transferred=plan.is_transferred, omits_association=plan.omits_association),
    )


def _build_health_check_args(check: HealthCheck) -> HealthCheckArgs:
    return HealthCheckArgs(
        type=check.type,
        path=check.path,
        expected_status=check.expected_status,
        interval_seconds=check.interval,
        timeout_seconds=check.timeout,
        retries=check.retries,
        managed=Managed(),
    )


def build_endpoint_args(plan: EndpointPlan, network: Network, tags: OwnershipTags) -> EndpointArgs:
    load_balancer = None
    if balancer := plan.balancer:
        load_balancer = LoadBalancerArgs(
            listeners=dict(plan.ports),
            protocol=plan.protocol,
            provider=balancer.provider,
            flavor_id=balancer.flavor_id,
            zone=balancer.zone,
            idle_timeout_seconds=balancer.idle_timeout,
            allowed_cidrs=balancer.allowed_cidrs,
            health_check=_build_health_check_args(balancer.health_check) if balancer.health_check else None,
            proxy_protocol=balancer.proxy_protocol,
            creates_port=balancer.creates_port,
            managed=Managed(),
        )
    record = EndpointRecordInput(
        name=plan.name, fixed=dict(plan.immutable_settings), ways_in=[list(plan.listeners), list(plan.allow_from)]
    )
    if any(plan.port.ownership):
        record["port"] = build_ownership_input(plan.port)
    return EndpointArgs(
        port=PortArgs(network=network, address=plan.port.address, managed=build_managed_port(plan.port)),
        load_balancer=load_balancer,
        floating_ip=build_floating_ip_args(plan.floating_ip),
        managed=Managed(ownership_tags=tags, record=record, retained_description=RESERVED_DESCRIPTION),
    )
