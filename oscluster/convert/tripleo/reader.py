"""Convert TripleO role, network, environment and bare-metal deployment files."""

import re
from pathlib import Path

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.pools import add_pool
from oscluster.convert.common.stack_config import SshConfig, StackConfig, drop_empty_values, normalize_name
from oscluster.convert.tripleo.endpoints import read_endpoints
from oscluster.convert.tripleo.networks import CTLPLANE, NetworkReader
from oscluster.convert.tripleo.overcloud import Overcloud, read_overcloud
from oscluster.convert.tripleo.roles import DEFAULT_ROLE_NETWORKS, RoleReader

ROLE_NAME_PATTERN = re.compile(
    r"Controller|Compute|Networker|Database|Messaging|Telemetry|Ceph(All|File|Object)|\w*Storage$"
)


def read_tripleo(paths: list[Path], notes: NoteCollector) -> StackConfig:
    overcloud = read_overcloud(paths, notes)
    parameters, networks = overcloud.parameters, NetworkReader(overcloud)
    stack = StackConfig(pools={}, nodes={}, endpoints={}, networks=networks.configs)
    primary_pool_name = ""
    for name in _list_role_names(overcloud):
        role = RoleReader(name, overcloud, networks)
        if role.node_count or parameters.keys() & {f"{name}Count", f"Overcloud{name}Flavor"}:
            pool_name = normalize_name(name, stack["pools"])
            add_pool(stack, pool_name, role.read_pool(pool_name), role.read_nodes())
            role.report_unread_keys()
            if not primary_pool_name or {"primary", "controller"} <= set(role.tags):
                primary_pool_name = pool_name
        elif name in overcloud.roles | overcloud.deployments:
            notes.add_omission(f"role `{name}`, which has no nodes", role.location)
    if primary_pool_name:
        stack["endpoints"] = read_endpoints(overcloud, networks, primary_pool_name, stack["pools"][primary_pool_name])
    networks.assign_missing_cidrs(_get_sample_addresses(stack))
    for name in {pool["networks"][0] for pool in stack["pools"].values()} - {CTLPLANE}:
        networks.configs[name]["routed"] = True
    stack["ssh"] = drop_empty_values(SshConfig(existing_keypair=parameters.get_string("KeyName")))
    parameters.get_map("HostnameMap").report_unread_keys("`HostnameMap`, matching no role's hostname format")
    parameters.report_unread_keys()
    return drop_empty_values(stack)


def _get_sample_addresses(stack: StackConfig) -> dict[str, str]:
    """Return one fixed address for each network of `stack` that has any."""
    endpoints = stack["endpoints"].values()
    addresses = {endpoint["network"]: address for endpoint in endpoints if (address := endpoint.get("address"))}
    return addresses | {**node.get("addresses", {}) for node in stack["nodes"].values()}


def _list_role_names(overcloud: Overcloud) -> list[str]:
    """Return the defined or default roles. Without a roles file, `<Role>Count` parameters add more."""
    parameters = overcloud.parameters
    names = list(overcloud.roles | overcloud.deployments or DEFAULT_ROLE_NETWORKS)
    for name in [key.removesuffix("Count") for key in parameters if key.endswith("Count")]:
        has_role_parameters = parameters.keys() & {f"Overcloud{name}Flavor", f"{name}HostnameFormat"}
        if not name or name in names or not (ROLE_NAME_PATTERN.match(name) or has_role_parameters):
            continue
        location = parameters.get_location(f"{name}Count")
        if overcloud.roles:
            parameters.mark_read(f"{name}Count")
            parameters.notes.add_omission(f"the roles file has no role `{name}`", location)
        else:
            parameters.notes.add_assumption(f"a role `{name}`, because there is no roles file", location)
            names.append(name)
    return names
