"""A cluster that plain API calls build, with foreign names and a foreign layout, and the command that adopts it."""

import base64
import json
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from oscluster.operations.importer.mapping import ClusterMapping, NodeMapping
from tests.e2e.harness import wait_until

CIDR, OFFICE = "192.168.7.0/24", "203.0.113.0/24"
USER_DATA = "#!/bin/sh\necho foreign\n"


@dataclass
class ForeignCluster:
    """Creates each resource in the project of `harness`, and collects the IDs for the mapping."""

    harness: object
    nodes: dict = field(default_factory=dict)
    endpoint_ids: dict = field(default_factory=dict)
    owned_ids: set = field(default_factory=set)

    def __post_init__(self):
        cloud = self.cloud = self.harness.cloud
        self.image_id = cloud.image.find_image("ubuntu-24.04").id
        self.flavor_id = cloud.compute.find_flavor("m1.small").id
        self.external_id = next(cloud.network.networks(is_router_external=True)).id
        self.network_id = self.create_neutron("networks", name="legacy-net", description="the cluster's")["id"]
        self.network_ids = {"main": self.network_id}
        subnet = {"network_id": self.network_id, "cidr": CIDR, "ip_version": 4, "dns_nameservers": ["9.9.9.9"]}
        self.subnet_id = self.create_neutron("subnets", **subnet)["id"]
        gateway = {"network_id": self.external_id}
        self.router_id = self.create_neutron("routers", name="legacy-router", external_gateway_info=gateway)["id"]
        path = f"/routers/{self.router_id}/add_router_interface"
        cloud.network.put(path, json={"subnet_id": self.subnet_id}).raise_for_status()

    def get_adopt_command(self, stack="trial"):
        mapping = ClusterMapping(
            nodes=self.nodes,
            network_ids=self.network_ids,
            router_id=self.router_id,
            endpoint_ids=self.endpoint_ids,
            owned_ids=frozenset(self.owned_ids),
        )
        runner = Path(__file__).with_name("adoption_runner.py")
        return sys.executable, str(runner), stack, json.dumps(asdict(mapping), default=list)

    def create_neutron(self, collection, **fields):
        return _post(self.cloud.network, f"/{collection}", collection.replace("-", "_").removesuffix("s"), fields)

    def create_security_group(self, name, *rules):
        """Create the group with `rules`: each a TCP port and a CIDR, or None for all traffic from its members."""
        group_id = self.create_neutron("security-groups", name=name)["id"]
        for rule in rules:
            fields = {"remote_group_id": group_id}
            if rule:
                port, cidr = rule
                fields = {"protocol": "tcp", "port_range_min": port, "port_range_max": port, "remote_ip_prefix": cidr}
            self.create_neutron(
                "security-group-rules", security_group_id=group_id, direction="ingress", description="legacy", **fields
            )
        self.owned_ids.add(group_id)
        return group_id

    def create_server_group(self, name):
        fields = {"name": name, "policies": ["soft-anti-affinity"]}
        group_id = _post(self.cloud.compute, "/os-server-groups", "server_group", fields, microversion="2.47")["id"]
        self.owned_ids.add(group_id)
        return group_id

    def create_volume(self, **fields):
        volume_id = _post(self.cloud.block_storage, "/volumes", "volume", {"size": 1, **fields})["id"]
        wait_until(lambda: self.cloud.block_storage.get_volume(volume_id).status == "available")
        return volume_id

    def create_port(self, group_ids):
        return self.create_neutron("ports", network_id=self.network_id, security_groups=group_ids, tags=["legacy"])[
            "id"
        ]

    def create_server(self, node, group_ids, server_group_id, *, port_id=None, volume_id=None, root_id=None):
        """Boot the server of `node`. Nova creates its port without `port_id`, and deletes `volume_id` with it."""
        fields = {"name": f"legacy-{node}", "flavorRef": self.flavor_id, "metadata": {"team": "platform"}}
        fields["user_data"] = base64.b64encode(USER_DATA.encode()).decode()
        if port_id:
            fields["networks"] = [{"port": port_id}]
        else:
            fields |= {"networks": [{"uuid": self.network_id}], "security_groups": [{"name": id_} for id_ in group_ids]}
        volume = {"source_type": "volume", "destination_type": "volume"}
        devices = [volume | {"uuid": volume_id, "delete_on_termination": True}] if volume_id else []
        if root_id:
            devices.append(volume | {"uuid": root_id, "boot_index": 0})
            self.owned_ids.add(root_id)
        else:
            fields["imageRef"] = self.image_id
            devices.append(
                {"uuid": self.image_id, "source_type": "image", "destination_type": "local", "boot_index": 0}
            )
        body = {
            "server": fields | {"block_device_mapping_v2": devices},
            "os:scheduler_hints": {"group": server_group_id},
        }
        response = self.cloud.compute.post("/servers", json=body, microversion="2.47")
        assert response.ok, response.text
        server_id = response.json()["server"]["id"]
        self.nodes[node] = NodeMapping(
            server_id=server_id, port_ids={}, volume_ids={"data": volume_id} if volume_id else {}
        )

    def wait_for_servers(self):
        wait_until(lambda: all(server["status"] == "ACTIVE" for server in self.harness.list_servers()))
        port_ids = {port["device_id"]: port["id"] for port in self.harness.list_neutron_resources("ports")}
        for node in self.nodes.values():
            node.port_ids["main"] = port_ids[node.server_id]

    def create_floating_ip(self, port_id):
        self.create_neutron("floatingips", floating_network_id=self.external_id, port_id=port_id)

    def create_load_balancer(self, name, port, nodes):
        """Create it as Heat does: with a port of Octavia's, members that have a subnet, and its own algorithm."""
        octavia = self.cloud.load_balancer
        balancer = _post(
            octavia, "/lbaas/loadbalancers", "loadbalancer", {"name": "legacy-lb", "vip_subnet_id": self.subnet_id}
        )

        def create_child(path, key, **fields):
            wait_until(lambda: octavia.get_load_balancer(balancer["id"]).provisioning_status == "ACTIVE")
            return _post(octavia, f"/lbaas/{path}", key, fields)["id"]

        fields = {"loadbalancer_id": balancer["id"], "protocol_port": port, "description": "legacy"}
        listener_id = create_child("listeners", "listener", protocol="TCP", timeout_client_data=20_000, **fields)
        pool_id = create_child(
            "pools", "pool", listener_id=listener_id, protocol="TCP", lb_algorithm="LEAST_CONNECTIONS"
        )
        for node in nodes:
            address = self.cloud.network.get_port(self.nodes[node].port_ids["main"]).fixed_ips[0]["ip_address"]
            fields = {"name": node, "address": address, "protocol_port": port, "subnet_id": self.subnet_id}
            create_child(f"pools/{pool_id}/members", "member", **fields)
        wait_until(lambda: octavia.get_load_balancer(balancer["id"]).provisioning_status == "ACTIVE")
        self.create_floating_ip(balancer["vip_port_id"])
        self.endpoint_ids[name] = balancer["id"]


def _post(service, path, key, fields, **options):
    response = service.post(path, json={key: fields}, **options)
    assert response.ok, response.text
    return response.json()[key]
