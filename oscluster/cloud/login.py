"""Resolve credentials, region and TLS options by the OpenStack provider's rules, so both reach one project and region.

The rules are those of gophercloud's `clientconfig`. They differ from openstacksdk's, which only reads clouds.yaml here.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from keystoneauth1 import access
from keystoneauth1.identity import BaseIdentityPlugin, v3
from keystoneauth1.identity.access import AccessInfoPlugin
from keystoneauth1.session import Session
from openstack.config import OpenStackConfig
from openstack.exceptions import ConfigException

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_value

_TIMEOUT_SECONDS = 120
_MAX_TIMEOUT_SECONDS = 2**31
# The key in the `auth` section of clouds.yaml, and the provider's setting. The variable is `OS_<KEY>`.
_AUTH_SETTINGS = {
    "auth_url": "authUrl",
    "username": "userName",
    "user_id": "userId",
    "password": "password",
    "token": "token",
    "project_id": "tenantId",
    "project_name": "tenantName",
    "user_domain_id": "userDomainId",
    "user_domain_name": "userDomainName",
    "project_domain_id": "projectDomainId",
    "project_domain_name": "projectDomainName",
    "domain_id": "domainId",
    "domain_name": "domainName",
    "default_domain": "defaultDomain",
    "application_credential_id": "applicationCredentialId",
    "application_credential_name": "applicationCredentialName",
    "application_credential_secret": "applicationCredentialSecret",
}
# In these login methods `password` is the identity provider's, which must not be sent to Keystone.
_FEDERATED_AUTH_TYPE = re.compile("(oidc|saml|adfs)password")
_ALTERNATIVE_VARIABLES = {"token": "OS_AUTH_TOKEN", "project_id": "OS_TENANT_ID", "project_name": "OS_TENANT_NAME"}


@dataclass(frozen=True, kw_only=True)
class Login:
    auth: Mapping[str, str] = field(repr=False)
    """The non-empty values, by their key in the `auth` section of clouds.yaml."""
    region: str
    """Empty if nothing selects one: the provider then takes each service's first endpoint."""
    interface: str
    verify: bool | str
    certificate: str | tuple[str, str] | None
    timeout_seconds: float
    endpoint_overrides: Mapping[str, str]
    """A URL or another catalog type, by the provider's name for the service."""

    def create_session(self) -> Session:
        session = Session(verify=self.verify, cert=self.certificate, timeout=self.timeout_seconds)
        session.auth = self._create_auth_plugin(session)
        return session

    def _create_auth_plugin(self, session: Session) -> BaseIdentityPlugin:
        auth = self.auth
        url = auth["auth_url"].rstrip("/").removesuffix("/v3") + "/v3"
        user = {"username": auth.get("username"), "user_id": auth.get("user_id"), **self._get_domain("user")}
        credential: dict[str, Any] = {key: auth[key] for key in auth if key.startswith("application_credential_")}
        scope: dict[str, Any] = {}
        if not credential and "project_id" in auth:
            scope = {"project_id": auth["project_id"]}
        elif not credential and "project_name" in auth:
            scope = {"project_name": auth["project_name"], **self._get_domain("project")}
        if token := auth.get("token"):
            if scope:
                return v3.Token(url, token, **scope)
            # Without a scope the provider uses the token as it is, with the project that it was issued for.
            headers = {"X-Auth-Token": token, "X-Subject-Token": token}
            response = session.get(f"{url}/auth/tokens", headers=headers, authenticated=False, log=False)
            return AccessInfoPlugin(access.create(resp=response, auth_token=token), url)
        if "password" in auth:
            return v3.Password(url, auth["password"], **user, **scope)
        if "application_credential_secret" in credential:
            return v3.ApplicationCredential(url, **credential, **user)
        hint = "Check clouds.yaml or the OS_* variables. For a federated user, create an application credential."
        raise OsclusterError(
            Diagnostic("cannot log in to OpenStack: no password, token or application credential is set", hint)
        )

    def _get_domain(self, owner: str) -> dict[str, Any]:
        for prefix in (f"{owner}_domain", "domain"):
            for attribute in ("id", "name"):
                if value := self.auth.get(f"{prefix}_{attribute}"):
                    return {f"{owner}_domain_{attribute}": value}
        return {f"{owner}_domain_id": self.auth.get("default_domain", "default")}


