"""Read the `StackRecord` from Pulumi's state.

A value comes from a custom resource where possible, because a component's entry does not prove that anything exists.
"""

import json
from collections.abc import Iterator

from oscluster import naming
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plugin import PROVIDER_TYPE
from oscluster.state.attachments import read_dropped_volumes, read_floating_ip, read_port
from oscluster.state.dns_record import read_record_sets
from oscluster.state.exported_state import ExportedState, StateEntry
from oscluster.state.firewall_rules import read_rule
from oscluster.state.magnum_reader import read_magnum_record
from oscluster.state.node_reader import read_node
from oscluster.state.record import (
    RECORD_FORMAT,
    EndpointRecord,
    NetworkRecord,
    PortRecord,
    RouterRecord,
    ServerGroupKey,
    StackRecord,
)
from oscluster.state.record_inputs import (
    ClusterRecordInput,
    EndpointRecordInput,
    NetworkRecordInput,
    RouterRecordInput,
)
from oscluster.state.renames import apply_former_pool_names
from oscluster.state.resources import StateResource, list_pending_creates, list_resources
from oscluster.state.stack_outputs import is_node_exported, read_stored_outputs


def read_record(state: ExportedState) -> StackRecord:
    """Return the record of `state`. A malformed state is an error: an empty record would pass every check."""
    try:
        clusters = [resource for resource in list_resources(state) if resource.kind == naming.CLUSTER]
        if len(clusters) > 1:
            message = f"the stack's state has {len(clusters)} `Cluster` components, but only one is supported"
            raise OsclusterError(Diagnostic(message, "Use a separate stack for each cluster."))
        return _read_cluster(clusters[0], state) if clusters else StackRecord()
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        hint = "If it was edited manually, restore the last valid state with `pulumi stack import`."
        raise OsclusterError(Diagnostic(f"the stack's state is malformed ({error!r})", hint)) from None


def _read_cluster(cluster: StateResource, state: ExportedState) -> StackRecord:
    record_input: ClusterRecordInput = cluster.record_input
    if (record_format := record_input["format"]) > RECORD_FORMAT:
        message = f"the stack's record has format {record_format:g}, but this oscluster reads up to {RECORD_FORMAT}"
        raise OsclusterError(Diagnostic(message, "A newer oscluster wrote it: upgrade."))
    former_pool_names = apply_former_pool_names(cluster)
    firewall, key_pair = cluster.get_child(naming.FIREWALL), cluster.get_child(naming.KEY_PAIR)
    security_groups = firewall.get_children_by_suffix("SecGroup") if firewall else {}
    rules = firewall.get_children_by_suffix("SecGroupRule") if firewall else {}
    key_pairs = key_pair.get_children_by_suffix("Keypair") if key_pair else {}
    digest_key = cluster.get_child("Stash")
    pools, entries = cluster.get_components_by_name(naming.SERVER_GROUP), state["deployment"]["resources"]
    server_groups = {
        (name, group.id): ServerGroupKey.parse(suffix)
        for name, pool in pools.items()
        for suffix, group in pool.get_children_by_suffix("ServerGroup").items()
    }
    nodes = {name: node for pool in pools.values() for name, node in pool.get_components_by_name(naming.NODE).items()}
    endpoints = {
        name: _read_endpoint(endpoint)
        for name, endpoint in cluster.get_components_by_name(naming.ENDPOINT).items()
        if endpoint.children
    }
    outputs = read_stored_outputs(entries)
    ids = [*(entry.get("id") for entry in entries), *(endpoint.port.id for endpoint in endpoints.values())]
    return StackRecord(
        name=record_input["name"],
        id=record_input["id"],
        project=record_input["project"],
        region=record_input["region"],
        protect=any(map(_enables_protection, entries)),
        resolved_ids=record_input.get("found", {}),
        router=_read_router(cluster.get_child(naming.ROUTER)),
        networks={
            name: _read_network(network)
            for name, network in cluster.get_components_by_name(naming.NETWORK).items()
            if _has_cloud_resource(network)
        },
        security_groups=frozenset(security_groups),
        security_group_ids={suffix: group.id for suffix, group in security_groups.items()},
        rules=frozenset(read_rule(suffix, rule.inputs) for suffix, rule in rules.items()),
        key_pairs={suffix: resource.id for suffix, resource in key_pairs.items()},
        has_private_key=bool(key_pair and key_pair.get_child("Stash")),
        digest_key=json.loads(digest_key.outputs["output"].get("plaintext", '""')) if digest_key else "",
        has_digest_key=digest_key is not None,
        nodes={name: read_node(node, server_groups, is_node_exported(outputs, name)) for name, node in nodes.items()},
        server_group_keys=frozenset((pool, key) for (pool, _), key in server_groups.items()),
        server_group_ids={(pool, key): group_id for (pool, group_id), key in server_groups.items()},
        endpoints=endpoints,
        record_sets=read_record_sets(cluster),
        ids=frozenset(filter(None, ids)),
        pending_creates=tuple(f"the {resource.kind} {resource.name}" for resource in list_pending_creates(state)),
        magnum=read_magnum_record(cluster),
        resources=tuple(_iterate_cloud_resources(cluster)),
        dropped_volumes=tuple(read_dropped_volumes(nodes, entries)),
        former_pool_names=former_pool_names,
        cluster=cluster,
    )


