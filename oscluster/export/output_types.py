"""The types of the stack outputs, with resolved values. Their keys are public: see docs/layouts.md.

Pulumi may omit a null or empty value from the stored outputs, so each key that can have one is `NotRequired`.
"""

from typing import NotRequired, TypedDict


class VolumeOutput(TypedDict):
    id: str
    device: str


class NodeOutput(TypedDict):
    """An entry of the output `nodes`."""

    id: str
    """The server ID."""
    hostname: str
    dns_name: NotRequired[str | None]
    """Without the final dot."""
    pool: str
    index: int
    role: str
    zone: NotRequired[str | None]
    labels: NotRequired[dict[str, str]]
    taints: NotRequired[list[str]]
    groups: NotRequired[list[str]]
    ssh_user: NotRequired[str | None]
    address: str
    """The fixed address on the node's first network."""
    peer_address: NotRequired[str]
    """The first fixed address that all other nodes reach, else `address`."""
    addresses: dict[str, str]
    """The fixed address by network name, IPv4 if the port has one."""
    ipv6_addresses: NotRequired[dict[str, str]]
    floating_ip: NotRequired[str | None]
    volumes: NotRequired[dict[str, VolumeOutput]]


class NetworkOutput(TypedDict):
    """An entry of the output `networks`."""

    id: str
    name: NotRequired[str]
    """The name in the cloud."""
    mtu: NotRequired[int | None]
    subnet_id: NotRequired[str]
    cidr: NotRequired[str]
    ipv6_subnet_id: NotRequired[str]
    ipv6_cidr: NotRequired[str]


class EndpointOutput(TypedDict):
    """An entry of the output `endpoints`."""

    address: str
    public_address: NotRequired[str | None]
    ports: NotRequired[list[int]]
    url: NotRequired[str]
    dns_name: NotRequired[str | None]
    pools: NotRequired[list[str]]
    member_ports: NotRequired[list[int]]
    """In the order of `ports`."""
    provider: NotRequired[str | None]
    """The load balancer's provider. A virtual IP has none."""


class MagnumClusterOutput(TypedDict):
    """An entry of the output `magnum`."""

    id: str
    name: str
    template_id: str
    status: NotRequired[str | None]
    api_address: NotRequired[str]
    master_addresses: NotRequired[list[str]]
    node_addresses: NotRequired[list[str]]
    node_groups: NotRequired[dict[str, str]]
    """The node group ID by name."""
    kubeconfig: NotRequired[str]


class NodeDerivedOutputs(TypedDict, total=False):
    """The stack outputs that are computed from the plan and the `NodeOutput` of each node."""

    masters_ips: list[str]
    workers_ips: list[str]
    nodes: dict[str, NodeOutput]
    primary_node: str | None
    pool_ips: dict[str, dict[str, list[str]]]
    """The fixed addresses by pool and network name."""
    hosts: str
    """Lines for /etc/hosts."""
    stale_nodes: dict[str, list[str]]
    """The stale settings by node name."""
    ssh_jump: str | None


class StackOutputs(NodeDerivedOutputs, total=False):
    """All outputs of a stack. A stack that was never deployed has none."""

    region: str
    external_network_id: str | None
    router_id: str | None
    security_group_ids: dict[str, str]
    """By the group's name, without the cluster's."""
    networks: dict[str, NetworkOutput]
    endpoints: dict[str, EndpointOutput]
    magnum: dict[str, MagnumClusterOutput]
    ssh_private_key: str
