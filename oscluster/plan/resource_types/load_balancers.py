"""Octavia's load balancers, and the listener, pool, health monitor and members of each port."""

from collections.abc import Iterator
from functools import partial

from oscluster import naming
from oscluster.plan.drift import octavia
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.plan import Plan
from oscluster.plan.resource_types.creation import Creation, copy_fields
from oscluster.plan.resource_types.import_context import ImportContext, ImportTarget
from oscluster.plan.resource_types.listing import Listing
from oscluster.plan.resource_types.model import PredictedStep, ResourceType
from oscluster.spec.models.health_check import PROXY_POOL_PROTOCOLS, get_monitor_type
from oscluster.state.record import StackRecord
from oscluster.state.resources import StateResource


def _list_listener_names(cluster: str, record: StackRecord) -> Iterator[str]:
    for name, endpoint in record.endpoints.items():
        yield from (naming.get_nested_name(cluster, name, *listener.split("/")) for listener in endpoint.listeners)


def _predict_replacements(plan: Plan, *, compares_monitor_type: bool = False) -> Iterator[PredictedStep]:
    """Yield a replacement for each listener whose pool changes its protocol or, optionally, its monitor's type."""
    stored_inputs = {(each.kind, each.name): each.inputs for each in plan.previous_record.resources}
    for endpoint in plan.endpoints.values():
        if not (balancer := endpoint.balancer):
            continue
        pool_protocol = PROXY_POOL_PROTOCOLS.get(balancer.proxy_protocol or "", endpoint.protocol.upper())
        check_type = balancer.health_check.type if balancer.health_check else None
        monitor_type = get_monitor_type(endpoint.protocol, check_type)
        for mapping in endpoint.ports:
            name = naming.get_nested_name(plan.name, endpoint.name, endpoint.protocol, mapping.port)
            has_new_protocol = stored_inputs.get(("Pool", name), {}).get("protocol", pool_protocol) != pool_protocol
            has_new_type = stored_inputs.get(("Monitor", name), {}).get("type", monitor_type) != monitor_type
            if has_new_protocol or (compares_monitor_type and has_new_type):
                yield "replace", name


def _derive_balancer_fields(balancer: StateResource) -> dict[str, object]:
    # Without `vipPortId`, Octavia creates the port, which must get the previous address.
    fields = "vip_address" if "vipPortId" in balancer.inputs else "vip_address vip_subnet_id"
    return {"provider": balancer.outputs["loadbalancerProvider"], **copy_fields(balancer.outputs, fields)}


def _find_child_target(
    parent_class: str, input_key: str, field: str, context: ImportContext, child: ApiFields
) -> ImportTarget | None:
    """Return the target of `child`, whose `field` lists its parent in Octavia. `input_key` gets the parent's ID."""
    name = child["name"]
    for parent_id in (parent["id"] for parent in child[field]):
        endpoint = context.find_owner(parent_id)
        if endpoint and context.by_id[parent_id].kind == parent_class and name.startswith(f"{endpoint.name}."):
            return ImportTarget(endpoint, name, {"name": name, input_key: parent_id})
    return None


TYPES = (
    ResourceType(
        pulumi_class="LoadBalancer",
        noun="load balancer",
        kind=ResourceKind.LOAD_BALANCER,
        listing=Listing(service="load-balancer", path="lbaas/loadbalancers", is_project_scoped=True),
        has_ownership_tag=True,
        import_module="loadbalancer",
        import_parents=(naming.ENDPOINT,),
        import_fields={"vipPortId": "vip_port_id"},
        destructive_changes=("endpoint",),
        attributes=octavia.LOAD_BALANCER_ATTRIBUTES,
        find_unmanaged=octavia.find_unmanaged_listeners,
        list_names=lambda cluster, record: (naming.get_component_name(cluster, name) for name in record.endpoints),
        creation=Creation("name description vip_port_id flavor_id availability_zone tags", _derive_balancer_fields),
    ),
    ResourceType(
        pulumi_class="Listener",
        noun="listener",
        listing=Listing(service="load-balancer", path="lbaas/listeners", is_project_scoped=True),
        match_fields={"name": "name", "loadbalancerId": "loadbalancers"},
        import_module="loadbalancer",
        kind=ResourceKind.LISTENER,
        attributes=octavia.LISTENER_ATTRIBUTES,
        list_names=_list_listener_names,
        find_import_target=partial(_find_child_target, "LoadBalancer", "loadbalancerId", "loadbalancers"),
        must_be_adopted=True,
        creation=Creation(
            "name loadbalancer_id protocol protocol_port allowed_cidrs timeout_client_data timeout_member_data"
        ),
    ),
    ResourceType(
        pulumi_class="Pool",
        noun="load balancer pool",
        listing=Listing(service="load-balancer", path="lbaas/pools", is_project_scoped=True),
        match_fields={"name": "name", "listenerId": "listeners"},
        import_module="loadbalancer",
        kind=ResourceKind.LOAD_BALANCER_POOL,
        attributes=octavia.POOL_ATTRIBUTES,
        list_names=_list_listener_names,
        find_import_target=partial(_find_child_target, "Listener", "listenerId", "listeners"),
        must_be_adopted=True,
        creation=Creation("name listener_id protocol", lambda pool: {"lb_algorithm": pool.inputs["lbMethod"]}),
        predict_steps=_predict_replacements,
    ),
    ResourceType(
        pulumi_class="Monitor",
        noun="health monitor",
        listing=Listing(service="load-balancer", path="lbaas/healthmonitors", is_project_scoped=True),
        match_fields={"name": "name", "poolId": "pools"},
        import_module="loadbalancer",
        kind=ResourceKind.HEALTH_MONITOR,
        attributes=octavia.MONITOR_ATTRIBUTES,
        list_names=_list_listener_names,
        find_import_target=partial(_find_child_target, "Pool", "poolId", "pools"),
        creation=Creation(
            "name pool_id type delay timeout max_retries max_retries_down http_method url_path expected_codes"
        ),
        predict_steps=partial(_predict_replacements, compares_monitor_type=True),
    ),
    ResourceType(
        pulumi_class="Members",
        noun="pool members",
        listing=Listing(service="load-balancer", path="lbaas/pools/{poolId}/members"),
        id_format="{poolId}",
        match_fields={},
        kind=ResourceKind.POOL_MEMBERS,
        attributes=octavia.MEMBERS_ATTRIBUTES,
        list_names=_list_listener_names,
        must_be_adopted=True,
        predict_steps=_predict_replacements,
    ),
)
