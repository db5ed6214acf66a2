"""Convert one role of an overcloud to a pool and its node overrides."""

import re
from collections import defaultdict

from oscluster.convert.common.pools import NodesByIndex, check_node_count, infer_role, read_removed_indexes
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import NodeConfig, PoolConfig, drop_empty_values
from oscluster.convert.tripleo.networks import CTLPLANE, NetworkReader
from oscluster.convert.tripleo.overcloud import Overcloud

# TripleO's roles, networks and counts when it has no roles file.
DEFAULT_ROLE_NETWORKS = {
    "Controller": ["external", "internal_api", "storage", "storage_mgmt", "tenant"],
    "Compute": ["internal_api", "tenant", "storage"],
    "BlockStorage": ["internal_api", "storage", "storage_mgmt"],
    "ObjectStorage": ["internal_api", "storage", "storage_mgmt"],
    "CephStorage": ["storage", "storage_mgmt"],
}
DEFAULT_ROLE_COUNTS = {"Controller": 1, "Compute": 1}
DEPRECATED_PARAMETERS = {
    "OvercloudControllerFlavor": "OvercloudControlFlavor",
    "OvercloudObjectStorageFlavor": "OvercloudSwiftStorageFlavor",
    "ControllerImage": "controllerImage",
    "ComputeImage": "NovaImage",
    "ComputeIPs": "NovaComputeIPs",
    "ComputeSchedulerHints": "NovaComputeSchedulerHints",
    "ComputeServerMetadata": "NovaComputeServerMetadata",
}


