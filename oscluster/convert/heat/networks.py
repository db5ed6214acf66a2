"""Convert Heat networks, subnets and routers."""

import re
from collections.abc import Iterable

from oscluster.convert.common.networks import find_unused_cidr, read_allocation_pools, read_cidr
from oscluster.convert.common.source_map import SourceMap, Unresolved
from oscluster.convert.common.stack_config import (
    MissingValue,
    NetworkConfig,
    PoolConfig,
    RouterConfig,
    StackConfig,
    drop_empty_values,
    normalize_name,
)
from oscluster.convert.heat.resource_index import Reference, ResourceIndex, consume_admin_state, get_descriptive_name
from oscluster.convert.heat.stack import Resource

NETWORK_TYPES = ("OS::Neutron::Net", "OS::Neutron::ProviderNet")
SUBNET_TYPE = "OS::Neutron::Subnet"
UUID_PATTERN = re.compile(r"[0-9a-f-]{32,36}")


class NetworkReader:
    def __init__(self, resources: ResourceIndex) -> None:
        self.configs: dict[str, NetworkConfig] = {}
        self._resources = resources
        self._names_by_reference: dict[Resource | str, str] = {}
        self._missing_names: dict[object, str] = {}
        self._routed_names: set[str] = set()
        self._private_names: set[str] = set()
        self._existing_router: str | None = None
        self._external_networks: dict[str, SourceMap] = {}
        networks = resources.find_by_type(*NETWORK_TYPES)
        for network in networks:
            self._add_network(network)
        for network in networks:
            if "cidr" not in self.configs[name := self._names_by_reference[network]]:
                cidr = find_unused_cidr(self.configs.values())
                self.configs[name] = {"cidr": cidr, **self.configs[name]}
                network.properties.notes.add_assumption(f"{cidr}, because no IPv4 subnet sets a CIDR", network.location)
        self._read_routers()

    def register_network(self, reference: Reference) -> str | None:
        """Return the stack file's name for the network or subnet `reference`. Add an unknown name as `existing`."""
        reference = self._resources.resolve_name(reference, *NETWORK_TYPES)
        if isinstance(reference, str) and reference not in self._names_by_reference:
            default_name = "existing" if UUID_PATTERN.fullmatch(reference) else reference
            name = normalize_name(self._resources.find_external_name(reference) or default_name, self.configs)
            self._names_by_reference[reference] = name
            self.configs[name] = {"existing": reference}
        return self._names_by_reference.get(reference) if reference else None

    def find_by_subnet(self, subnet: Reference) -> str | None:
        """Return the name of the network of `subnet`, if the template determines it."""
        subnet = self._resources.resolve_name(subnet, SUBNET_TYPE)
        if isinstance(subnet, Resource):
            return self._names_by_reference.get(subnet) or self.register_network(
                self._resources.get_reference(subnet.properties, "network", "network_id")
            )
        return next((name for name, config in self.configs.items() if subnet and config.get("subnet") == subnet), None)

    def register_missing_network(self, reference: object) -> str:
        """Return the name of an existing network that the user must set. Equal values of `reference` share one."""
        key = reference if isinstance(reference, str | Resource | Unresolved) else None
        if key not in self._missing_names:
            self._missing_names[key] = name = normalize_name("unknown", self.configs)
            self.configs[name] = {"existing": MissingValue()}
        return self._missing_names[key]

    def select_subnet(self, name: str, subnet: str, source: SourceMap) -> None:
        """Use `subnet` on the network `name`, if that is an existing network. Report a conflict at `source`."""
        config = self.configs[name]
        if "existing" in config and config.setdefault("subnet", subnet) != subnet:
            message = f"subnet `{subnet}`: all ports on `{name}` use `{config['subnet']}`"
            source.notes.add_omission(message, source.location)

    def is_isolated(self, name: str) -> bool:
        """Return whether only the cluster's nodes can reach the network `name`."""
        return name in self._private_names and name not in self._routed_names

    def get_port_security(self, name: str) -> bool | None:
        """Return whether the network `name` has port security, or None for an existing network."""
        return None if "existing" in self.configs[name] else self.configs[name].get("port_security") is not False

    def register_external_network(self, source: SourceMap, *keys: str) -> None:
        if isinstance(network := self._resources.get_reference(source, *keys), str):
            self._external_networks.setdefault(network, source)

    def build_sections(self, pools: Iterable[PoolConfig]) -> StackConfig:
        """Return the `external_network`, `router` and `networks` sections."""
        attached_pools = [pool for pool in pools if pool.get("networks")]
        primary_names = {pool["networks"][0] for pool in attached_pools}
        public_names = {pool["networks"][0] for pool in attached_pools if pool.get("floating_ip")}
        routed_names = {
            name for name in self._routed_names | public_names if "existing" not in self.configs.get(name, {})
        }
        # A stack file routes its first network by default, so routed networks are sorted first.
        names = sorted(self.configs, key=lambda name: (name not in routed_names, name not in primary_names))
        for name in routed_names.intersection(names[1:]):
            self.configs[name]["routed"] = True
        external_network = next(iter(self._external_networks), None)
        for name, source in list(self._external_networks.items())[1:]:
            message = f"external network `{name}`: a stack has only one, and `{external_network}` is used"
            source.notes.add_omission(message, source.location)
        is_isolated = not routed_names and not external_network and names and "cidr" in self.configs[names[0]]
        if names and not is_isolated and names[0] not in routed_names and "cidr" in self.configs[names[0]]:
            self.configs[names[0]]["routed"] = False
        return StackConfig(
            external_network="none" if is_isolated else external_network,
            router=drop_empty_values(RouterConfig(existing=self._existing_router)),
            networks={name: self.configs[name] for name in names},
        )

    def _add_network(self, network: Resource) -> None:
        properties = self._resources.consume_properties(network)
        properties.mark_read("name")
        consume_admin_state(properties)
        name = normalize_name(re.sub(r"(?<=.)[_-]net(work)?$", "", get_descriptive_name(network)), self.configs)
        self._names_by_reference[network] = name
        ipv4_config, ipv6_config = NetworkConfig(), NetworkConfig()
        for subnet in self._resources.find_referrers(network, SUBNET_TYPE, "network", "network_id"):
            self._names_by_reference[subnet] = name
            subnet.properties.mark_read("name", "ip_version")
            cidr = read_cidr(subnet.properties, "cidr") or ""
            if ":" in cidr and not ipv6_config:
                self._resources.consume_properties(subnet)
                ipv6_config = {"ipv6": {"cidr": cidr}}
            elif ":" not in cidr and not ipv4_config:
                ipv4_config = _read_ipv4_subnet(self._resources.consume_properties(subnet), cidr)
        config = ipv4_config | ipv6_config
        value_specs = properties.get_map("value_specs")
        config["mtu"] = value_specs.get_integer("mtu")
        value_specs.report_unread_keys(f"`{network.name}`")
        if properties.get_boolean("port_security_enabled") is False:
            config["port_security"] = False
        if network.type_name == "OS::Neutron::Net":
            self._private_names.add(name)
        self.configs[name] = drop_empty_values(config)

    def _read_routers(self) -> None:
        resources = self._resources
        for gateway in resources.find_by_type("OS::Neutron::RouterGateway"):
            resources.consume_properties(gateway).mark_read("router", "router_id")
            self.register_external_network(gateway.properties, "network", "network_id")
        for index, router in enumerate(resources.find_by_type("OS::Neutron::Router")):
            resources.consume_properties(router).mark_read("name")
            consume_admin_state(router.properties)
            gateway_info = router.properties.get_map("external_gateway_info")
            self.register_external_network(gateway_info, "network")
            gateway_info.report_unread_keys(f"`{router.name}`")
            if index > 0:
                message = "an additional router: all routed networks share one"
                router.properties.notes.add_omission(message, router.location)
        for interface in resources.find_by_type("OS::Neutron::RouterInterface"):
            target = resources.get_reference(interface.properties, "subnet", "subnet_id")
            if isinstance(port := interface.properties.get("port") or interface.properties.get("port_id"), Resource):
                interface.properties.mark_read("port", "port_id")
                target = resources.get_reference(port.properties, "network", "network_id")
            target = resources.resolve_name(target, SUBNET_TYPE, *NETWORK_TYPES)
            if isinstance(target, Resource) and target in self._names_by_reference:
                self._routed_names.add(self._names_by_reference[target])
                reference = resources.get_reference(resources.consume_properties(interface), "router", "router_id")
                if isinstance(reference, str):
                    self._existing_router = reference
            elif target is None:
                self._private_names.clear()  # An unresolved interface can be on any network.


def _read_ipv4_subnet(properties: SourceMap, cidr: str) -> NetworkConfig:
    return NetworkConfig(
        cidr=cidr,
        gateway=properties.get_string("gateway_ip"),
        dns=properties.get_strings("dns_nameservers"),
        allocation_pools=read_allocation_pools(properties, "allocation_pools"),
        dhcp=False if properties.get_boolean("enable_dhcp") is False else None,
    )
