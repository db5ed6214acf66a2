"""Stack files for any node count, in two layouts: one of constant length, and one that grows with the node count."""

from ipaddress import IPv4Address

from . import cluster
from .cluster import Pool, StackFile
from .results import FEW_POOLS, MANY_POOLS

POOL_SIZE = 20
NODES_PER_OVERRIDE = 4
POOLS_PER_ENDPOINT = 10
USER_DATA = """\
#cloud-config
hostname: "%cluster%-%node%"
write_files:
  - path: /etc/node.env
    content: |
      ROLE=%role%
      INDEX=%index%
      ADDRESS=%address:k8s%
      API=%endpoint:api%
      CHANNEL=%var:channel%
"""


def build_few_pools(node_count: int) -> StackFile:
    master_count, remaining_count = cluster.split_node_count(node_count)
    return {
        "ssh": {"allow_from": cluster.SSH_SOURCE_CIDR},
        "networks": {"k8s": {"cidr": "10.10.0.0/16"}, "data": {"cidr": "10.11.0.0/16"}},
        "defaults": {"image": cluster.IMAGE, "flavor": cluster.FLAVOR, "zones": cluster.ZONES},
        "pools": {
            "masters": {"count": master_count, "floating_ip": True},
            "storage": {"role": "other", "count": remaining_count // 4},
            "workers": {"count": remaining_count - remaining_count // 4},
        },
    }


def build_many_pools(node_count: int) -> StackFile:
    master_count, remaining_count = cluster.split_node_count(node_count)
    pools: dict[str, Pool] = {
        "masters": {"count": master_count, "floating_ip": True, "volumes": {"etcd": {"size_gb": 20}}}
    }
    endpoints: dict[str, object] = {"api": {"pool": "masters", "ports": 6443, "allow_from": cluster.SSH_SOURCE_CIDR}}
    node_overrides: dict[str, object] = {}
    for pool_index, offset in enumerate(range(0, remaining_count, POOL_SIZE)):
        name, count = f"team{pool_index}", min(POOL_SIZE, remaining_count - offset)
        pools[name] = {
            "role": "worker",
            "count": count,
            "user_data": USER_DATA,
            "vars": {"channel": f"ring-{pool_index % 3}"},
            "metadata": {"team": name, "slot": "%index%"},
            "volumes": {"scratch": {"size_gb": 10 + pool_index % 90}},
            "ingress": [{"ports": 30000 + pool_index, "allow_from": cluster.SSH_SOURCE_CIDR}],
        }
        if pool_index % POOLS_PER_ENDPOINT == 0:
            endpoints[f"web{pool_index}"] = {"pool": name, "ports": "443:30443"}
        for index in range(0, count, NODES_PER_OVERRIDE):
            node_overrides[f"{name}-{index}"] = {
                "addresses": {"data": str(IPv4Address("10.11.1.0") + offset + index)},
                "labels": {"rack": f"r{(offset + index) // 40}"},
                "flavor": "m1.large",
            }
    return build_few_pools(node_count) | {"pools": pools, "endpoints": endpoints, "nodes": node_overrides}


STACK_FILE_BUILDERS = {FEW_POOLS: build_few_pools, MANY_POOLS: build_many_pools}


def edit_stack_file(stack_file: StackFile) -> StackFile:
    """Return a copy that affects every node: it has a different image, and one more node in the last pool."""
    name, pool = list(stack_file["pools"].items())[-1]
    return stack_file | {
        "defaults": stack_file["defaults"] | {"image": "debian-13"},
        "pools": stack_file["pools"] | {name: pool | {"count": pool["count"] + 1}},
    }


def build_heat_template(stack_file: StackFile) -> dict[str, object]:
    """Return a Heat template with the pools of `stack_file`, as input for `oscluster convert`."""
    network = {"get_resource": "net"}
    resources: dict[str, object] = {
        "net": {"type": "OS::Neutron::Net"},
        "subnet": {"type": "OS::Neutron::Subnet", "properties": {"network": network, "cidr": "10.10.0.0/16"}},
    }
    for name, pool in stack_file["pools"].items():
        server = {"name": f"{name}-%index%", "image": cluster.IMAGE, "flavor": cluster.FLAVOR}
        member = {"type": "OS::Nova::Server", "properties": server | {"networks": [{"network": network}]}}
        group = {"count": pool["count"], "resource_def": member}
        resources[name] = {"type": "OS::Heat::ResourceGroup", "properties": group}
    return {"heat_template_version": "queens", "resources": resources}
