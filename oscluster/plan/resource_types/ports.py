"""Neutron's ports, trunks and floating IPs."""

from collections.abc import Iterator

from oscluster import naming
from oscluster.plan.drift import neutron, ports, trunks
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resource_types.creation import Creation, copy_fields
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import ResourceType
from oscluster.plan.resources.trunks import has_trunks
from oscluster.state.record import StackRecord
from oscluster.state.resources import StateResource

_PORT_FIELDS = (
    *("id", "name", "description", "network_id", "device_id", "device_owner"),
    *("fixed_ips", "tags", "security_groups", "allowed_address_pairs", "admin_state_up", "port_security_enabled"),
    "binding:vnic_type",
)
_LOST_ADDRESS_HINT = "Its address is lost. To create a new one, run `pulumi up --refresh`."


def _list_port_names(cluster: str, record: StackRecord) -> Iterator[str]:
    for name, node in record.nodes.items():
        yield from (naming.get_nested_name(cluster, name, network) for network in node.ports)
    yield from (naming.get_component_name(cluster, name) for name in record.endpoints)


def _list_trunk_names(cluster: str, record: StackRecord) -> Iterator[str]:
    for name, node in record.nodes.items():
        yield from (naming.get_nested_name(cluster, name, network) for network in node.trunks)


def _list_floating_ip_names(cluster: str, record: StackRecord) -> Iterator[str]:
    for owners in (record.nodes, record.endpoints):
        yield from (naming.get_component_name(cluster, name) for name, owner in owners.items() if owner.floating_ip)


def _derive_subport_fields(trunk: StateResource) -> dict[str, object]:
    fields = "port_id segmentation_type segmentation_id"
    return {"sub_ports": [copy_fields(subport, fields) for subport in trunk.inputs.get("subPorts") or ()]}


def _find_floating_ip_target(context: ImportContext, floating_ip: ApiFields) -> ImportTarget | None:
    if not (owner := context.find_owner(floating_ip["port_id"])):
        return None
    network = context.fetch_object("Network", floating_ip["floating_network_id"])
    inputs = {"pool": network["name"], "portId": floating_ip["port_id"]}
    return ImportTarget(owner, owner.name, inputs, depends_on=context.list_state_resources("RouterInterface"))


TYPES = (
    ResourceType(
        pulumi_class="Port",
        noun="port",
        kind=ResourceKind.PORT,
        listing=Listing(service="network", path="ports", is_project_scoped=True, query={"fields": _PORT_FIELDS}),
        has_ownership_tag=True,
        import_module="networking",
        import_parents=(naming.NODE, naming.ENDPOINT),
        import_fields={"networkId": "network_id", "securityGroupIds": "security_groups"},
        destructive_changes=("port", "endpoint"),
        attributes=ports.PORT_ATTRIBUTES,
        loss_hint=_LOST_ADDRESS_HINT,
        list_names=_list_port_names,
        derive_import_inputs=lambda port: {"fixedIps": [{"subnetId": ip["subnet_id"]} for ip in port["fixed_ips"]]},
    ),
    ResourceType(
        pulumi_class="Trunk",
        noun="trunk",
        kind=ResourceKind.TRUNK,
        listing=Listing(service="network", path="trunks", is_project_scoped=True),
        has_ownership_tag=True,
        match_fields={"name": "name", "portId": "port_id"},
        import_module="networking",
        import_parents=(naming.NODE,),
        import_fields={"portId": "port_id"},
        attributes=trunks.TRUNK_ATTRIBUTES,
        list_names=_list_trunk_names,
        is_used=has_trunks,
        must_be_adopted=True,
        creation=Creation("name description port_id", _derive_subport_fields),
    ),
    ResourceType(
        pulumi_class="FloatingIp",
        noun="floating IP",
        kind=ResourceKind.FLOATING_IP,
        listing=Listing(
            service="network", path="floatingips", name_field="floating_ip_address", is_project_scoped=True
        ),
        has_ownership_tag=True,
        match_fields={"portId": "port_id"},
        import_module="networking",
        destructive_changes=("floating IP",),
        attributes=neutron.FLOATING_IP_ATTRIBUTES,
        loss_hint=_LOST_ADDRESS_HINT,
        is_transferred=neutron.is_bound_to_foreign_port,
        list_names=_list_floating_ip_names,
        find_import_target=_find_floating_ip_target,
    ),
    ResourceType(
        pulumi_class="FloatingIpAssociate",
        noun="floating IP association",
        listing=Listing(service="network", path="floatingips"),
        match_fields={"floatingIp": "floating_ip_address", "portId": "port_id"},
        destructive_changes=("floating IP",),
        listed_as=ResourceKind.FLOATING_IP,
        attributes=(neutron.BOUND_PORT,),
        loss_hint="Its address is lost. Write `floating_ip: absent`, and run `pulumi up`.",
        is_transferred=neutron.is_bound_to_foreign_port,
        list_names=_list_floating_ip_names,
    ),
)
