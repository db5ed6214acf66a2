"""Find the foreign resources for which Neutron rejects the deletion of a stack's subnets, router or security groups."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from oscluster import naming
from oscluster.cloud.client import NonRetryableError, OpenStackClient
from oscluster.plan.api_objects import ApiObject, LoadBalancer, Port
from oscluster.plan.drift.model import ApiRequest
from oscluster.plan.ownership import belongs_to_any_stack, has_ownership_tag
from oscluster.state.exported_state import ExportedState
from oscluster.state.resources import StateResource, list_resources

# Neutron deletes these ports with their network or router.
_NEUTRON_DEVICE_OWNERS = (
    *("network:dhcp", "network:distributed", "network:router_centralized"),
    *("network:router_gateway", "network:router_ha_interface"),
)
# Octavia deletes these ports with their load balancer.
_VRRP_PORT_PREFIX = "octavia-lb-vrrp-"
# Octavia creates these ports on the subnets of members, and deletes them with the last member there.
_MEMBER_PORT_PREFIXES = ("octavia-lb-member-", "ovn-lb-hm-")
_ROUTER_DEVICE_OWNERS = ("network:router_interface", "network:ha_router_replicated_interface")


@dataclass(frozen=True, kw_only=True)
class Blocker:
    """The field names, except the last two, are keys in the JSON output of `oscluster status`."""

    kind: str
    id: str
    name: str
    network: str
    owner: str
    commands: tuple[str, ...]
    removal: ApiRequest | None = None
    """The request of `oscluster cleanup`. None if it would change something that the stack does not own."""
    belongs_to_stack: bool = False
    """Whether another oscluster stack manages it."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name or self.id} on {self.network}; owner: {self.owner}"


class _RemoteMember(NamedTuple):
    balancer: LoadBalancer
    pool_id: str
    member: ApiObject
    network_id: str


def find_blockers(cloud: OpenStackClient, state: ExportedState, cloud_name: str = "") -> list[Blocker]:
    """Return what blocks the destruction of `state`, in the order of removal. `cloud_name` is for the commands."""
    finder = _BlockerFinder(cloud, state, cloud_name)
    return [*finder.find_routes(), *finder.find_balancers(), *finder.find_members(), *finder.find_ports()]


