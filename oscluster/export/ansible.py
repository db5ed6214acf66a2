"""Ansible inventories in YAML: a generic one, and one with Kubespray's groups and variables."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import yaml

from oscluster.export.hosts import Host, check_unique_names
from oscluster.export.kubespray import get_cluster_variables, get_host_variables
from oscluster.export.output_types import StackOutputs

_KUBESPRAY_GROUPS = {"master": "kube_control_plane", "worker": "kube_node", "etcd": "etcd", "bastion": "bastion"}
_KUBERNETES_GROUP = "k8s_cluster"
_BUILT_IN_GROUPS = {"all", "ungrouped"}
# Ansible passes these settings only to the first `ssh`, so the one that connects to the bastion needs them again.
# The value is one quoted part of the argument ProxyCommand, in which SSH expands `%`.
_BASTION_ARGUMENTS_VARIABLE = "oscluster_bastion_ssh_args"
_BASTION_ARGUMENTS_TEMPLATE = """\
{%- set key, checks_host_key, arguments, extra_arguments = query('ansible.builtin.config', 'private_key_file',
  'host_key_checking', 'ssh_args', 'ssh_extra_args', plugin_type='connection', plugin_name='ssh') -%}
{%- set key = ansible_ssh_private_key_file | default(ansible_private_key_file) | default(key) -%}
{{ [not checks_host_key and '-o StrictHostKeyChecking=no', key and '-i ' ~ key | quote, arguments, extra_arguments]
  | select | join(' ') | replace('%', '%%') | quote }}"""

type _Variables = dict[str, object]


class _Group(TypedDict, total=False):
    hosts: dict[str, _Variables]
    children: dict[str, _Group]


def render_inventory(hosts: Sequence[Host]) -> str:
    groups = _build_groups((host, [host.node["pool"], f"role_{host.role}", *_get_user_groups(host)]) for host in hosts)
    return _dump_inventory(hosts, {host.name: _get_variables(host) for host in hosts}, groups, {})


def render_kubespray_inventory(hosts: Sequence[Host], stacks: Sequence[StackOutputs]) -> str:
    # Kubespray uses the host name as the Kubernetes node name, and fails unless it is a lowercase DNS name.
    hosts = [replace(host, name=host.name.lower().replace("_", "-")) for host in hosts]
    check_unique_names(hosts)
    groups = {name: _Group(hosts={}) for name in ("kube_control_plane", "kube_node", "etcd")}
    groups |= _build_groups((host, _get_kubespray_groups(host)) for host in hosts)
    if not groups["etcd"]["hosts"]:
        groups["etcd"] = groups["kube_control_plane"]
    groups.setdefault(_KUBERNETES_GROUP, {})["children"] = {"kube_control_plane": {}, "kube_node": {}}
    variables_by_host = {host.name: _get_variables(host) | get_host_variables(host.node) for host in hosts}
    return _dump_inventory(hosts, variables_by_host, groups, get_cluster_variables(stacks))


def _get_kubespray_groups(host: Host) -> list[str]:
    """Return the groups of `host`. Only its role or `groups` selects a Kubespray group, never its pool's name."""
    pool_group = _sanitize_group_name(host.node["pool"])
    pool_groups = [] if pool_group in (_KUBERNETES_GROUP, *_KUBESPRAY_GROUPS.values()) else [pool_group]
    role_groups = [_KUBESPRAY_GROUPS[host.role]] if host.role in _KUBESPRAY_GROUPS else []
    return [*role_groups, *pool_groups, *_get_user_groups(host)]


def _get_user_groups(host: Host) -> list[str]:
    return host.node.get("groups") or []


def _sanitize_group_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name)


def _build_groups(memberships: Iterable[tuple[Host, list[str]]]) -> dict[str, _Group]:
    groups: dict[str, _Group] = {}
    for host, group_names in memberships:
        for name in map(_sanitize_group_name, group_names):
            if name not in _BUILT_IN_GROUPS:
                groups.setdefault(name, {"hosts": {}})["hosts"][host.name] = {}
    return groups


def _get_variables(host: Host) -> _Variables:
    node = host.node
    variables: _Variables = {
        "ansible_host": host.ssh_address,
        "ansible_user": host.ssh_user,
        "ansible_ssh_common_args": _format_ssh_arguments(host),
        # Ansible reuses connections by address, and two clusters can have the same addresses.
        "ansible_control_path": f"%(directory)s/{node['id'][:13]}",
        "oscluster_node": host.node_name,
    }
    variables |= {f"oscluster_{key}": node.get(key) for key in ("pool", "role", "zone", "floating_ip")}
    variables |= {f"oscluster_{key}": node.get(key) or {} for key in ("addresses", "labels", "volumes")}
    return {key: value for key, value in variables.items() if value is not None}


def _format_ssh_arguments(host: Host) -> str:
    """Return the route to `host`, with addresses instead of names, so that it needs no SSH config."""
    arguments = f"-o HostKeyAlias={host.node['id']}"
    if not (bastion := host.bastion):
        return f"{arguments} -o ProxyJump={host.jump_host}" if host.jump_host else arguments
    # Unlike ProxyJump, ProxyCommand can give the bastion its own options.
    options = f"-o ControlPath=none -o HostKeyAlias={bastion.node['id']}"
    route = ["-W", "[%h]:%p", *(["-J", bastion.jump_host] if bastion.jump_host else [])]
    route += [*(["-l", bastion.ssh_user] if bastion.ssh_user else []), bastion.ssh_address]
    return _Template(
        f'{arguments} -o ProxyCommand="ssh {options} "{{{{ {_BASTION_ARGUMENTS_VARIABLE} }}}}" {shlex.join(route)}"'
    )


class _Template(str):
    """A string that Ansible must evaluate."""

    __slots__ = ()


class _InventoryDumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_data(self, data: object) -> yaml.Node:
        """Tag a string with Jinja syntax as `!unsafe`, so that Ansible does not evaluate it."""
        if isinstance(data, _Template):
            return self.represent_scalar("tag:yaml.org,2002:str", str(data), style="|" if "\n" in data else None)
        if isinstance(data, str) and re.search(r"\{[{%#]|#jinja2", data):
            return self.represent_scalar("!unsafe", data, style='"')
        return super().represent_data(data)


def _dump_inventory(
    hosts: Sequence[Host],
    variables_by_host: Mapping[str, _Variables],
    groups: Mapping[str, _Group],
    shared_variables: _Variables,
) -> str:
    if any(host.bastion for host in hosts):
        shared_variables = shared_variables | {_BASTION_ARGUMENTS_VARIABLE: _Template(_BASTION_ARGUMENTS_TEMPLATE)}
    inventory = {
        "all": {
            **({"vars": shared_variables} if shared_variables else {}),
            "hosts": variables_by_host,
            "children": groups,
        }
    }
    return yaml.dump(inventory, Dumper=_InventoryDumper, sort_keys=False, width=2**30)
