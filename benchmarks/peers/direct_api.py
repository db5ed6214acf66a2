"""Operate the cluster with the fewest API calls, without validation or state.

Usage: python -m benchmarks.peers.direct_api ACTION NODE_COUNT
"""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import openstack
from openstack.proxy import Proxy

from benchmarks import cluster
from benchmarks.results import ADD_NODE, BUILD, DESTROY, REMOVE_NODE, ROLL

RESOURCE_NAME = "direct"
MAX_CONCURRENCY = 32
POLL_INTERVAL_SECONDS = 0.5
MASTER_COUNT = len(cluster.ZONES)


def create_resource(service: Proxy, path: str, body: dict[str, object]) -> str:
    """POST `body`, whose first key is the resource type, and return the new resource's ID."""
    return str(service.post(path, json=body, raise_exc=True).json()[next(iter(body))]["id"])


def list_ids(service: Proxy, path: str, **query: object) -> list[str]:
    resources = service.get(path, params=query, raise_exc=True).json()[path.strip("/").replace("-", "_")]
    return [resource["id"] for resource in resources]


def run_concurrently[T](function: Callable[[T], object], items: Iterable[T], limit: int = MAX_CONCURRENCY) -> None:
    with ThreadPoolExecutor(limit) as executor:
        list(executor.map(function, items))


def wait_while(condition: Callable[[], object]) -> None:
    while condition():
        time.sleep(POLL_INTERVAL_SECONDS)


