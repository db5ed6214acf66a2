"""Convert Kubespray's node counts and node maps to pools."""

from collections import defaultdict

from oscluster.convert.common.pools import (
    NodesByIndex,
    add_pool,
    build_pool,
    check_node_count,
    report_split_server_group,
    split_shared_settings,
)
from oscluster.convert.common.source_map import SourceMap, Unresolved
from oscluster.convert.common.stack_config import MissingValue, NodeConfig, StackConfig, normalize_name
from oscluster.convert.kubespray.nodes import Node, read_named_nodes, read_root_volume, read_type_settings

type NodeCounts = dict[str, int | MissingValue]

DEFAULT_COUNTS = {  # Kubespray's default for each `number_of_<suffix>`, by suffix.
    "bastions": 1,
    "etcd": 2,
    "k8s_masters": 2,
    "k8s_masters_no_etcd": 2,
    "k8s_masters_no_floating_ip": 2,
    "k8s_masters_no_floating_ip_no_etcd": 2,
    "k8s_nodes": 1,
    "k8s_nodes_no_floating_ip": 1,
    "gfs_nodes_no_floating_ip": 0,
}
DEFAULT_GLUSTER_VOLUME_GB = 75


def add_pools(stack: StackConfig, variables: SourceMap) -> None:
    """Add the pools that `variables` define to `stack`."""
    counts = {suffix: _read_count(variables, suffix) for suffix in DEFAULT_COUNTS}
    if count := counts["bastions"]:
        settings = read_type_settings(variables, "bastion") | read_root_volume(variables, "bastion")
        pool = build_pool("bastion", count, settings, {"floating_ip": True})
        add_pool(stack, "bastion", pool, _read_reserved_ips(variables, "bastion_fips"))
    if count := counts["etcd"]:
        settings = read_type_settings(variables, "etcd") | read_root_volume(variables, "etcd")
        add_pool(stack, "etcd", build_pool("etcd", count, settings))
    _add_master_pool(stack, variables, counts)
    _add_worker_pools(stack, variables, counts)
    if count := counts["gfs_nodes_no_floating_ip"]:
        _add_gluster_pool(stack, variables, count)


def _read_count(variables: SourceMap, suffix: str) -> int | MissingValue:
    key = f"number_of_{suffix}"
    if (count := variables.get_integer(key)) is not None:
        return check_node_count(count, variables.get_location(key))
    if isinstance(variables.get(key), Unresolved):
        return MissingValue(1)
    if DEFAULT_COUNTS[suffix]:
        message = f"0, because the variable is unset; Kubespray's default is {DEFAULT_COUNTS[suffix]}"
        variables.notes.add_assumption(message, variables.get_location(key))
    return 0


def _add_master_pool(stack: StackConfig, variables: SourceMap, counts: NodeCounts) -> None:
    """Add all masters as one pool, so that they share a server group and a load balancer, as in Kubespray."""
    master_counts = {suffix: count for suffix, count in counts.items() if suffix.startswith("k8s_masters")}
    masters: list[Node] = []
    for suffix, count in master_counts.items():
        if count:
            config = read_root_volume(variables, "master")
            if "no_floating_ip" not in suffix:
                config |= _read_floating_ip(variables, suffix, config)
            runs_etcd = "no_etcd" not in suffix
            masters += [Node(config.copy(), runs_etcd) for _ in range(count if isinstance(count, int) else 1)]
    if not (masters := read_named_nodes(variables, "master", has_count=bool(masters)) or masters):
        return
    settings = read_type_settings(variables, "master")
    for node, runs_etcd, _ in masters:
        if runs_etcd and "etcd" in stack["pools"]:
            node["groups"] = [*node.get("groups", settings.get("groups", [])), "etcd"]
        elif not runs_etcd and "etcd" not in stack["pools"]:
            location = variables.get_location("number_of_k8s_masters_no_etcd")
            variables.notes.add_omission("the exclusion of masters from etcd", location)
    nodes = dict(enumerate(master.config for master in masters))
    for index, reserved_ip in _read_reserved_ips(variables, "k8s_master_fips").items():
        if index in nodes and nodes[index].get("floating_ip"):
            nodes[index] |= reserved_ip
    shared_settings, node_overrides = split_shared_settings(nodes)
    is_count_missing = any(isinstance(count, MissingValue) for count in master_counts.values())
    pool_count = MissingValue(len(nodes)) if is_count_missing else len(nodes)
    add_pool(stack, "masters", build_pool("master", pool_count, settings, shared_settings), node_overrides)


def _add_worker_pools(stack: StackConfig, variables: SourceMap, counts: NodeCounts) -> None:
    public_count, private_count = counts["k8s_nodes"], counts["k8s_nodes_no_floating_ip"]
    workers = read_named_nodes(variables, "node", has_count=bool(public_count or private_count))
    if not (workers or public_count or private_count):
        return
    settings = read_type_settings(variables, "node")
    configs_by_server_group: dict[str | None, list[NodeConfig]] = defaultdict(list)
    for worker in workers:
        configs_by_server_group[worker.server_group].append(worker.config)
    for server_group, configs in configs_by_server_group.items():
        name = f"workers-{server_group}" if server_group and len(configs_by_server_group) > 1 else "workers"
        shared_settings, node_overrides = split_shared_settings(dict(enumerate(configs)))
        pool = build_pool("worker", len(configs), settings, shared_settings)
        add_pool(stack, normalize_name(name, stack["pools"]), pool, node_overrides)
    settings |= read_root_volume(variables, "node")
    if public_count:
        floating_ip = _read_floating_ip(variables, "k8s_nodes", settings)
        add_pool(stack, "workers", build_pool("worker", public_count, settings, floating_ip))
    if private_count:
        name = "private-workers" if public_count else "workers"
        add_pool(stack, name, build_pool("worker", private_count, settings))
    if public_count and private_count and "affinity" in settings:
        location = variables.get_location("node_server_group_policy")
        report_split_server_group(["workers", "private-workers"], location, variables.notes)


def _add_gluster_pool(stack: StackConfig, variables: SourceMap, count: int | MissingValue) -> None:
    pool = build_pool("other", count, read_type_settings(variables, "gfs"), read_root_volume(variables, "gfs"))
    if "root_volume" not in pool:  # Otherwise Kubespray creates no data volume.
        if (volume_size := variables.get_integer("gfs_volume_size_in_gb")) is None:
            message = f"{DEFAULT_GLUSTER_VOLUME_GB} GB, Kubespray's default"
            variables.notes.add_assumption(message, variables.get_location("gfs_volume_size_in_gb"))
        pool["volumes"] = {"gluster": {"size_gb": volume_size or DEFAULT_GLUSTER_VOLUME_GB}}
    pool["groups"] = ["gfs-cluster", "network-storage"]
    add_pool(stack, "gluster", pool)


def _read_floating_ip(variables: SourceMap, suffix: str, config: NodeConfig) -> NodeConfig:
    """Return the `floating_ip` of the nodes that `number_of_<suffix>` counts, which have `config`."""
    if "root_volume" in config and suffix in ("k8s_nodes", "k8s_masters_no_etcd"):
        message = "the floating IPs, which Kubespray does not associate with these nodes if they have a root volume"
        variables.notes.add_omission(message, variables.get_location(f"number_of_{suffix}"))
        return {}
    return {"floating_ip": True}


def _read_reserved_ips(variables: SourceMap, key: str) -> NodesByIndex:
    return {index: {"floating_ip": address} for index, address in enumerate(variables.get_strings(key))}
