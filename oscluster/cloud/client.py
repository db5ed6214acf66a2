"""An OpenStack REST client that uses the same settings as the provider."""

import logging
import re
import time
from collections.abc import Mapping
from typing import Any

from keystoneauth1 import exceptions
from openstack.exceptions import SDKException

from oscluster.cloud.login import resolve_login
from oscluster.errors import Diagnostic, OsclusterError

_MAX_RETRIES = 6
_RETRYABLE_STATUSES = [429, 500, 502, 503, 504]
# The catalog URLs of these services omit the version. Appending it, as the provider does, avoids version discovery.
_API_VERSIONS = {"network": "v2.0", "image": "v2", "load-balancer": "v2", "container-infra": "v1", "dns": "v2"}
_MICROVERSIONS = {"compute": "compute 2.47", "container-infra": "container-infra 1.9"}
_ZERO_NODES_MICROVERSION = "container-infra 1.10"
_ATTACHMENT_UPDATE_MICROVERSION = "compute 2.85"
_SERVICES = ("compute", "block-storage", "orchestration", *_API_VERSIONS)

# Failures are raised as `OsclusterError`, so keystoneauth's log would duplicate them.
logging.getLogger("keystoneauth").addHandler(logging.NullHandler())


class NonRetryableError(OsclusterError):
    """A request that would fail again if retried."""


class NotFoundError(NonRetryableError):
    def __init__(self, target: str) -> None:
        super().__init__(Diagnostic(f"the cloud has no {target}", "Check the stack's cloud and region."))


class ForbiddenError(NonRetryableError):
    def __init__(self, target: str) -> None:
        super().__init__(Diagnostic(f"access to {target} is denied", "Use credentials that have the required role."))


class OpenStackClient:
    def __init__(self, settings: Mapping[str, str]) -> None:
        """Log in with `settings`, the stack's `openstack:*` config without that prefix."""
        try:
            login = resolve_login(settings)
            self._session = login.create_session()
            access = self._authenticate()
        except (SDKException, exceptions.ClientException, OSError) as error:  # OSError: a missing certificate file
            hint = "Check the cloud's entry in clouds.yaml, or the OS_* variables."
            raise OsclusterError(Diagnostic(f"cannot log in to OpenStack: {error}", hint)) from None
        if not access.project_id:
            hint = "Set the project in clouds.yaml or OS_PROJECT_ID. With an application credential, unset OS_PASSWORD."
            raise OsclusterError(Diagnostic("the credentials are not scoped to a project", hint))
        self.project_id: str = access.project_id
        self._urls: dict[str, str] = {}
        regions: list[str] = []
        for service in _SERVICES:
            override = login.endpoint_overrides.get("volumev3" if service == "block-storage" else service, "")
            if "://" in override:
                self._urls[service] = override.rstrip("/")  # the provider appends no version either
                continue
            catalog_type = override or service
            endpoints = access.service_catalog.get_endpoint_data_list(
                catalog_type, login.interface, login.region or None
            )
            regions += [endpoint.region_name for endpoint in endpoints if endpoint.region_name]
            if endpoints:
                self._urls[service] = _append_api_version(endpoints[0].url, service)
        self.candidate_regions = tuple(dict.fromkeys(regions))
        """The regions of the catalog that the login matches: several only if it selects none."""
        self.region = login.region or next(iter(regions), "")
        self.services = frozenset(self._urls)

    def _authenticate(self) -> Any:
        auth: Any = self._session.auth
        for _ in range(_MAX_RETRIES):
            try:
                return auth.get_access(self._session)
            except exceptions.HttpError as error:
                if error.http_status not in _RETRYABLE_STATUSES:
                    raise
                time.sleep(max(error.retry_after, 1))
        return auth.get_access(self._session)

    def get(self, service: str, path: str, **query: object) -> Any:
        return self.request("GET", service, path, **query).json()

    def request(self, method: str, service: str, path: str, body: object = None, **query: object) -> Any:
        """Send a request, which must be idempotent because it is retried."""
        if service not in self._urls:
            raise NotFoundError(f"{service} service")
        url = f"{self._urls[service]}/{path}"
        microversion = _ZERO_NODES_MICROVERSION if body == {"node_count": 0} else _MICROVERSIONS.get(service)
        if method == "PUT" and "/os-volume_attachments/" in path:
            microversion = _ATTACHMENT_UPDATE_MICROVERSION
        headers = {"OpenStack-API-Version": microversion} if microversion else {}
        try:
            return self._session.request(
                url,
                method,
                params=query,
                json=body,
                headers=headers,
                connect_retries=2,
                status_code_retries=_MAX_RETRIES,
                retriable_status_codes=_RETRYABLE_STATUSES,
                log=False,
            )
        except exceptions.NotFound, exceptions.HttpNotImplemented:
            raise NotFoundError(f"{service} {path}") from None
        except exceptions.Forbidden:
            raise ForbiddenError(f"{service} {path}") from None
        except exceptions.ClientException as error:
            reason = str(error)
            # keystoneauth does not parse the error format of some services, such as Designate.
            if isinstance(error, exceptions.HttpError) and error.response is not None:
                reason = reason.replace("Unrecognized schema in response body.", error.response.text[:500])
            raise OsclusterError(
                Diagnostic(f"a request to the {service} service failed: {reason}", "Try again later.")
            ) from None

    def list(self, service: str, path: str, key: str, **query: object) -> list[Any]:
        """Return the items under `key` from all pages.

        Paginate by marker, because the `next` link may name an unreachable host.
        """
        items: list[Any] = []
        while True:
            page = self.get(service, path, **query)
            items += page[key]
            links = page.get(f"{key}_links") or []
            next_url = page.get("next") or (service == "dns" and page["links"].get("next"))
            if not page[key] or not (next_url or any(link["rel"] == "next" for link in links)):
                return items
            last = items[-1]
            query["marker"] = last["keypair"]["name"] if key == "keypairs" else last.get("uuid") or last["id"]


def _append_api_version(url: str, service: str) -> str:
    url = url.rstrip("/")
    return re.sub(r"/v[0-9.]+$", "", url) + f"/{_API_VERSIONS[service]}" if service in _API_VERSIONS else url
