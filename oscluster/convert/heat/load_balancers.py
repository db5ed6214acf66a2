"""Convert the Octavia load balancers whose members are servers of the template."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import (
    EndpointConfig,
    HealthCheckConfig,
    StackConfig,
    drop_empty_values,
    normalize_name,
)
from oscluster.convert.heat.dns import add_dns_name
from oscluster.convert.heat.floating_ips import NEUTRON_FLOATING_IP_TYPE, FloatingIpReader
from oscluster.convert.heat.networks import NetworkReader
from oscluster.convert.heat.resource_index import ResourceIndex, consume_admin_state
from oscluster.convert.heat.stack import Resource, get_attribute_owner
from oscluster.spec.models.health_check import PROXY_POOL_PROTOCOLS

# An endpoint forwards connections, so it cannot terminate TLS.
_PROTOCOLS = {"TCP": "tcp", "HTTP": "tcp", "HTTPS": "tcp", "UDP": "udp"}
_PROXY_PROTOCOLS = {protocol: version for version, protocol in PROXY_POOL_PROTOCOLS.items()}


@dataclass(frozen=True)
class LoadBalancerReader:
    resources: ResourceIndex
    networks: NetworkReader
    servers_by_pool: Mapping[str, list[Resource]]

    def add_endpoints(self, stack: StackConfig) -> None:
        """Add an endpoint for each load balancer that has a convertible listener. The others stay unconverted."""
        for balancer in self.resources.find_by_type("OS::Octavia::LoadBalancer"):
            if endpoint := self._read_listeners(balancer):
                properties = self.resources.consume_properties(balancer)
                properties.mark_read("name")
                consume_admin_state(properties)
                endpoint |= EndpointConfig(
                    network=self.networks.find_by_subnet(self.resources.get_reference(properties, "vip_subnet")) or "",
                    address=properties.get_string("vip_address"),
                    provider=properties.get_string("provider"),
                    flavor=properties.get_string("flavor"),
                    zone=properties.get_string("availability_zone"),
                    floating_ip=False,
                )
                if floating_ip := self._find_floating_ip(balancer):
                    endpoint["floating_ip"] = FloatingIpReader(self.resources, self.networks).read_resource(floating_ip)
                add_dns_name(stack, endpoint, self.resources, floating_ip or balancer)
                endpoints = stack.setdefault("endpoints", {})
                endpoints[normalize_name(balancer.name, endpoints)] = drop_empty_values(endpoint)

    def _find_floating_ip(self, balancer: Resource) -> Resource | None:
        for floating_ip in self.resources.find_by_type(NEUTRON_FLOATING_IP_TYPE):
            if get_attribute_owner(floating_ip.properties.get("port_id")) is balancer:
                floating_ip.properties.mark_read("port_id")
                return floating_ip
        return None

    def _read_listeners(self, balancer: Resource) -> EndpointConfig | None:
        """Return the first convertible listener's settings, with the ports of all that have the same settings."""
        endpoint, ports = None, []
        for listener in self.resources.find_referrers(balancer, "OS::Octavia::Listener", "loadbalancer"):
            if not (result := self._read_listener(listener)):
                continue
            settings, port, parts = result
            if settings != (endpoint := endpoint or settings):
                continue
            ports.append(port)
            for part in parts:
                self.resources.consume_properties(part).mark_read("name", "subnet")
                consume_admin_state(part.properties)
            if not settings.get("allow_from"):
                message = "Octavia's default, which opens a listener to any address"
                listener.properties.notes.add_omission(message, listener.location, "Set the endpoint's `allow_from`.")
        return endpoint and endpoint | EndpointConfig(ports=ports)

    def _read_listener(self, listener: Resource) -> tuple[EndpointConfig, int | str, list[Resource]] | None:
        """Return the settings, the entry of `ports`, and the resources that they represent."""
        properties = listener.properties
        protocol, port = (
            _PROTOCOLS.get(properties.get_string("protocol") or ""),
            properties.get_integer("protocol_port"),
        )
        default_pool = self.resources.get_reference(properties, "default_pool")
        pool = next(iter(self.resources.find_referrers(listener, "OS::Octavia::Pool", "listener")), default_pool)
        if not (protocol and port and isinstance(pool, Resource)):
            return None
        members = self.resources.find_referrers(pool, "OS::Octavia::PoolMember", "pool")
        member_ports = {member.properties.get_integer("protocol_port") for member in members}
        pool_names = self._find_pool_names(members)
        if not pool_names or len(member_ports) != 1 or not (member_port := member_ports.pop()):
            return None
        if pool.properties.get("lb_algorithm") in ("ROUND_ROBIN", "SOURCE_IP_PORT"):
            pool.properties.mark_read("lb_algorithm")
        pool.properties.mark_read("loadbalancer")
        monitors = self.resources.find_referrers(pool, "OS::Octavia::HealthMonitor", "pool")[:1]
        settings = EndpointConfig(
            pool=pool_names[0] if len(pool_names) == 1 else pool_names,
            protocol=None if protocol == "tcp" else protocol,
            allow_from=properties.get_strings("allowed_cidrs"),
            health_check=_read_health_check(monitors[0].properties, protocol) if monitors else None,
            proxy_protocol=_PROXY_PROTOCOLS.get(pool.properties.get_string("protocol") or ""),
        )
        return settings, port if port == member_port else f"{port}:{member_port}", [listener, pool, *members, *monitors]

    def _find_pool_names(self, members: list[Resource]) -> list[str]:
        """Return the pools whose servers are exactly those of `members`, or an empty list if there are none."""
        owners = (get_attribute_owner(member.properties.get("address")) for member in members)
        servers = {self._servers_by_address_owner.get(owner) for owner in owners}
        names = [name for name, pool_servers in self.servers_by_pool.items() if servers.intersection(pool_servers)]
        if servers != {server for name in names for server in self.servers_by_pool[name]}:
            return []
        for member in members:
            member.properties.mark_read("address")
        return names

    @cached_property
    def _servers_by_address_owner(self) -> dict[object, Resource]:
        """Each server, by itself and by each of its ports."""
        return {
            owner: server
            for servers in self.servers_by_pool.values()
            for server in servers
            for owner in (server, *(interface.get("port") for interface in server.properties.get_maps("networks")))
            if isinstance(owner, Resource)
        }


def _read_health_check(monitor: SourceMap, protocol: str) -> HealthCheckConfig:
    check = HealthCheckConfig(
        interval=monitor.get_integer("delay"),
        timeout=monitor.get_integer("timeout"),
        retries=monitor.get_integer("max_retries_down"),
    )
    if check["interval"] and check["timeout"] and check["timeout"] > check["interval"]:
        monitor.notes.add_omission("a timeout that is longer than `delay`", monitor.get_location("timeout"))
        check["timeout"] = None
    if (check_type := monitor.get("type")) in ("HTTP", "HTTPS") and protocol == "tcp":
        status = (monitor.get_string("expected_codes") or "").replace(" ", "")
        path = monitor.get_string("url_path")
        check = HealthCheckConfig(type=check_type.lower(), path=path, expected_status=status) | check
    if check.get("type") or check_type == ("TCP" if protocol == "tcp" else "UDP-CONNECT"):
        monitor.mark_read("type")
    if monitor.get("http_method") == "GET":
        monitor.mark_read("http_method")
    return drop_empty_values(check)
