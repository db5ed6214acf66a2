"""Fixed and floating addresses of nodes and endpoints. An assigned address is immutable."""

from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Literal

from oscluster.plan.api_objects import FloatingIp, Port
from oscluster.plan.checks.routing import check_floating_ip_route
from oscluster.plan.checks.transfers import find_foreign_port
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resources.plans import FloatingIpPlan, NetworkPlan, PortPlan
from oscluster.spec.parsing.tree import KeyPath
from oscluster.state.record import FloatingIpRecord, PortRecord

# Offline, the record lacks the addresses that the cloud allocated.
_UNKNOWN_ADDRESS = "an automatically allocated address"
_UNKNOWN_ADDRESS_HINT = " If the allocated address equals the new value, `pulumi up` accepts the edit."


class AddressPlanner:
    """Plans addresses, and checks them against those that the record or the cloud has assigned."""

    def __init__(
        self, context: PlanContext, networks: Mapping[str, NetworkPlan], external_network: CloudResource | None
    ) -> None:
        self.context, self.networks, self.external_network = context, networks, external_network
        nodes, endpoints = context.record.nodes.items(), context.record.endpoints.items()
        ports = [(network, port, name) for name, node in nodes for network, port in node.ports.items()]
        ports += [(endpoint.immutable_settings["network"], endpoint.port, name) for name, endpoint in endpoints]
        floating_ips = {name: node.floating_ip for name, node in nodes}
        floating_ips |= {f"the endpoint {name}": endpoint.floating_ip for name, endpoint in endpoints}
        self._fixed_ip_owners = {(network, port.address): name for network, port, name in ports if port.address}
        self._floating_ip_owners = {ip.address: name for name, ip in floating_ips.items() if ip}

    def plan_fixed_address(
        self, path: KeyPath, network: str, desired: IPv4Address | None, previous: PortRecord | None
    ) -> str | None:
        """Return `desired` as a string. It must be available on `network`, or be the address of `previous`."""
        if desired is None:
            return None
        address, owner = str(desired), path[1]
        if not previous or self._is_readdressed(network, previous):
            self._check_address_available(path, self.networks[network], desired)
        elif previous.address != address:
            message = f"the address of {owner} cannot change from {previous.address or _UNKNOWN_ADDRESS} to {address}"
            hint = f"Restore the address, or mark {owner} `state: absent` and assign it to a new node or endpoint."
            self.context.add_error(path, message, hint + ("" if previous.address else _UNKNOWN_ADDRESS_HINT))
        return address

    def _is_readdressed(self, network: str, previous: PortRecord) -> bool:
        """Return whether the port `previous` moves to a new subnet of `network`."""
        plan = self.networks[network]
        is_replaceable = any(subnet.is_replaceable for subnet in plan.subnets)
        return is_replaceable and bool(previous.address) and IPv4Address(previous.address) not in plan.ipv4_cidrs[0]

    def _check_address_available(self, path: KeyPath, network: NetworkPlan, address: IPv4Address) -> None:
        context, cidrs = self.context, network.ipv4_cidrs
        if cidrs and not any(address in cidr for cidr in cidrs):
            message = f"{address} is outside {', '.join(map(str, cidrs))}"
            context.add_error(path, message, "Choose an address of the subnet.")
        elif str(address) in [subnet.gateway for subnet in network.subnets]:
            context.add_error(path, f"{address} is the gateway of {network.name}", "Choose another address.")
        elif owner := self._fixed_ip_owners.get((network.name, str(address))):
            hint = f"Creates run before deletes. Choose another address, or remove {owner} in a separate `pulumi up`."
            context.add_error(path, f"{address} is still assigned to {owner}", hint)
        elif port := self._find_port_by_address(network, str(address)):
            message = f"{address} is assigned to the port {port.id} ({port.name or port.attributes['device_owner']})"
            context.add_error(path, message, "Choose another address.")

    def _find_port_by_address(self, network: NetworkPlan, address: str) -> CloudResource[Port] | None:
        network_ids = {network.existing_id} if network.existing_id else self.context.record.ids
        for port in self.context.list_resources(ResourceKind.PORT) or ():
            is_on_network = port.attributes["network_id"] in network_ids
            if is_on_network and any(ip["ip_address"] == address for ip in port.attributes["fixed_ips"]):
                return port
        return None

    def plan_floating_ip(
        self,
        path: KeyPath,
        owner: str,
        network: str,
        desired: bool | Literal["absent"] | IPv4Address,
        previous: FloatingIpRecord | None,
        port: PortPlan | None = None,
    ) -> FloatingIpPlan | None:
        """Return the plan for the `floating_ip` value `desired`. Messages name the node or endpoint as `owner`.

        `port` is given for a node, whose port can override the network's port security.
        """
        if desired is False and previous:
            hint = "Restore `floating_ip`, or write `floating_ip: absent` to release the address."
            self.context.add_error(path, f"{owner} would lose its floating IP", hint)
        if desired is False or desired == "absent":
            return None
        assert self.external_network
        self._check_port_security(path, network, port)
        address = None if desired is True else str(desired)
        if not previous:
            reserved = self._find_available_floating_ip(path, address) if address else None
            external_network_id = reserved.attributes.get("floating_network_id") if reserved else None
            check_floating_ip_route(
                self.context, path, self.networks[network], external_network_id or self.external_network.id
            )
            return FloatingIpPlan(network=self.external_network.name, address=address, is_existing=bool(address))
        self._check_floating_ip_unchanged(path, owner, address, previous)
        if port_id := find_foreign_port(self.context, previous):
            message = (
                f"the floating IP {previous.address} is bound to the port {port_id} outside this stack, and stays bound"
            )
            edit = "" if address else f"write `floating_ip: {previous.address}` for {owner} and run `pulumi up`, then "
            self.context.add_warning(path, message, f"To remove it from this stack, {edit}write `floating_ip: absent`.")
        return FloatingIpPlan(
            network=self.external_network.name,
            address=address,
            is_existing=previous.is_existing,
            is_transferred=bool(port_id),
            omits_association=bool(port_id) and not previous.has_association,
        )

    def _check_port_security(self, path: KeyPath, network: str, port: PortPlan | None) -> None:
        has_network_security = self.networks[network].port_security is not False
        if not (port.has_firewall if port else has_network_security) and not self.context.spec.networks[network].open:
            reason = "where its port has no firewall" if has_network_security else "which has no port security"
            message = f"a floating IP on {network}, {reason}, accepts all traffic"
            hint = f"Enable `port_security`, or confirm with `open: true` under networks.{network}."
            self.context.add_error(path, message, hint)

    def _check_floating_ip_unchanged(
        self, path: KeyPath, owner: str, address: str | None, previous: FloatingIpRecord
    ) -> None:
        was_reserved = previous.is_existing or previous.retained
        if (address and address != previous.address) or (was_reserved and not address):
            old, new = previous.address or _UNKNOWN_ADDRESS, address or "a new address"
            hint = "Restore `floating_ip`, or first run `pulumi up` with `floating_ip: absent`."
            hint += "" if previous.address else _UNKNOWN_ADDRESS_HINT
            self.context.add_error(path, f"the floating IP of {owner} cannot change from {old} to {new}", hint)

    def _find_available_floating_ip(self, path: KeyPath, address: str) -> CloudResource[FloatingIp] | None:
        """Return the floating IP `address`, and report an error if it is assigned or does not exist."""
        if owner := self._floating_ip_owners.get(address):
            hint = (
                f"First run `pulumi up` with `floating_ip: {address}` for {owner}, which reserves the address, "
                "then with `floating_ip: absent`."
            )
            self.context.add_error(path, f"{address} is still assigned to {owner}", hint)
            return None
        floating_ip = self.context.find_resource(ResourceKind.FLOATING_IP, address, path)
        if floating_ip and (port_id := floating_ip.attributes.get("port_id")):
            hint = (
                f"If another stack manages it, run `pulumi up` there with `floating_ip: {address}`, "
                f"then with `floating_ip: absent`.\nOtherwise: openstack floating ip unset --port {address}"
            )
            self.context.add_error(path, f"{address} is bound to the port {port_id}", hint)
        return floating_ip
