"""Convert one Heat server to the settings of a node."""

import re
from dataclasses import dataclass

from oscluster.convert.common.source_map import SourceMap, Unresolved
from oscluster.convert.common.stack_config import NodeConfig, drop_empty_values
from oscluster.convert.heat.networks import NetworkReader
from oscluster.convert.heat.ports import PortReader
from oscluster.convert.heat.resource_index import UNKNOWN_TYPE_HINT, ResourceIndex, format_type_name, has_unknown_type
from oscluster.convert.heat.security_groups import read_security_groups
from oscluster.convert.heat.server_groups import read_scheduling
from oscluster.convert.heat.stack import Resource
from oscluster.convert.heat.volumes import read_volumes

SERVER_TYPE = "OS::Nova::Server"
# Conventional property names of nested server templates.
IMAGE_PATTERN = re.compile(r"(^|_)image(_id|_name)?$")
FLAVOR_PATTERN = re.compile(r"(^|_)flavou?r(_id|_name)?$|^instance_type$")
ZONE_PATTERN = re.compile(r"(^|_)(zone|az)$")
EXTERNAL_NETWORK_PATTERN = re.compile(r"^(public|external|ext|floating)_(ip_)?(net|network|pool)(_id|_name)?$")
NETWORK_PATTERN = re.compile(r"(^|_)net(work)?(_id|_name)?$")
SECURITY_GROUP_PATTERN = re.compile(r"sec(urity)?_?groups?(_id)?$")


def is_server(resource: Resource) -> bool:
    """Return whether `resource` is a Nova server, or has an unknown type and the properties of a server."""
    if not has_unknown_type(resource):
        return resource.type_name == SERVER_TYPE
    return any(
        key == "key_name" or IMAGE_PATTERN.search(key) or FLAVOR_PATTERN.search(key) for key in resource.properties
    )


@dataclass(frozen=True)
class ServerReader:
    resources: ResourceIndex
    networks: NetworkReader

    def read_server(self, server: Resource) -> NodeConfig:
        self.resources.consume_properties(server)
        config = self._read_nova_server(server) if server.type_name == SERVER_TYPE else self._infer_server(server)
        return drop_empty_values(config)

    def _read_nova_server(self, server: Resource) -> NodeConfig:
        properties = server.properties
        properties.mark_read("user_data_format", "user_data_update_policy")
        properties.mark_read("flavor_update_policy", "image_update_policy")
        if properties.get("user_data"):
            properties.mark_read("user_data")
            hint = "Put it in a file for `user_data_file`, with `%secret:NAME%` for each secret."
            properties.notes.add_omission("user data", properties.get_location("user_data"), hint)
        config = NodeConfig(
            image=properties.get_string("image"),
            flavor=properties.get_string("flavor"),
            zones=properties.get_strings("availability_zone"),
            hostname=properties.get_string("name"),
            config_drive=properties.get_boolean("config_drive") or None,
        )
        config = drop_empty_values(config) | read_volumes(self.resources, server)
        config |= PortReader(self.resources, self.networks).read_ports(server)
        config |= read_scheduling(self.resources, server)
        config["metadata"] = properties.get_map("metadata").get_string_entries()
        return config

    def _infer_server(self, server: Resource) -> NodeConfig:
        """Infer the settings of `server`, whose type is unknown, from the names of its properties."""
        properties = server.properties
        message = f"type `{format_type_name(server)}`, which was not found, is one server with these properties"
        properties.notes.add_assumption(message, server.location, UNKNOWN_TYPE_HINT)
        properties.mark_read("node_type", "role")
        network_names: list[str | None] = []
        external_network_keys = []
        for key, value in properties.items():
            if isinstance(value, Resource) and (name := self.networks.register_network(value)):
                properties.mark_read(key)
                network_names.append(name)
            elif EXTERNAL_NETWORK_PATTERN.search(key):
                self.networks.register_external_network(properties, key)
                external_network_keys.append(key)
            elif NETWORK_PATTERN.search(key) and not isinstance(value, list | dict):
                network_names.append(self.networks.register_network(self.resources.get_reference(properties, key)))
                if isinstance(value, Unresolved):
                    network_names.append(self.networks.register_missing_network(value))
        if external_network_keys:
            message = "a floating IP, because the external network is a property"
            properties.notes.add_assumption(message, properties.get_location(external_network_keys[0]))
        config = NodeConfig(
            image=_get_matching_string(properties, IMAGE_PATTERN),
            flavor=_get_matching_string(properties, FLAVOR_PATTERN),
            zones=[zone] if (zone := _get_matching_string(properties, ZONE_PATTERN)) else [],
            hostname=properties.get_string("name", "hostname", "server_name"),
            networks=list(dict.fromkeys(filter(None, network_names))),
            floating_ip=bool(external_network_keys) or None,
            metadata=properties.get_map("metadata").get_string_entries(),
        )
        security_groups = [*properties.get_list(key) for key in properties if SECURITY_GROUP_PATTERN.search(key)]
        return config | read_security_groups(self.resources, security_groups)


def _get_matching_string(properties: SourceMap, key_pattern: re.Pattern[str]) -> str | None:
    keys = list(filter(key_pattern.search, properties))
    return properties.get_string(*keys) if keys else None
