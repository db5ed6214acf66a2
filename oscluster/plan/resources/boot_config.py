"""The boot configuration, computed once for all nodes that have the same settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from oscluster.plan.api_objects import Flavor, Image
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.plan.resources.boot_checks import check_bootable
from oscluster.plan.resources.cloud_config import CloudConfig
from oscluster.plan.resources.guest_setup import (
    lacks_dhcp,
    lacks_metadata_route,
    list_mounts,
    plan_cloud_config,
    select_template,
)
from oscluster.plan.resources.key_pairs import compute_key_digests
from oscluster.plan.resources.plans import NetworkPlan, VolumePlan
from oscluster.plan.resources.user_data import MAX_USER_DATA_BYTES, UserData
from oscluster.plan.resources.volumes import resolve_volume_type
from oscluster.spec import NodeSpec
from oscluster.spec.parsing.placeholders import fill_placeholders, find_placeholders
from oscluster.state.digests import compute_digest, compute_digests, compute_secrets_digest
from oscluster.state.record import NodeRecord


@dataclass(frozen=True, kw_only=True)
class BootConfig:
    image: CloudResource[Image] | None
    """None if the cloud no longer has it. The same holds for `flavor`."""
    flavor: CloudResource[Flavor] | None
    root_volume: VolumePlan | None
    config_drive: bool
    template: str = field(repr=False)
    """The user data, before its placeholders are filled."""
    cloud_config: CloudConfig
    disk_bus: str
    recorded_nodes: Mapping[str, NodeRecord] = field(repr=False)
    variables: Mapping[str, str]
    secrets: Mapping[str, str] = field(repr=False)
    digests: Mapping[str, str]
    has_per_node_user_data: bool

    def build_user_data(self, node: NodeSpec) -> UserData | None:
        if not node.settings.user_data and self.cloud_config.is_empty:
            return None
        previous = self.recorded_nodes.get(node.name)
        existing_volumes = {name for name, volume in node.settings.volumes.items() if volume.existing}
        existing_volumes.update(previous.volumes if previous else ())
        mounts = tuple(each._replace(is_new=each.volume not in existing_volumes) for each in self.cloud_config.mounts)
        return UserData(
            template=self.template,
            values={**node.placeholder_values, **self.variables, **self.secrets},
            cloud_config=replace(self.cloud_config, mounts=mounts),
            disk_bus=self.disk_bus,
        )

    def compute_node_digests(self, node: NodeSpec, scheduler_hints: Mapping[str, str]) -> Mapping[str, str]:
        """Return `digests`, updated with those that are specific to `node`."""
        if not scheduler_hints and not self.has_per_node_user_data:
            return self.digests
        user_data = self.has_per_node_user_data and _render_without_secrets(node, self.variables)
        return {**self.digests, **compute_digests(hints=scheduler_hints, user_data=user_data)}


def build_boot_config(
    context: PlanContext, node: NodeSpec, networks: Mapping[str, NetworkPlan], *, is_creating: bool
) -> BootConfig:
    """Return the configuration for the settings of `node`, the highest-numbered node that has them.

    `is_creating` is whether the plan creates a server with these settings.
    """
    settings, path = node.settings, node.path
    image = context.find_resource(ResourceKind.IMAGE, settings.image or "", (*path, "image"), is_creating)
    flavor = context.find_resource(ResourceKind.FLAVOR, settings.flavor or "", (*path, "flavor"), is_creating)
    root_volume = None
    if root := settings.root_volume:
        volume_type = resolve_volume_type(context, (*path, "root_volume"), root.type, is_required=is_creating)
        root_volume = VolumePlan(size_gb=root.size_gb or 0, type=volume_type)
    node_networks = [networks[name] for name in node.networks]
    # The digest omits a drive for metadata: an existing server that has booted without one needs none.
    requires_drive = settings.config_drive or lacks_dhcp(node_networks)
    if is_creating:
        check_bootable(context, node, image, flavor)

    placeholders = find_placeholders(settings.user_data or "")
    variables = {f"var:{name}": value for name, value in settings.vars.items()}
    secrets = _resolve_secrets(context, node, placeholders)
    values = {**node.placeholder_values, **variables, **secrets}
    cloud_config = plan_cloud_config(context, node, node_networks, image, values, is_creating=is_creating)
    disk_bus = image.attributes.get("hw_disk_bus", "") if image else ""
    template = select_template(context, node, values, is_creating=is_creating)
    user_data = UserData(template=template, values=values, cloud_config=cloud_config, disk_bus=disk_bus)
    is_within_limit = _check_user_data_size(context, node, user_data)

    # The keyword names are stored in each server's metadata.
    digests = compute_digests(
        image=settings.image,
        flavor=settings.flavor,
        root=root and [root.size_gb, root.type],
        drive=requires_drive,
        mount={mount.volume: mount.directory for mount in list_mounts(node)},
        user_data=is_within_limit and _render_without_secrets(node, variables),
    )
    digests |= {
        key: compute_digest(resource.id)
        for key, resource in (("image_id", image), ("flavor_id", flavor))
        if resource and resource.attributes
    }
    digests |= compute_key_digests(context) | compute_secrets_digest(secrets, context.record.digest_key)
    return BootConfig(
        image=image,
        flavor=flavor,
        root_volume=root_volume,
        config_drive=requires_drive or lacks_metadata_route(node_networks[0]),
        template=template,
        cloud_config=cloud_config,
        disk_bus=disk_bus,
        recorded_nodes=context.record.nodes,
        variables=variables,
        secrets=secrets,
        digests=digests,
        has_per_node_user_data=is_within_limit and not {"index", "node"}.isdisjoint(placeholders),
    )


def _render_without_secrets(node: NodeSpec, variables: Mapping[str, str]) -> str:
    return fill_placeholders(node.settings.user_data or "", {**node.placeholder_values, **variables})


def _resolve_secrets(context: PlanContext, node: NodeSpec, placeholders: Sequence[str]) -> dict[str, str]:
    """Return the value of each `secret:NAME` in `placeholders`. Offline, no value is known."""
    secrets, config = {}, context.inventory.secrets
    for placeholder in placeholders:
        kind, _, name = placeholder.partition(":")
        if kind != "secret":
            continue
        context.request_digest_key()
        if config is not None and name in config:
            secrets[placeholder] = config[name]
        elif config is not None:
            message = f"%{placeholder}% in the user data is not in the stack's config"
            context.add_error((*node.path, "user_data"), message, f"Run: pulumi config set --secret {name}")
    return secrets


def _check_user_data_size(context: PlanContext, node: NodeSpec, user_data: UserData) -> bool:
    """Return whether `user_data` is within `MAX_USER_DATA_BYTES`, and report an error otherwise."""
    if (size_bytes := user_data.get_size_bytes()) > MAX_USER_DATA_BYTES:
        message = f"the user data is {size_bytes:,} bytes, but Nova's limit is {MAX_USER_DATA_BYTES:,}"
        hint = "Shorten `user_data`, or download its large parts at boot."
        context.add_error((*node.path, "user_data"), message, hint)
    return size_bytes <= MAX_USER_DATA_BYTES