def resolve_login(settings: Mapping[str, str]) -> Login:
    """Return the login for `settings`, the stack's `openstack:*` config without that prefix, and the environment."""

    def get_setting(key: str, variable: str) -> str:
        return settings.get(key, os.environ.get(variable, ""))

    region = get_setting("region", "OS_REGION_NAME")
    # With `openstack:cloud: ""`, OS_CLOUD still selects the credentials, but not the entry's other options.
    cloud_name = settings.get("cloud") or os.environ.get("OS_CLOUD")
    entry = _load_cloud_entry(cloud_name, region) if cloud_name else {}
    options = entry if get_setting("cloud", "OS_CLOUD") else {}
    if _FEDERATED_AUTH_TYPE.search(str(entry.get("auth_type") if entry else os.environ.get("OS_AUTH_TYPE"))):
        message = "cannot log in to OpenStack: Pulumi's provider does not support the federated `auth_type`"
        raise OsclusterError(Diagnostic(message, "Create an application credential, and use that."))
    explicit = entry.get("auth") or {key: settings.get(setting) for key, setting in _AUTH_SETTINGS.items()}
    auth = {key: str(value) for key in _AUTH_SETTINGS if (value := explicit.get(key) or _get_auth_variable(key))}
    if "auth_url" not in auth and settings.get("authUrl"):
        auth["auth_url"] = settings["authUrl"]
    if "auth_url" not in auth:
        hint = "Run `pulumi config set openstack:cloud NAME`, with a name from clouds.yaml; or source an openrc file."
        raise OsclusterError(Diagnostic("no cloud is selected: no `auth_url` or OS_AUTH_URL is set", hint))

    insecure = get_setting("insecure", "OS_INSECURE").lower()
    is_verified = insecure not in ("1", "t", "true") if insecure else options.get("verify") is not False
    certificate = get_setting("cert", "OS_CERT") or options.get("cert")
    key = get_setting("key", "OS_KEY") or options.get("key")
    return Login(
        auth=auth,
        region=region or options.get("region_name", ""),
        interface=get_setting("endpointType", "OS_ENDPOINT_TYPE").removesuffix("URL") or "public",
        verify=is_verified and (get_setting("cacertFile", "OS_CACERT") or options.get("cacert") or True),
        certificate=(certificate, key) if certificate and key else certificate,
        timeout_seconds=entry.get("api_timeout") or _TIMEOUT_SECONDS,
        endpoint_overrides=_parse_endpoint_overrides(settings.get("endpointOverrides") or "{}"),
    )


def _parse_endpoint_overrides(text: str) -> dict[str, str]:
    with suppress(ValueError):
        if isinstance(overrides := json.loads(text), dict):
            return {service: value for service, value in overrides.items() if value and isinstance(value, str)}
    hint = "Run: pulumi config set --path openstack:endpointOverrides.SERVICE URL"
    raise OsclusterError(Diagnostic("`openstack:endpointOverrides` is not a map of services to URLs", hint))


def _get_auth_variable(key: str) -> str | None:
    return os.environ.get(f"OS_{key.upper()}") or os.environ.get(_ALTERNATIVE_VARIABLES.get(key, ""))


def _load_cloud_entry(name: str, region: str) -> dict[str, Any]:
    """Return the entry `name`. No error quotes the file, whose lines may contain a password."""
    try:
        entry = _read_cloud_entry(name, region)
    except ConfigException as error:
        problem = str(error)
    except ValueError, TypeError, AttributeError, LookupError, RecursionError:
        problem = "it is malformed"  # openstacksdk does not validate the file, so a wrong type raises any of these
    else:
        expected_types = {"auth": dict, **dict.fromkeys(("region_name", "cacert", "cert", "key"), str)}
        invalid_keys = [
            key for key, type_ in expected_types.items() if not isinstance(entry.get(key) or type_(), type_)
        ]
        if not 0 <= entry["api_timeout"] < _MAX_TIMEOUT_SECONDS:
            invalid_keys.append("api_timeout")
        if not invalid_keys:
            return entry
        problem = f"the value of `{invalid_keys[0]}` is invalid"
    hint = "Check the name, and that the file is valid YAML like `clouds: {NAME: {auth: {auth_url: URL, ...}}}`."
    raise OsclusterError(Diagnostic(f"cannot read the cloud {format_value(name)} from clouds.yaml: {problem}", hint))


def _read_cloud_entry(name: str, region: str) -> dict[str, Any]:
    config = OpenStackConfig()
    raw_entry = config.cloud_config["clouds"].get(name, {})
    # The provider selects the login method by the keys in `auth`, so `auth_type` must not load a plugin.
    auth_type = raw_entry.pop("auth_type", "")
    # The provider reads `regions` only for the selected region's overrides. openstacksdk would default to the first.
    regions = raw_entry.get("regions") or ()
    raw_entry["regions"] = [item for item in regions if isinstance(item, dict) and item.get("name") == region]
    entry: dict[str, Any] = config.get_one(name, validate=False).config
    return entry | {
        "auth_type": auth_type,
        "region_name": raw_entry.get("region_name") or "",
        "api_timeout": float(entry.get("api_timeout") or 0),
    }
