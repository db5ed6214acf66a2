"""Find what `pulumi destroy` would remove from other stacks, or would fail on after it has started deleting."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from oscluster import naming
from oscluster.cloud.client import NonRetryableError, OpenStackClient
from oscluster.cloud.destroy_blockers import find_blockers
from oscluster.errors import Diagnostic
from oscluster.plan.ownership import belongs_to_other_stack, has_ownership_tag
from oscluster.state.exported_state import ExportedState
from oscluster.state.resources import StateResource

_MAX_LISTED_NAMES = 5
_RETAIN_HINT = "To keep it, set {setting} in this stack's file and run `pulumi up`; `pulumi destroy` then retains it."


def find_destroy_conflicts(cloud: OpenStackClient, state: ExportedState) -> list[Diagnostic]:
    finder = _ConflictFinder(cloud, state)
    return [
        *finder.find_dependent_stacks(),
        *finder.find_dependent_magnum_clusters(),
        *finder.find_reassigned_volumes(),
        *finder.find_reassigned_floating_ips(),
        *finder.find_locked_servers(),
        *finder.find_orphaned_ports(),
    ]


def list_blocker_errors(cloud: OpenStackClient, state: ExportedState) -> list[Diagnostic]:
    """Return an error for each blocker, on which the provider would retry a 409 until its timeout."""
    cleanup_hint = "Delete it with `oscluster cleanup STACK`."
    return [
        Diagnostic(
            f"the destroy is blocked by the {blocker}",
            cleanup_hint if blocker.removal else "\n".join(["If it is no longer needed, run:", *blocker.commands]),
        )
        for blocker in find_blockers(cloud, state)
        if not blocker.belongs_to_stack  # `find_destroy_conflicts` reports each other stack once
    ]


class _ConflictFinder:
    def __init__(self, cloud: OpenStackClient, state: ExportedState) -> None:
        self._cloud = cloud
        self._deleted: defaultdict[str, dict[str, StateResource]] = defaultdict(dict)
        """The cloud resources that `destroy` deletes, by class and ID."""
        self._stack_id = ""
        self._state_ids = {entry.get("id") for entry in state["deployment"].get("resources", ())}
        for resource in map(StateResource, state["deployment"].get("resources", ())):
            if resource.kind == naming.CLUSTER:
                self._stack_id = resource.record_input["id"]
            elif resource.entry["type"].startswith("openstack:") and not (
                resource.entry.get("retainOnDelete") or resource.entry.get("external")
            ):
                self._deleted[resource.kind][resource.id] = resource
        # Not filtered by project: a network can be shared with other projects.
        self._ports = {port["id"]: port for port in cloud.list("network", "ports", "ports")}
        self._servers = {server["id"]: server for server in cloud.list("compute", "servers/detail", "servers")}

    def find_dependent_stacks(self) -> Iterator[Diagnostic]:
        """Yield an error for each stack with a port on this stack's networks or groups, or a subnet on its router."""
        networks, groups, routers = (self._deleted[kind] for kind in ("Network", "SecGroup", "Router"))
        dependents = [
            port
            for port in self._ports.values()
            if port["network_id"] in networks or not groups.keys().isdisjoint(port.get("security_groups") or ())
        ]
        if routers:
            router_ports = (port for port in self._ports.values() if port["device_id"] in routers)
            routed_ids = {address["subnet_id"] for port in router_ports for address in port["fixed_ips"]}
            dependents += [
                subnet for subnet in self._cloud.list("network", "subnets", "subnets") if subnet["id"] in routed_ids
            ]
        names_by_stack = defaultdict(list)
        for dependent in (each for each in dependents if belongs_to_other_stack(each, self._stack_id)):
            names_by_stack[dependent["description"]].append(dependent["name"])
        for description, dependent_names in names_by_stack.items():
            name_list = ", ".join(sorted(dependent_names)[:_MAX_LISTED_NAMES])
            name_list += " and more" if len(dependent_names) > _MAX_LISTED_NAMES else ""
            message = (
                f"another stack ({description}) uses this stack's networks, router or security groups: {name_list}"
            )
            yield Diagnostic(message, "Destroy that stack first.")

    def find_dependent_magnum_clusters(self) -> Iterator[Diagnostic]:
        """Magnum creates a cluster's ports itself, so they have no ownership tag. It stores a network's name or ID."""
        networks = self._deleted["Network"]
        if not networks:
            return
        networks = networks | {
            network.inputs["name"]: network for network in networks.values() if "name" in network.inputs
        }
        with suppress(NonRetryableError):
            for cluster in self._cloud.list("container-infra", "clusters/detail", "clusters"):
                if cluster["uuid"] not in self._deleted["Cluster"] and cluster.get("fixed_network") in networks:
                    network = networks[cluster["fixed_network"]]
                    message = f"the Magnum cluster {cluster['name']} is not this stack's, and uses {network.name}"
                    yield Diagnostic(message, "Delete that cluster, or destroy its stack, first.")

    def find_reassigned_volumes(self) -> Iterator[Diagnostic]:
        volumes = self._deleted["Volume"]
        for volume in self._cloud.list("block-storage", "volumes/detail", "volumes") if volumes else ():
            server_ids = {attachment["server_id"] for attachment in volume["attachments"]}
            for server_id in server_ids - self._deleted["Instance"].keys() if volume["id"] in volumes else ():
                server = self._servers.get(server_id, {}).get("name", server_id)
                message = f"the volume {volume['name']} is attached to the server {server}, which is not this stack's"
                yield Diagnostic(message, _RETAIN_HINT.format(setting=f"the volume's `existing: {volume['id']}`"))

    def find_reassigned_floating_ips(self) -> Iterator[Diagnostic]:
        # Deleting an association unbinds the address from whichever port has it. Its ID is that of the address.
        managed = self._deleted["FloatingIp"] | self._deleted["FloatingIpAssociate"]
        # An OVN load balancer creates its own port, which is not in the state.
        port_ids = {
            *self._deleted["Port"],
            *(each.outputs.get("vipPortId") for each in self._deleted["LoadBalancer"].values()),
        }
        for floating_ip in self._cloud.list("network", "floatingips", "floatingips") if managed else ():
            port_id, address = floating_ip["port_id"], floating_ip["floating_ip_address"]
            if floating_ip["id"] in managed and port_id and port_id not in port_ids:
                port = self._ports.get(port_id, {}).get("name") or port_id
                message = f"the floating IP {address} is bound to the port {port}, which is not this stack's"
                yield Diagnostic(message, _RETAIN_HINT.format(setting=f"`floating_ip: {address}`"))

    def find_locked_servers(self) -> Iterator[Diagnostic]:
        for server_id in self._deleted["Instance"].keys() & self._servers.keys():
            if (server := self._servers[server_id]).get("locked"):
                yield Diagnostic(f"the server {server['name']} is locked", f"Run: openstack server unlock {server_id}")

    def find_orphaned_ports(self) -> Iterator[Diagnostic]:
        for port in self._ports.values() if self._stack_id else ():
            is_orphaned = has_ownership_tag(port, self._stack_id) and port["id"] not in self._state_ids
            if is_orphaned and port["network_id"] in self._deleted["Network"]:
                message = f"an earlier run did not finish, and the state lacks the port {port['name']}"
                yield Diagnostic(message, "Import it with `oscluster repair STACK`.")
