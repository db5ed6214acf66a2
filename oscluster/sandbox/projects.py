"""Keystone projects with their users, quotas and clouds.yaml entries."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import suggest_names
from oscluster.sandbox.admin import AdminClient
from oscluster.sandbox.daemon.layout import PASSWORD, REGION

type Quotas = Literal["unlimited", "default"] | Mapping[str, int]

QUOTA_NAMES = {
    "nova": ("instances", "cores", "ram", "server_groups", "server_group_members"),
    "neutron": ("network", "subnet", "port", "router", "floatingip", "security_group", "security_group_rule"),
    "cinder": ("volumes", "gigabytes", "snapshots"),
    "octavia": ("load_balancer", "listener", "pool", "member", "health_monitor"),
}


@dataclass(frozen=True)
class Project:
    """A Keystone project in the sandbox."""

    name: str
    id: str
    clouds: list[str]
    """The clouds.yaml entries, one per user. Each has the name of its user."""

    @property
    def cloud(self) -> str:
        """The clouds.yaml entry of the first user."""
        return self.clouds[0]


class ProjectRecord(TypedDict):
    """An entry of projects.json."""

    id: str
    clouds: list[str]
    quotas: Quotas
    changed: NotRequired[bool]
    """Whether `Sandbox.set` has overridden `quotas`."""


class CloudEntry(TypedDict):
    """An entry of clouds.yaml."""

    region_name: str
    auth: dict[str, str]


def create_project(client: AdminClient, name: str, user_count: int) -> Project:
    """Create the project `name` with `user_count` members, reusing those that exist."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,59}", name, re.ASCII) or name in ("admin", "sandbox-admin"):
        raise OsclusterError(
            Diagnostic(f"`{name}` is not a valid project name.", "Use up to 60 letters, digits, `_`, `.` and `-`.")
        )
    project_id = client.ensure_resource("keystone", "/v3/projects", "project", name=name, domain_id="default")
    role_id = client.ensure_resource("keystone", "/v3/roles", "role", name="member")
    user_names = [name, *(f"{name}-{number}" for number in range(2, user_count + 1))]
    for user in user_names:
        user_id = client.ensure_resource(
            "keystone", "/v3/users", "user", name=user, password=PASSWORD, domain_id="default"
        )
        client.call_api("keystone", "PUT", f"/v3/projects/{project_id}/users/{user_id}/roles/{role_id}")
    return Project(name, project_id, user_names)


def set_quotas(client: AdminClient, project_id: str, quotas: Quotas) -> None:
    """Apply `quotas` to the project. If `quotas` is a mapping, the quotas that it omits become unlimited."""
    desired_limits = {} if isinstance(quotas, str) else quotas
    valid_names = [limit for limits in QUOTA_NAMES.values() for limit in limits]
    if unknown := [limit for limit in desired_limits if limit not in valid_names]:
        raise OsclusterError(
            *(Diagnostic(f"There is no quota `{limit}`.", suggest_names(limit, valid_names)) for limit in unknown)
        )
    endpoints = {
        "nova": (f"/v2.1/os-quota-sets/{project_id}", "quota_set", {"force": True}),
        "neutron": (f"/v2.0/quotas/{project_id}", "quota", {"force": True}),
        "cinder": (f"/v3/{client.project_id}/os-quota-sets/{project_id}", "quota_set", {}),
        "octavia": (f"/v2/lbaas/quotas/{project_id}", "quota", {}),
    }
    for service, (path, kind, options) in endpoints.items():
        # Neutron and Octavia reject the DELETE unless the project has custom quotas, so PUT always runs.
        client.call_api(
            service,
            "PUT",
            path,
            {kind: {limit: desired_limits.get(limit, -1) for limit in QUOTA_NAMES[service]} | options},
        )
        if quotas == "default":
            client.call_api(service, "DELETE", path)


def build_cloud_entry(auth_url: str, user: str, project: str) -> CloudEntry:
    """Return the clouds.yaml entry that authenticates `user` in `project`."""
    return {
        "region_name": REGION,
        "auth": {
            "auth_url": auth_url,
            "username": user,
            "password": PASSWORD,
            "project_name": project,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        },
    }
