"""Validate endpoints."""

from oscluster.spec.models.networks import Endpoint
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector
from oscluster.spec.validation.pools import check_floating_ip

_LOAD_BALANCER_KEYS = {"provider", "flavor", "zone", "idle_timeout", "health_check", "proxy_protocol"}
# The default of Octavia's `udp_connect_min_interval_health_monitor`.
_MIN_UDP_INTERVAL_SECONDS = 3


def check_endpoints(spec: Spec, collector: DiagnosticCollector) -> None:
    for name, endpoint in spec.endpoints.items():
        path = ("endpoints", name)
        _check_ports(path, endpoint, collector)
        if endpoint.via == "load_balancer":
            _check_load_balancer(path, endpoint, collector)
        if not (pools := endpoint.pools):
            collector.require_key(path, "pool", "Set `pool` to the pool that serves the endpoint.")
        elif len(set(pools)) < len(pools):
            collector.add_error((*path, "pool"), f"a pool is listed twice in [{', '.join(pools)}]", "List each once.")
        elif sum(collector.check_reference((*path, "pool"), "pool", pool, spec.pools) for pool in pools) == len(pools):
            _check_network(path, endpoint, collector)


def _check_load_balancer(path: KeyPath, endpoint: Endpoint, collector: DiagnosticCollector) -> None:
    is_udp = endpoint.protocol == "udp"
    if is_udp and endpoint.proxy_protocol:
        message = "`protocol: udp` does not support `proxy_protocol`"
        collector.add_error((*path, "proxy_protocol"), message, "Remove `proxy_protocol`.")
    if not (check := endpoint.health_check):
        return
    path = (*path, "health_check")
    if is_udp and check.type:
        message = f"`protocol: udp` does not support {check.type} health checks"
        collector.add_error((*path, "type"), message, "Remove `type`, so that the check uses UDP.")
    if is_udp and check.interval < _MIN_UDP_INTERVAL_SECONDS:
        message = f"the interval {check.interval} is too short for a UDP health check"
        collector.add_error((*path, "interval"), message, f"Write at least {_MIN_UDP_INTERVAL_SECONDS}.")
    if check.timeout and check.timeout > check.interval and not collector.has_invalid_value(path, "interval"):
        message = f"the timeout {check.timeout} is longer than the interval {check.interval}"
        collector.add_error((*path, "timeout"), message, "Lower `timeout`, or raise `interval`.")
    if not check.is_http and not collector.has_invalid_value(path, "type"):
        for key in sorted({"path", "expected_status"} & check.model_fields_set):
            hint = f"Write `type: http` or `type: https`, or remove `{key}`."
            collector.add_error((*path, key), f"`{key}` requires an HTTP health check", hint)


def _check_ports(path: KeyPath, endpoint: Endpoint, collector: DiagnosticCollector) -> None:
    ports = [mapping.port for mapping in endpoint.ports]
    if len(set(ports)) < len(ports):
        collector.add_error((*path, "ports"), f"a port is listed twice in {ports}", "List each once.")
    if not ports and (endpoint.via == "load_balancer" or endpoint.allow_from):
        collector.require_key(path, "ports", "Add the ports, such as `ports: 6443`.", "via")
    if endpoint.serves_etcd and endpoint.floating_ip not in (None, False, "absent"):
        message = "an endpoint on an etcd port (2379 or 2380) cannot have a floating IP"
        collector.add_error((*path, "floating_ip"), message, "Remove `floating_ip`.")
    if endpoint.via == "virtual_ip":
        hint = "Use `via: load_balancer`, or remove it."
        for key in sorted(_LOAD_BALANCER_KEYS & endpoint.model_fields_set):
            collector.add_error((*path, key), f"`via: virtual_ip` does not support `{key}`", hint)
        for port, member_port in endpoint.ports:
            if port != member_port:
                collector.add_error((*path, "ports"), f"a virtual IP cannot forward {port}:{member_port}", hint)


def _check_network(path: KeyPath, endpoint: Endpoint, collector: DiagnosticCollector) -> None:
    spec = collector.spec
    if endpoint.network and not collector.check_reference(
        (*path, "network"), "network", endpoint.network, spec.networks
    ):
        return
    if not spec.get_network_names(spec.pools[endpoint.pools[0]]):
        return
    network = spec.get_endpoint_network(endpoint)
    for node in spec.distinct_nodes:
        if node.pool in endpoint.pools and network not in node.networks:
            hint = f"Add {network} to the `networks` of {'.'.join(node.path)}, or choose another."
            collector.add_error((*path, "network"), f"{node.name} is not on the network {network}", hint)
    if network in spec.networks and endpoint.floating_ip not in (None, False, "absent"):
        check_floating_ip((*path, "floating_ip"), network, collector)
