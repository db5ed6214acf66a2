"""The health monitor of a load balancer's pool."""

import re
from dataclasses import dataclass

import pulumi
from pulumi_openstack import loadbalancer

from oscluster.spec.models.health_check import PATH_PATTERN, get_monitor_type, validate_status

from .args import Args, Managed
from .component import Component

_DEFAULT_TIMEOUT_SECONDS = 5
_MAX_RETRIES = 10
_RECOVERY_CHECK_COUNT = 2


@dataclass(frozen=True, kw_only=True)
class HealthCheckArgs(Args):
    """How a load balancer checks its members, on their member port."""

    type: str | None = None
    """`tcp`, `http` or `https`. Default: a connection attempt with the load balancer's protocol."""
    path: str = "/"
    """The path that `http` and `https` request."""
    expected_status: str = "200"
    """One HTTP status, a range such as `200-299`, or several such as `200,401`."""
    interval_seconds: int = 10
    """The time between checks."""
    timeout_seconds: int | None = None
    """Default: 5, or `interval_seconds` if that is less."""
    retries: int = 3
    """The number of consecutive failed checks after which a member gets no traffic, up to 10."""
    managed: Managed | None = None

    def _validate(self) -> None:
        self._check_choice("type", (None, "tcp", "http", "https"))
        if not (isinstance(self.path, str) and re.fullmatch(PATH_PATTERN, self.path)):
            self._reject("path", "must be a percent-encoded URL path")
        self._check_required("expected_status")
        self._check_format("expected_status", validate_status, "an HTTP status, a range, or a list with commas")
        for parameter in ("interval_seconds", "timeout_seconds", "retries"):
            self._check_integer(parameter, 1, allow_output=False)
        if self.retries > _MAX_RETRIES:
            self._reject("retries", f"must be at most {_MAX_RETRIES}")
        if self.timeout_seconds and self.timeout_seconds > self.interval_seconds:
            self._reject("timeout_seconds", f"must be at most interval_seconds, {self.interval_seconds}")
        if self.type in (None, "tcp") and (self.path, self.expected_status) != ("/", "200"):
            self._reject("type", "must be 'http' or 'https' with path or expected_status")


def declare_monitor(
    owner: Component, name: str, pool_id: pulumi.Output[str], protocol: str, args: HealthCheckArgs | None
) -> None:
    """Declare the monitor `name` of `pool_id`, whose listener has `protocol`, as a child of `owner`."""
    check = args or HealthCheckArgs()
    is_http = check.type in ("http", "https")
    loadbalancer.Monitor(
        name,
        name=name,
        pool_id=pool_id,
        type=get_monitor_type(protocol, check.type),
        delay=check.interval_seconds,
        timeout=check.timeout_seconds or min(_DEFAULT_TIMEOUT_SECONDS, check.interval_seconds),
        max_retries=_RECOVERY_CHECK_COUNT,
        max_retries_down=args.retries if args else None,
        http_method="GET" if is_http else None,
        url_path=check.path if is_http else None,
        expected_codes=check.expected_status if is_http else None,
        # A pool has one monitor. Without it, all members get traffic.
        opts=owner.get_child_options(delete_before_replace=True),
    )
