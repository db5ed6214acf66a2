"""An in-memory cloud that serves inventory requests, and assigns IDs and addresses to the resources a plan adds."""

from dataclasses import replace
from hashlib import sha256
from itertools import count

from oscluster.plan import CloudInventory, StackRecord, make_plan
from oscluster.plan.inventory import CloudResource, Quota
from tests.support.stacks import apply_edits, assert_accepted, make_spec


def make_resource(name: str, **attributes) -> CloudResource:
    return CloudResource(attributes.setdefault("id", f"{name}-id"), name, attributes)


def make_image(name: str, **attributes) -> CloudResource:
    return make_resource(name, **{"status": "active", "size": 2**30} | attributes)


def make_flavor(name: str, vcpus: int = 1, ram: int = 2048, disk: int = 20) -> CloudResource:
    return make_resource(name, vcpus=vcpus, ram=ram, disk=disk)


def replace_node(record: StackRecord, name: str, **changes) -> StackRecord:
    return replace(record, nodes={**record.nodes, name: replace(record.nodes[name], **changes)})


def _make_catalog() -> dict[str, list[CloudResource]]:
    subnet = make_resource(
        "site-v4", network_id="site-id", ip_version=4, cidr="192.168.0.0/24", gateway_ip="192.168.0.1"
    )
    return {
        "image": [make_image("ubuntu"), make_image("debian")],
        "flavor": [make_flavor("small"), make_flavor("large", 4, 8192), make_flavor("diskless", disk=0)],
        "zone": [CloudResource(name, name) for name in ("az1", "az2", "az3")],
        "external network": [make_resource("public")],
        "network": [make_resource("site", subnets=[subnet.id], mtu=1450)],
        "subnet": [subnet],
        "router": [make_resource("shared", external_gateway_info={"network_id": "public-id"})],
        "security group": [make_resource("monitoring")],
        "volume type": [make_resource("ssd"), make_resource("hdd")],
        "volume zone": [CloudResource("nova", "nova")],
        "load balancer provider": [CloudResource("amphora", "amphora"), CloudResource("ovn", "ovn")],
        **{kind: [] for kind in ("server", "port", "floating IP", "volume", "load balancer", "key pair")},
        "server group": [],
        "default volume type": [make_resource("hdd")],
    }


class FakeCloud:
    def __init__(self, *edits):
        """Create an empty cloud, and deploy the stack with `edits` if there are any."""
        self.resources = _make_catalog()
        self.quotas: dict[str, Quota] = {}
        self.inventory = CloudInventory(
            "project-1", "one", services=frozenset({"block-storage", "load-balancer"}), secrets={}
        )
        self.record = StackRecord(id="stack-1", digest_key="key-1")
        self.file = apply_edits()
        self._counter = count(2)
        self._server_ids = set()
        if edits:
            self.up(*edits)

    def plan(self, *edits, roll=None):
        """Plan twice, as the program does: the offline plan determines the inventory requests."""
        spec = make_spec(*edits, base=self.file)
        self._unbind_ports()
        offline_plan = make_plan(spec, self.record, roll=roll)
        listings = {kind: items for kind, items in self.resources.items() if kind in offline_plan.inventory_requests}
        quotas = self.quotas if offline_plan.quota_requests else {}
        return make_plan(spec, self.record, replace(self.inventory, listings=listings, quotas=quotas), roll)

    def up(self, *edits, roll=None):
        plan = assert_accepted(self.plan(*edits, roll=roll))
        self.file = apply_edits(*edits, base=self.file)
        after = plan.next_record
        nodes = {name: self._build_node(node) for name, node in after.nodes.items()}
        endpoints = {name: self._build_endpoint(endpoint) for name, endpoint in after.endpoints.items()}
        pairs = {pair: name or self._add_resource("key pair") for pair, name in after.key_pairs.items()}
        ids = frozenset(
            each.id for kind in ("server", "port", "floating IP", "volume") for each in self.resources[kind]
        )
        self.record = replace(after, nodes=nodes, endpoints=endpoints, key_pairs=pairs, ids=ids)
        self._build_server_groups()
        return plan

    def get_server_id(self, node: str) -> str:
        return self.record.nodes[node].server.id

    def make_replace_edit(self, *nodes: str) -> dict:
        return {"nodes": {node: {"replace": self.get_server_id(node)[:8]} for node in nodes}}

    def get_attributes(self, kind: str, id_: str) -> dict:
        return next(each.attributes for each in self.resources[kind] if each.id == id_)

    def set_status(self, node: str, status: str, **attributes) -> None:
        self.get_attributes("server", self.get_server_id(node)).update(status=status, **attributes)

    def delete(self, kind: str, id_: str) -> None:
        self.resources[kind] = [each for each in self.resources[kind] if each.id != id_]

    def _add_resource(self, kind: str, **attributes) -> str:
        id_ = sha256(str(next(self._counter)).encode()).hexdigest()[:32]
        self.resources[kind].append(make_resource(id_, id=id_, **attributes))
        return id_

    def _unbind_ports(self) -> None:
        """Unbind, as Nova does, the ports of each server that a test deleted from the cloud or from the record."""
        recorded_ids = {node.server.id for node in self.record.nodes.values() if node.server}
        deleted_ids = self._server_ids - (recorded_ids & {server.id for server in self.resources.get("server", ())})
        for port in self.resources.get("port", ()):
            if port.attributes.get("device_id") in deleted_ids:
                port.attributes["device_id"] = ""

    def _build_server_groups(self) -> None:
        group_ids = {(pool, key): f"{pool}.{key}" for pool, key in self.record.server_group_keys}
        self.record = replace(self.record, server_group_ids=group_ids)
        servers = [(node.pool, node.server) for node in self.record.nodes.values()]
        self.resources["server group"] = [
            make_resource(
                id_, id=id_, members=[server.id for pool, server in servers if (pool, server.server_group_key) == key]
            )
            for key, id_ in group_ids.items()
        ]

    def _build_port(self, port, device_id: str):
        if not port.id:
            address = port.address or f"100.64.0.{next(self._counter)}"
            port = replace(
                port, address=address, id=self._add_resource("port", network_id="", fixed_ips=[{"ip_address": address}])
            )
        self.get_attributes("port", port.id)["device_id"] = device_id
        return port

    def _build_floating_ip(self, floating_ip):
        if not floating_ip or floating_ip.id:
            return floating_ip
        address = floating_ip.address or f"198.51.100.{next(self._counter)}"
        return replace(floating_ip, address=address, id=self._add_resource("floating IP"))

    def _build_node(self, node):
        server = replace(node.server, id=node.server.id or self._add_resource("server", status="ACTIVE"))
        self._server_ids.add(server.id)
        return replace(
            node,
            server=server,
            ports={network: self._build_port(port, server.id) for network, port in node.ports.items()},
            floating_ip=self._build_floating_ip(node.floating_ip),
            volumes={
                key: replace(volume, id=volume.id or self._add_resource("volume", status="available"))
                for key, volume in node.volumes.items()
            },
        )

    def _build_endpoint(self, endpoint):
        is_balancer = endpoint.immutable_settings["via"] == "load_balancer"
        return replace(
            endpoint,
            port=self._build_port(endpoint.port, ""),
            floating_ip=self._build_floating_ip(endpoint.floating_ip),
            balancer_id=endpoint.balancer_id or (self._add_resource("load balancer") if is_balancer else ""),
        )
