"""Check a `ClusterMapping`, and build the record under which the planner treats its servers as the stack's."""

import secrets
from collections import defaultdict
from collections.abc import Iterator

from oscluster import naming
from oscluster.cloud.orphans import Attributes, OrphanFinder
from oscluster.errors import Diagnostic
from oscluster.formatting import format_value
from oscluster.operations.importer.mapping import ClusterMapping
from oscluster.plan.checks.health import format_status_hint, get_status_rule
from oscluster.plan.resources.staleness import HOSTNAME_DIGEST_KEY
from oscluster.spec import NodeSpec, Spec
from oscluster.state.record import EndpointRecord, NodeRecord, ServerGroupKey, ServerRecord, StackRecord

MISMATCH_HINT = "Write the cloud's value in the stack file."


def check_servers(spec: Spec, mapping: ClusterMapping, finder: OrphanFinder) -> Iterator[Diagnostic]:
    """Yield an error for each node whose server cannot be adopted."""
    for name in sorted(mapping.nodes.keys() - spec.nodes.keys()):
        message = f"the file has no node {name} for the server {mapping.nodes[name].server_id}"
        yield Diagnostic(message, "Add it to its pool's `count`.", spec.get_location("pools"))
    servers, ports = finder.list_resources("Instance"), finder.list_resources("Port")
    for name, node in spec.nodes.items():
        location = spec.get_location(*node.path)
        if name not in mapping.nodes or not (server := servers.get(mapping.nodes[name].server_id)):
            yield Diagnostic(f"the cloud has no server for {name}", "Add the node after the adoption.", location)
            continue
        subject = f"the server {server['id']} of {name}"
        if stack_id := server.get("metadata", {}).get(naming.STACK_ID_KEY):
            command = f"openstack server unset --property {naming.STACK_ID_KEY} {server['id']}"
            hint = f"Only if that stack and its state no longer exist, remove its tag: {command}"
            yield Diagnostic(f"{subject} belongs to another oscluster stack ({stack_id})", hint, location)
        elif not get_status_rule(status := server["status"]).accepts_updates:
            hint = format_status_hint(status, server["id"])
            yield Diagnostic(f"{subject} is {status}, so Nova would reject its ownership tag", hint, location)
        elif server.get("locked"):
            hint = f"Unlock it until the adoption is complete: openstack server unlock {server['id']}"
            yield Diagnostic(f"{subject} is locked, so Nova would reject its ownership tag", hint, location)
        elif server["name"] != node.hostname:
            message = f"{subject} is named {format_value(server['name'])}, not {format_value(node.hostname)}"
            yield Diagnostic(message, MISMATCH_HINT, spec.get_location(*node.path, "hostname"))
        for network in node.networks:
            if ports.get(mapping.nodes[name].port_ids.get(network, ""), {}).get("device_id") != server["id"]:
                yield Diagnostic(f"{subject} has no port on {network}", MISMATCH_HINT, location)


def build_adopted_record(spec: Spec, mapping: ClusterMapping, finder: OrphanFinder) -> StackRecord:
    """Return a record with only what the planner cannot derive from `spec`: servers, their groups, and port owners."""
    servers, balancers = (
        finder.list_resources("Instance"),
        finder.list_resources("LoadBalancer") if spec.endpoints else {},
    )
    groups = {id_: group for group in finder.list_resources("ServerGroup").values() for id_ in group["members"]}
    group_numbers: dict[tuple[str, ServerGroupKey], dict[str, int]] = defaultdict(dict)
    nodes, group_ids = {}, {}
    for name, node in spec.nodes.items():
        server, key = servers[mapping.nodes[name].server_id], None
        if (group := groups.get(server["id"])) and "group" not in node.settings.scheduler_hints:
            per_host = node.settings.max_server_per_host or 1
            key = ServerGroupKey(group["policies"][0], per_host if per_host > 1 else 0)
            numbers = group_numbers[node.pool, key]
            key = key._replace(number=numbers.setdefault(group["id"], len(numbers)))
            group_ids[node.pool, key] = group["id"]
        nodes[name] = _build_node_record(node, server, key)
    endpoints = {}
    for name, endpoint in spec.endpoints.items():
        if balancer := balancers.get(mapping.endpoint_ids.get(name, "")):
            settings = {"via": "load_balancer", "network": spec.get_endpoint_network(endpoint)}
            settings["provider"] = balancer["provider"]
            if balancer["vip_port_id"] not in mapping.owned_ids:
                settings["port_owner"] = "load_balancer"
            endpoints[name] = EndpointRecord(settings)
    return StackRecord(
        id=secrets.token_hex(6),
        digest_key=secrets.token_hex(),
        nodes=nodes,
        endpoints=endpoints,
        server_group_ids=group_ids,
    )


def _build_node_record(node: NodeSpec, server: Attributes, group_key: ServerGroupKey | None) -> NodeRecord:
    record = ServerRecord(
        # The planner computes this digest only for a server that has one.
        digests={HOSTNAME_DIGEST_KEY: ""},
        hostname=server["name"],
        networks=node.networks,
        # These apply only if the cloud no longer has the file's image or flavor.
        image=server["image"]["id"] if server["image"] else node.settings.image or "",
        flavor=server["flavor"]["original_name"],
        server_group_key=group_key,
        id=server["id"],
    )
    return NodeRecord(node.pool, node.index, node.role, record, zone=server.get("OS-EXT-AZ:availability_zone"))
