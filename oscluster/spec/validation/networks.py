"""Validate networks and the router."""

from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network
from itertools import pairwise

from oscluster.spec.models.networks import Network
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector

_EXISTING_NETWORK_KEYS = {"existing", "subnet", "open", "owner_privileges", "state"}


def check_networks(spec: Spec, collector: DiagnosticCollector) -> None:
    for name, network in spec.networks.items():
        (_check_existing_network if network.existing else _check_managed_network)(name, network, collector)
    _check_cidr_overlap({name: network.cidr for name, network in spec.networks.items()}, ("cidr",), collector)
    _check_cidr_overlap(
        {name: network.ipv6.cidr for name, network in spec.networks.items() if network.ipv6},
        ("ipv6", "cidr"),
        collector,
    )
    router = spec.file.router
    for key in sorted(router.model_fields_set - {"existing"}) if router.existing else ():
        collector.add_error(("router", key), f"`{key}` cannot be set on an existing router", "Remove it.")


def _check_cidr_overlap[Cidr: (IPv4Network, IPv6Network)](
    cidrs: Mapping[str, Cidr | None], cidr_path: KeyPath, collector: DiagnosticCollector
) -> None:
    for (cidr, name), (next_cidr, next_name) in pairwise(sorted((cidr, name) for name, cidr in cidrs.items() if cidr)):
        if cidr.overlaps(next_cidr):
            message = f"{next_cidr} overlaps {cidr} of the network {name}"
            collector.add_error(("networks", next_name, *cidr_path), message, "Use CIDRs that do not overlap.")


def _check_existing_network(name: str, network: Network, collector: DiagnosticCollector) -> None:
    for key in sorted(network.model_fields_set - _EXISTING_NETWORK_KEYS):
        if (key, network.routed) != ("routed", False):
            hint = "Remove it: the network's settings are read from the cloud."
            collector.add_error(("networks", name, key), f"`{key}` cannot be set on an existing network", hint)


def _check_managed_network(name: str, network: Network, collector: DiagnosticCollector) -> None:
    path, spec = ("networks", name), collector.spec
    if network.subnet and not collector.has_invalid_value(path, "existing"):
        collector.add_error(
            (*path, "subnet"), "`subnet` applies only to an existing network", "Add `existing: NETWORK`."
        )
    if network.routed and not spec.has_router:
        hint = "Remove `routed`, or `external_network: none`."
        collector.add_error((*path, "routed"), "`routed: true` requires a router, but the stack has no router", hint)
    if ipv6 := network.ipv6:
        if ipv6.cidr and ipv6.subnet_pool:
            collector.add_error((*path, "ipv6"), "`cidr` and `subnet_pool` are both set", "Keep one of them.")
        elif not ipv6.cidr and not ipv6.subnet_pool:
            collector.require_key(
                (*path, "ipv6"), "cidr", 'Add `cidr: "fd00:10::/64"`, or `subnet_pool`.', "subnet_pool"
            )
        elif ipv6.cidr and ipv6.cidr.prefixlen != 64:
            collector.add_error(
                (*path, "ipv6", "cidr"),
                f"{ipv6.cidr} is not a /64",
                "Write a /64, which address autoconfiguration requires.",
            )
        if network.mtu and network.mtu < 1280:
            collector.add_error((*path, "mtu"), f"{network.mtu} is too small for IPv6", "Write 1280 or more.")
    if not (cidr := network.cidr):
        collector.require_key(
            path, "cidr", "Add `cidr: 10.10.0.0/24`, or set `existing` to use an existing network.", "existing"
        )
        return
    first_host, last_host, gateway = cidr[1], cidr[-2], spec.get_gateway(name)
    if gateway and not first_host <= gateway <= last_host:
        collector.add_error(
            (*path, "gateway"), f"{gateway} is outside {cidr}", f"Choose from {first_host} to {last_host}."
        )
    min_start = first_host
    for pool in sorted(network.allocation_pools, key=lambda pool: pool.start):
        pools_path, range_text = (*path, "allocation_pools"), f"{pool.start}-{pool.end}"
        if not min_start <= pool.start <= pool.end <= last_host:
            collector.add_error(
                pools_path,
                f"{range_text} is descending, overlaps another range, or is outside {cidr}",
                f"Choose from {min_start} to {last_host}.",
            )
        elif gateway and pool.start <= gateway <= pool.end:
            collector.add_error(pools_path, f"{range_text} contains the gateway {gateway}", "Exclude that address.")
        min_start = max(min_start, min(pool.end, last_host) + 1)
