"""The cloud objects that correspond to the resources of a stack file, as the input of an adoption."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class NodeMapping:
    server_id: str
    port_ids: Mapping[str, str]
    """By the network's name in the file."""
    volume_ids: Mapping[str, str] = frozendict()
    """The data volumes by their key in the file. One with `existing` may be omitted."""


@dataclass(frozen=True, kw_only=True)
class ClusterMapping:
    """The objects that only a source can identify. Adoption finds the others from their parents."""

    nodes: Mapping[str, NodeMapping]
    """By node name, such as `workers-0`."""
    network_ids: Mapping[str, str] = frozendict()
    """By name in the file, for each network without `existing`."""
    router_id: str | None = None
    """None if the file has `router.existing`, or no routed network."""
    endpoint_ids: Mapping[str, str] = frozendict()
    """By endpoint name: the ID of the load balancer, or of a virtual IP's port."""
    owned_ids: frozenset[str] = frozenset()
    """The further objects that become the stack's, so that `pulumi destroy` deletes them.

    These are security groups whose rules the file expresses, server groups, root volumes, and the ports of load
    balancers that Octavia did not create. Other IDs are ignored.
    """
