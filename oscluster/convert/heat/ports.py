"""Convert the ports of a Heat server: networks, fixed and floating IPs, and security groups."""

from dataclasses import dataclass

from oscluster.convert.common.source_map import SourceMap, Unresolved
from oscluster.convert.common.stack_config import NodeConfig, PortConfig
from oscluster.convert.heat.floating_ips import FloatingIp, FloatingIpReader
from oscluster.convert.heat.networks import NetworkReader
from oscluster.convert.heat.resource_index import Reference, ResourceIndex, consume_admin_state
from oscluster.convert.heat.security_groups import (
    DEFAULT_GROUP,
    PortFirewall,
    merge_port_firewalls,
    read_security_groups,
)
from oscluster.convert.heat.stack import Resource

PORT_TYPE = "OS::Neutron::Port"
TRUNK_TYPE = "OS::Neutron::Trunk"


@dataclass(kw_only=True)
class _Port:
    network: str
    address: str | None
    floating_ip: FloatingIp
    allowed_addresses: list[str]
    firewall: PortFirewall | None
    options: PortConfig
    resource: Reference


@dataclass(frozen=True)
class PortReader:
    resources: ResourceIndex
    networks: NetworkReader

    def read_ports(self, server: Resource) -> NodeConfig:
        properties, notes = server.properties, server.properties.notes
        floating_ip = FloatingIpReader(self.resources, self.networks).read_for_server(server)
        ports: list[_Port] = []
        for interface in _list_interfaces(properties):
            port = self._read_port(server, interface, has_server_floating_ip=bool(floating_ip) and not ports)
            if any(other.network == port.network for other in ports):
                message = f"a second port on `{port.network}`, with its addresses and security groups"
                notes.add_omission(message, interface.location)
            else:
                ports.append(port)
        if not ports:
            firewall = read_security_groups(self.resources, _list_security_groups(properties))
            return NodeConfig(floating_ip=floating_ip or None) | firewall
        ports[0].floating_ip = floating_ip or ports[0].floating_ip
        ports = _move_public_port_first(server, ports)
        networks = [port.network for port in ports]
        for parent in list(ports):
            ports += self._read_subports(server, parent, [port.network for port in ports])
        allowed_addresses = list(dict.fromkeys([*port.allowed_addresses for port in ports]))
        if any(set(port.allowed_addresses) != set(allowed_addresses) for port in ports if port.firewall):
            notes.add_assumption("each allowed address pair applies to all of the node's ports", server.location)
        config = NodeConfig(
            networks=networks,
            ports={port.network: port.options for port in ports if port.options},
            addresses={port.network: port.address for port in ports if port.address},
            floating_ip=ports[0].floating_ip or None,
            allowed_addresses=allowed_addresses,
        )
        return config | merge_port_firewalls(server, [port.firewall for port in ports if port.firewall])

    def list_security_groups(self, server: Resource) -> list[object]:
        """Return the security groups of all ports of `server`."""
        interfaces = server.properties.get_maps("networks")
        groups = [] if interfaces else _list_security_groups(server.properties)
        for interface in interfaces:
            if not interface.get("port"):
                groups += _list_security_groups(server.properties)
            elif (port := self.resources.consume_referenced_properties(interface, "port", PORT_TYPE)) is None:
                groups.append(DEFAULT_GROUP)
            elif port.get_boolean("port_security_enabled") is not False:
                groups += _list_port_groups(port)
        return groups

    def _read_subports(self, server: Resource, parent: _Port, used_networks: list[str]) -> list[_Port]:
        """Return the subports of the trunk on `parent`, if it has one, and add the trunk to its options."""
        if not isinstance(parent.resource, Resource):
            return []
        subports: list[_Port] = []
        for trunk in self.resources.find_referrers(parent.resource, TRUNK_TYPE, "port")[:1]:
            self.resources.consume_properties(trunk).mark_read("name", "description")
            consume_admin_state(trunk.properties)
            vlan_ids = parent.options["trunk"] = {}
            for entry in trunk.properties.get_maps("sub_ports"):
                vlan_id = entry.get_integer("segmentation_id")
                if entry.get_string("segmentation_type") != "vlan" or not vlan_id:
                    entry.notes.add_omission("a subport without a VLAN ID", entry.location)
                    continue
                subport = self._read_port(server, entry, has_server_floating_ip=False)
                if subport.network in (*used_networks, *vlan_ids):
                    entry.notes.add_omission(
                        f"a subport on `{subport.network}`: a node has one port there", entry.location
                    )
                    continue
                if subport.floating_ip:
                    entry.notes.add_omission("the floating IP of a subport", entry.location)
                vlan_ids[subport.network] = vlan_id
                subports.append(subport)
        return subports

    def _read_options(self, network: str, port: SourceMap) -> PortConfig:
        options = PortConfig()
        if (vnic_type := port.get_string("binding:vnic_type")) not in (None, "normal"):
            options["vnic_type"] = str(vnic_type)
        port_security = port.get_boolean("port_security_enabled")
        if port_security is not None and port_security != self.networks.get_port_security(network):
            options["port_security"] = port_security
        return options

    def _read_port(self, server: Resource, interface: SourceMap, *, has_server_floating_ip: bool) -> _Port:
        reference = self.resources.get_reference(interface, "port")
        port = self.resources.consume_referenced_properties(interface, "port", PORT_TYPE)
        groups: list[object]
        if port is not None:
            groups = _list_port_groups(port)
        else:
            port = interface.get_map("port_extra_properties")
            groups = [] if interface.get("port") else _list_security_groups(server.properties)
            if interface.get("port"):
                message = "an existing or unresolved port, with its security groups: the node gets a new port"
                port.notes.add_omission(message, interface.get_location("port"))
        network, address = self._read_network_and_address(interface, port)
        floating_ip = FloatingIpReader(self.resources, self.networks).read_for_port(interface, reference)
        firewall = None
        options = self._read_options(network, port)
        if options.get("port_security", self.networks.get_port_security(network) is not False):
            is_isolated = self.networks.is_isolated(network) and not (floating_ip or has_server_floating_ip)
            config = read_security_groups(self.resources, groups)
            firewall = PortFirewall(network=network, config=config, is_isolated=is_isolated)
        pairs = port.get_maps("allowed_address_pairs")
        allowed_addresses = [text for pair in pairs if (text := pair.get_string("ip_address"))]
        port.mark_read("name", "replacement_policy")
        consume_admin_state(port)
        for source in (interface, interface.get_map("port_extra_properties"), *pairs):
            source.report_unread_keys(f"a network of `{server.name}`")
        return _Port(
            network=network,
            address=address,
            floating_ip=floating_ip,
            allowed_addresses=allowed_addresses,
            firewall=firewall,
            options=options,
            resource=reference,
        )

    def _read_network_and_address(self, interface: SourceMap, port: SourceMap) -> tuple[str, str | None]:
        get_reference = self.resources.get_reference
        fixed_ip, *additional_ips = port.get_maps("fixed_ips") or [interface]
        for additional_ip in additional_ips:
            port.notes.add_omission("an additional fixed IP of a port", additional_ip.location)
        subnet = get_reference(fixed_ip, "subnet", "subnet_id")
        network = get_reference(interface, "network", "uuid") or get_reference(port, "network", "network_id")
        name = self.networks.register_network(network) or self.networks.find_by_subnet(subnet)
        if name is None:
            raw_values = [
                *map(source.get, ("network", "network_id", "uuid", "subnet", "subnet_id"))
                for source in (interface, port, fixed_ip)
            ]
            name = self.networks.register_missing_network(
                subnet or next(filter(None, raw_values), interface.get("port"))
            )
        if isinstance(subnet, str):
            self.networks.select_subnet(name, subnet, fixed_ip)
        return name, fixed_ip.get_string("ip_address", "fixed_ip")


