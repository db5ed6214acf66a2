"""Wait for Octavia, which rejects a change while an earlier one of the same load balancer is pending."""

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.polling import poll_until

TIMEOUT_SECONDS = 600
_POLL_SECONDS = 0.5


def is_pending(provisioning_status: str) -> bool:
    return provisioning_status.startswith("PENDING_")


def wait_for_load_balancer(cloud: OpenStackClient, balancer_id: str) -> str:
    """Return the provisioning status of `balancer_id` when it is no longer pending, or after `TIMEOUT_SECONDS`."""
    path = f"lbaas/loadbalancers/{balancer_id}"
    return poll_until(
        lambda: str(cloud.get("load-balancer", path)["loadbalancer"]["provisioning_status"]),
        lambda status: not is_pending(status),
        timeout_seconds=TIMEOUT_SECONDS,
        poll_seconds=_POLL_SECONDS,
    )
