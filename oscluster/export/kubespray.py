"""The variables that Kubespray needs from the infrastructure. None is a credential."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from oscluster.errors import Diagnostic
from oscluster.export.etc_hosts import get_peer_address
from oscluster.export.output_types import EndpointOutput, NetworkOutput, NodeOutput, StackOutputs

type Variables = dict[str, object]

_DEFAULT_API_PORT = 6443
_API_ENDPOINT_NAME = "api"
# Calico's default encapsulation in Kubespray is VXLAN, over each IP version of the nodes.
_VXLAN_OVERHEAD_BYTES = {4: 50, 6: 70}


class _Member(NamedTuple):
    """A Kubernetes node, with its primary network."""

    node: NodeOutput
    network: NetworkOutput


class _ApiEndpoint(NamedTuple):
    endpoint: EndpointOutput
    port: int
    member_port: int


def get_host_variables(node: NodeOutput) -> Variables:
    # Use the fixed address: a floating IP is on no interface, and the firewall blocks it for the other nodes.
    variables: Variables = dict.fromkeys(("ip", "access_ip"), get_peer_address(node))
    if address := (node.get("ipv6_addresses") or {}).get(_get_primary_network_name(node)):
        variables |= {"ip6": address, "access_ip6": address}
    variables["node_labels"] = node.get("labels") or {}
    # An empty list would override the `node_taints` of the user's group variables.
    return variables | ({"node_taints": taints} if (taints := node.get("taints")) else {})


def get_cluster_variables(stacks: Sequence[StackOutputs]) -> Variables:
    """Return the variables of the group `all`, without those whose values the outputs of `stacks` lack."""
    members = [
        _Member(node, outputs["networks"][_get_primary_network_name(node)])
        for outputs in stacks
        for node in sorted(outputs["nodes"].values(), key=lambda node: (node["pool"], node["index"]))
        if _has_role(node, "master") or _has_role(node, "worker")
    ]
    if not members:
        return {}
    variables = _get_api_variables(stacks, members) | _get_mtu_variables(members)
    return {key: value for key, value in (variables | _get_cloud_variables(stacks, members)).items() if value}


def list_outdated_stacks(outputs_by_stack: Mapping[str, StackOutputs]) -> list[Diagnostic]:
    """Return a note for each stack whose outputs an older release wrote."""
    return [
        Diagnostic(
            f"the outputs of stack {stack} lack some of Kubespray's variables", f"Run: pulumi up --stack {stack}"
        )
        for stack, outputs in outputs_by_stack.items()
        if not any("name" in network for network in outputs["networks"].values())
    ]


def _has_role(node: NodeOutput, role: str) -> bool:
    group = {"master": "kube_control_plane", "worker": "kube_node"}[role]
    return node["role"] == role or group in (name.replace("-", "_") for name in node.get("groups") or ())


def _get_primary_network_name(node: NodeOutput) -> str:
    """Return the network of `peer_address`. The stored outputs do not preserve the order of `addresses`."""
    names = [name for name, address in node["addresses"].items() if address == get_peer_address(node)]
    return (names or list(node["addresses"]))[0]


def _list_unique(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))


def _list_api_endpoints(stacks: Sequence[StackOutputs]) -> list[_ApiEndpoint]:
    """Return the endpoints of master pools that forward to port 6443 or are named `api`, with that name first."""
    matches = []
    for outputs in stacks:
        master_pools = {node["pool"] for node in outputs["nodes"].values() if _has_role(node, "master")}
        for name, endpoint in (outputs.get("endpoints") or {}).items():
            ports = dict(zip(endpoint.get("member_ports") or (), endpoint.get("ports") or (), strict=False))
            is_default_name = name == _API_ENDPOINT_NAME
            if master_pools.intersection(endpoint.get("pools") or ()) and (
                is_default_name or _DEFAULT_API_PORT in ports
            ):
                member_port = _DEFAULT_API_PORT if _DEFAULT_API_PORT in ports or not ports else next(iter(ports))
                matches.append(
                    (is_default_name, _ApiEndpoint(endpoint, ports.get(member_port, member_port), member_port))
                )
    return [api for _, api in sorted(matches, key=lambda match: not match[0])]


def _get_api_variables(stacks: Sequence[StackOutputs], members: Sequence[_Member]) -> Variables:
    apis = _list_api_endpoints(stacks)
    names = [
        name
        for endpoint, _, _ in apis
        for name in (endpoint["address"], endpoint.get("public_address"), endpoint.get("dns_name"))
    ]
    masters = [node for node, _ in members if _has_role(node, "master")]
    names += [name for node in masters for name in (node.get("floating_ip"), node.get("dns_name"))]
    variables: Variables = {"supplementary_addresses_in_ssl_keys": _list_unique(names)}
    if not apis:
        return variables
    endpoint, port, member_port = apis[0]
    variables["kube_apiserver_port"] = member_port
    if endpoint.get("provider"):
        # The nodes use the fixed address: `allow_from` can exclude their traffic to the floating IP.
        return variables | {"loadbalancer_apiserver": {"address": endpoint["address"], "port": port}}
    # The nodes keep Kubespray's local proxy, so the installation succeeds even if group variables disable kube-vip.
    flags = ("kube_vip_enabled", "kube_vip_controlplane_enabled", "kube_vip_arp_enabled", "kube_proxy_strict_arp")
    return variables | {"kube_vip_address": endpoint["address"], **dict.fromkeys(flags, True)}


def _get_mtu_variables(members: Sequence[_Member]) -> Variables:
    if not (mtus := [int(mtu) for _, network in members if (mtu := network.get("mtu"))]):
        return {}
    ip_version = 6 if any(network.get("ipv6_subnet_id") for _, network in members) else 4
    # Calico takes the pods' MTU. Cilium takes the network's, and subtracts its own overhead.
    return {"calico_mtu": min(mtus) - _VXLAN_OVERHEAD_BYTES[ip_version], "cilium_mtu": min(mtus)}


def _get_cloud_variables(stacks: Sequence[StackOutputs], members: Sequence[_Member]) -> Variables:
    """Return the settings of the cloud controller and Cinder CSI, which apply only after the user enables those."""
    network = next((network for node, network in members if _has_role(node, "worker")), members[0].network)
    providers = (each.get("provider") for outputs in stacks for each in (outputs.get("endpoints") or {}).values())
    provider = next(filter(None, providers), None)
    region = next(filter(None, (outputs.get("region") for outputs in stacks)), None)
    external_network_id = next(filter(None, (outputs.get("external_network_id") for outputs in stacks)), None)
    return {
        "external_openstack_region": region,
        "external_openstack_network_internal_networks": _list_unique(each.get("name") for _, each in members),
        "external_openstack_lbaas_network_id": network["id"],
        "external_openstack_lbaas_subnet_id": network.get("subnet_id"),
        "external_openstack_lbaas_floating_network_id": external_network_id,
        "external_openstack_lbaas_provider": provider,
        "external_openstack_lbaas_method": "SOURCE_IP_PORT" if provider == "ovn" else None,
        # The cluster's firewall blocks the node ports.
        "external_openstack_lbaas_manage_security_groups": True,
        "cinder_region": region,
        "cinder_topology_zones": sorted(_list_unique(node.get("zone") for node, _ in members)),
    }
