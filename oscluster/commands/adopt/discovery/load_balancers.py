"""Describe an Octavia load balancer as an endpoint, if an endpoint behaves the same."""

from collections.abc import Callable, Iterable, Sequence
from ipaddress import ip_network

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.rules import list_permissions, unwrap_single_item
from oscluster.commands.adopt.discovery.security_groups import list_groups
from oscluster.commands.adopt.stack_file import is_valid
from oscluster.convert.document import Document
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.permissions import ALL_SERVICES, is_allowed, make_service
from oscluster.spec.models.health_check import HealthCheck
from oscluster.spec.models.networks import ETCD_PORTS, Endpoint
from oscluster.spec.models.values import Cidr

_ALL_ADDRESSES = "0.0.0.0/0"
_PROXY_VERSIONS = {"PROXY": "v1", "PROXYV2": "v2"}
_MONITOR_TYPES = {"TCP": None, "UDP-CONNECT": None, "HTTP": "http", "HTTPS": "https"}


class InexpressibleError(Exception):
    """The reason why no endpoint can express a load balancer."""


def describe_load_balancer(context: DiscoveryContext, balancer: ApiFields, *, is_network_managed: bool) -> Document:
    """Return the endpoint for `balancer`, without its addresses, or raise `InexpressibleError`."""
    live = context.live
    if _get_enabled(context, ResourceKind.LOAD_BALANCER, balancer["id"]).get("vip_sg_ids"):
        raise InexpressibleError("its address has its own security groups")
    listeners = [_get_enabled(context, ResourceKind.LISTENER, each["id"]) for each in balancer["listeners"]]
    listeners.sort(key=lambda listener: listener["protocol_port"])
    pool_ids = [listener["default_pool_id"] for listener in listeners]
    if not listeners or None in pool_ids or sorted(pool_ids) != sorted(each["id"] for each in balancer["pools"]):
        raise InexpressibleError("it does not have exactly one pool for each listener")
    protocol = _get_common_value(listeners, "protocols", lambda listener: str(listener["protocol"]).lower())
    if protocol not in ("tcp", "udp") or "." not in balancer["vip_address"]:
        raise InexpressibleError("an endpoint forwards only TCP or UDP over IPv4")
    pools = [_get_enabled(context, ResourceKind.LOAD_BALANCER_POOL, pool_id) for pool_id in pool_ids]
    pool_protocol = _get_common_value(pools, "pool protocols", lambda pool: str(pool["protocol"]))
    if pool_protocol not in (protocol.upper(), *_PROXY_VERSIONS) or any(
        pool.get("session_persistence") for pool in pools
    ):
        raise InexpressibleError("a pool has session persistence, or another protocol than its listener")
    backends = [_get_enabled(context, ResourceKind.POOL_MEMBERS, pool_id)["members"] for pool_id in pool_ids]
    members = _get_common_value(backends, "members", lambda each: _match_members(context, balancer, each))
    member_ports = [_get_common_value(each, "member ports", lambda one: int(one["protocol_port"])) for each in backends]
    ports = [(listener["protocol_port"], port) for listener, port in zip(listeners, member_ports, strict=True)]
    if balancer["vip_port_id"] in live.floating_ips_by_port and ETCD_PORTS & {*pair for pair in ports}:
        raise InexpressibleError("an endpoint on an etcd port cannot have a floating IP")
    mappings = [port if port == member_port else f"{port}:{member_port}" for port, member_port in ports]
    pool_names = list(dict.fromkeys(member.pool for member in members))
    entry: Document = {
        "pool": unwrap_single_item(pool_names),
        "ports": unwrap_single_item(mappings),
        "protocol": protocol if protocol != "tcp" else None,
        "provider": balancer["provider"] if balancer["provider"] != "amphora" else None,
        "flavor": balancer.get("flavor_id"),
        "zone": balancer.get("availability_zone"),
        "proxy_protocol": _PROXY_VERSIONS.get(pool_protocol),
        "health_check": _get_common_value(pools, "health monitors", lambda pool: _describe_monitor(context, pool)),
    }
    admitted = _list_admitted_sources(context, members, protocol, member_ports)
    if balancer["provider"] == "ovn":
        # OVN preserves the client's address, so the members' security groups decide who may connect.
        entry["allow_from"] = sorted(map(str, admitted))
    else:
        entry["allow_from"] = _get_common_value(
            listeners, "allowed CIDRs", lambda listener: sorted(listener.get("allowed_cidrs") or [_ALL_ADDRESSES])
        )
        if protocol == "tcp":
            entry["idle_timeout"] = _get_idle_timeout(listeners)
    if not is_network_managed:
        subnet = live[ResourceKind.SUBNET].get(balancer["vip_subnet_id"], {"cidr": _ALL_ADDRESSES})
        for cidrs in (admitted, map(ip_network, entry["allow_from"])):
            if not is_allowed([(ALL_SERVICES, each) for each in cidrs], ALL_SERVICES, ip_network(subnet["cidr"])):
                raise InexpressibleError("an endpoint would open its ports to all of an existing network")
    entry = {key: value for key, value in entry.items() if value}
    if not is_valid(Endpoint, entry):
        raise InexpressibleError("a timeout or a setting of its monitor is outside an endpoint's limits")
    return entry


