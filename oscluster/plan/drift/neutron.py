"""The managed attributes of routers, networks, subnets, security groups and floating IPs."""

from collections.abc import Iterator

from oscluster.plan.drift.common import ADMIN_STATE, DESCRIPTION, NAME, TAGS, compare_field, define_input
from oscluster.plan.drift.comparison import ApiFields, Attribute, Comparison, Difference, StackSnapshot
from oscluster.plan.drift.default_egress import DEFAULT_EGRESS, is_default_egress
from oscluster.plan.drift.model import ABSENT, EXISTENCE, ApiRequest, Correction, CorrectionKind, Drift
from oscluster.plan.inventory import ResourceKind
from oscluster.state.resources import StateResource

_UNMANAGED_RULE_HINT = "Delete it with `oscluster drift STACK --fix`. To allow the traffic, then add it to the file."


def _compare_gateway(comparison: Comparison) -> Difference | None:
    inputs, gateway = comparison.resource.inputs, comparison.live["external_gateway_info"] or {}
    if not inputs.get("externalNetworkId"):
        return None
    expected = {"network_id": inputs["externalNetworkId"]}
    if inputs.get("enableSnat") is not None:
        expected["enable_snat"] = inputs["enableSnat"]
    actual = {key: gateway[key] for key in expected if key in gateway}
    if actual and actual.items() <= expected.items():
        return None
    return Difference(expected, actual or None, (comparison.build_update(external_gateway_info=expected),))


def _compare_port_security(comparison: Comparison) -> Difference | None:
    """Without the input, expect the value that the cloud assigned at creation."""
    resource = comparison.resource
    expected = resource.inputs.get("portSecurityEnabled", resource.outputs.get("portSecurityEnabled"))
    return None if expected is None else compare_field(comparison, "port_security_enabled", expected)


def _compare_gateway_ip(comparison: Comparison) -> Difference | None:
    inputs = comparison.resource.inputs
    if inputs.get("noGateway"):
        return compare_field(comparison, "gateway_ip", None)
    return compare_field(comparison, "gateway_ip", inputs["gatewayIp"]) if inputs.get("gatewayIp") else None


def _compare_name_servers(comparison: Comparison) -> Difference | None:
    """Without the input, expect the name servers that the cloud assigned at creation."""
    resource = comparison.resource
    expected = resource.inputs.get("dnsNameservers") or resource.outputs.get("dnsNameservers") or []
    return compare_field(comparison, "dns_nameservers", expected)


def _compare_allocation_pools(comparison: Comparison) -> Difference | None:
    expected, actual = (
        [{"start": start, "end": end} for start, end in sorted((pool["start"], pool["end"]) for pool in pools or ())]
        for pools in (comparison.resource.get_managed_input("allocationPools"), comparison.live["allocation_pools"])
    )
    if not expected or expected == actual:
        return None
    return Difference(expected, actual, (comparison.build_update(allocation_pools=expected),))


def _compare_bound_port(comparison: Comparison) -> Difference | None:
    """Skip a port that is outside the stack or deleted: a refresh stores the former in the input."""
    snapshot, expected = comparison.snapshot, comparison.resource.inputs.get("portId", "")
    if expected not in snapshot.record.ids or snapshot.is_deleted(ResourceKind.PORT, expected):
        return None
    return compare_field(comparison, "port_id", expected)


def is_bound_to_foreign_port(comparison: Comparison) -> bool:
    port_id = comparison.live.get("port_id")
    return bool(port_id) and port_id not in comparison.snapshot.record.ids


def is_rule_deleted(snapshot: StackSnapshot, rule: StateResource) -> bool:
    group_id = rule.inputs["securityGroupId"]
    group = snapshot.find_object(ResourceKind.SECURITY_GROUP, group_id)
    if group is None or "security_group_rules" not in group:
        return snapshot.is_deleted(ResourceKind.SECURITY_GROUP, group_id)
    return all(live_rule["id"] != rule.id for live_rule in group["security_group_rules"])


def find_unmanaged_rules(comparison: Comparison) -> Iterator[Drift]:
    """Yield the group's rules that no resource of the state has, except default egress rules that the file allows."""
    allows_defaults = (
        comparison.resource.id not in comparison.snapshot.record.firewall_policy.group_ids_without_defaults
    )
    for rule in comparison.live.get("security_group_rules", ()):
        if rule["id"] not in comparison.snapshot.record.ids and not (allows_defaults and is_default_egress(rule)):
            request = ApiRequest("DELETE", "network", f"security-group-rules/{rule['id']}")
            # Neutron adds a default rule to a recreated group, so its deletion must follow the recreation.
            kind = CorrectionKind.UPDATE if is_default_egress(rule) else CorrectionKind.DELETE
            yield Drift(
                resource_type="rule",
                name=comparison.resource.name,
                id=rule["id"],
                urn="",
                attribute=EXISTENCE,
                expected=ABSENT,
                actual=_format_rule(rule),
                correction=Correction(kind, (request,)),
                hint=_UNMANAGED_RULE_HINT,
            )


def _format_rule(rule: ApiFields) -> str:
    ports = dict.fromkeys(rule[key] for key in ("port_range_min", "port_range_max") if rule.get(key) is not None)
    service = "/".join(filter(None, (rule.get("protocol") or "any", "-".join(map(str, ports)))))
    group_id = rule.get("remote_group_id") or rule.get("remote_address_group_id")
    any_address = "::/0" if rule["ethertype"] == "IPv6" else "0.0.0.0/0"
    remote = f"the group {group_id}" if group_id else rule.get("remote_ip_prefix") or any_address
    return f"{rule['direction']} {service} {'from' if rule['direction'] == 'ingress' else 'to'} {remote}"


ROUTER_ATTRIBUTES = (ADMIN_STATE, DESCRIPTION, TAGS, Attribute("external_gateway_info", _compare_gateway))
NETWORK_ATTRIBUTES = (
    *(ADMIN_STATE, DESCRIPTION, TAGS),
    define_input("mtu", "mtu", int),
    Attribute("port_security_enabled", _compare_port_security),
)
SUBNET_ATTRIBUTES = (
    *(DESCRIPTION, TAGS),
    define_input("enable_dhcp", "enableDhcp"),
    Attribute("allocation_pools", _compare_allocation_pools),
    Attribute("gateway_ip", _compare_gateway_ip),
    Attribute("dns_nameservers", _compare_name_servers),
)
SECURITY_GROUP_ATTRIBUTES = (NAME, DESCRIPTION, TAGS, DEFAULT_EGRESS)
BOUND_PORT = Attribute("port_id", _compare_bound_port)
FLOATING_IP_ATTRIBUTES = (DESCRIPTION, TAGS, BOUND_PORT)
