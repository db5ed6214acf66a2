"""Log in, and reject settings that leave the project or region ambiguous."""

import os
import shlex
from collections.abc import Mapping

from oscluster.cloud.client import OpenStackClient
from oscluster.errors import Diagnostic, OsclusterError


def connect_to_stack_cloud(settings: Mapping[str, str]) -> OpenStackClient:
    """Return a client for the project and region that the provider reaches with `settings`."""
    has_auth_url = settings.get("authUrl") or os.environ.get("OS_AUTH_URL")
    if settings.get("cloud") == "" and not has_auth_url and (name := os.environ.get("OS_CLOUD")):
        message = "`openstack:cloud` is set to an empty string, so the provider ignores OS_CLOUD"
        raise OsclusterError(Diagnostic(message, f"Run: pulumi config set openstack:cloud {shlex.quote(name)}"))
    cloud = OpenStackClient(settings)
    if (project_id := settings.get("tenantId")) and project_id != cloud.project_id:
        message = f"`openstack:tenantId` is {project_id}, but the credentials are for the project {cloud.project_id}"
        raise OsclusterError(Diagnostic(message, "Use that project's credentials."))
    if len(cloud.candidate_regions) > 1:
        message = f"no region is selected, and the cloud has several: {', '.join(cloud.candidate_regions)}"
        raise OsclusterError(Diagnostic(message, "Run: pulumi config set openstack:region NAME"))
    return cloud
