"""Type tokens and logical names. They are part of URNs, so a change would replace existing resources.

A component is named `<cluster>-<name in the stack file>`, and its children append `.<suffix>`.
"""

from dataclasses import dataclass

CLUSTER = "oscluster:index:Cluster"
GUARD = "oscluster:index:Guard"
STACK_GUARD = "oscluster:index:StackGuard"
ROUTER = "oscluster:index:Router"
NETWORK = "oscluster:index:Network"
SUBNET = "oscluster:index:Subnet"
KEY_PAIR = "oscluster:index:KeyPair"
FIREWALL = "oscluster:index:Firewall"
SERVER_GROUP = "oscluster:index:ServerGroup"
NODE = "oscluster:index:Node"
ENDPOINT = "oscluster:index:Endpoint"
DNS_RECORDS = "oscluster:index:DnsRecords"
MAGNUM_TEMPLATE = "oscluster:index:MagnumTemplate"
MAGNUM_CLUSTER = "oscluster:index:MagnumCluster"
MAGNUM_NODE_GROUP = "oscluster:index:MagnumNodeGroup"

# The only stored input of a component. `oscluster.state.record_inputs` has its types.
RECORD_INPUT = "record"


def get_component_name(cluster: str, name: str) -> str:
    return f"{cluster}-{name}"


def get_child_name(parent: str, *suffixes: object) -> str:
    return ".".join([parent, *map(str, suffixes)])


def get_nested_name(cluster: str, component: str, *suffixes: object) -> str:
    """Return the logical name of a child of the component that the stack file names `component`."""
    return get_child_name(get_component_name(cluster, component), *suffixes)


def get_child_suffix(name: str, parent: str) -> str:
    return name[len(parent) + 1 :]


# Server metadata that is written once, at boot.
DIGESTS_KEY = "oscluster:built"
NETWORKS_KEY = "oscluster:networks"
STACK_ID_KEY = "oscluster:stack"


@dataclass(frozen=True)
class OwnershipTags:
    """The description and tags that identify the resources of a stack."""

    stack_id: str = ""
    tags: tuple[str, ...] = ()

    @property
    def description(self) -> str | None:
        return f"oscluster:{self.stack_id}" if self.stack_id else None
