import io

import pytest

from oscluster.cli.sandbox import app
from oscluster.errors import OsclusterError
from oscluster.sandbox import RequestFault
from oscluster.sandbox.daemon.middleware import INTERNAL_KEY, wrap_application
from oscluster.sandbox.daemon.settings import Settings, load_settings
from oscluster.sandbox.faults import parse_fault


def send_request(sandbox, service="neutron", method="POST", path="/v2.0/ports", project="one", **environ):
    def application(_environ, start_response):
        start_response("200 OK", [])
        return []

    responses = []
    request = {"REQUEST_METHOD": method, "PATH_INFO": path, "HTTP_X_AUTH_TOKEN": project, "wsgi.input": io.BytesIO()}
    wrap_application(service, application, lambda token: f"id-{token}", sandbox.root)(
        request | environ, lambda status, headers: responses.append((int(status[:3]), dict(headers).get("Retry-After")))
    )
    return responses[0]


@pytest.mark.parametrize(
    ("rule", "expected_statuses"),
    [
        ("* * 503", [503] * 5),
        ("post /v2.0/p* 500 times=2", [500, 500, 200, 200, 200]),
        ("POST * 503 every=2", [200, 503, 200, 503, 200]),
        ("POST * 503 every=2 times=1", [200, 503, 200, 200, 200]),
        ("GET * 503", [200] * 5),
        ("* /v2.0/port 503", [200] * 5),
        ("* * 503 service=nova", [200] * 5),
    ],
)
def test_fault_applies_only_to_matching_requests(stopped_sandbox, rule, expected_statuses):
    stopped_sandbox.set(fail_requests=[parse_fault(rule)])
    assert [send_request(stopped_sandbox)[0] for _ in expected_statuses] == expected_statuses


@pytest.mark.parametrize(
    ("rule", "expected_header"), [("* * 429", "1"), ("* * 503", None), ("* * 429 retry-after=7", "7")]
)
def test_retry_after_defaults_to_one_second_for_429(stopped_sandbox, rule, expected_header):
    stopped_sandbox.set(fail_requests=[parse_fault(rule)])
    assert send_request(stopped_sandbox)[1] == expected_header


def test_fault_counter_is_shared_between_services(stopped_sandbox):
    stopped_sandbox.set(fail_requests=[RequestFault(times=1)])
    assert [send_request(stopped_sandbox, service)[0] for service in ("nova", "neutron")] == [503, 200]


def test_setting_fault_again_resets_counter(stopped_sandbox):
    single_fault = RequestFault(times=1)
    for _ in range(2):
        stopped_sandbox.set(fail_requests=[single_fault])
        assert [send_request(stopped_sandbox)[0], send_request(stopped_sandbox)[0]] == [503, 200]


def test_fault_skips_other_projects_and_internal_requests(stopped_sandbox):
    stopped_sandbox.set("one", fail_requests=[RequestFault()])
    assert [
        send_request(stopped_sandbox)[0],
        send_request(stopped_sandbox, project="two")[0],
        send_request(stopped_sandbox, **{INTERNAL_KEY: "yes"})[0],
    ] == [503, 200, 200]


def test_access_log_filters_by_project(stopped_sandbox):
    stopped_sandbox.set("one", fail_requests=[RequestFault(times=1)])
    send_request(stopped_sandbox, HTTP_USER_AGENT="mine")
    send_request(stopped_sandbox, project="two", path="/id-one")
    send_request(stopped_sandbox, **{INTERNAL_KEY: "yes"})
    assert [(entry.status, entry.path, entry.user_agent) for entry in stopped_sandbox.requests("one")] == [
        (503, "/v2.0/ports", "mine")
    ]
    assert len(stopped_sandbox.requests(internal=True)) == 3


@pytest.mark.parametrize("rule", ["", "GET 503", "FETCH * 503", "GET * 200", "GET * 503 every=0", "* * 503 service=x"])
def test_malformed_rule_error_includes_example(rule):
    with pytest.raises(OsclusterError, match="such as 'POST"):
        parse_fault(rule)


def test_project_setting_overrides_only_that_global_setting(stopped_sandbox):
    stopped_sandbox.set(boot_seconds=30, delete_seconds=5)
    stopped_sandbox.set("one", boot_seconds=0)
    stopped_sandbox.set("one", fail_boot="w-*")
    assert load_settings("id-one", stopped_sandbox.root) == Settings(0, 5, ["w-*"], [])
    assert load_settings("id-two", stopped_sandbox.root) == Settings(30, 5, (), [])


def test_reset_clears_only_its_scope_on_stopped_sandbox(stopped_sandbox):
    stopped_sandbox.set("one", only_ovn=True)
    stopped_sandbox.set("two", only_ovn=True)
    stopped_sandbox.set("one", reset=True)
    assert [load_settings(project, stopped_sandbox.root).only_ovn for project in ("id-one", "id-two")] == [False, True]
    stopped_sandbox.set(reset=True)
    assert not load_settings("id-two", stopped_sandbox.root).only_ovn


def test_set_command_sets_and_clears_faults(stopped_sandbox):
    app(["set", "--project", "one", "--fail-boot", "a*", "--fail-requests", "GET * 429"], result_action="return_value")
    assert load_settings("id-one", stopped_sandbox.root) == Settings(0, 0, ["a*"], [RequestFault("GET", "*", 429)])
    app(["set", "--project", "one", "--no-fail-boot", "--no-fail-requests"], result_action="return_value")
    assert load_settings("id-one", stopped_sandbox.root) == Settings(0, 0, [], [])


def test_unknown_project_error_lists_projects(stopped_sandbox):
    with pytest.raises(OsclusterError, match="Choose from: one, two"):
        stopped_sandbox.set("three", boot_seconds=1)
