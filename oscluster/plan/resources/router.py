"""The external network and the router."""

from oscluster.formatting import suggest_names
from oscluster.plan.api_objects import Network, Router
from oscluster.plan.context import PlanContext, stringify_settings
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resources.plans import RouterPlan

_EXTERNAL_NETWORK_PATH = ("external_network",)
# The prefix of its keys in `resolved_ids`, and the whole key if the file names no external network.
_EXTERNAL_NETWORK_KEY = f"{ResourceKind.EXTERNAL_NETWORK}:"


def plan_router(context: PlanContext) -> tuple[RouterPlan | None, CloudResource[Network] | None]:
    """Return the router, if a network is routed, and the external network, if the router or a floating IP needs it."""
    spec, settings = context.spec, context.spec.file.router
    needs_router = any(map(spec.is_routed, spec.networks))
    floating_ips = [node.settings.floating_ip for node in spec.distinct_nodes]
    floating_ips += map(spec.get_endpoint_floating_ip, spec.endpoints.values())
    has_floating_ips = any(value not in (False, "absent") for value in floating_ips)
    existing_router = external_network = None
    if settings.existing:
        existing_router = context.resolve_existing(ResourceKind.ROUTER, settings.existing, ("router", "existing"))
    if has_floating_ips or (needs_router and not existing_router):
        external_network = resolve_external_network(context, existing_router)
    if not needs_router:
        return None, external_network
    existing_id = existing_router.id if existing_router else None
    router = RouterPlan(
        external_network_id=external_network.id if external_network and not existing_router else None,
        existing_id=existing_id,
        snat=settings.snat,
        zone_hints=settings.zone_hints,
        immutable_settings=stringify_settings(existing=existing_id, zone_hints=",".join(settings.zone_hints)),
    )
    _check_router_change(context, router)
    return router, external_network


def resolve_external_network(
    context: PlanContext, router: CloudResource[Router] | None = None
) -> CloudResource[Network]:
    """Return the file's `external_network`. By default: that of `router`, the recorded one, or the cloud's only one."""
    if name := context.spec.file.external_network:
        return context.resolve_existing(ResourceKind.EXTERNAL_NETWORK, name, _EXTERNAL_NETWORK_PATH)
    networks = context.get_resources_by_id(ResourceKind.EXTERNAL_NETWORK)
    gateway_info = router.attributes.get("external_gateway_info") if router else None
    gateway_network_id = gateway_info.get("network_id", "") if gateway_info else ""
    recorded_ids = [id_ for key, id_ in context.record.resolved_ids.items() if key.startswith(_EXTERNAL_NETWORK_KEY)]
    if networks is None:
        selected = CloudResource(recorded_ids[0] if recorded_ids else "", "")
    elif candidates := [networks[id_] for id_ in (gateway_network_id, *recorded_ids) if id_ in networks]:
        selected = candidates[0]
    elif len(networks) == 1:
        (selected,) = networks.values()
    else:
        hint = "Write `external_network: none`, and use a provider network with `existing`."
        if networks:
            hint = "Write `external_network: NAME`. " + suggest_names("", (each.name for each in networks.values()))
        context.add_error(_EXTERNAL_NETWORK_PATH, f"the cloud has {len(networks) or 'no'} external networks", hint)
        selected = CloudResource("", "")
    context.resolved_ids[_EXTERNAL_NETWORK_KEY] = selected.id
    return selected


def _check_router_change(context: PlanContext, router: RouterPlan) -> None:
    if not (previous := context.record.router):
        return
    hint = "Restore the value. Another router requires a new stack."
    context.check_immutable(("router",), previous.immutable_settings, router.immutable_settings, hint)
    floating_ips = [node.floating_ip for node in context.record.nodes.values()]
    floating_ips += [endpoint.floating_ip for endpoint in context.record.endpoints.values()]
    old_id, new_id = previous.external_network, router.external_network_id
    if old_id and new_id and old_id != new_id and any(floating_ips):
        message = f"the external network cannot change from {old_id} to {new_id} while floating IPs exist"
        hint = "Restore `external_network`, or first run `pulumi up` with `floating_ip: absent`."
        context.add_error(_EXTERNAL_NETWORK_PATH, message, hint)
