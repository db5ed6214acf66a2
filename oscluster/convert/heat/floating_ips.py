"""Convert the floating IPs of a Heat server."""

from dataclasses import dataclass

from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.heat.networks import NetworkReader
from oscluster.convert.heat.resource_index import Reference, ResourceIndex
from oscluster.convert.heat.stack import Resource

type FloatingIp = bool | str
"""Whether there is a floating IP, or its address if the template sets one."""

NEUTRON_FLOATING_IP_TYPE = "OS::Neutron::FloatingIP"
FLOATING_IP_TYPES = (NEUTRON_FLOATING_IP_TYPE, "OS::Nova::FloatingIP")


@dataclass(frozen=True)
class FloatingIpReader:
    resources: ResourceIndex
    networks: NetworkReader

    def read_for_server(self, server: Resource) -> FloatingIp:
        return self._read_association(server, "OS::Nova::FloatingIPAssociation", "server_id", "floating_ip")

    def read_for_port(self, interface: SourceMap, port: Reference) -> FloatingIp:
        """Return the floating IP of `interface` or of its `port`."""
        if interface.get("floating_ip"):
            return self._read_reference(interface, "floating_ip")
        if not isinstance(port, Resource):
            return False
        if floating_ips := self.resources.find_referrers(port, NEUTRON_FLOATING_IP_TYPE, "port_id"):
            return self.read_resource(floating_ips[0])
        return self._read_association(port, "OS::Neutron::FloatingIPAssociation", "port_id", "floatingip_id")

    def _read_association(self, target: Resource, type_name: str, target_key: str, floating_ip_key: str) -> FloatingIp:
        if associations := self.resources.find_referrers(target, type_name, target_key):
            return self._read_reference(self.resources.consume_properties(associations[0]), floating_ip_key)
        return False

    def _read_reference(self, source: SourceMap, key: str) -> FloatingIp:
        target = self.resources.get_reference(source, key)
        if isinstance(target, Resource) and target.type_name in FLOATING_IP_TYPES:
            return self.read_resource(target)
        hint = "To use a reserved one, set the node's `floating_ip` to its address."
        source.notes.add_assumption("a new floating IP", source.get_location(key), hint)
        return True

    def read_resource(self, floating_ip: Resource) -> FloatingIp:
        properties = self.resources.consume_properties(floating_ip)
        self.networks.register_external_network(properties, "floating_network", "floating_network_id", "pool")
        if address := properties.get_string("floating_ip_address"):
            message = f"{address} is allocated to the project and not in use"
            hint = "Allocate it before `pulumi up`: openstack floating ip create --floating-ip-address ADDRESS NETWORK"
            properties.notes.add_assumption(message, properties.get_location("floating_ip_address"), hint)
        return address or True