def _iterate_cloud_resources(component: StateResource) -> Iterator[StateResource]:
    """Yield the existing OpenStack resources under `component`, except those that the user's program added."""
    for child in component.children:
        if child.kind.startswith("oscluster:"):
            if child.record_input or child.kind in (naming.FIREWALL, naming.SUBNET):
                yield from _iterate_cloud_resources(child)
        elif (
            child.entry["type"].startswith("openstack:")
            and child.id
            and not child.entry.get("pendingReplacement")
            and component.kind != naming.CLUSTER
            and f"{child.name}.".startswith(f"{component.name}.")
        ):
            yield child


def _enables_protection(entry: StateEntry) -> bool:
    """Return whether `entry` is the guard provider or the guard component of a protected stack.

    A stack whose first `up` failed has only the provider, and one from an older release has only the component.
    """
    if entry["type"] == PROVIDER_TYPE:
        return bool(entry["inputs"]["protect"])
    return entry["type"] == naming.GUARD and bool(entry.get("protect"))


def _has_cloud_resource(component: StateResource) -> bool:
    record_input: RouterRecordInput | NetworkRecordInput = component.record_input
    return "existing" in record_input["fixed"] or any(child.id for child in component.children)


def _read_router(component: StateResource | None) -> RouterRecord | None:
    if not component or not _has_cloud_resource(component):
        return None
    record_input: RouterRecordInput = component.record_input
    router = component.get_child("Router")
    return RouterRecord(record_input["fixed"], router.inputs.get("externalNetworkId") if router else None)


def _read_network(component: StateResource) -> NetworkRecord:
    record_input: NetworkRecordInput = component.record_input
    immutable_settings = dict(record_input["fixed"])
    if not (network := component.get_child("Network")):
        return NetworkRecord(immutable_settings)
    subnets = {
        suffix: subnet
        for suffix, subnet in component.get_children_by_suffix(naming.SUBNET).items()
        if subnet.get_child("Subnet")
    }
    for suffix, key in (("v4", "cidr"), ("v6", "ipv6")):
        if suffix not in subnets:
            immutable_settings.pop(key, None)
    ipv4_subnet = subnets["v4"].get_child("Subnet") if "v4" in subnets else None
    if not (ipv4_subnet and ipv4_subnet.inputs.get("gatewayIp")):
        immutable_settings.pop("gateway", None)
    return NetworkRecord(
        immutable_settings,
        port_security=network.inputs.get("portSecurityEnabled") is not False,
        dhcp=bool(ipv4_subnet and ipv4_subnet.inputs["enableDhcp"]),
        routed=bool(ipv4_subnet and subnets["v4"].get_child("RouterInterface")),
        mtu=int(network.inputs.get("mtu") or 0) or None,
        has_allocation_pools=bool(ipv4_subnet and ipv4_subnet.inputs.get("allocationPools")),
    )


def _read_endpoint(component: StateResource) -> EndpointRecord:
    record_input: EndpointRecordInput = component.record_input
    settings, (listeners, allow_from) = record_input["fixed"], record_input["ways_in"]
    port, balancer = component.get_child("Port"), component.get_child("LoadBalancer")
    members = component.get_child("Members")
    port_record = read_port(port, record_input.get("port")) if port else PortRecord()
    if not port and balancer and "port_owner" in settings:
        port_record = PortRecord(balancer.outputs.get("vipAddress"), balancer.outputs.get("vipPortId", ""))
    return EndpointRecord(
        immutable_settings=settings if balancer else {key: settings[key] for key in ("via", "network")},
        port=port_record,
        floating_ip=read_floating_ip(component),
        listeners=tuple(listeners),
        allow_from=tuple(allow_from),
        balancer_id=balancer.id if balancer else "",
        member_count=len(members.inputs.get("members") or ()) if members else None,
        has_retry_count=any(monitor.inputs.get("maxRetriesDown") for monitor in component.get_children("Monitor")),
    )
