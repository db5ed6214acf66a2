"""The error texts have the format of the provider and gophercloud."""

import pytest

from oscluster.engine.retries import is_retryable

WAIT_ERROR = "Error waiting for {} 7 to become ACTIVE"


def format_error(prefix, method, status_code, host="cloud.test"):
    request = f"[{method} https://{host}:9696/v2.0/things]"
    return f"{prefix}: Expected HTTP response code [200] when accessing {request}, but got {status_code} instead: {{}}"


@pytest.mark.parametrize("status_code", [429, 500, 502, 503, 504])
@pytest.mark.parametrize(("operation", "method"), [("update", "PUT"), ("delete", "DELETE"), ("update", "GET")])
def test_update_and_delete_are_retried_after_transient_status(operation, method, status_code):
    assert is_retryable(operation, format_error("Error", method, status_code))


@pytest.mark.parametrize("status_code", [400, 403, 404, 409])
@pytest.mark.parametrize("operation", ["create", "update", "delete"])
def test_permanent_status_is_not_retried(operation, status_code):
    assert not is_retryable(operation, format_error("Error", "POST", status_code))


@pytest.mark.parametrize(
    ("status_code", "expected"), [(429, True), (503, True), (500, False), (502, False), (504, False)]
)
def test_create_is_retried_only_if_request_was_rejected(status_code, expected):
    assert is_retryable("create", format_error("Error creating OpenStack server", "POST", status_code)) == expected


@pytest.mark.parametrize(
    "prefix",
    [
        WAIT_ERROR.format("openstack_networking_port_v2"),
        WAIT_ERROR.format("openstack_networking_floatingip_v2"),
        WAIT_ERROR.format("openstack_lb_listener_v2"),
        WAIT_ERROR.format("openstack_lb_monitor_v2"),
        WAIT_ERROR.format("pool"),
    ],
)
def test_create_with_unstored_id_is_not_retried(prefix):
    assert not is_retryable("create", format_error(prefix, "GET", 503))


def test_error_with_ipv6_endpoint_is_retried():
    assert is_retryable("delete", format_error("Error", "DELETE", 503, host="[2001:db8::1]"))


def test_server_in_error_retries_delete_but_not_create():
    error = "Error waiting for instance (7): unexpected state 'ERROR', wanted target 'ACTIVE'. last error: %!s(<nil>)"
    assert is_retryable("delete", error)
    assert not is_retryable("create", error)


def test_server_delete_is_retried_after_its_stop_times_out():
    error = "Error deleting openstack_compute_instance_v2 7: Delete https://cloud.test: context deadline exceeded"
    assert is_retryable("delete", error)
    assert not is_retryable("create", error)