class _BlockerFinder:
    def __init__(self, cloud: OpenStackClient, state: ExportedState, cloud_name: str) -> None:
        self._cloud = cloud
        self._command_prefix = ["openstack", "--os-cloud", cloud_name] if cloud_name else ["openstack"]
        self._deleted: defaultdict[str, dict[str, StateResource]] = defaultdict(dict)
        """The cloud resources that `destroy` deletes, by class and ID."""
        self._stack_id = ""
        for resource in list_resources(state):
            if resource.kind == naming.CLUSTER:
                self._stack_id = resource.record_input["id"]
            elif resource.id and not (resource.entry.get("retainOnDelete") or resource.entry.get("external")):
                self._deleted[resource.kind][resource.id] = resource
        self._managed_ids = {entry.get("id") for entry in state["deployment"].get("resources") or ()}
        # Not filtered by project: a network can be shared with other projects.
        self._ports: list[Port] = cloud.list("network", "ports", "ports") if self._deleted else []
        self._networks = self._deleted["Network"]
        self._balancers: list[LoadBalancer] = []
        self._magnum_clusters: dict[str, str] = {}
        """The ID of a Magnum cluster, by the ID of the stack's network that it uses."""
        if self._networks:
            with suppress(NonRetryableError):
                self._balancers = cloud.list("load-balancer", "lbaas/loadbalancers", "loadbalancers")
            with suppress(NonRetryableError):
                self._magnum_clusters = {
                    network.id: cluster["uuid"]
                    for cluster in cloud.list("container-infra", "clusters/detail", "clusters")
                    for network in self._networks.values()
                    if cluster.get("fixed_network") in {network.id, network.inputs.get("name", network.id)}
                }

    def find_routes(self) -> Iterator[Blocker]:
        """Yield the static routes whose next hop is behind one of the stack's router interfaces."""
        declared_routes = {
            (route.inputs["routerId"], route.inputs["destinationCidr"], route.inputs["nextHop"])
            for route in self._deleted["RouterRoute"].values()
        }
        interfaces = [interface.outputs for interface in self._deleted["RouterInterface"].values()]
        for router in self._cloud.list("network", "routers", "routers") if interfaces else ():
            router_id = router["id"]
            subnet_ids = {interface.get("subnetId") for interface in interfaces if interface["routerId"] == router_id}
            subnets = [subnet for subnet in self._deleted["Subnet"].values() if subnet.id in subnet_ids]
            is_owned = router_id in self._deleted["Router"]
            for route in router.get("routes") or ():
                destination, next_hop = route["destination"], route["nexthop"]
                subnet = next(
                    (each for each in subnets if ip_address(next_hop) in ip_network(each.outputs["cidr"])), None
                )
                if not subnet or (router_id, destination, next_hop) in declared_routes:
                    continue
                network = self._networks.get(subnet.outputs["networkId"], subnet)
                command = ["router", "remove", "route", "--route", f"destination={destination},gateway={next_hop}"]
                body = {"router": {"routes": [route]}}
                removal = ApiRequest("PUT", "network", f"routers/{router_id}/remove_extraroutes", body)
                yield Blocker(
                    kind="route",
                    id=router_id,
                    name=f"{destination} via {next_hop}",
                    network=network.name,
                    owner=f"router {router['name'] or router_id}" + ("" if is_owned else ", which is not this stack's"),
                    commands=self._format_commands([*command, router_id]),
                    removal=removal if is_owned else None,
                )

    def find_balancers(self) -> Iterator[Blocker]:
        for balancer in self._balancers:
            network_id, balancer_id = balancer["vip_network_id"], balancer["id"]
            if self._is_foreign(balancer) and self._is_checked_network(network_id):
                command = ["loadbalancer", "delete", "--cascade", "--wait", balancer_id]
                removal = ApiRequest("DELETE", "load-balancer", f"lbaas/loadbalancers/{balancer_id}?cascade=true")
                yield self._create_blocker("load balancer", balancer, network_id, "", [command], removal)

    def find_members(self) -> Iterator[Blocker]:
        """Yield the members on the stack's subnets of the load balancers that `find_balancers` omits."""
        for balancer, pool_id, member, network_id in self._remote_members:
            is_listed = self._is_checked_network(balancer["vip_network_id"])
            if self._is_foreign(balancer) and self._is_checked_network(network_id) and not is_listed:
                command = ["loadbalancer", "member", "delete", "--wait", pool_id, member["id"]]
                path = f"lbaas/pools/{pool_id}/members/{member['id']}"
                removal = ApiRequest("DELETE", "load-balancer", path, load_balancer_id=balancer["id"])
                owner = f"load balancer {balancer['name'] or balancer['id']}"
                attributes: LoadBalancer = {**balancer, "id": member["id"], "name": member["name"]}
                yield self._create_blocker("load balancer member", attributes, network_id, owner, [command], removal)

    @cached_property
    def _remote_members(self) -> list[_RemoteMember]:
        """The members that cause a port outside their balancer's network. Finding them costs a request per pool."""
        member_ports = (port for port in self._ports if port["name"].startswith(_MEMBER_PORT_PREFIXES))
        network_ids = {port["network_id"] for port in member_ports} & self._networks.keys()
        subnet_networks = {subnet.id: subnet.outputs["networkId"] for subnet in self._deleted["Subnet"].values()}
        return [
            _RemoteMember(balancer, pool["id"], member, subnet_networks[member["subnet_id"]])
            for balancer in self._balancers
            if (remote_ids := network_ids - {balancer["vip_network_id"]})
            for pool in balancer["pools"]
            for member in self._cloud.list("load-balancer", f"lbaas/pools/{pool['id']}/members", "members")
            if subnet_networks.get(member["subnet_id"]) in remote_ids
        ]

    def find_ports(self) -> Iterator[Blocker]:
        """Yield the ports that are on the stack's networks or router, or that use its security groups."""
        routers, groups = self._deleted["Router"], self._deleted["SecGroup"]
        vip_port_ids = {balancer["vip_port_id"] for balancer in self._balancers}
        for port in self._ports:
            if not self._is_foreign(port) or port["id"] in vip_port_ids or self._is_deleted_with_device(port):
                continue
            if self._is_checked_network(port["network_id"]) or port["device_id"] in routers:
                yield self._describe_port(port)
            elif group_ids := sorted(groups.keys() & set(port.get("security_groups") or ())):
                commands = [["port", "unset", "--security-group", group_id, port["id"]] for group_id in group_ids]
                usage = f"a user of the security group {groups[group_ids[0]].name}"
                yield self._create_blocker("port", port, port["network_id"], usage, commands, None)

    def _is_foreign(self, resource: ApiObject) -> bool:
        is_tagged = bool(self._stack_id) and has_ownership_tag(resource, self._stack_id)
        return resource["id"] not in self._managed_ids and not is_tagged

    def _is_checked_network(self, network_id: str) -> bool:
        """Exclude the network of the stack's Magnum cluster, whose untagged resources are deleted with it."""
        return network_id in self._networks and self._magnum_clusters.get(network_id) not in self._deleted["Cluster"]

    def _is_deleted_with_device(self, port: Port) -> bool:
        # A node's ports are all declared, but Nova may have created those of a server in the user's program.
        server = self._deleted["Instance"].get(port["device_id"])
        if port["name"].startswith(_MEMBER_PORT_PREFIXES):
            # Otherwise its load balancer is not visible to this project.
            return any(balancer["vip_network_id"] == port["network_id"] for balancer in self._balancers) or any(
                member.network_id == port["network_id"] for member in self._remote_members
            )
        return (
            port["device_owner"].startswith(_NEUTRON_DEVICE_OWNERS)
            or port["name"].startswith(_VRRP_PORT_PREFIX)
            or (server is not None and not (server.parent and server.parent.kind == naming.NODE))
        )

    def _describe_port(self, port: Port) -> Blocker:
        port_id, device_id, device_owner = port["id"], port["device_id"], port["device_owner"]
        device, commands = f"{device_owner} {device_id}".strip(), [["port", "delete", port_id]]
        removal: ApiRequest | None = ApiRequest("DELETE", "network", f"ports/{port_id}")
        attributes: ApiObject = port
        if device_owner.startswith(_ROUTER_DEVICE_OWNERS):
            device, commands = f"router {device_id}", [["router", "remove", "port", device_id, port_id]]
            removal = ApiRequest("PUT", "network", f"routers/{device_id}/remove_router_interface", {"port_id": port_id})
            # A router interface has no ownership tag, so that of its subnet identifies a joined stack.
            subnets = self._cloud.list("network", "subnets", "subnets", network_id=port["network_id"])
            for subnet in filter(self._is_foreign, subnets):
                if belongs_to_any_stack(subnet):
                    attributes = {**attributes, "description": subnet["description"]}
        elif device_owner.startswith("compute:") and device_id:
            device, commands = f"server {device_id}", [["server", "remove", "port", device_id, port_id], *commands]
        is_device_foreign = bool(device_id) and device_id not in self._managed_ids
        return self._create_blocker(
            "port", attributes, port["network_id"], device, commands, None if is_device_foreign else removal
        )

    def _create_blocker(
        self,
        kind: str,
        resource: ApiObject,
        network_id: str,
        device: str,
        commands: Sequence[list[str]],
        removal: ApiRequest | None,
    ) -> Blocker:
        description, project_id = resource.get("description") or "", resource.get("project_id")
        if belongs_to_stack := belongs_to_any_stack(resource):
            # Deleting its resources manually would break that stack.
            description, commands = f"another oscluster stack ({description}): destroy that stack first", []
        other_owners = [f"project {project_id}"] if project_id != self._cloud.project_id else []
        if cluster_id := self._magnum_clusters.get(network_id):
            other_owners.append(f"possibly the Magnum cluster {cluster_id}")
        return Blocker(
            kind=kind,
            id=resource["id"],
            name=resource["name"] or "",
            network=self._networks[network_id].name if network_id in self._networks else f"network {network_id}",
            owner="; ".join(filter(None, (device, description, *other_owners))) or "this project",
            commands=self._format_commands(*commands),
            removal=None if belongs_to_stack or other_owners else removal,
            belongs_to_stack=belongs_to_stack,
        )

    def _format_commands(self, *commands: list[str]) -> tuple[str, ...]:
        return tuple(shlex.join([*self._command_prefix, *command]) for command in commands)