def _list_interfaces(properties: SourceMap) -> list[SourceMap]:
    """Return the server's `networks`. An unresolved entry becomes an interface whose network is unresolved."""
    interfaces = properties.get_maps("networks")
    raw_value = properties.get("networks")
    for index, item in enumerate(raw_value if isinstance(raw_value, list) else [raw_value]):
        if isinstance(item, Unresolved):
            interface = SourceMap(properties.notes, properties.get_location("networks"))
            interface.set_entry("network", item, interface.location)
            interfaces.insert(index, interface)
    return interfaces


def _list_security_groups(properties: SourceMap) -> list[object]:
    """Return the security groups of the ports that Nova or Heat creates for a server with `properties`."""
    return properties.get_list("security_groups") if properties.get("security_groups") else [DEFAULT_GROUP]


def _list_port_groups(port: SourceMap) -> list[object]:
    return [DEFAULT_GROUP] if port.get("security_groups") is None else port.get_list("security_groups")


def _move_public_port_first(server: Resource, ports: list[_Port]) -> list[_Port]:
    """Return `ports`, starting with the first that has a floating IP: only a node's first network can have one."""
    first_port, *other_public_ports = [port for port in ports if port.floating_ip] or ports[:1]
    notes = server.properties.notes
    for port in other_public_ports:
        notes.add_omission(f"the floating IP on `{port.network}`: a node has only one", server.location)
    if first_port is not ports[0]:
        message = f"`{first_port.network}` is the first network, with the default route, because of its floating IP"
        notes.add_assumption(message, server.location)
    return [first_port, *(port for port in ports if port is not first_port)]
