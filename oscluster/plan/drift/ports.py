"""The managed attributes of ports. Other programs' groups and address pairs are neither compared nor removed."""

from collections.abc import Callable

from oscluster.plan.drift.common import ADMIN_STATE, DESCRIPTION, NAME, TAGS, compare_field
from oscluster.plan.drift.comparison import Attribute, Comparison, Difference
from oscluster.plan.drift.model import ApiRequest
from oscluster.plan.drift.servers import restrict_to_status
from oscluster.plan.inventory import ResourceKind


def _compare_port_security(comparison: Comparison) -> Difference | None:
    """Without the input, a port that was created with security groups had port security."""
    inputs = comparison.resource.inputs
    expected = True if inputs.get("securityGroupIds") else inputs.get("portSecurityEnabled")
    if expected is None or not (difference := compare_field(comparison, "port_security_enabled", expected)):
        return None
    if expected:
        return difference
    if comparison.live["security_groups"] or comparison.live["allowed_address_pairs"]:
        hint = f"First remove its security groups and address pairs: openstack port show {comparison.resource.id}"
        return difference._replace(requests=(), hint=hint)
    return difference


def _compare_vnic_type(comparison: Comparison) -> Difference | None:
    expected = comparison.snapshot.record.ports_by_id[comparison.resource.id].vnic_type
    if not expected or not (difference := compare_field(comparison, "binding:vnic_type", expected)):
        return None
    if not (server_id := comparison.live["device_id"]):
        return difference
    hint = f"Detach it, and run this command again: openstack server remove port {server_id} {comparison.resource.id}"
    return difference._replace(requests=(), hint=hint)


def _compare_groups(comparison: Comparison) -> Difference | None:
    snapshot, actual = comparison.snapshot, sorted(comparison.live["security_groups"])
    inputs = snapshot.record.ports_by_id[comparison.resource.id].inputs
    managed = inputs.group_ids.difference(inputs.ownership.foreign_group_ids)
    # A deleted group is a drift of its own.
    expected = {group_id for group_id in managed if not snapshot.is_deleted(ResourceKind.SECURITY_GROUP, group_id)}
    preserved = set(actual) - snapshot.record.firewall_policy.exclusive_group_ids
    if (corrected := sorted(expected | preserved)) == actual:
        return None
    update = comparison.build_update(security_groups=corrected)
    return Difference(sorted(expected), actual, (update,))


def _compare_pairs(comparison: Comparison) -> Difference | None:
    record, pairs = comparison.snapshot.record, comparison.live["allowed_address_pairs"]
    inputs = record.ports_by_id[comparison.resource.id].inputs
    expected = inputs.pair_addresses & set(map(record.resolve_pair, inputs.ownership.managed_pairs))
    actual = sorted(pair["ip_address"] for pair in pairs)
    if not (missing := sorted(expected.difference(actual))):
        return None
    preserved = [{key: pair[key] for key in ("ip_address", "mac_address")} for pair in pairs]
    update = comparison.build_update(allowed_address_pairs=[*preserved, *({"ip_address": ip} for ip in missing)])
    return Difference(sorted(expected), actual, (update,))


def _compare_address(comparison: Comparison) -> Difference | None:
    """Compare the IPv4 address. Neutron adds and removes IPv6 addresses together with their subnets."""
    expected = comparison.snapshot.record.ports_by_id[comparison.resource.id].address
    fixed_ips = comparison.live["fixed_ips"]
    if not expected or expected in (actual := [fixed_ip["ip_address"] for fixed_ip in fixed_ips]):
        return None
    ipv6_addresses = [fixed_ip for fixed_ip in fixed_ips if ":" in fixed_ip["ip_address"]]
    update = comparison.build_update(fixed_ips=[{"ip_address": expected}, *ipv6_addresses])
    return Difference([expected], actual, (update,))


def _compare_device(comparison: Comparison) -> Difference | None:
    port_id, actual = comparison.resource.id, comparison.live["device_id"]
    node, network = comparison.snapshot.node_ports[port_id]
    server = node.server
    if not server or network not in server.networks or actual == server.id:
        return None
    if not (live_server := comparison.snapshot.find_object(ResourceKind.SERVER, server.id)):
        return None
    if actual:
        return Difference(server.id, actual, hint=f"Detach it: openstack server remove port {actual} {port_id}")
    if (trunk := node.trunks.get(network)) and comparison.snapshot.is_deleted(ResourceKind.TRUNK, trunk.id):
        # Open vSwitch creates a trunk only on an unbound port. `drift --fix` attaches the port after that.
        return Difference(server.id, actual)
    body = {"interfaceAttachment": {"port_id": port_id}}
    request = ApiRequest("POST", "compute", f"servers/{server.id}/os-interface", body)
    return restrict_to_status(live_server, Difference(server.id, actual, (request,)))


def _define_node_attribute(field: str, compare: Callable[[Comparison], Difference | None]) -> Attribute:
    """Return an attribute that is managed only on the ports of nodes: Octavia changes it on an endpoint's port."""

    def compare_node_port(comparison: Comparison) -> Difference | None:
        return compare(comparison) if comparison.resource.id in comparison.snapshot.node_ports else None

    return Attribute(field, compare_node_port)


# Neutron accepts groups and pairs only after port security is enabled.
PORT_ATTRIBUTES = (
    *(_define_node_attribute(*NAME), DESCRIPTION, TAGS),
    Attribute("fixed_ips", _compare_address),
    _define_node_attribute("port_security_enabled", _compare_port_security),
    _define_node_attribute("security_groups", _compare_groups),
    _define_node_attribute("allowed_address_pairs", _compare_pairs),
    _define_node_attribute(*ADMIN_STATE),
    _define_node_attribute("binding:vnic_type", _compare_vnic_type),
    _define_node_attribute("device_id", _compare_device),
)
