"""The spec: a stack file with its defaults resolved and its pools expanded to nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address
from itertools import count, islice
from pathlib import Path
from typing import Literal

from oscluster.errors import SourceLocation
from oscluster.spec.models.networks import Endpoint, Network
from oscluster.spec.models.pools import NodeEntry, Pool, Role, Settings, infer_role
from oscluster.spec.models.stack_file import StackFile
from oscluster.spec.parsing.document import LocatedMap
from oscluster.spec.parsing.placeholders import fill_placeholders
from oscluster.spec.parsing.tree import get_location

MAX_NODES = 20_000
DEFAULT_NETWORK = "main"
DEFAULT_CIDR = "10.10.0.0/24"


@dataclass(frozen=True, kw_only=True, slots=True)
class NodeSpec:
    name: str
    pool: str
    index: int
    role: Role
    hostname: str
    networks: tuple[str, ...]
    settings: Settings
    """The node's entry under `nodes` if it has one, else its pool."""
    placeholder_values: Mapping[str, str]
    """The values of `%cluster%`, `%pool%`, `%role%`, `%index%` and `%node%`."""

    @property
    def addresses(self) -> Mapping[str, IPv4Address]:
        return self.settings.addresses if isinstance(self.settings, NodeEntry) else {}

    @property
    def replace(self) -> str | None:
        return self.settings.replace if isinstance(self.settings, NodeEntry) else None

    @property
    def path(self) -> tuple[str, str]:
        return ("nodes", self.name) if isinstance(self.settings, NodeEntry) else ("pools", self.pool)


@dataclass(frozen=True, kw_only=True)
class Spec:
    name: str
    file: StackFile
    path: Path
    tree: LocatedMap
    owner: Spec | None = None
    """The cluster that this stack joins."""

    def get_location(self, *path: str | int) -> SourceLocation:
        return get_location(self.tree, path, str(self.path))

    @cached_property
    def pools(self) -> dict[str, Pool]:
        return {name: pool for name, pool in self.file.pools.items() if pool.state == "present"}

    @cached_property
    def networks(self) -> dict[str, Network]:
        declared = self.file.networks
        if self.owner:
            declared = {name: self.owner.get_shared_network(name) for name in self.owner.networks} | declared
        elif not declared and self.file.pools:
            declared = {DEFAULT_NETWORK: Network.model_validate({"cidr": DEFAULT_CIDR})}
        return {name: network for name, network in declared.items() if network.state == "present"}

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        return {name: endpoint for name, endpoint in self.file.endpoints.items() if endpoint.state == "present"}

    @cached_property
    def nodes(self) -> dict[str, NodeSpec]:
        """The nodes by name, in pool and index order. A pool has its lowest `count` indexes that are not absent."""
        nodes = {}
        for pool_name, pool in self.pools.items():
            role, pool_networks = self.get_role(pool_name), self.get_network_names(pool)
            indexes = (index for index in count() if not self.is_absent(pool_name, index))
            for index in islice(indexes, pool.count or 0):
                name = f"{pool_name}-{index}"
                settings = self.file.nodes.get(name, pool)
                placeholder_values = {
                    "cluster": self.name,
                    "pool": pool_name,
                    "role": role,
                    "index": str(index),
                    "node": name,
                }
                networks = pool_networks if settings is pool else self.get_network_names(settings)
                hostname = fill_placeholders(settings.hostname, placeholder_values)
                nodes[name] = NodeSpec(
                    name=name,
                    pool=pool_name,
                    index=index,
                    role=role,
                    hostname=hostname,
                    networks=networks,
                    settings=settings,
                    placeholder_values=placeholder_values,
                )
        return nodes

    @cached_property
    def distinct_nodes(self) -> list[NodeSpec]:
        """The node with the highest index for each distinct `settings`, so that a pool is validated once."""
        return list({id(node.settings): node for node in self.nodes.values()}.values())

    @property
    def has_router(self) -> bool:
        return self.file.external_network != "none" or bool(self.file.router.existing)

    @property
    def has_bastion(self) -> bool:
        return any(node.role == "bastion" for node in self.distinct_nodes)

    def is_absent(self, pool: str, index: int) -> bool:
        entries = (self.file.pools.get(pool), self.file.nodes.get(f"{pool}-{index}"))
        return any(entry and entry.state == "absent" for entry in entries)

    def get_role(self, pool: str) -> Role:
        return self.file.pools[pool].role or infer_role(pool) or "other"

    def get_network_names(self, settings: Settings) -> tuple[str, ...]:
        if settings.networks is not None:
            return settings.networks
        subport_networks = settings.subport_networks
        return tuple(name for name in self.networks if name not in subport_networks)

    def get_port_networks(self, settings: Settings) -> tuple[str, ...]:
        """Return the networks on which a node with `settings` has a port: attached, or as a subport."""
        return self.get_network_names(settings) + settings.subport_networks

    def is_routed(self, name: str) -> bool:
        network = self.networks[name]
        is_requested = name == next(iter(self.networks)) if network.routed is None else network.routed
        return is_requested and self.has_router and not network.existing

    def supports_floating_ip(self, name: str) -> bool:
        """Return whether the network `name` supports floating IPs. An existing network is assumed to be routed."""
        return self.file.external_network != "none" and (self.is_routed(name) or bool(self.networks[name].existing))

    def get_gateway(self, name: str) -> IPv4Address | None:
        network = self.networks[name]
        return network.gateway or (network.cidr[1] if network.cidr and self.is_routed(name) else None)

    def get_shared_network(self, name: str) -> Network:
        """Return the network `name` as the existing network that a joining stack uses."""
        network = self.networks[name]
        existing = network.existing or f"{self.name}-{name}"
        return Network.model_construct(
            existing=existing, subnet=network.subnet, open=network.open, owner_privileges=network.owner_privileges
        )

    def get_endpoint_network(self, endpoint: Endpoint) -> str:
        return endpoint.network or self.get_network_names(self.pools[endpoint.pools[0]])[0]

    def get_endpoint_floating_ip(self, endpoint: Endpoint) -> bool | Literal["absent"] | IPv4Address:
        if endpoint.floating_ip is not None:
            return endpoint.floating_ip
        inherited = self.pools[endpoint.pools[0]].floating_ip is True
        return inherited and not endpoint.serves_etcd and self.supports_floating_ip(self.get_endpoint_network(endpoint))
