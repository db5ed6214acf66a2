"""WSGI middleware that injects request faults and writes the access log."""

import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from . import access_log
from .layout import INTERNAL_HEADER
from .settings import RequestFault, load_settings

PROJECT_ID_KEY = "sandbox.project_id"
INTERNAL_KEY = "HTTP_" + INTERNAL_HEADER.upper().replace("-", "_")


def wrap_application(
    service: str, application: WSGIApplication, get_project_id: Callable[[str], str | None], root: Path = Path()
) -> WSGIApplication:
    """Wrap `application` with fault injection and logging. `get_project_id` maps a token to its project."""

    def handle_request(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        arrival_time, internal = time.time(), INTERNAL_KEY in environ
        method, path, query = environ["REQUEST_METHOD"], environ["PATH_INFO"], environ.get("QUERY_STRING", "")
        project_id = environ[PROJECT_ID_KEY] = get_project_id(environ.get("HTTP_X_AUTH_TOKEN", ""))

        def start_logged_response(
            status: str, headers: list[tuple[str, str]], *exc_info: Any
        ) -> Callable[[bytes], object]:
            # An authentication request has its token only in the response.
            owner_id = project_id or get_project_id(dict(headers).get("X-Subject-Token", ""))
            user_agent = environ.get("HTTP_USER_AGENT", "")
            access_log.append_request(
                access_log.Request(
                    arrival_time, service, method, path, query, int(status[:3]), owner_id, user_agent, internal
                ),
                root,
            )
            return start_response(status, headers, *exc_info)

        for fault in () if internal else load_settings(project_id, root).fail_requests:
            if fault.matches(service, method, path) and fault.register_match(root):
                environ["wsgi.input"].read()  # An unread body would be parsed as the next request.
                return _respond_with_fault(fault, start_logged_response)
        return application(environ, start_logged_response)

    return handle_request


def _respond_with_fault(
    fault: RequestFault, start_response: Callable[[str, list[tuple[str, str]]], object]
) -> list[bytes]:
    body = json.dumps({"error": {"code": fault.status, "message": "The sandbox was set to fail this request."}})
    headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
    retry_after = 1 if fault.retry_after is None and fault.status == 429 else fault.retry_after
    if retry_after is not None:
        headers.append(("Retry-After", str(retry_after)))
    start_response(f"{fault.status} Injected Fault", headers)
    return [body.encode()]
