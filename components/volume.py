"""The data volumes of a node."""

from dataclasses import dataclass

import pulumi
from pulumi_openstack import blockstorage, compute

from .args import Args, Managed
from .component import Component


@dataclass(frozen=True, kw_only=True)
class VolumeArgs(Args):
    """A data volume. It keeps its data when the server is replaced."""

    size_gb: pulumi.Input[int] | None = None
    """The size, which can only grow. Required without `existing_id`."""
    type: pulumi.Input[str] | None = None
    """The volume type, applied only at creation. Default: the cloud's."""
    zone: pulumi.Input[str] | None = None
    """The Cinder availability zone, applied only at creation. Default: the cloud's."""
    existing_id: pulumi.Input[str] | None = None
    """A volume to attach instead. Default: create one."""
    attach: bool = True
    """Whether to attach it to the server."""
    retain: bool = False
    """Whether it stays in the cloud when it is removed from the program."""
    managed: Managed | None = None

    def _validate(self) -> None:
        self._check_exclusive("existing_id", "size_gb", "type", "zone")
        self._check_integer("size_gb", 1)
        if self.size_gb is None and not self.existing_id:
            self._reject("size_gb", "is required without existing_id")


def declare_volume(node: Component, name: str, args: VolumeArgs) -> pulumi.Output[str]:
    """Declare the volume `name` unless it is an existing one, and return its ID."""
    ignored_inputs = ["availability_zone", "volume_type"]
    if args.retain and args.managed:
        # The stack file now references the volume as `existing`, so it no longer has these settings.
        ignored_inputs += ["name", "size"]
    volume_id = args.existing_id or (
        blockstorage.Volume(
            name,
            name=name,
            description=node.retained_description if args.retain else node.ownership_tags.description,
            size=args.size_gb,
            volume_type=args.type,
            availability_zone=args.zone,
            enable_online_resize=True,
            opts=node.get_child_options(ignore_changes=ignored_inputs, retain_on_delete=args.retain or None),
        ).id
    )
    return pulumi.Output.from_input(volume_id)


def declare_attachment(node: Component, name: str, volume_id: pulumi.Output[str], server: compute.Instance) -> None:
    # Nova rejects a detach from a server in ERROR, but deleting the server detaches the volume.
    options = node.get_child_options(deleted_with=server, delete_before_replace=True)
    compute.VolumeAttach(name, instance_id=server.id, volume_id=volume_id, opts=options)
