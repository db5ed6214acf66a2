"""Endpoints: a port with the address and, except for a virtual IP, a load balancer on that port."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Network, collapse_addresses

from oscluster.plan.checks.network_policy import check_fixed_address_allowed
from oscluster.plan.context import PlanContext, stringify_settings
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.addresses import AddressPlanner
from oscluster.plan.resources.plans import EndpointPlan, LoadBalancerPlan, NetworkPlan, PortPlan
from oscluster.plan.resources.port_security import merge_foreign_entries
from oscluster.spec.models.health_check import HealthCheck
from oscluster.spec.models.networks import Endpoint
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.record import EndpointRecord

_PREFERRED_PROVIDERS = ("amphora", "amphorav2", "octavia", "ovn")


def plan_endpoints(
    context: PlanContext, networks: Mapping[str, NetworkPlan], addresses: AddressPlanner
) -> dict[str, EndpointPlan]:
    for name in context.record.endpoints.keys() - context.spec.file.endpoints.keys():
        hint = f"Restore its entry, or write `{name}: {{state: absent}}` under `endpoints` to delete it."
        context.add_error(("endpoints",), f"the endpoint {name} is in the stack, but no longer in the file", hint)
    return {name: _plan_endpoint(context, name, networks, addresses) for name in context.spec.endpoints}


def _plan_endpoint(
    context: PlanContext, name: str, networks: Mapping[str, NetworkPlan], addresses: AddressPlanner
) -> EndpointPlan:
    endpoint, previous, path = context.spec.endpoints[name], context.record.endpoints.get(name), ("endpoints", name)
    network = context.spec.get_endpoint_network(endpoint)
    immutable_settings = stringify_settings(via=endpoint.via, network=network)
    balancer = None
    if endpoint.via == "load_balancer":
        previous_settings = previous.immutable_settings if previous else {}
        balancer = _plan_load_balancer(context, path, endpoint, networks, previous_settings)
        if previous and previous.has_retry_count and not balancer.health_check:
            balancer = replace(balancer, health_check=HealthCheck())
        # An adopted load balancer of any provider may own its port.
        owns_port = "port_owner" in previous_settings or (balancer.is_ovn and not _has_managed_port(previous))
        balancer = replace(balancer, creates_port=owns_port)
        if balancer.is_ovn and not balancer.creates_port and previous and not previous.has_balancer:
            hint = f"If the create fails, run `pulumi up` with `state: absent` for {name}, then restore it."
            context.add_warning(path, f"{name} already has a port, which the OVN provider rejects up to 10.0", hint)
        immutable_settings |= stringify_settings(
            provider=balancer.provider,
            flavor=balancer.flavor_id,
            zone=balancer.zone,
            port_owner=balancer.creates_port and "load_balancer",
        )
    creates_port = bool(balancer and balancer.creates_port)
    previous_port = previous.port if previous and (previous.has_balancer or not creates_port) else None
    if previous:
        _check_immutable_settings(context, name, previous, immutable_settings)
    address = addresses.plan_fixed_address((*path, "address"), network, endpoint.address, previous_port)
    # The provider creates its port with Octavia's credentials.
    if address and not previous_port and not creates_port:
        check_fixed_address_allowed(context, (*path, "address"), networks[network])
    floating_ip = addresses.plan_floating_ip(
        (*path, "floating_ip"),
        f"the endpoint {name}",
        network,
        context.spec.get_endpoint_floating_ip(endpoint),
        previous.floating_ip if previous else None,
    )
    if floating_ip and not endpoint.allow_from:
        hint = "Add `allow_from` with the clients' addresses; 0.0.0.0/0 allows every address."
        context.add_warning(path, f"the endpoint {name} is unreachable from outside the cluster", hint)
    port = PortPlan(address=address, is_new=not previous_port)
    if previous_port and not creates_port:
        port = merge_foreign_entries(context, networks[network], port, previous_port)
    return EndpointPlan(
        name=name,
        network=network,
        pools=endpoint.pools,
        port=port,
        ports=endpoint.ports,
        protocol=endpoint.protocol,
        floating_ip=floating_ip,
        balancer=balancer,
        scheme=endpoint.scheme,
        allow_from=tuple(map(str, endpoint.allow_from)),
        immutable_settings=immutable_settings,
    )


def _has_managed_port(previous: EndpointRecord | None) -> bool:
    """Return whether the endpoint's address belongs to a port that the stack created, and must therefore keep."""
    if previous and previous.has_balancer:
        return "port_owner" not in previous.immutable_settings
    return bool(previous and previous.port.id)


