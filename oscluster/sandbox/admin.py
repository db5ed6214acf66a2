"""Admin API client. It avoids openstacksdk, which would apply the caller's environment variables and proxies."""

import json
from functools import cached_property
from http.client import HTTPConnection, HTTPMessage
from typing import Any, NamedTuple

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.daemon.layout import INTERNAL_HEADER, PASSWORD

TIMEOUT_SECONDS = 600  # The first request blocks until the service has started.


class Response(NamedTuple):
    """An HTTP response."""

    status: int
    headers: HTTPMessage
    body: bytes


class Token(NamedTuple):
    """A project-scoped Keystone token."""

    id: str
    project_id: str


def send_request(
    port: int, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
) -> Response:
    """Send a request to `port` on loopback, flagged as internal so that no fault is injected."""
    connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
    try:
        connection.request(method, path, body, {INTERNAL_HEADER: "yes", **(headers or {})})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()


class AdminClient:
    """Calls the services at `ports` as the admin user."""

    def __init__(self, ports: dict[str, int]) -> None:
        self.ports = ports

    @property
    def project_id(self) -> str:
        """The ID of the admin project."""
        return self._token.project_id

    def call_api(self, service: str, method: str, path: str, body: object = None) -> Any:
        """Send an authenticated request to `service` and return the decoded JSON response."""
        response = self._send_checked(service, method, path, body, {"X-Auth-Token": self._token.id})
        return json.loads(response.body or "null")

    def ensure_resource(self, service: str, path: str, kind: str, **fields: object) -> str:
        """Return the ID of the `kind` named `fields["name"]`, creating it if missing so that seeding is idempotent."""
        for existing in self.call_api(service, "GET", f"{path}?name={fields['name']}")[f"{kind}s"]:
            if existing["name"] == fields["name"]:
                return str(existing["id"])
        return str(self.call_api(service, "POST", path, {kind: fields})[kind]["id"])

    @cached_property
    def _token(self) -> Token:
        admin = {"name": "admin", "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": admin | {"password": PASSWORD}}}
        request = {"auth": {"identity": identity, "scope": {"project": admin}}}
        response = self._send_checked("keystone", "POST", "/v3/auth/tokens?nocatalog", request, {})
        return Token(response.headers["X-Subject-Token"], json.loads(response.body)["token"]["project"]["id"])

    def _send_checked(self, service: str, method: str, path: str, body: object, headers: dict[str, str]) -> Response:
        content_type = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        payload = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        response = send_request(self.ports[service], method, path, payload, headers | {"Content-Type": content_type})
        if response.status >= 400:
            message = f"The sandbox's {service} returned status {response.status} for {method} {path}."
            raise OsclusterError(Diagnostic(message, response.body.decode()))
        return response
