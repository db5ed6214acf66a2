"""Send the API requests that correct drift, for `pulumi up` and `oscluster drift --fix`."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from oscluster.cloud.client import NotFoundError, OpenStackClient
from oscluster.cloud.load_balancers import TIMEOUT_SECONDS, is_pending, wait_for_load_balancer
from oscluster.cloud.polling import poll_until
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan.drift.model import ApiRequest, Drift

_POLL_SECONDS = 0.5


def apply_corrections(client: OpenStackClient, drifts: Iterable[Drift]) -> dict[str, Diagnostic]:
    """Send the requests of `drifts`, in the dependency order of `Plan.drift`, and continue after a failure.

    Return the error of each failed correction, by `Drift.message`. A drift without requests is skipped.
    """
    failures = {}
    for drift in drifts:
        try:
            for request in drift.correction.requests if drift.correction else ():
                send_request(client, request)
        except OsclusterError as error:
            message = f"{drift.message}; the correction failed: {error.diagnostics[0].message}"
            failures[drift.message] = Diagnostic(message, drift.hint)
    return failures


def send_request(client: OpenStackClient, request: ApiRequest) -> Any:
    """Send `request`, wait for its effect, and return the response, or None if the object to delete is gone."""
    response = None
    _wait_until_idle(client, request.load_balancer_id)
    with suppress(*([NotFoundError] if request.method == "DELETE" else [])):
        response = client.request(request.method, request.service, request.path, request.body)
        if request.path.endswith("/os-volume_attachments"):
            _wait_for_attachment(client, response.json()["volumeAttachment"]["volumeId"])
    _wait_until_idle(client, request.load_balancer_id)
    return response


def _wait_until_idle(client: OpenStackClient, balancer_id: str) -> None:
    if balancer_id and is_pending(wait_for_load_balancer(client, balancer_id)):
        raise _create_timeout_error(f"the load balancer {balancer_id}")


def _wait_for_attachment(client: OpenStackClient, volume_id: str) -> None:
    """Wait for the asynchronous attach, which returns the volume to `available` if it fails."""

    def is_attached() -> bool:
        status = client.get("block-storage", f"volumes/{volume_id}")["volume"]["status"]
        if status not in ("reserved", "attaching", "in-use"):
            raise OsclusterError(Diagnostic(f"Nova did not attach the volume {volume_id}, whose status is {status}"))
        return bool(status == "in-use")

    if not poll_until(is_attached, timeout_seconds=TIMEOUT_SECONDS, poll_seconds=_POLL_SECONDS):
        raise _create_timeout_error(f"the volume {volume_id}")


def _create_timeout_error(resource: str) -> OsclusterError:
    return OsclusterError(Diagnostic(f"{resource} is still busy after {TIMEOUT_SECONDS} seconds"))
