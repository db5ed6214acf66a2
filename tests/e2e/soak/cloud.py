"""The project's OpenStack resources, under the model's names."""

import re
from collections import defaultdict

_NODE = re.compile(r"(masters|workers|extra)-\d+")


class CloudSnapshot:
    """The project's resources at one point in time."""

    def __init__(self, harness):
        self.harness = harness
        self.ports = [
            port for port in harness.list_neutron_resources("ports") if not port["device_owner"].startswith("network:")
        ]
        self.volumes = [volume for volume in harness.list_volumes() if volume["status"] != "deleting"]
        self.balancers = harness.cloud.load_balancer.get("/lbaas/loadbalancers").json()["loadbalancers"]
        servers = [(_NODE.search(server["name"])[0], server) for server in harness.list_servers()]
        self.servers = dict(servers)
        self.objects = defaultdict(list)
        """By model name, the attributes that distinguish an object from its replacement; several are duplicates."""
        for name, server in servers:
            self.objects["server", name].append((server["id"], server["image"], server["flavor"]["original_name"]))
        for network in harness.list_neutron_resources("networks"):
            self.objects["network", self._split_name(network)[0]].append((network["id"], network["subnets"]))
        for port in self.ports:
            self.objects["port", *self._split_name(port)].append((port["id"], port["fixed_ips"][0]["ip_address"]))
        owners = {port["id"]: self._split_name(port)[0] for port in self.ports}
        for ip in harness.list_neutron_resources("floatingips"):
            self.objects["floating IP", owners.get(ip["port_id"])].append((ip["id"], ip["floating_ip_address"]))
        for volume in self.volumes:
            if volume["name"]:
                self.objects["volume", *self._split_name(volume)].append((volume["id"],))
        for balancer in self.balancers:
            self.objects["balancer", self._split_name(balancer)[0]].append((balancer["id"], balancer["vip_address"]))
        self.objects = dict(self.objects)

    def _split_name(self, item):
        return item["name"].removeprefix(f"{self.harness.stack}-").partition(".")[::2]

    def get_id(self, *object_key):
        return self.objects[object_key][0][0]

    def get_address(self, *object_key):
        return self.objects[object_key][0][1] if object_key in self.objects else None

    def list_members(self):
        api = self.harness.cloud.load_balancer
        pools = [pool["id"] for balancer in self.balancers for pool in balancer["pools"]]
        return [m["address"] for pool in pools for m in api.get(f"/lbaas/pools/{pool}/members").json()["members"]]