def _get_enabled(context: DiscoveryContext, kind: ResourceKind, object_id: str) -> ApiFields:
    """Return the object, unless it is one that an update of the endpoint would enable, or could not change."""
    found = context.live[kind].get(object_id)
    if not found or found.get("admin_state_up") is False or found.get("provisioning_status") == "ERROR":
        raise InexpressibleError(f"the {kind} {object_id} is disabled, failed or deleted")
    return found


def _get_common_value[Item, Value](
    items: Iterable[Item], plural_noun: str, get_value: Callable[[Item], Value]
) -> Value:
    first, *others = map(get_value, items)
    if any(other != first for other in others):
        raise InexpressibleError(f"it has different {plural_noun}, and an endpoint has one setting for all")
    return first


def _match_members(context: DiscoveryContext, balancer: ApiFields, backends: Sequence[ApiFields]) -> list[Member]:
    """Return the nodes that `backends` forward to, which must be whole pools."""
    addresses = {backend["address"] for backend in backends}
    members = [
        member
        for member in context.members
        if any(
            port["network_id"] == balancer["vip_network_id"] and ip["ip_address"] in addresses
            for port in member.ports
            for ip in port["fixed_ips"]
        )
    ]
    pool_size = sum(len(context.members_by_pool[pool]) for pool in {member.pool for member in members})
    if not members or not len(members) == len(backends) == pool_size:
        raise InexpressibleError("its members are not exactly the nodes of some pools, on its own network")
    for backend in backends:
        is_monitored_separately = backend.get("monitor_port") or backend.get("monitor_address")
        if backend["weight"] != 1 or backend.get("backup") or not backend["admin_state_up"] or is_monitored_separately:
            raise InexpressibleError("a member has a weight or a monitor port, or is a backup or disabled")
    return members


def _describe_monitor(context: DiscoveryContext, pool: ApiFields) -> Document:
    """Return the `health_check` of `pool`, without default values."""
    if not pool.get("healthmonitor_id"):
        return {}
    monitor = _get_enabled(context, ResourceKind.HEALTH_MONITOR, pool["healthmonitor_id"])
    if (
        monitor["type"] not in _MONITOR_TYPES
        or (monitor["type"] == "UDP-CONNECT") != (pool["protocol"] == "UDP")
        or monitor.get("http_method") not in (None, "GET")
        or monitor["timeout"] > monitor["delay"]
    ):
        raise InexpressibleError(f"`health_check` cannot express its {monitor['type']} monitor")
    check = {
        "type": _MONITOR_TYPES[monitor["type"]],
        "path": monitor.get("url_path"),
        "expected_status": monitor.get("expected_codes"),
        "interval": monitor["delay"],
        "timeout": monitor["timeout"] if monitor["timeout"] != min(5, monitor["delay"]) else None,
        "retries": monitor["max_retries_down"],
    }
    return {key: value for key, value in check.items() if value not in (None, HealthCheck.model_fields[key].default)}


def _get_idle_timeout(listeners: Sequence[ApiFields]) -> int | None:
    """Return the longest timeout of `listeners` in seconds, or None if that is the default."""
    timeouts_ms = [each.get(key) for each in listeners for key in ("timeout_client_data", "timeout_member_data")]
    if 0 in timeouts_ms:
        raise InexpressibleError("a listener has no idle timeout")
    seconds = -(-int(max(filter(None, timeouts_ms), default=0)) // 1000)
    return seconds if seconds != Endpoint.model_fields["idle_timeout"].default else None


def _list_admitted_sources(
    context: DiscoveryContext, members: Sequence[Member], protocol: str, member_ports: Sequence[int]
) -> set[Cidr]:
    """Return the IPv4 ranges that may already connect to all `member_ports`, on every port of `members`."""
    ports = {frozenset(port["security_groups"]): port for member in members for port in member.secured_ports}
    allowed = [list_permissions(list_groups(context, port), "ingress") for port in ports.values()]
    candidates = {ip_network(_ALL_ADDRESSES), *(cidr for permissions in allowed for _, cidr in permissions)}
    return {
        cidr
        for cidr in candidates
        if cidr.version == 4
        and all(
            is_allowed(permissions, make_service(protocol, port), cidr)
            for port in member_ports
            for permissions in allowed
        )
    }
