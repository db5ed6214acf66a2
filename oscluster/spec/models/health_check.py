"""The keys of an endpoint's `health_check`, and Octavia's names for them and for `proxy_protocol`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oscluster.spec.models.values import Model, require_pattern

PROXY_POOL_PROTOCOLS = frozendict(v1="PROXY", v2="PROXYV2")
# Octavia writes the path to HAProxy's configuration, where quotes, `#` and `\` are syntax.
PATH_PATTERN = r"/(?:[A-Za-z0-9._~!$&()*+,;=:@/?-]|%[0-9A-Fa-f]{2}){0,600}"
STATUS_PATTERN = r"[1-5][0-9]{2}(-[1-5][0-9]{2}|(,[1-5][0-9]{2}){0,15})"
_PATH_ERROR = "is not a URL path\nWrite one like /readyz, and percent-encode spaces and quotes."
_STATUS_ERROR = "is not an HTTP status\nWrite one like 200, a range like 200-299, or several like 200,401."


def get_monitor_type(protocol: str, check_type: str | None) -> str:
    """Return the type of the monitor for an endpoint's `protocol` and `health_check.type`."""
    return "UDP-CONNECT" if protocol == "udp" else (check_type or protocol).upper()


def validate_status(text: str) -> str:
    """Return `text` if it is one HTTP status, an ascending range, or several separated by commas."""
    first, _, last = text.partition("-")
    if not re.fullmatch(STATUS_PATTERN, text) or (last and first > last):
        raise ValueError(_STATUS_ERROR)
    return text


Seconds = Annotated[int, Field(ge=1, le=86400)]


class HealthCheck(Model):
    type: Literal["tcp", "http", "https"] | None = None
    """`https` does not verify the certificate. Default: a connection attempt with the endpoint's `protocol`."""
    path: Annotated[str, require_pattern(PATH_PATTERN, _PATH_ERROR)] = "/"
    """The path that `http` and `https` request from the member port."""
    expected_status: Annotated[str, AfterValidator(validate_status)] = "200"
    """The HTTP status of a healthy member: one, a range such as `200-299`, or several such as `200,401`."""
    interval: Seconds = 10
    """The time between checks, in seconds."""
    timeout: Seconds | None = None
    """The timeout of a check, in seconds. Default: 5, or `interval` if that is less."""
    retries: Annotated[int, Field(ge=1, le=10)] = 3
    """The number of consecutive failed checks after which a member gets no traffic."""

    @property
    def is_http(self) -> bool:
        return self.type in ("http", "https")
