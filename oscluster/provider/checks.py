"""The checks that run before the first step of `refresh` and `destroy`. Each raises `OsclusterError`."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from oscluster.cloud.client import OpenStackClient
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.provider.config import GuardConfig
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.state.exported_state import ExportedState
lazy from oscluster.provider.destroy import find_destroy_conflicts, list_blocker_errors

_STORED_CONFIG_NOTE = "This command uses the `openstack:*` config of the last `pulumi up`."


def check_identity(config: GuardConfig) -> OpenStackClient:
    """Return a client if the OpenStack provider reaches the stack's project and region.

    Anywhere else each resource returns 404, which the provider treats as deleted.
    """
    cloud, project_id, region = OpenStackClient(json.loads(config["settings"])), config["project"], config["region"]
    if cloud.project_id != project_id:
        message = f"this stack is in the project {project_id}, but the credentials are for {cloud.project_id}"
        raise OsclusterError(Diagnostic(message, f"Use the credentials of the stack's project. {_STORED_CONFIG_NOTE}"))
    if len(cloud.candidate_regions) > 1:
        selection = f"no region is selected, and the cloud has several: {', '.join(cloud.candidate_regions)}"
    elif region and cloud.region != region:
        selection = f"the credentials are for {cloud.region}"
    else:
        return cloud
    message = f"this stack is in the region {region}, but {selection}"
    raise OsclusterError(Diagnostic(message, f"Set OS_REGION_NAME={region}. {_STORED_CONFIG_NOTE}"))


def check_destroy(config: GuardConfig, provider_urn: str, *, is_partial: bool) -> None:
    if config["protect"]:
        hint = "To destroy it, set `protect: false` in its file and run `pulumi up` first."
        raise OsclusterError(Diagnostic("this stack is protected: it was deployed with `protect: true`", hint))
    with ThreadPoolExecutor(max_workers=1) as executor:
        state = executor.submit(export_state, config, provider_urn)
        cloud = check_identity(config)
    conflicts = find_destroy_conflicts(cloud, state.result())
    if conflicts := conflicts + ([] if is_partial else list_blocker_errors(cloud, state.result())):
        raise OsclusterError(*conflicts)


def export_state(config: GuardConfig, urn: str) -> ExportedState:
    """Return the state of the stack that contains `urn`."""
    stack_name, project_name, *_ = urn.removeprefix("urn:pulumi:").split("::")
    return PulumiCli(f"{config['organization']}/{project_name}/{stack_name}", Path()).export_state()
