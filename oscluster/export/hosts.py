"""Conversion of stack outputs to hosts, each with its SSH route."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.export.output_types import NodeOutput, StackOutputs
from oscluster.formatting import format_value

# SSH, Ansible and /etc/hosts parse a match as one literal token: not an option, pattern, range, comment or template.
_TOKEN_PATTERN = re.compile(r"\w[\w.@-]*")
_ADDRESS_PATTERN = re.compile(r"[0-9a-fA-F:.]+")
_JUMP_HOST_PATTERN = re.compile(r"\w[\w.@:,\[\]-]*|\[[\w.@:,\[\]-]*")


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    node_name: str
    node: NodeOutput
    ssh_address: str
    addresses_by_network_id: Mapping[str, str]
    jump_host: str | None = None
    bastion: Host | None = None
    """If it is set, `jump_host` is None, and the bastion's `jump_host` applies."""

    @property
    def role(self) -> str:
        return self.node["role"]

    @property
    def ssh_user(self) -> str | None:
        return self.node.get("ssh_user")


def read_hosts(outputs_by_stack: Mapping[str, StackOutputs]) -> list[Host]:
    """Return the hosts in the order of stack, pool and index.

    A stack without a bastion uses the bastion of another stack that shares a network with it.
    """
    host_lists = [_read_stack_hosts(stack, outputs) for stack, outputs in outputs_by_stack.items()]
    all_bastions = [host for hosts in host_lists for host in hosts if host.role == "bastion"]
    all_bastions.sort(key=lambda bastion: not bastion.node.get("floating_ip"))
    routed_hosts = []
    for hosts in host_lists:
        stack_bastions = [bastion for bastion in all_bastions if bastion in hosts]
        routed_hosts += [_assign_bastion(host, stack_bastions, all_bastions) for host in hosts]
    check_unique_names(routed_hosts)
    return routed_hosts


def is_token(text: str) -> bool:
    return bool(_TOKEN_PATTERN.fullmatch(text))


def check_unique_names(hosts: Sequence[Host]) -> None:
    for name, count in Counter(host.name.lower() for host in hosts).items():
        if count > 1:
            hint = "Export one stack at a time, or give the nodes a `hostname` with %cluster%, %pool% and %index%."
            raise OsclusterError(Diagnostic(f"{count} nodes have the host name {format_value(name)}", hint))


def _read_stack_hosts(stack: str, outputs: StackOutputs) -> list[Host]:
    hint = f"Run: pulumi up --stack {stack}"
    if not (nodes := outputs.get("nodes")) or not isinstance(nodes, dict):
        raise OsclusterError(Diagnostic(f"stack {stack} has no nodes in its outputs", hint))
    try:
        sorted_names = sorted(nodes, key=lambda name: (nodes[name]["pool"], nodes[name]["index"]))
        return [_create_host(name, nodes[name], outputs) for name in sorted_names]
    except (KeyError, TypeError, ValueError) as error:
        raise OsclusterError(Diagnostic(f"the outputs of stack {stack} are malformed ({error!r})", hint)) from None


def _create_host(node_name: str, node: NodeOutput, outputs: StackOutputs) -> Host:
    floating_ip, jump_host, addresses = node.get("floating_ip"), outputs.get("ssh_jump"), node["addresses"]
    _check_values(_TOKEN_PATTERN, node_name, node["hostname"], node["id"], node["role"], node.get("ssh_user"))
    _check_values(_TOKEN_PATTERN, *addresses)
    _check_values(_ADDRESS_PATTERN, floating_ip, node["address"], node.get("peer_address"), *addresses.values())
    _check_values(_JUMP_HOST_PATTERN, jump_host)
    is_directly_reachable = floating_ip and node["role"] != "bastion"
    return Host(
        name=node["hostname"],
        node_name=node_name,
        node=node,
        ssh_address=floating_ip or node["address"],
        addresses_by_network_id={outputs["networks"][name]["id"]: address for name, address in addresses.items()},
        jump_host=None if is_directly_reachable else jump_host,
    )


def _check_values(pattern: re.Pattern[str], *values: str | None) -> None:
    for value in values:
        if value is not None and not pattern.fullmatch(value):
            raise ValueError(value)


def _assign_bastion(host: Host, stack_bastions: Sequence[Host], all_bastions: Sequence[Host]) -> Host:
    """Return `host` routed through a bastion, if one applies.

    The firewall then allows external SSH only to the bastion, so a node with a floating IP is routed through it too.
    """
    if host.role == "bastion":
        return host
    first_address = host.node["address"]
    for bastion in stack_bastions or all_bastions:
        reachable_addresses = [
            address
            for network_id, address in host.addresses_by_network_id.items()
            if network_id in bastion.addresses_by_network_id
        ]
        if reachable_addresses:
            address = first_address if first_address in reachable_addresses else reachable_addresses[0]
            return replace(host, ssh_address=address, jump_host=None, bastion=bastion)
    if stack_bastions:
        return replace(host, ssh_address=first_address, jump_host=None, bastion=stack_bastions[0])
    return host