class DirectCluster:
    def __init__(self, node_count: int) -> None:
        self.node_count = node_count
        self.connection = openstack.connect(compute_default_microversion="2.47")
        self.nova, self.neutron = self.connection.compute, self.connection.network

    def build(self) -> None:
        key_pair = {"name": RESOURCE_NAME, "public_key": cluster.PUBLIC_KEY}
        self.nova.post("/os-keypairs", json={"keypair": key_pair}, raise_exc=True)
        for name in ("masters", "workers"):
            group = {"name": name, "policies": ["soft-anti-affinity"]}
            create_resource(self.nova, "/os-server-groups", {"server_group": group})
        network_ids = self._create_in_bulk("networks", [{"name": cidr} for cidr in cluster.CIDRS])
        subnets = [
            {"network_id": network_id, "cidr": cidr, "ip_version": 4}
            for network_id, cidr in zip(network_ids, cluster.CIDRS, strict=True)
        ]
        routed_subnet_id = self._create_in_bulk("subnets", subnets)[0]
        group_id = create_resource(self.neutron, "/security-groups", {"security_group": {"name": RESOURCE_NAME}})
        ingress = {"security_group_id": group_id, "direction": "ingress"}
        ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
        rules = [ingress | ssh | {"remote_ip_prefix": cluster.SSH_SOURCE_CIDR}, ingress | {"remote_group_id": group_id}]
        self._create_in_bulk("security_group_rules", rules)
        public_port_ids = self._create_nodes(range(self.node_count), network_ids, group_id)
        # The router and the floating IPs are created while the servers boot.
        router = {"external_gateway_info": {"network_id": self._external_network_id}}
        path = f"/routers/{create_resource(self.neutron, '/routers', {'router': router})}/add_router_interface"
        self.neutron.put(path, json={"subnet_id": routed_subnet_id}, raise_exc=True)
        self._finish_nodes(public_port_ids)

    def add_node(self) -> None:
        network_ids = [list_ids(self.neutron, "/networks", name=cidr)[0] for cidr in cluster.CIDRS]
        [group_id] = list_ids(self.neutron, "/security-groups", name=RESOURCE_NAME)
        self._finish_nodes(self._create_nodes([self.node_count - 1], network_ids, group_id))

    def remove_node(self) -> None:
        port_ids = self._list_port_ids(self.node_count)
        self._delete_server(self.node_count)
        self._delete_all("/floatingips", port_id=port_ids)
        self._delete_all("/ports", id=port_ids)

    def roll(self) -> None:
        build_server = self._prepare_servers(cluster.NEXT_IMAGE)

        def replace_server(index: int) -> None:
            port_ids = self._list_port_ids(index)
            self._delete_server(index)
            path = f"/servers/{create_resource(self.nova, '/servers', build_server(index, port_ids))}"
            wait_while(lambda: self.nova.get(path).json()["server"]["status"] == "BUILD")

        run_concurrently(replace_server, range(MASTER_COUNT, self.node_count), cluster.MAX_UNAVAILABLE)

    def destroy(self) -> None:
        project_id = self.connection.current_project_id
        port_ids = list_ids(self.neutron, "/ports", description=RESOURCE_NAME, project_id=project_id)
        run_concurrently(lambda id_: self.nova.delete(f"/servers/{id_}"), list_ids(self.nova, "/servers"))
        self._delete_all("/floatingips")
        wait_while(lambda: list_ids(self.nova, "/servers", limit=1))
        run_concurrently(lambda port_id: self.neutron.delete(f"/ports/{port_id}", raise_exc=True), port_ids)
        [router_id] = list_ids(self.neutron, "/routers")
        [subnet_id] = list_ids(self.neutron, "/subnets", cidr=cluster.CIDRS[0], project_id=project_id)
        self.neutron.put(f"/routers/{router_id}/remove_router_interface", json={"subnet_id": subnet_id}, raise_exc=True)
        self._delete_all("/routers")
        self._delete_all("/networks", project_id=project_id)
        self._delete_all("/security-groups", name=RESOURCE_NAME)
        for group_id in self._server_group_ids.values():
            self.nova.delete(f"/os-server-groups/{group_id}", raise_exc=True)
        self.nova.delete(f"/os-keypairs/{RESOURCE_NAME}", raise_exc=True)

    @cached_property
    def _external_network_id(self) -> str:
        return list_ids(self.neutron, "/networks", name=cluster.EXTERNAL_NETWORK)[0]

    @cached_property
    def _server_group_ids(self) -> dict[str, str]:
        return {group["name"]: group["id"] for group in self.nova.get("/os-server-groups").json()["server_groups"]}

    def _create_in_bulk(self, collection: str, resources: Sequence[object]) -> list[str]:
        response = self.neutron.post(f"/{collection.replace('_', '-')}", json={collection: resources}, raise_exc=True)
        return [resource["id"] for resource in response.json()[collection]]

    def _delete_all(self, path: str, **query: object) -> None:
        ids = list_ids(self.neutron, path, **query)
        run_concurrently(lambda id_: self.neutron.delete(f"{path}/{id_}", raise_exc=True), ids)

    def _list_port_ids(self, index: int) -> list[str]:
        names = [f"{index}.{nic_index}" for nic_index in range(len(cluster.CIDRS))]
        return list_ids(self.neutron, "/ports", name=names, sort_key="name", sort_dir="asc")

    def _prepare_servers(self, image: str) -> Callable[[int, Sequence[str]], dict[str, object]]:
        """Return a function from a node's index and port IDs to the request that creates its server."""
        [image_id] = list_ids(self.connection.image, "/images", name=image)
        flavor_ids = {flavor["name"]: flavor["id"] for flavor in self.nova.get("/flavors").json()["flavors"]}
        group_ids = self._server_group_ids

        def build_server(index: int, port_ids: Sequence[str]) -> dict[str, object]:
            server = {
                "name": f"{RESOURCE_NAME}-{index}",
                "imageRef": image_id,
                "flavorRef": flavor_ids[cluster.FLAVOR],
                "key_name": RESOURCE_NAME,
                "config_drive": True,
                "networks": [{"port": port_id} for port_id in port_ids],
                **({"availability_zone": cluster.ZONES[index]} if index < MASTER_COUNT else {}),
            }
            hints = {"group": group_ids["masters" if index < MASTER_COUNT else "workers"]}
            return {"server": server, "os:scheduler_hints": hints}

        return build_server

    def _create_nodes(self, indexes: Sequence[int], network_ids: Sequence[str], group_id: str) -> list[str]:
        """Create the ports and servers, and return the ID of each node's first port."""
        build_server, port_ids_by_network = self._prepare_servers(cluster.IMAGE), []
        for nic_index, network_id in enumerate(network_ids):
            port = {"network_id": network_id, "security_groups": [group_id], "description": RESOURCE_NAME}
            ports = [port | {"name": f"{index}.{nic_index}"} for index in indexes]
            port_ids_by_network.append(self._create_in_bulk("ports", ports))
        bodies = map(build_server, indexes, zip(*port_ids_by_network, strict=True), strict=True)
        run_concurrently(lambda body: create_resource(self.nova, "/servers", body), bodies)
        return port_ids_by_network[0]

    def _finish_nodes(self, public_port_ids: Iterable[str]) -> None:
        bodies = [{"floating_network_id": self._external_network_id, "port_id": id_} for id_ in public_port_ids]
        run_concurrently(lambda body: create_resource(self.neutron, "/floatingips", {"floatingip": body}), bodies)
        wait_while(lambda: list_ids(self.nova, "/servers", status="BUILD", limit=1))

    def _delete_server(self, index: int) -> None:
        [server_id] = list_ids(self.nova, "/servers", name=f"^{RESOURCE_NAME}-{index}$")
        self.nova.delete(f"/servers/{server_id}", raise_exc=True)
        wait_while(lambda: self.nova.get(f"/servers/{server_id}").ok)


ACTIONS = {
    BUILD: DirectCluster.build,
    ADD_NODE: DirectCluster.add_node,
    REMOVE_NODE: DirectCluster.remove_node,
    ROLL: DirectCluster.roll,
    DESTROY: DirectCluster.destroy,
}

if __name__ == "__main__":
    ACTIONS[sys.argv[1]](DirectCluster(int(sys.argv[2])))
