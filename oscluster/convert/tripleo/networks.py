"""Convert the networks of an overcloud."""

import re
from ipaddress import ip_network

from oscluster.convert.common.networks import find_unused_cidr, read_allocation_pools, read_cidr
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import Ipv6Config, NetworkConfig, drop_empty_values, normalize_name
from oscluster.convert.tripleo.overcloud import Overcloud
from oscluster.errors import SourceLocation

CTLPLANE = "ctlplane"
DEFAULT_CIDRS = {
    CTLPLANE: "192.168.24.0/24",
    "external": "10.0.0.0/24",
    "internal_api": "172.16.2.0/24",
    "management": "10.0.1.0/24",
    "storage": "172.16.1.0/24",
    "storage_mgmt": "172.16.3.0/24",
    "tenant": "172.16.0.0/24",
}
DEFAULT_PREFIX_LENGTH = 24


class NetworkReader:
    def __init__(self, overcloud: Overcloud) -> None:
        self.configs: dict[str, NetworkConfig] = {CTLPLANE: {}}
        self.locations: dict[str, SourceLocation] = {CTLPLANE: SourceLocation()}
        self.names_with_virtual_ip: list[str] = []
        self._parameters = parameters = overcloud.parameters
        self._names_by_source_name: dict[str, str] = {}
        networks = overcloud.networks.copy()
        for key in parameters:
            if match := re.fullmatch(r"(\w+)NetCidr", key):
                networks.setdefault(match[1], SourceMap(parameters.notes, parameters.get_location(key)))
        for source_name, network in networks.items():
            if network.get_boolean("enabled") is False and source_name != CTLPLANE:
                network.notes.add_omission(f"network `{source_name}`, which is disabled", network.location)
                self._names_by_source_name[source_name] = ""
            else:
                self._add_network(source_name, network)

    def get_name(self, source_name: str) -> str:
        """Return the stack file's name for a network's `name` or `name_lower`, or "" if the network is disabled."""
        snake_case_name = normalize_name(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", source_name))
        return self._names_by_source_name.get(source_name, snake_case_name)

    def register_network(self, source_name: str, location: SourceLocation) -> str:
        """Add the network that is referenced at `location`, unless it is disabled, and return `get_name` for it."""
        if name := self.get_name(source_name):
            self.configs.setdefault(name, {})
            self.locations.setdefault(name, location)
        return name

    def assign_missing_cidrs(self, sample_addresses: dict[str, str]) -> None:
        """Assign a CIDR to each network without one, preferring a CIDR that contains its `sample_addresses` entry."""
        parameters = self._parameters
        prefix_length = parameters.get_integer("ControlPlaneSubnetCidr")
        gateway = parameters.get_string("ControlPlaneDefaultRoute")
        self.configs[CTLPLANE] |= drop_empty_values(
            NetworkConfig(gateway=gateway, dns=parameters.get_strings("DnsServers"))
        )
        for name in sorted(self.configs, key=lambda name: name not in sample_addresses):
            if "cidr" in self.configs[name]:
                continue
            if name == CTLPLANE:
                enclosing_cidr = _get_enclosing_cidr(gateway or sample_addresses.get(name), prefix_length)
            else:
                enclosing_cidr = _get_enclosing_cidr(sample_addresses.get(name))
            cidr = find_unused_cidr(self.configs.values(), filter(None, [enclosing_cidr, DEFAULT_CIDRS.get(name)]))
            self.configs[name] = {"cidr": cidr, **self.configs[name]}
            message = f"{cidr} for network `{name}`, which is used but has no CIDR in the source files"
            hint = f"Set it with: --set networks.{name}.cidr=CIDR"
            parameters.notes.add_assumption(message, self.locations[name], hint)

    def _add_network(self, source_name: str, network: SourceMap) -> None:
        parameters = self._parameters
        name = normalize_name(network.get_string("name_lower") or self.get_name(source_name))
        self._names_by_source_name[source_name] = name
        self.locations[name] = network.location
        subnet_maps = network.get_map("subnets")
        subnets = [subnet_maps.get_map(key) for key in subnet_maps]
        subnet, *additional_subnets = [network, *subnets] if "ip_subnet" in network or not subnets else subnets
        for additional_subnet in additional_subnets:
            message = f"an additional subnet of `{source_name}`: its nodes use the first subnet"
            network.notes.add_omission(message, additional_subnet.location)
        subnet.mark_read("ip_subnet", "gateway_ip", "allocation_pools")
        cidr = read_cidr(parameters, f"{source_name}NetCidr") or read_cidr(subnet, "ip_subnet") or ""
        ipv6_cidr = cidr if ":" in cidr else read_cidr(subnet, "ipv6_subnet") if network.get_boolean("ipv6") else None
        config = NetworkConfig(
            cidr="" if ":" in cidr else cidr,
            gateway=parameters.get_string(f"{source_name}InterfaceDefaultRoute") or subnet.get_string("gateway_ip"),
            allocation_pools=read_allocation_pools(parameters, f"{source_name}AllocationPools")
            or read_allocation_pools(subnet, "allocation_pools"),
            mtu=parameters.get_integer(f"{source_name}Mtu") or network.get_integer("mtu"),
            ipv6=drop_empty_values(Ipv6Config(cidr=ipv6_cidr)),
        )
        self.configs[name] = drop_empty_values(config)
        if network.get_boolean("vip"):
            self.names_with_virtual_ip.append(name)
        network.mark_read("mtu")
        for source in (network, subnet):
            source.report_unread_keys(f"network `{source_name}`")


def _get_enclosing_cidr(address: str | None, prefix_length: int | None = None) -> str | None:
    try:
        return str(ip_network(f"{address}/{prefix_length or DEFAULT_PREFIX_LENGTH}", strict=False))
    except ValueError:
        return None
