"""Neutron's routers, networks and subnets."""

from collections.abc import Iterator
from functools import partial

from oscluster import naming
from oscluster.plan.drift import neutron
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.plan import Plan
from oscluster.plan.resource_types.creation import Creation
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import PredictedStep, ResourceType
from oscluster.plan.resources.network_changes import find_changed_cidrs
from oscluster.state.exported_state import PropertyMap
from oscluster.state.record import StackRecord
from oscluster.state.record_inputs import ClusterRecordInput
from oscluster.state.resources import StateResource

_LOST_NETWORK_HINT = "Its addresses are lost. To create a new one, run `pulumi up --refresh`."


def _list_subnet_names(cluster: str, record: StackRecord, *, routed_only: bool = False) -> Iterator[str]:
    for key, network in record.networks.items():
        if not network.is_existing and (network.routed or not routed_only):
            yield from (naming.get_nested_name(cluster, key, version) for version in ("v4", "v6"))


def _predict_subnet_steps(plan: Plan) -> Iterator[PredictedStep]:
    for network in find_changed_cidrs(plan.previous_record, plan.next_record):
        yield "replace", naming.get_nested_name(plan.name, network, "v4")


def _derive_gateway_fields(router: StateResource) -> dict[str, object]:
    if not (network_id := router.inputs.get("externalNetworkId")):
        return {}
    snat = {"enable_snat": router.inputs["enableSnat"]} if "enableSnat" in router.inputs else {}
    return {"external_gateway_info": {"network_id": network_id, **snat}}


def _derive_gateway_inputs(router: ApiFields) -> PropertyMap:
    return {"externalNetworkId": (router["external_gateway_info"] or {}).get("network_id")}


def _list_interface_targets(context: ImportContext) -> Iterator[ImportTarget]:
    """Yield only the router interfaces that the spec declares: any other was created outside the stack."""
    spec = context.spec
    cluster = context.by_name[naming.CLUSTER, spec.name]
    record_input: ClusterRecordInput = cluster.record_input
    if router := context.by_name.get(("Router", spec.name)):
        router_id = router.id
    else:
        router_id = record_input["found"].get(f"{ResourceKind.ROUTER}:{spec.file.router.existing}", "")
    if not router_id:
        return
    for name, network in cluster.get_components_by_name(naming.NETWORK).items():
        if name in spec.networks and spec.is_routed(name):
            for component in network.get_children(naming.SUBNET):
                if (subnet := component.get_child("Subnet")) and not component.get_child("RouterInterface"):
                    yield ImportTarget(component, component.name, {"routerId": router_id, "subnetId": subnet.id})


TYPES = (
    ResourceType(
        pulumi_class="Router",
        noun="router",
        kind=ResourceKind.ROUTER,
        listing=Listing(service="network", path="routers"),
        has_ownership_tag=True,
        import_module="networking",
        import_parents=(naming.ROUTER,),
        attributes=neutron.ROUTER_ATTRIBUTES,
        list_names=lambda cluster, record: [cluster] if record.router else [],
        derive_import_inputs=_derive_gateway_inputs,
        must_be_adopted=True,
        creation=Creation("name description availability_zone_hints", _derive_gateway_fields),
    ),
    ResourceType(
        pulumi_class="Network",
        noun="network",
        kind=ResourceKind.NETWORK,
        listing=Listing(service="network", path="networks"),
        has_ownership_tag=True,
        import_module="networking",
        import_parents=(naming.NETWORK,),
        import_fields={"portSecurityEnabled": "port_security_enabled"},
        destructive_changes=("network",),
        attributes=neutron.NETWORK_ATTRIBUTES,
        loss_hint=_LOST_NETWORK_HINT,
        list_names=lambda cluster, record: (naming.get_component_name(cluster, key) for key in record.networks),
    ),
    ResourceType(
        pulumi_class="Subnet",
        noun="subnet",
        kind=ResourceKind.SUBNET,
        listing=Listing(service="network", path="subnets"),
        has_ownership_tag=True,
        import_module="networking",
        import_parents=(naming.SUBNET,),
        import_fields={
            "networkId": "network_id",
            "cidr": "cidr",
            "ipVersion": "ip_version",
            "gatewayIp": "gateway_ip",
            "enableDhcp": "enable_dhcp",
        },
        attributes=neutron.SUBNET_ATTRIBUTES,
        loss_hint=_LOST_NETWORK_HINT,
        list_names=_list_subnet_names,
        predict_steps=_predict_subnet_steps,
    ),
    ResourceType(
        pulumi_class="RouterInterface",
        noun="router interface",
        listing=Listing(service="network", path="ports"),
        match_fields={"routerId": "device_id", "subnetId": "fixed_ips"},
        import_module="networking",
        listed_as=ResourceKind.PORT,
        list_names=partial(_list_subnet_names, routed_only=True),
        list_import_targets=_list_interface_targets,
        must_be_adopted=True,
        creation=Creation(
            "subnet_id", action_path="routers/{routerId}/add_router_interface", action_id_field="port_id"
        ),
    ),
)