class RoleReader:
    def __init__(self, name: str, overcloud: Overcloud, networks: NetworkReader) -> None:
        self.name, self._parameters, self._networks = name, overcloud.parameters, networks
        self._notes = self._parameters.notes
        self.location = (overcloud.roles.get(name) or overcloud.deployments.get(name) or self._parameters).location
        self._definition = overcloud.roles.get(name) or SourceMap(self._notes, self.location)
        self._deployment = overcloud.deployments.get(name) or SourceMap(self._notes, self.location)
        self._instance_defaults = self._deployment.get_map("defaults")
        self.tags = self._definition.get_strings("tags")
        node_count = self._read_node_count(has_deployment_file=bool(overcloud.deployments))
        self.node_count = check_node_count(node_count, self._parameters.get_location(f"{name}Count"))
        self._hostname_format = self._read_hostname_format()
        self._network_names = self._read_network_names()

    def read_pool(self, pool_name: str) -> PoolConfig:
        parameters = self._parameters
        hostname = self._hostname_format.replace("%stackname%", "%cluster%")
        flavors = (
            parameters.get_string(*self._get_aliases(f"Overcloud{self.name}Flavor", "flavor")),
            self._instance_defaults.get_string("profile"),
            self._definition.get_string("FlavorDefault"),
        )
        scheduler_hints = parameters.get_map(*self._get_aliases(f"{self.name}SchedulerHints", "scheduler_hints"))
        metadata = parameters.get_map(*self._get_aliases(f"{self.name}ServerMetadata", "metadata"))
        image = parameters.get_string(*self._get_aliases(f"{self.name}Image", "image"))
        pool = PoolConfig(
            role=infer_role(*(tag for tag in self.tags if tag in ("controller", "compute")), self.name),
            count=self.node_count,
            flavor=next(filter(None, flavors), None),
            image=image or self._definition.get_string("ImageDefault"),
            hostname=None if hostname == f"%cluster%-{pool_name}-%index%" else hostname,
            networks=self._network_names,  # Not copied: `read_nodes` can append to it.
            scheduler_hints=scheduler_hints.get_string_entries(),
            metadata=parameters.get_map("ServerMetadata").get_string_entries() | metadata.get_string_entries(),
            batch_size=parameters.get_integer("NodeCreateBatchSize"),
        )
        return drop_empty_values(pool)

    def read_nodes(self) -> NodesByIndex:
        nodes: NodesByIndex = defaultdict(NodeConfig)
        hostname_map = self._parameters.get_map("HostnameMap")
        for default_hostname in hostname_map:
            index = self._parse_node_index(default_hostname)
            if index is not None and (hostname := hostname_map.get_string(default_hostname)):
                nodes[index]["hostname"] = hostname
        role_ips = self._parameters.get_map(*self._get_aliases(f"{self.name}IPs", "ips"))
        for network, value in role_ips.items():
            for index, address in enumerate(value if isinstance(value, list) else role_ips.get_strings(network)):
                # A removed node's entry is a placeholder, such as DELETED.
                if isinstance(address, str) and re.search(r"[.:]", address) and role_ips.check_usable(network, address):
                    self._pin_address(nodes[index], network, address, role_ips)
        self._add_instances(nodes)
        for index in read_removed_indexes(self._parameters, f"{self.name}RemovalPolicies"):
            nodes[index]["state"] = "absent"
        return {index: {"state": "absent"} if "state" in node else node for index, node in nodes.items()}

    def report_unread_keys(self) -> None:
        deprecated_keys = [key for key in self._definition if key.startswith("deprecated_")]
        self._definition.mark_read("description", "uses_deprecated_params", *deprecated_keys)
        for source in (self._definition, self._deployment, self._instance_defaults):
            source.report_unread_keys(f"role `{self.name}`")

    def _add_instances(self, nodes: NodesByIndex) -> None:
        for list_index, instance in enumerate(self._deployment.get_maps("instances")):
            hostname = instance.get_string("hostname")
            index = self._parse_node_index(hostname or "")
            node = nodes[list_index if index is None else index]
            node |= drop_empty_values(
                NodeConfig(hostname=hostname if index is None else None, flavor=instance.get_string("profile"))
            )
            if machine := instance.get_string("name"):
                node["labels"] = {"machine": machine}
                message = f"the placement on machine `{machine}`: it becomes a label only"
                self._notes.add_omission(message, instance.get_location("name"))
            for port in instance.get_maps("networks"):
                if address := port.get_string("fixed_ip"):
                    self._pin_address(node, port.get_string("network") or CTLPLANE, address, port)
            if instance.get_boolean("provisioned") is False:
                node["state"] = "absent"
            instance.report_unread_keys(f"a node of `{self.name}`")

    def _read_node_count(self, *, has_deployment_file: bool) -> int:
        counts = [self._deployment.get_integer("count"), self._parameters.get_integer(f"{self.name}Count")]
        default_count = self._definition.get_integer("CountDefault") or 0
        if (count := next((count for count in counts if count is not None), None)) is not None:
            return count
        if has_deployment_file:
            return 1 if self._deployment else 0
        if not self._definition and (default_count := DEFAULT_ROLE_COUNTS.get(self.name, 0)):
            message = f"{default_count} `{self.name}`, TripleO's default without a roles file"
            self._notes.add_assumption(message, self.location)
        return default_count

    def _read_hostname_format(self) -> str:
        formats = (
            self._deployment.get_string("hostname_format"),
            self._parameters.get_string(f"{self.name}HostnameFormat"),
            self._definition.get_string("HostnameFormatDefault"),
        )
        default_name = "novacompute" if self.name == "Compute" else self.name.lower()
        return next(filter(None, formats), f"%stackname%-{default_name}-%index%")

    def _get_aliases(self, parameter: str, suffix: str) -> list[str]:
        """Return `parameter` and its deprecated name, which the role can set with `deprecated_param_<suffix>`."""
        alias = self._definition.get_string(f"deprecated_param_{suffix}") or DEPRECATED_PARAMETERS.get(parameter)
        return [parameter, alias] if alias else [parameter]

    def _read_network_names(self) -> list[str]:
        """Return the role's networks, starting with the one that has the default route."""
        networks = self._networks
        self._definition.mark_read("networks")
        raw_value = self._definition.get("networks")
        names = list(raw_value) if isinstance(raw_value, SourceMap) else self._definition.get_strings("networks")
        if ports := self._instance_defaults.get_maps("networks"):
            names = [port.get_string("network") or CTLPLANE for port in ports]
        elif raw_value is None:
            default_names = DEFAULT_ROLE_NETWORKS.get("Compute" if self.name.startswith("Compute") else self.name, [])
            names = [name for name in default_names if name in networks.configs]
        default_route_names = [name for name in self._definition.get_strings("default_route_networks") if name in names]
        names = [*default_route_names, CTLPLANE, *names]
        if not self.node_count:  # A role without nodes must not add an undefined network.
            names = [name for name in names if networks.get_name(name) in networks.configs]
        return list(dict.fromkeys(filter(None, [networks.register_network(name, self.location) for name in names])))

    def _parse_node_index(self, hostname: str) -> int | None:
        pattern = re.escape(self._hostname_format).replace("%stackname%", ".+", 1).replace("%index%", "([0-9]{1,9})", 1)
        match = re.fullmatch(pattern, hostname[:255], re.IGNORECASE)
        return int(match[1]) if match and match.groups() else None

    def _pin_address(self, node: NodeConfig, source_network: str, address: str, source: SourceMap) -> None:
        location = source.get_location(source_network)
        if not (network := self._networks.register_network(source_network, location)):
            self._notes.add_omission("addresses on a disabled network", location)
            return
        if network not in self._network_names:
            self._notes.add_assumption(f"`{self.name}` is attached to `{network}`, where it has addresses", location)
            self._network_names.append(network)
        node.setdefault("addresses", {})[network] = address
