from typing import Any

import pulumi

from oscluster import naming
from oscluster.export.output_types import NodeOutput
from oscluster.export.outputs import derive_node_outputs
from oscluster.plan import Plan
from oscluster.plan.api_objects import Server
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.state.record import RECORD_FORMAT
from oscluster.state.record_inputs import ClusterRecordInput

from ..args import Managed
from ..component import Component
from ..dns_records import DnsRecords
from ..endpoint import Endpoint
from ..firewall import Firewall
from ..key_pair import KeyPair, KeyPairArgs, ManagedKeyPair
from ..magnum_cluster import MagnumCluster
from ..magnum_template import MagnumTemplate
from ..network import Network
from ..node import Node
from ..router import Router
from ..server_group import ServerGroup
from .adopted import AdoptedResources
from .aliases import add_rename_aliases
from .dns_args import build_dns_args
from .firewall_args import build_firewall_args
from .guard import Guard
from .magnum_args import build_cluster_args, build_template_args
from .network_args import build_endpoint_args, build_network_args, build_router_args
from .outputs import build_endpoint_output, build_magnum_output, build_network_output, resolve_node_output
from .pool_args import PoolArgsBuilder


class Cluster(Component):
    """All resources of a stack file. `plan` and `opts` come from `oscluster.engine.program.prepare()`."""

    networks: dict[str, Network]
    """The networks, by their name in the stack file."""
    router: Router | None
    """None if no network is routed."""
    firewall: Firewall | None
    """The security groups: `nodes`, and `pool-<name>` for a pool with its own rules. None if there are none."""
    key_pair: KeyPair | None
    """None if the stack has no nodes."""
    nodes: dict[str, Node]
    """The nodes by name, such as `workers-0`."""
    endpoints: dict[str, Endpoint]
    """The endpoints by name."""
    magnum: dict[str, MagnumCluster]
    """The Magnum clusters by name."""

    def __init__(self, name: str, plan: Plan, opts: pulumi.ResourceOptions | None = None) -> None:
        record, tags = plan.next_record, plan.ownership_tags
        record_input = ClusterRecordInput(
            format=RECORD_FORMAT,
            name=plan.name,
            id=record.id,
            project=record.project,
            region=record.region,
            found=dict(record.resolved_ids),
        )
        opts = add_rename_aliases(plan.previous_record, opts)
        adopted = AdoptedResources(plan)
        opts = adopted.extend_options(opts)
        super().__init__(naming.CLUSTER, name, Managed(ownership_tags=tags, record=record_input), opts)
        adopted.declare_source_groups(self)
        self.plan = plan
        self._images = {image.id: image.attributes for image in plan.inventory.listings.get(ResourceKind.IMAGE, ())}
        if record.has_digest_key:
            options = self.get_child_options(ignore_changes=["input"])
            pulumi.Stash(name, input=pulumi.Output.secret(record.digest_key), opts=options)
        self.router = None
        if plan.router:
            self.router = Router(name, build_router_args(plan.router, tags), self.get_child_options())
        self.networks = self._declare_networks()
        self.endpoints = self._declare_endpoints()
        self.key_pair = self._declare_key_pair()
        self.firewall = None
        if plan.firewall.groups:
            self.firewall = Firewall(name, build_firewall_args(plan.firewall, tags), self.get_child_options())
        self.nodes = self._declare_pools()
        adopted.declare_port_retentions(self.nodes)
        self._declare_endpoint_members()
        if plan.dns.targets:
            dns_args = build_dns_args(plan.dns, self.networks, self.nodes, self.endpoints, tags)
            DnsRecords(name, dns_args, self.get_child_options())
        self.magnum = self._declare_magnum()
        self.register_outputs({})
        Guard(self, record.protect, opts.parent if opts else None)

    async def resolve_node(self, name: str, booted_server: CloudResource[Server] | None = None) -> NodeOutput | None:
        """Return the entry of node `name` in the output `nodes`. With `booted_server`, do not wait for the provider."""
        plan = self.plan
        return await resolve_node_output(
            self.nodes[name], plan.nodes[name], self._images, plan.dns.get_name(name), booted_server
        )

    async def outputs(self) -> dict[str, Any]:
        """Return the stack outputs."""
        plan = self.plan
        # Awaiting each node here avoids the SDK's final wait, which takes quadratic time.
        nodes = {name: await self.resolve_node(name) for name in plan.nodes}
        known_nodes = {name: node for name, node in nodes.items() if node}
        outputs: dict[str, object] = dict(derive_node_outputs(plan, known_nodes))
        if len(known_nodes) < len(nodes):
            unknown = pulumi.Output.from_input(pulumi.UNKNOWN)
            outputs |= dict.fromkeys(outputs.keys() - {"stale_nodes", "primary_node"}, unknown)
        outputs["region"] = plan.next_record.region
        outputs["external_network_id"] = plan.external_network_id
        outputs["router_id"] = self.router.router_id if self.router else None
        outputs["security_group_ids"] = self.firewall.group_ids if self.firewall else {}
        outputs["networks"] = {key: build_network_output(network) for key, network in self.networks.items()}
        outputs["endpoints"] = {
            key: build_endpoint_output(endpoint, plan.endpoints[key], plan.dns.get_name(key, is_endpoint=True))
            for key, endpoint in self.endpoints.items()
        }
        if self.magnum:
            outputs["magnum"] = {
                key: build_magnum_output(cluster, plan.magnum.clusters[key]) for key, cluster in self.magnum.items()
            }
        if self.key_pair and self.key_pair.private_key is not None:
            outputs["ssh_private_key"] = self.key_pair.private_key
        return outputs

    def _get_component_name(self, key: str) -> str:
        return naming.get_component_name(self.name, key)

    def _declare_networks(self) -> dict[str, Network]:
        networks = {}
        for key, plan in self.plan.networks.items():
            name = self._get_component_name(key)
            args = build_network_args(plan, name, self.router, self.ownership_tags)
            networks[key] = Network(name, args, self.get_child_options())
        return networks

    def _declare_endpoints(self) -> dict[str, Endpoint]:
        endpoints = {}
        for key, plan in self.plan.endpoints.items():
            args = build_endpoint_args(plan, self.networks[plan.network], self.ownership_tags)
            endpoints[key] = Endpoint(self._get_component_name(key), args, self.get_child_options())
        return endpoints

    def _declare_key_pair(self) -> KeyPair | None:
        if not (plan := self.plan.key_pair):
            return None
        managed = ManagedKeyPair(pair_suffixes=plan.name_suffixes, keeps_private_key=plan.keeps_private_key)
        args = KeyPairArgs(public_key=plan.public_key, existing_name=plan.existing_name, managed=managed)
        return KeyPair(self.name, args, self.get_child_options())

    def _declare_pools(self) -> dict[str, Node]:
        builder = PoolArgsBuilder(
            cluster_name=self.name,
            ownership_tags=self.ownership_tags,
            networks=self.networks,
            endpoints=self.endpoints,
            firewall=self.firewall,
            key_name=self.key_pair.key_name if self.key_pair else None,
        )
        nodes: dict[str, Node] = {}
        for pool in self.plan.pools:
            args = builder.build_pool_args(pool, nodes)
            group = ServerGroup(self._get_component_name(pool.name), args, self.get_child_options())
            names = {node.index: node.name for node in pool.nodes}
            nodes |= {names[index]: node for index, node in group.nodes.items()}
        return nodes

    def _declare_endpoint_members(self) -> None:
        for key, endpoint in self.plan.endpoints.items():
            node_plans = (self.plan.nodes[name] for name in self.nodes)
            addresses = [
                self.nodes[node.name].address(endpoint.network)
                for node in node_plans
                if node.pool in endpoint.pools and endpoint.network in (node.existing_server or node.server).networks
            ]
            self.endpoints[key].declare_members(addresses)

    def _declare_magnum(self) -> dict[str, MagnumCluster]:
        templates, clusters = {}, {}
        for key, template in self.plan.magnum.templates.items():
            template_args = build_template_args(template, self.networks)
            templates[key] = MagnumTemplate(self._get_component_name(key), template_args, self.get_child_options())
        for key, cluster in self.plan.magnum.clusters.items():
            cluster_args = build_cluster_args(cluster, templates, self.networks)
            clusters[key] = MagnumCluster(self._get_component_name(key), cluster_args, self.get_child_options())
        return clusters
