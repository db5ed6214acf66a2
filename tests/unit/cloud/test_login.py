"""Login settings resolve as in the OpenStack provider. Nothing here opens a socket."""

import json
import os
from types import SimpleNamespace

import pytest

from oscluster.cloud import connection
from oscluster.cloud.login import resolve_login
from oscluster.errors import OsclusterError

AUTH = {"auth_url": "https://cloud.test", "username": "me", "password": "pw", "project_name": "team"}
CLOUDS = {
    "lab": {"auth": AUTH, "region_name": "north", "cacert": "/lab.pem"},
    "multi": {"auth": AUTH, "regions": ["south", "north"]},
}
OPENRC = {"OS_AUTH_URL": "https://openrc.test/v3/", "OS_USERNAME": "other", "OS_PROJECT_NAME": "other"}
CREDENTIAL = {"OS_APPLICATION_CREDENTIAL_ID": "id", "OS_APPLICATION_CREDENTIAL_SECRET": "secret"}


@pytest.fixture
def set_environment(monkeypatch, tmp_path):
    (path := tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": CLOUDS}))
    environment = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
    monkeypatch.setattr(os, "environ", environment | {"OS_CLIENT_CONFIG_FILE": str(path)})
    return os.environ.update


@pytest.mark.parametrize(
    ("settings", "environment", "expected"),
    [
        ({"cloud": "lab"}, {}, "north"),
        ({"cloud": "lab"}, {"OS_REGION_NAME": "south"}, "south"),
        ({"cloud": "lab", "region": "east"}, {"OS_REGION_NAME": "south"}, "east"),
        ({"cloud": "multi"}, {}, ""),
        ({}, {"OS_CLOUD": "lab"}, "north"),
        ({"cloud": ""}, OPENRC | {"OS_CLOUD": "lab"}, ""),
    ],
)
def test_region_precedence(set_environment, settings, environment, expected):
    set_environment(environment)
    assert resolve_login(settings).region == expected


@pytest.mark.parametrize(
    ("settings", "environment", "expected"),
    [
        ({"cloud": "lab"}, OPENRC, {"username": "me", "project_name": "team", "auth_url": "https://cloud.test/v3"}),
        ({"cloud": "lab"}, {"OS_TENANT_ID": "p2"}, {"project_id": "p2", "project_name": None}),
        ({"cloud": "", "tenantId": "p1"}, OPENRC | {"OS_CLOUD": "lab"}, {"project_id": None, "project_name": "team"}),
        ({"tenantId": "p1"}, OPENRC | {"OS_PASSWORD": "pw", "OS_PROJECT_ID": "p2"}, {"project_id": "p1"}),
        ({"tenantId": "p1"}, OPENRC | CREDENTIAL, {"project_id": None, "application_credential_id": "id"}),
        ({"cloud": "lab"}, {"OS_AUTH_TOKEN": "t"}, {"token": "t", "project_name": "team"}),
        ({}, OPENRC | {"OS_PASSWORD": "pw"}, {"auth_url": "https://openrc.test/v3", "user_domain_id": "default"}),
    ],
)
def test_credential_precedence(set_environment, settings, environment, expected):
    set_environment(environment)
    plugin = resolve_login(settings).create_session().auth
    actual = vars(plugin) | vars(plugin.auth_methods[0])
    assert {key: actual[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("environment", "expected"),
    [({}, "/lab.pem"), ({"OS_CACERT": "/ca.pem"}, "/ca.pem"), ({"OS_INSECURE": "1"}, False)],
)
def test_tls_variables_override_clouds_yaml(set_environment, environment, expected):
    set_environment(environment)
    assert resolve_login({"cloud": "lab"}).verify == expected


@pytest.mark.parametrize(
    ("settings", "environment", "expected"),
    [
        ({}, {}, "no cloud is selected"),
        ({}, OPENRC, "no password, token or application credential"),
        ({"cloud": "missing"}, {}, "missing was not found"),
        ({"cloud": ""}, {"OS_CLOUD": "my lab"}, "pulumi config set openstack:cloud 'my lab'"),
    ],
)
def test_incomplete_settings_are_rejected(set_environment, settings, environment, expected):
    set_environment(environment)
    with pytest.raises(OsclusterError, match=expected):
        connection.connect_to_stack_cloud(settings)


@pytest.mark.parametrize(
    ("settings", "regions", "expected"),
    [({"tenantId": "p2"}, ("north",), "is p2, but .* p1"), ({}, ("north", "south"), "has several: north, south")],
)
def test_other_project_and_ambiguous_region_are_rejected(monkeypatch, settings, regions, expected):
    monkeypatch.setattr(
        connection, "OpenStackClient", lambda _: SimpleNamespace(project_id="p1", candidate_regions=regions)
    )
    with pytest.raises(OsclusterError, match=expected):
        connection.connect_to_stack_cloud(settings)


@pytest.mark.parametrize("options", [{}, {"auth_type": "v3applicationcredential"}, {"auth_type": "unknown"}])
def test_application_credential_needs_no_auth_type(set_environment, tmp_path, options):
    auth = {"auth_url": "https://cloud.test", "application_credential_id": "id", "application_credential_secret": "s"}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": {"auth": auth, **options}}}))
    assert resolve_login({"cloud": "lab"}).create_session().auth.auth_methods[0].application_credential_id == "id"


def test_federated_login_is_rejected(set_environment, tmp_path):
    auth = AUTH | {"identity_provider": "sso", "protocol": "openid", "client_id": "c"}
    (tmp_path / "clouds.yaml").write_text(
        json.dumps({"clouds": {"lab": {"auth": auth, "auth_type": "v3oidcpassword"}}})
    )
    with pytest.raises(OsclusterError, match="application credential"):
        resolve_login({"cloud": "lab"})


@pytest.mark.parametrize(
    "text",
    [
        b"clouds: {lab: {auth: {password: canary: [}}",
        b"clouds:\n  lab:\n    auth:\n      password: *canary",
        b"\xff\x00canary",
        b"canary",
        b"[canary]",
        b"clouds: [canary]",
        b"clouds: {lab: canary}",
        b"clouds: {lab: }",
        b"clouds: {lab: {auth: canary}}",
        b"clouds: {lab: {auth: [canary]}}",
        *(
            b"clouds: {lab: {auth: {auth_url: 'https://cloud.test', password: canary}, %s}}" % option
            for option in (b"regions: 1", b"api_timeout: soon", b"api_timeout: -1", b"cacert: [a]", b"region_name: [a]")
        ),
    ],
)
def test_malformed_clouds_yaml_is_rejected_without_its_content(set_environment, tmp_path, text):
    (tmp_path / "clouds.yaml").write_bytes(text)
    with pytest.raises(OsclusterError, match=r"clouds\.yaml") as raised:
        resolve_login({"cloud": "lab"})
    assert "canary" not in str(raised.value)


def test_malformed_endpoint_overrides_are_rejected(set_environment):
    with pytest.raises(OsclusterError, match="endpointOverrides"):
        resolve_login({"cloud": "lab", "endpointOverrides": "compute"})
