"""The managed attributes of load balancers, listeners, pools, health monitors and members."""

from collections.abc import Iterator

from oscluster.plan.drift.common import ADMIN_STATE, DESCRIPTION, NAME, TAGS, compare_field, define_input
from oscluster.plan.drift.comparison import ApiFields, Attribute, Comparison, Difference
from oscluster.plan.drift.model import ABSENT, EXISTENCE, PRESENT, ApiRequest, Correction, CorrectionKind, Drift
from oscluster.plan.inventory import ResourceKind

_MEMBER_DEFAULTS = frozendict(weight=1, admin_state_up=True, backup=False)
_UNMANAGED_LISTENER_HINT = (
    "To delete it, run `oscluster drift STACK --fix`; then add its port to the endpoint's `ports` if you need it."
)
_ORPHANED_LISTENER_HINT = "An earlier run did not finish. Import it with `oscluster repair STACK`."


def _compare_provisioning_status(comparison: Comparison) -> Difference | None:
    if comparison.live["provisioning_status"] != "ERROR":
        return None
    hint = f"Ask the cloud's operator to run: openstack loadbalancer failover {comparison.resource.id}"
    return Difference("ACTIVE", "ERROR", hint=hint)


def find_unmanaged_listeners(comparison: Comparison) -> Iterator[Drift]:
    """Yield the load balancer's listeners that no resource of the state has."""
    balancer, snapshot = comparison.resource, comparison.snapshot
    for listener_id in (each["id"] for each in comparison.live.get("listeners", ())):
        # The list of listeners omits one that was deleted between the two requests.
        if listener_id in snapshot.record.ids or snapshot.is_deleted(ResourceKind.LISTENER, listener_id):
            continue
        listener = snapshot.find_object(ResourceKind.LISTENER, listener_id) or {}
        is_orphaned = (listener.get("name") or "").startswith(f"{balancer.name}.")
        request = ApiRequest("DELETE", "load-balancer", f"lbaas/listeners/{listener_id}", None, balancer.id)
        yield Drift(
            resource_type="listener",
            name=balancer.name,
            id=listener_id,
            urn="",
            attribute=EXISTENCE,
            expected=ABSENT,
            actual=_format_listener(listener) if listener else PRESENT,
            correction=None if is_orphaned else Correction(CorrectionKind.DELETE, (request,)),
            hint=_ORPHANED_LISTENER_HINT if is_orphaned else _UNMANAGED_LISTENER_HINT,
        )


def _format_listener(listener: ApiFields) -> str:
    sources = ", ".join(listener.get("allowed_cidrs") or ["0.0.0.0/0"])
    return f"{listener['protocol'].lower()}/{listener['protocol_port']} from {sources}"


def _compare_allowed_cidrs(comparison: Comparison) -> Difference | None:
    """Skip an empty input, as after an import or a refresh: its correction would open the listener to all clients."""
    expected = sorted(comparison.resource.inputs.get("allowedCidrs") or ())
    actual = sorted(comparison.live["allowed_cidrs"] or ())
    if not expected or expected == actual:
        return None
    return Difference(expected, actual, (comparison.build_update(allowed_cidrs=expected),))


def _compare_default_pool(comparison: Comparison) -> Difference | None:
    listener = comparison.resource
    for pool in listener.parent.get_children("Pool") if listener.parent else ():
        is_deleted = comparison.snapshot.is_deleted(ResourceKind.LOAD_BALANCER_POOL, pool.id)
        if pool.inputs.get("listenerId") == listener.id and not is_deleted:
            return compare_field(comparison, "default_pool_id", pool.id)
    return None


def _compare_members(comparison: Comparison) -> Difference | None:
    """Compare all members but those that the user's program declares, which the batch update must include."""
    expected = [
        {"address": member["address"], "protocol_port": int(member["protocolPort"]), **_MEMBER_DEFAULTS}
        for member in comparison.resource.inputs.get("members") or ()
    ]
    live, state_ids = comparison.live["members"], comparison.snapshot.record.ids
    actual_text = sorted(_format_member(member) for member in live if member["id"] not in state_ids)
    if (expected_text := sorted(map(_format_member, expected))) == actual_text:
        return None
    keys = ("address", "protocol_port", *_MEMBER_DEFAULTS)
    preserved = [{key: member[key] for key in keys} for member in live if member["id"] in state_ids]
    path, body = f"lbaas/pools/{comparison.resource.id}/members", {"members": expected + preserved}
    request = ApiRequest("PUT", "load-balancer", path, body, comparison.load_balancer_id)
    return Difference(expected_text, actual_text, (request,))


def _format_member(member: ApiFields) -> str:
    settings = [f"{key}={member[key]}" for key, value in _MEMBER_DEFAULTS.items() if member.get(key, value) != value]
    return " ".join([f"{member['address']}:{member['protocol_port']}", *settings])


LOAD_BALANCER_ATTRIBUTES = (
    *(NAME, DESCRIPTION, TAGS, ADMIN_STATE),
    Attribute("provisioning_status", _compare_provisioning_status),
)
LISTENER_ATTRIBUTES = (
    *(NAME, ADMIN_STATE),
    Attribute("allowed_cidrs", _compare_allowed_cidrs),
    Attribute("default_pool_id", _compare_default_pool),
    define_input("timeout_client_data", "timeoutClientData", int),
    define_input("timeout_member_data", "timeoutMemberData", int),
)
POOL_ATTRIBUTES = (NAME, ADMIN_STATE, define_input("lb_algorithm", "lbMethod"))
MONITOR_ATTRIBUTES = (
    *(NAME, ADMIN_STATE),
    define_input("delay", "delay", int),
    define_input("timeout", "timeout", int),
    define_input("max_retries", "maxRetries", int),
    define_input("max_retries_down", "maxRetriesDown", int),
    define_input("http_method", "httpMethod"),
    define_input("url_path", "urlPath"),
    define_input("expected_codes", "expectedCodes"),
)
MEMBERS_ATTRIBUTES = (Attribute("members", _compare_members),)
