"""Read the pools of a deployed Heat stack, through its nested stacks and groups."""

import re
import shlex
from collections.abc import Mapping

from oscluster.commands.adopt.sources.heat_stack import HeatResource, HeatStack, get_stack_id
from oscluster.commands.adopt.sources.heat_user_data import fetch_user_data
from oscluster.commands.adopt.sources.model import (
    PoolPath,
    Source,
    SourceServer,
    name_pools,
    split_trailing_number,
)
from oscluster.convert.heat.stack import GROUP_TYPES
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.plan.drift.comparison import ApiFields

_SERVER_TYPE = "OS::Nova::Server"
# Heat's own types create nothing in the cloud.
_SUPPORTED_TYPE_PATTERN = re.compile(
    "OS::(Heat|Octavia|Designate::RecordSet|Cinder::Volume|Nova::(Server|KeyPair|FloatingIP)"
    "|Neutron::(Net|ProviderNet|Subnet|Router|Port|SecurityGroup|FloatingIP|Trunk|LBaaS))"
)
# The last segments of the types that create an object. A `VolumeAttachment`, for example, has its volume's ID.
_CREATING_TYPE_NAMES = {
    *("Server", "ServerGroup", "Volume", "LoadBalancer", "RecordSet", "Instance", "EIP", "NetworkInterface", "VPC"),
    *("Net", "ProviderNet", "Subnet", "Router", "Port", "SecurityGroup", "FloatingIP", "Trunk"),
}
_SCALING_TYPES = ("OS::Heat::ScalingPolicy", "AWS::AutoScaling::ScalingPolicy")
_LOGIN_OPTIONS = {"cloud": "--os-cloud", "region": "--os-region-name"}


def read_heat_stack(
    heat_stack: HeatStack, servers: Mapping[str, ApiFields], stack_name: str, settings: Mapping[str, str] = frozendict()
) -> Source:
    """Return the servers of `heat_stack` that are in `servers`.

    `stack_name` is the stack that adopts them, and `settings` is its `openstack:*` config without that prefix.
    """
    heat_name = heat_stack.summary["stack_name"]
    resources = [resource for resource in heat_stack.resources if resource["physical_resource_id"]]
    # An environment can give the type any name, so a server is recognized by its ID.
    if not (running := [resource for resource in resources if resource["physical_resource_id"] in servers]):
        hint = "`oscluster convert heat` converts a template that is not deployed."
        raise OsclusterError(Diagnostic(f"{heat_name} has no servers", hint, SourceLocation(key="--heat-stack")))
    resources_by_id = {resource["physical_resource_id"]: resource for resource in resources}
    positions = [_get_pool_position(resource, resources_by_id) for resource in running]
    pool_names = name_pools([pool_path for pool_path, _ in positions])
    user_data = fetch_user_data(heat_stack, running)
    # The resource list does not show `external_id`. A name that has it in any template counts as not owned.
    external_names = {name for name, definition in heat_stack.iter_definitions() if "external_id" in definition}
    resource_names = {
        resource["physical_resource_id"]: resource["resource_name"]
        for resource in resources
        if resource["resource_name"] not in external_names
        and resource["resource_type"].rpartition("::")[2] in _CREATING_TYPE_NAMES
    }
    warnings = [
        f"{resource['resource_name']}: the server {resource['physical_resource_id']} no longer exists"
        for resource in resources
        if resource["resource_type"] == _SERVER_TYPE and resource["physical_resource_id"] not in servers
    ]
    if any(resource["resource_type"] in _SCALING_TYPES for resource in resources):
        warnings.append(
            "Heat's scaling policies are not adopted, and add or delete servers until the Heat stack is deleted"
        )
    return Source(
        description=f"the Heat stack {heat_name}",
        servers=sorted(
            (
                SourceServer(id=id_, pool=pool_names[pool_path], index=index, user_data=user_data[id_])
                for resource, (pool_path, index) in zip(running, positions, strict=True)
                if (id_ := resource["physical_resource_id"])
            ),
            key=lambda server: server.pool,
        ),
        owned_ids=frozenset(resource_names),
        resource_names={id_: each["resource_name"] for id_, each in resources_by_id.items()} | resource_names,
        unsupported_types=[
            resource["resource_type"]
            for resource in resources
            if resource["resource_type"].startswith("OS::")
            and not _SUPPORTED_TYPE_PATTERN.match(resource["resource_type"])
        ],
        release_commands=[_format_release_command(heat_stack.summary["id"], stack_name, settings)],
        warnings=warnings,
    )


def _format_release_command(heat_id: str, stack_name: str, settings: Mapping[str, str]) -> str:
    """Use the ID: `openstack` may reach another project than the stack's config does, with a stack of the same name."""
    options = [f"{option}={settings[key]}" for key, option in _LOGIN_OPTIONS.items() if settings.get(key)]
    release = shlex.join(["oscluster", "adopt", stack_name, "--heat-stack", heat_id, "--release"])
    return f"{release} &&\n{shlex.join(['openstack', *options, 'stack', 'delete', heat_id])}"


def _get_pool_position(
    server: HeatResource, resources_by_id: Mapping[str, HeatResource]
) -> tuple[PoolPath, int | None]:
    """Return the path of the pool of `server`, and its index: the innermost number in its resource names."""
    segments: list[str] = []
    index = None
    resource: HeatResource | None = server
    while resource:
        parent = resources_by_id.get(get_stack_id(resource))
        name = resource["resource_name"]
        if parent and parent["resource_type"] in GROUP_TYPES and not name.isdecimal():
            name = ""  # The members of a scaling group have random names.
        stem, number = split_trailing_number(name)
        index = number if index is None else index
        segments.append(stem)
        resource = parent
    return tuple(filter(None, reversed(segments))), index
