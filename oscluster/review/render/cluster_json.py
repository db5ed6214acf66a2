"""Serialize a planned cluster for `show`. It omits user data, vars and metadata, which may contain secrets."""

from collections.abc import Mapping

from oscluster.plan import Plan
from oscluster.plan.magnum.settings import format_settings
from oscluster.plan.resources.plans import FloatingIpPlan, NodePlan
from oscluster.redaction import redact_mapping
from oscluster.review.render.formats import serialize_diagnostic
from oscluster.review.render.json_types import (
    ClusterJson,
    EndpointJson,
    MagnumClusterJson,
    MagnumJson,
    NetworkJson,
    NodeJson,
)
from oscluster.review.render.overview import get_reportable_quota


def serialize_cluster(plan: Plan) -> ClusterJson:
    networks: dict[str, NetworkJson] = {
        name: {
            "cidrs": [subnet.cidr for subnet in network.subnets if subnet.cidr],
            "existing": network.existing_name,
            "routed": plan.spec.is_routed(name),
        }
        for name, network in plan.networks.items()
    }
    endpoints: dict[str, EndpointJson] = {
        name: {
            "pool": endpoint.pools[0],
            "pools": endpoint.pools,
            "via": plan.spec.endpoints[name].via,
            "ports": [mapping.port for mapping in endpoint.ports],
            "floating_ip": _serialize_floating_ip(endpoint.floating_ip),
            "allow_from": endpoint.allow_from,
        }
        for name, endpoint in plan.endpoints.items()
    }
    return {
        "name": plan.name,
        "pools": {pool.name: {"role": plan.spec.get_role(pool.name), "count": len(pool.nodes)} for pool in plan.pools},
        "nodes": {name: _serialize_node(node) for name, node in plan.nodes.items()},
        "networks": networks,
        "endpoints": endpoints,
        "magnum": _serialize_magnum(plan),
        "quota": get_reportable_quota(plan),
        "warnings": [serialize_diagnostic(warning) for warning in plan.warnings],
    }


def _serialize_floating_ip(floating_ip: FloatingIpPlan | None) -> bool | str:
    return (floating_ip.address or True) if floating_ip else False


def _serialize_node(node: NodePlan) -> NodeJson:
    server = node.server
    return {
        "pool": node.pool,
        "role": node.role,
        "flavor": server.flavor_id,
        "image": server.image_id,
        "zone": server.zone,
        "hostname": server.hostname,
        "addresses": {network: port.address for network, port in node.ports.items()},
        "floating_ip": _serialize_floating_ip(node.floating_ip),
        "volumes": {name: volume.size_gb or None for name, volume in node.volumes.items()},
        "labels": redact_mapping(node.labels),
    }


def _serialize_magnum(plan: Plan) -> MagnumJson:
    clusters: dict[str, MagnumClusterJson] = {
        name: {
            "template": cluster.settings.template,
            "master_count": cluster.settings.master_count,
            "node_count": cluster.size.count,
            "node_groups": {
                key: {"count": group.size.count, "min_count": group.size.min_count, "max_count": group.size.max_count}
                for key, group in cluster.groups.items()
            },
        }
        for name, cluster in plan.magnum.clusters.items()
    }
    templates: dict[str, Mapping[str, object]] = {
        name: redact_mapping(format_settings(template.recorded)) for name, template in plan.magnum.templates.items()
    }
    return {"templates": templates, "clusters": clusters}
