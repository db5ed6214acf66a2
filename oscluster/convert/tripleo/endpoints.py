"""Convert the virtual IPs of an overcloud to endpoints."""

from typing import NamedTuple

from oscluster.convert.common.stack_config import EndpointConfig, PoolConfig, drop_empty_values
from oscluster.convert.tripleo.networks import CTLPLANE, NetworkReader
from oscluster.convert.tripleo.overcloud import Overcloud
from oscluster.errors import SourceLocation

PARAMETER_SUFFIX = "VirtualFixedIPs"
# The parameters that are not named after their network, each with its endpoint and network.
SPECIAL_PARAMETERS = {
    "ControlFixedIPs": ("control", CTLPLANE),
    "PublicVirtualFixedIPs": ("public", "external"),
    "RedisVirtualFixedIPs": ("redis", "internal_api"),
    "OVNDBsVirtualFixedIPs": ("ovn_dbs", "internal_api"),
}
ENDPOINT_NAMES_BY_NETWORK = {CTLPLANE: "control", "external": "public"}


class _VirtualIp(NamedTuple):
    network: str
    address: str | None
    location: SourceLocation


def read_endpoints(
    overcloud: Overcloud, networks: NetworkReader, pool_name: str, pool: PoolConfig
) -> dict[str, EndpointConfig]:
    """Return an endpoint on `pool` for each virtual IP, and attach `pool` to the networks that they require."""
    notes = overcloud.parameters.notes
    endpoints = {}
    for name, (network, address, location) in _read_virtual_ips(overcloud, networks, pool["networks"]).items():
        if not network:
            notes.add_omission("a virtual IP on a disabled network", location)
            continue
        if network not in pool["networks"]:
            notes.add_assumption(f"`{pool_name}` is attached to `{network}`, which this virtual IP requires", location)
            pool["networks"].append(network)
        endpoint = EndpointConfig(pool=pool_name, via="virtual_ip", network=network, address=address)
        endpoints[name] = drop_empty_values(endpoint)
    return endpoints


def _read_virtual_ips(overcloud: Overcloud, networks: NetworkReader, pool_networks: list[str]) -> dict[str, _VirtualIp]:
    """Return the virtual IPs by endpoint name. Parameters override the VIP file, which replaces `vip: true`."""
    parameters = overcloud.parameters
    virtual_ips = {
        ENDPOINT_NAMES_BY_NETWORK.get(network, network): _VirtualIp(network, None, networks.locations[network])
        for network in networks.names_with_virtual_ip
        if network in pool_networks and not overcloud.virtual_ips
    }
    for entry in overcloud.virtual_ips:
        network = networks.register_network(entry.get_string("network") or CTLPLANE, entry.location)
        name = ENDPOINT_NAMES_BY_NETWORK.get(network, network)
        virtual_ips[name] = _VirtualIp(network, entry.get_string("ip_address"), entry.location)
        entry.report_unread_keys("a virtual IP")
    for key in parameters:
        if (key in SPECIAL_PARAMETERS or key.endswith(PARAMETER_SUFFIX)) and (entries := parameters.get_maps(key)):
            default_name = networks.get_name(key.removesuffix(PARAMETER_SUFFIX))
            name, network = SPECIAL_PARAMETERS.get(key, (default_name, default_name))
            network = networks.register_network(network, entries[0].location)
            virtual_ips[name] = _VirtualIp(network, entries[0].get_string("ip_address"), parameters.get_location(key))
    return virtual_ips
