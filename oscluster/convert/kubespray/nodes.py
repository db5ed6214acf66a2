"""Read the settings of Kubespray's nodes, with the precedence of its Terraform module."""

from typing import Literal, NamedTuple

from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import NodeConfig, VolumeConfig, drop_empty_values
from oscluster.convert.kubespray.networking import read_ingress_rules

type NodeType = Literal["bastion", "etcd", "master", "node", "gfs"]

KUBERNETES_TYPES = ("master", "node")
FLAVOR_VARIABLES = {"master": "flavor_k8s_master", "node": "flavor_k8s_node", "gfs": "flavor_gfs_node"}
MASTER_IMAGE_VARIABLES = ("image_master_uuid", "image_uuid", "image_master", "image")
IMAGE_VARIABLES = {  # In order of precedence.
    "bastion": ("image_uuid", "image"),
    "etcd": MASTER_IMAGE_VARIABLES,
    "master": MASTER_IMAGE_VARIABLES,
    "node": ("image_uuid", "image"),
    "gfs": ("image_gfs_uuid", "image_uuid", "image_gfs", "image"),
}


class Node(NamedTuple):
    config: NodeConfig
    runs_etcd: bool
    server_group: str | None = None
    """A key of `additional_server_groups`."""


def read_type_settings(variables: SourceMap, node_type: NodeType) -> NodeConfig:
    """Return the settings of all nodes of `node_type`, except the root volume, which a node can disable."""
    settings = NodeConfig(
        image=variables.get_string(*IMAGE_VARIABLES[node_type]),
        flavor=variables.get_string(FLAVOR_VARIABLES.get(node_type, f"flavor_{node_type}")),
        zones=_read_zones(variables, node_type),
    )
    if node_type in (*KUBERNETES_TYPES, "etcd"):
        default_policy = "anti-affinity" if variables.get_boolean("use_server_groups") else None
        settings["affinity"] = variables.get_string(f"{node_type}_server_group_policy") or default_policy
    if node_type in KUBERNETES_TYPES:
        settings["groups"] = _read_groups(variables, f"supplementary_{node_type}_groups")
    if node_type == "gfs" and (ssh_user := variables.get_string("ssh_user_gfs")) != variables.get("ssh_user"):
        settings["ssh_user"] = ssh_user
    settings["ingress"] = read_ingress_rules(variables, "worker" if node_type == "node" else node_type)
    return drop_empty_values(settings)


def read_root_volume(variables: SourceMap, node_type: NodeType, node: SourceMap | None = None) -> NodeConfig:
    """Return the `root_volume` of `node_type`, with the overrides of the named `node`. Size 0 is the local disk."""
    size = variables.get_integer(f"{node_type}_root_volume_size_in_gb")
    if node and (node_size := node.get_integer("root_volume_size_in_gb")) is not None:
        size = node_size
    if not size:
        return {}
    volume_type = variables.get_string(f"{node_type}_volume_type") if node_type in KUBERNETES_TYPES else None
    if node:
        volume_type = node.get_string("volume_type") or volume_type
    return {"root_volume": drop_empty_values(VolumeConfig(size_gb=size, type=volume_type))}


def read_named_nodes(variables: SourceMap, node_type: NodeType, *, has_count: bool) -> list[Node]:
    """Return the nodes in the `k8s_masters` or `k8s_nodes` map. Kubespray ignores the map if `has_count` is true."""
    key = f"k8s_{node_type}s"
    node_maps = variables.get_map(key)
    if node_maps and has_count:
        message = f"Kubespray reads this map only if each `number_of_{key}*` is 0"
        variables.notes.add_omission(message, variables.get_location(key))
        return []
    return [_read_named_node(variables, node_type, name, node_maps.get_map(name)) for name in node_maps]


def _read_named_node(variables: SourceMap, node_type: NodeType, name: str, source: SourceMap) -> Node:
    is_master, server_group = node_type == "master", None
    config = NodeConfig(
        hostname=f"%cluster%-k8s-{name}" if is_master else f"%cluster%-k8s-node-{name}",
        flavor=source.get_string("flavor"),
        image=source.get_string("image_id"),
        zones=source.get_strings("az"),
    )
    if source.get_boolean("floating_ip"):
        config["floating_ip"] = source.get_string("reserved_floating_ip") or True
    config |= read_root_volume(variables, node_type, source)
    if not is_master:
        if server_group := source.get_string("server_group"):
            group = variables.get_map("additional_server_groups").get_map(server_group)
            config["affinity"] = group.get_string("policy")
            if not config["affinity"]:
                message = "a server group that has no policy in `additional_server_groups`"
                source.notes.add_omission(message, source.get_location("server_group"))
        if extra_groups := _read_groups(source, "extra_groups"):
            config["groups"] = _read_groups(variables, "supplementary_node_groups") + extra_groups
    runs_etcd = is_master and source.get_boolean("etcd") is not False
    source.report_unread_keys(f"node `{name}`")
    return Node(drop_empty_values(config), runs_etcd, server_group)


def _read_zones(variables: SourceMap, node_type: NodeType) -> list[str]:
    if node_type == "bastion":
        return []
    if node_type == "node" and (zones := variables.get_strings("az_list_node")):
        return zones
    zones = variables.get_strings("az_list")
    if node_type == "node" and zones and not variables.get("k8s_nodes"):
        message = "the workers use `az_list`; Kubespray's default is `nova`"
        variables.notes.add_assumption(message, variables.get_location("az_list_node"))
    return zones


def _read_groups(source: SourceMap, key: str) -> list[str]:
    return (source.get_string(key) or "").replace(",", " ").split()