def _check_immutable_settings(
    context: PlanContext, name: str, previous: EndpointRecord, desired: Mapping[str, str]
) -> None:
    recorded = previous.immutable_settings
    if recorded["via"] != desired["via"]:
        recorded, desired = {"via": recorded["via"]}, {"via": desired["via"]}
    elif not previous.has_balancer:
        desired = {key: desired[key] for key in ("via", "network")}
    # `port_owner` is not a key of the file. It changes only together with `provider`.
    recorded, desired = ({key: each[key] for key in each if key != "port_owner"} for each in (recorded, desired))
    hint = f"Restore the value. To migrate, add an endpoint under a new name, and later mark {name} `state: absent`."
    context.check_immutable(("endpoints", name), recorded, desired, hint)


def _plan_load_balancer(
    context: PlanContext,
    path: KeyPath,
    endpoint: Endpoint,
    networks: Mapping[str, NetworkPlan],
    previous_settings: Mapping[str, str],
) -> LoadBalancerPlan:
    context.require_service("load-balancer", (*path, "via"), "Write `via: virtual_ip`.")
    # The provider is always explicit: the listeners' settings depend on it, and the API does not report the default.
    provider = endpoint.provider or previous_settings.get("provider") or select_provider(_list_providers(context))
    if provider != previous_settings.get("provider"):
        context.find_resource(ResourceKind.LOAD_BALANCER_PROVIDER, provider, (*path, "provider"))
    if endpoint.zone and endpoint.zone != previous_settings.get("zone"):
        context.find_resource(ResourceKind.LOAD_BALANCER_ZONE, endpoint.zone, (*path, "zone"))
    if provider == "ovn":
        _check_ovn_options(context, path, endpoint)
    flavor_id = None
    if endpoint.flavor:
        flavor_id = context.resolve_existing(ResourceKind.LOAD_BALANCER_FLAVOR, endpoint.flavor, (*path, "flavor")).id
    vip_network = networks[context.spec.get_endpoint_network(endpoint)]
    client_cidrs = [source for source in endpoint.allow_from if isinstance(source, IPv4Network)]
    if vip_network.existing_id and vip_network.name in context.spec.file.networks:
        _check_shared_subnets(context, path, vip_network, client_cidrs, is_new=not previous_settings)
    cluster_cidrs = [
        IPv4Network(subnet.cidr)
        for network in networks.values()
        for subnet in network.subnets
        if subnet.cidr and subnet.ip_version == 4 and (subnet.routed or network is vip_network)
    ]
    return LoadBalancerPlan(
        provider=provider,
        flavor_id=flavor_id,
        zone=endpoint.zone,
        idle_timeout=endpoint.idle_timeout,
        health_check=endpoint.health_check,
        proxy_protocol=endpoint.proxy_protocol,
        # Sorted as strings, which is the order that Octavia returns.
        allowed_cidrs=tuple(sorted(map(str, collapse_addresses([*cluster_cidrs, *client_cidrs])))),
    )


def _check_ovn_options(context: PlanContext, path: KeyPath, endpoint: Endpoint) -> None:
    for key in ("flavor", "zone", "proxy_protocol"):
        if getattr(endpoint, key):
            reason = ": OVN preserves the client's address" if key == "proxy_protocol" else ""
            context.add_error((*path, key), f"the OVN provider does not support `{key}`", f"Remove `{key}`{reason}.")
    if (check := endpoint.health_check) and check.is_http:
        message = f"the OVN provider does not support {check.type} health checks"
        hint = "Write `type: tcp`, or use an endpoint with `provider: amphora`."
        context.add_error((*path, "health_check", "type"), message, hint)


def _check_shared_subnets(
    context: PlanContext, path: KeyPath, network: NetworkPlan, sources: Sequence[IPv4Network], *, is_new: bool
) -> None:
    """Require `sources` to cover the existing `network`: the members must allow all of it for the load balancer."""
    allowed = list(collapse_addresses(sources))
    if unlisted := ", ".join(str(cidr) for cidr in network.ipv4_cidrs if not any(map(cidr.subnet_of, allowed))):
        message = f"a load balancer on the existing network {network.name} opens its member ports to all of {unlisted}"
        hint = f"Confirm by adding {unlisted} to `allow_from`, or use a network that the stack creates."
        # Rejecting the plan would not close the ports of an endpoint that already exists.
        (context.add_error if is_new else context.add_warning)((*path, "allow_from"), message, hint)


def _list_providers(context: PlanContext) -> list[str]:
    return [provider.name for provider in context.list_resources(ResourceKind.LOAD_BALANCER_PROVIDER) or ()]


def select_provider(available: Sequence[str]) -> str:
    """Return the preferred load balancer provider in `available`, or `amphora` if it is empty."""
    return next((name for name in (*_PREFERRED_PROVIDERS, *available) if name in available), "amphora")
