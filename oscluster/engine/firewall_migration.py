"""Move ports between security groups without dropping traffic that both the old and the new file allow.

The provider replaces all groups of a port in one request. If the ports of an isolated pool moved that way, the first
would drop its peers, which are not yet in the group that it admits. So each port first gains its new groups.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import pulumi

from oscluster import naming
from oscluster.engine.delays import add_delay, list_failed_resources
from oscluster.engine.threads import run_in_thread
from oscluster.errors import OsclusterError
from oscluster.plan import Plan
from oscluster.plan.drift.default_egress import is_default_egress
from oscluster.plan.drift.model import ApiRequest
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.plans import PortPlan
from oscluster.state.firewall_rules import get_member_pool
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.operations.drift import send_request

MAX_CONCURRENCY = 8


class FirewallMigration:
    """A transformation for the `Cluster` that delays the ports whose groups change until all rules exist."""

    def __init__(self, plan: Plan, cloud: OpenStackClient) -> None:
        self._plan, self._cloud = plan, cloud
        self._resources: dict[str, pulumi.CustomResource] = {}
        """The security groups and rules, by logical name."""
        self._delayed_ports: set[str] = set()
        self._moved_ports: dict[str, PortPlan] = {}
        """By ID."""
        has_member_groups = any(map(get_member_pool, {*plan.firewall.groups, *plan.previous_record.security_groups}))
        for node in plan.nodes.values():
            for network, port in node.ports.items():
                # With member groups, a new server needs the egress rules at boot, for DHCP.
                if port.groups and port.writes_groups and (has_member_groups or not port.is_new):
                    self._delayed_ports.add(
                        naming.get_child_name(naming.get_component_name(plan.name, node.name), network)
                    )
                    if has_member_groups and not port.is_new:
                        self._moved_ports[plan.previous_record.nodes[node.name].ports[network].id] = port

    def __call__(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        kind = args.type_.rpartition(":")[2]
        if kind in ("SecGroup", "SecGroupRule") and isinstance(args.resource, pulumi.CustomResource):
            self._resources[args.name] = args.resource
            self._migration  # noqa: B018 - the access starts the task
        elif kind == "Port" and args.name in self._delayed_ports:
            return add_delay(args, self._migration)
        return None

    @cached_property
    def _migration(self) -> pulumi.Output[list[pulumi.Resource]]:
        return pulumi.Output.from_input(self._migrate())

    async def _migrate(self) -> list[pulumi.Resource]:
        """Return the groups and rules that were not created, so that the engine skips the dependent ports."""
        if not self._delayed_ports and not self._plan.firewall.groups_without_defaults:
            return []
        if failed_resources := await list_failed_resources(self._resources.values()):
            return failed_resources
        group_ids = {
            group: str(await self._resources[naming.get_child_name(self._plan.name, group)].id.future())
            for group in self._plan.firewall.groups
        }
        try:
            await run_in_thread(self._send_requests, group_ids)
        except OsclusterError as error:
            raise pulumi.RunError(f"cannot apply the network policy:\n{error}") from None
        return []

    def _send_requests(self, group_ids: dict[str, str]) -> None:
        with ThreadPoolExecutor(MAX_CONCURRENCY) as executor:
            list(executor.map(lambda port_id: self._add_groups(port_id, group_ids), self._moved_ports))
        # Each port of these groups now has its egress rules in its member group.
        restricted_ids = {group_ids[group] for group in self._plan.firewall.groups_without_defaults}
        for group in self._plan.inventory.listings.get(ResourceKind.SECURITY_GROUP, ()):
            for rule in group.attributes["security_group_rules"] if group.id in restricted_ids else ():
                if is_default_egress(rule) and rule["id"] not in self._plan.previous_record.ids:
                    send_request(self._cloud, ApiRequest("DELETE", "network", f"security-group-rules/{rule['id']}"))

    def _add_groups(self, port_id: str, group_ids: dict[str, str]) -> None:
        port = self._cloud.get("network", f"ports/{port_id}")["port"]
        actual = set(port["security_groups"])
        desired = {group_ids[group] for group in self._moved_ports[port_id].groups}
        # Without port security, the port accepts all traffic, and Neutron rejects groups.
        if port.get("port_security_enabled", True) and not desired <= actual:
            body = {"port": {"security_groups": sorted(actual | desired)}}
            self._cloud.request("PUT", "network", f"ports/{port_id}", body)
