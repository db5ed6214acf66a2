from dataclasses import replace

import pulumi
from pulumi_openstack import compute, networking

from oscluster import naming

from .component import Component
from .floating_ip import declare_floating_ip
from .node_args import NodeArgs
from .port import select_primary_address
from .server import declare_server, encode_user_data
from .trunk import declare_node_ports
from .volume import declare_attachment, declare_volume


class Node(Component):
    """A replaceable server, with ports, a floating IP and data volumes that outlive it."""

    server_id: pulumi.Output[str]
    """The Nova server ID."""
    floating_ip: pulumi.Output[str] | None
    """The floating IP address, if it has one."""
    volume_ids: dict[str, pulumi.Output[str]]
    """The ID of each data volume, by key."""
    server: compute.Instance
    """The server resource."""
    ports: dict[str, networking.Port]
    """The port resources, by key. In a `Cluster` the keys are the network names."""

    def __init__(self, name: str, args: NodeArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.NODE, name, args.managed, opts)
        managed = args.managed
        self.ports, trunks = declare_node_ports(self, args.ports, args.trunks)
        subport_keys = {key for trunk in args.trunks.values() for key in trunk.vlan_ids}
        server_keys = managed.server_networks if managed else [key for key in args.ports if key not in subport_keys]
        server_ports = {key: self.ports[key] for key in server_keys}
        if trunks:
            # Open vSwitch creates or deletes a trunk only while its parent port is unbound.
            args = replace(args, boot_after=[*args.boot_after, *trunks.values()])
        primary_key = next(iter(server_ports))
        self.primary_port = self.ports[primary_key]
        self.floating_ip = None
        if args.floating_ip:
            network = args.ports[primary_key].network
            self.floating_ip = declare_floating_ip(self, args.floating_ip, self.primary_port, network)
        self.volume_ids = {
            key: declare_volume(self, naming.get_child_name(name, key), volume) for key, volume in args.volumes.items()
        }
        user_data = None
        if managed and managed.render_user_data:
            user_data = managed.render_user_data(self.address, self.volume_ids)
        elif args.user_data:
            user_data = pulumi.Output.from_input(args.user_data).apply(encode_user_data)
        self.server = declare_server(self, args, server_ports, user_data)
        self.server_id = self.server.id
        for key, volume in args.volumes.items():
            if volume.attach:
                declare_attachment(self, naming.get_child_name(name, key), self.volume_ids[key], self.server)
        # Each registration rewrites the whole state, and a Cluster's stack output `nodes` already has these values.
        if not managed:
            self.register_attributes("server_id", "floating_ip", "volume_ids")

    def address(self, network: str | None = None) -> pulumi.Output[str]:
        """Return the fixed address, IPv4 if any, of the port with the key `network`. Default: the primary port."""
        if network is not None and network not in self.ports:
            raise ValueError(f"network must be one of the ports {list(self.ports)} of {self.name}; got {network!r}")
        port = self.primary_port if network is None else self.ports[network]
        return port.all_fixed_ips.apply(select_primary_address)
