"""A project's API objects for the tests of discovery. An object's ID is its name."""

from collections import defaultdict
from dataclasses import replace
from ipaddress import ip_network
from pathlib import Path

import yaml

from oscluster.commands.adopt.discovery.cluster import discover_cluster
from oscluster.commands.adopt.discovery.context import DiscoveryContext
from oscluster.commands.adopt.discovery.live_cloud import LiveCloud
from oscluster.commands.adopt.mismatches import list_mismatches
from oscluster.commands.adopt.sources.name_patterns import select_servers
from oscluster.commands.adopt.stack_file import load_text, render_stack_file
from oscluster.plan.inventory import ResourceKind

SELECTORS = ("masters=master-*", "workers=worker-*")


def build_rule(protocol=None, first=None, last=None, cidr=None, group=None, direction="ingress", ethertype="IPv4"):
    return {
        "id": f"rule-{protocol}-{first}",
        "direction": direction,
        "ethertype": ethertype,
        "protocol": protocol,
        "port_range_min": first,
        "port_range_max": first if last is None else last,
        "remote_ip_prefix": cidr,
        "remote_group_id": group,
    }


ALL_EGRESS = build_rule(direction="egress")


class FakeCloud:
    """Starts with a routed network, a group for traffic between nodes, one master and three workers."""

    def __init__(self):
        self.objects = defaultdict(dict)
        self.foreign_ids, self.user_data, self.selectors = set(), {}, SELECTORS
        self.shared_ids = set()
        self._address_count = 10
        self.add_object(ResourceKind.NETWORK, "public", **{"router:external": True})
        self.add_object(ResourceKind.ROUTER, "router", external_gateway_info={"network_id": "public"})
        for name in ("small", "large"):
            self.add_object(ResourceKind.FLAVOR, name)
        self.add_object(ResourceKind.IMAGE, "ubuntu")
        self.add_network("k8s", "10.0.0.0/24", router="router")
        self.add_group("cluster", build_rule(group="cluster"), ALL_EGRESS)
        for name in ("master-0", "worker-0", "worker-1", "worker-2"):
            self.add_server(name)

    def add_object(self, kind, object_id, /, **fields):
        self.objects[kind][object_id] = {"id": object_id, "name": object_id, **fields}
        return self.objects[kind][object_id]

    def add_network(self, name, cidr, router=None, **subnet_fields):
        addresses = ip_network(cidr)
        self.add_object(ResourceKind.NETWORK, name, port_security_enabled=True)
        subnet = {"network_id": name, "cidr": cidr, "ip_version": 4, "gateway_ip": str(addresses[1])}
        subnet |= {"enable_dhcp": True, "dns_nameservers": []}
        subnet["allocation_pools"] = [{"start": str(addresses[2]), "end": str(addresses[-2])}]
        self.add_object(ResourceKind.SUBNET, f"{name}-subnet", **subnet | subnet_fields)
        if router:
            fields = {"network_id": name, "device_id": router, "fixed_ips": [{"ip_address": str(addresses[1])}]}
            self.add_object(ResourceKind.ROUTER_PORT, f"{name}-interface", **fields)

    def add_group(self, name, *rules, ports=()):
        self.add_object(ResourceKind.SECURITY_GROUP, name, security_group_rules=list(rules))
        for port in ports:
            self.get_port(port)["security_groups"].append(name)

    def add_server(self, name, **fields):
        server = {"metadata": {}, "addresses": {}, "image": {"id": "ubuntu"}, "flavor": {"original_name": "small"}}
        server |= {"key_name": None, "OS-EXT-AZ:availability_zone": "nova", "os-extended-volumes:volumes_attached": []}
        self.add_object(ResourceKind.SERVER, name, **server | fields)
        self.add_port(name, "k8s", name)

    def add_port(self, name, network, server="", groups=("cluster",)):
        self._address_count += 1
        address = str(ip_network(self.objects[ResourceKind.SUBNET][f"{network}-subnet"]["cidr"])[self._address_count])
        if server:
            self.get_server(server)["addresses"].setdefault(network, []).append({"addr": address})
        port = {"network_id": network, "device_id": server, "device_owner": server and "compute:nova"}
        port |= {"security_groups": list(groups), "allowed_address_pairs": [], "mac_address": "mac"}
        port["fixed_ips"] = [{"ip_address": address, "subnet_id": f"{network}-subnet"}]
        return self.add_object(ResourceKind.PORT, name, **port)

    def add_pair(self, port, address):
        self.get_port(port)["allowed_address_pairs"].append({"ip_address": address, "mac_address": "mac"})

    def add_floating_ip(self, address, port):
        fields = {"floating_ip_address": address, "port_id": port, "floating_network_id": "public"}
        self.add_object(ResourceKind.FLOATING_IP, address, **fields)

    def add_volume(self, name, server, size=10, device=None, **fields):
        attached = self.get_server(server)["os-extended-volumes:volumes_attached"]
        attachments = [{"server_id": server, "device": device or f"/dev/vd{'abcdef'[len(attached)]}"}]
        self.add_object(ResourceKind.VOLUME, name, size=size, attachments=attachments, **fields)
        attached.append({"id": name})

    def add_load_balancer(self, name, servers, provider="amphora", **listener_fields):
        balancer = {"vip_network_id": "k8s", "vip_subnet_id": "k8s-subnet", "vip_address": "10.0.0.200"}
        balancer |= {"vip_port_id": f"{name}-vip", "listeners": [{"id": name}], "pools": [{"id": name}]}
        self.add_object(ResourceKind.LOAD_BALANCER, name, provider=provider, **balancer)
        listener = {"protocol": "TCP", "protocol_port": 443, "default_pool_id": name, "timeout_client_data": 50_000}
        self.add_object(ResourceKind.LISTENER, name, **listener | listener_fields)
        self.add_object(ResourceKind.LOAD_BALANCER_POOL, name, protocol="TCP")
        members = [
            {"address": self.get_address(server), "protocol_port": 30443, "weight": 1, "admin_state_up": True}
            for server in servers
        ]
        self.add_object(ResourceKind.POOL_MEMBERS, name, members=members)

    def get_server(self, name):
        return self.objects[ResourceKind.SERVER][name]

    def get_port(self, name):
        return self.objects[ResourceKind.PORT][name]

    def get_address(self, port):
        return self.get_port(port)["fixed_ips"][0]["ip_address"]

    def discover(self, file_text=None):
        """Return the discovery. With `file_text`, that is the existing stack file."""
        if file_text is None:
            return Discovery(self, None)
        with load_text(file_text, Path("prod.yaml"), "prod") as file:
            return Discovery(self, file)


class Discovery:
    def __init__(self, cloud, file):
        live = LiveCloud("project", cloud.objects, cloud.shared_ids)
        source = select_servers(cloud.selectors, live[ResourceKind.SERVER])
        source = replace(
            source,
            servers=[replace(each, user_data=cloud.user_data.get(each.id, "")) for each in source.servers],
            owned_ids=frozenset({*objects for objects in cloud.objects.values()} - {"public", *cloud.foreign_ids}),
        )
        self.context = DiscoveryContext(live=live, source=source, cluster_name="prod", file=file)
        cluster = discover_cluster(self.context)
        self.mapping, self.text = cluster.mapping, render_stack_file(cluster.document, "a test")
        self.file = yaml.safe_load(self.text)
        self.omissions = "\n".join(self.context.omissions.format_lines())
        self.warnings = "\n".join(self.context.warnings.format_lines())
        with load_text(self.text, Path("prod.yaml"), "prod") as self.spec:
            self.mismatches = [each.message for each in list_mismatches(self.context, file, self.spec)] if file else []
        if not file:
            # A run that is killed after writing the file is followed by one that reads it.
            repeated = cloud.discover(self.text)
            assert (repeated.mismatches, repeated.mapping) == ([], self.mapping)
