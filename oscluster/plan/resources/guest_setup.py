"""Decide what oscluster configures inside a guest, and report what a guest without cloud-init would lack."""

import re
from collections.abc import Mapping, Sequence

from oscluster.plan.api_objects import Image
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import CloudResource
from oscluster.plan.resources.cloud_config import CloudConfig, Mount, SecondaryGateway
from oscluster.plan.resources.plans import NetworkPlan, SubnetPlan
from oscluster.plan.resources.user_data import is_cloud_init_format
from oscluster.spec import NodeSpec
from oscluster.spec.parsing.file_text import BYTE_ORDER_MARK, FileText

_IGNITION_IMAGE_PATTERN = re.compile("coreos|flatcar|rhcos|(?<![a-z])fcos", re.IGNORECASE)
_TALOS_IMAGE_PATTERN = re.compile("(?<![a-z])talos", re.IGNORECASE)


def lacks_dhcp(networks: Sequence[NetworkPlan]) -> bool:
    return not all(subnet.dhcp for network in networks for subnet in network.subnets)


def lacks_metadata_route(first_network: NetworkPlan) -> bool:
    """Return whether `first_network` has no router: except on OVN, only a router serves metadata by default."""
    if not first_network.existing_id:
        return not first_network.subnets[0].routed
    # Offline, an existing subnet has no CIDR.
    return any(subnet.cidr for subnet in first_network.subnets) and not first_network.gateway


def plan_cloud_config(
    context: PlanContext,
    node: NodeSpec,
    networks: Sequence[NetworkPlan],
    image: CloudResource[Image] | None,
    values: Mapping[str, str],
    *,
    is_creating: bool,
) -> CloudConfig:
    """Return the cloud-config for `node`. It is empty without cloud-init, so that the user data stays unchanged."""
    config = CloudConfig(
        more_keys=tuple(dict.fromkeys(context.spec.file.ssh.more_keys.values())),
        primary_gateway=next((network.gateway for network in networks if network.gateway), None),
        secondary_gateways=tuple(
            SecondaryGateway(name, version)
            for version in (4, 6)
            for name in _list_gateway_networks(networks, version)[1:]
        ),
        mounts=list_mounts(node),
    )
    image_name = image.name if image else node.settings.image or ""
    image_labels = f"{image_name} {image.attributes.get('os_distro', '') if image else ''}"
    user_data = node.settings.user_data or ""
    if is_creating and lacks_dhcp(networks):
        _warn_if_ignition(context, node, image_labels)
    if _IGNITION_IMAGE_PATTERN.search(image_labels) or _TALOS_IMAGE_PATTERN.search(image_labels):
        reason = f"{image_name} has no cloud-init"
    elif not is_cloud_init_format(user_data, values):
        reason = "`user_data` is not in a cloud-init format"
    else:
        return config
    _report_omissions(context, node, networks, config, reason, is_creating=is_creating)
    return CloudConfig()


def select_template(context: PlanContext, node: NodeSpec, values: Mapping[str, str], *, is_creating: bool) -> str:
    """Return the user data of `node`. A file is normalized only for cloud-init, where CRLF would break a script."""
    text = node.settings.user_data or ""
    if not isinstance(text, FileText) or is_cloud_init_format(text, values):
        return text
    if is_creating and text.verbatim.startswith(BYTE_ORDER_MARK) and text.lstrip().startswith("{"):
        message = "`user_data_file` starts with a byte-order mark, which Ignition's JSON parser rejects"
        context.add_error((*node.path, "user_data"), message, "Save it as UTF-8 without one. No node becomes stale.")
    return text.verbatim


def list_mounts(node: NodeSpec) -> tuple[Mount, ...]:
    return tuple(
        Mount(name, volume.mount, volume.filesystem)
        for name, volume in node.settings.volumes.items()
        if volume.mount and volume.state == "present"
    )


def _list_gateway_networks(networks: Sequence[NetworkPlan], ip_version: int) -> list[str]:
    def has_gateway(subnet: SubnetPlan) -> bool:
        return subnet.ip_version == ip_version and bool(subnet.gateway or subnet.routed)

    return [network.name for network in networks if any(map(has_gateway, network.subnets))]


def _warn_if_ignition(context: PlanContext, node: NodeSpec, image_labels: str) -> None:
    if (node.settings.user_data or "").lstrip().startswith("{") or _IGNITION_IMAGE_PATTERN.search(image_labels):
        message = (
            f"without DHCP, {node.settings.image} may boot with no address: Ignition reads none from a config drive"
        )
        hint = "Enable `dhcp`, or set the address in user data with %address:NETWORK%."
        context.add_warning((*node.path, "image"), message, hint)


def _report_omissions(
    context: PlanContext,
    node: NodeSpec,
    networks: Sequence[NetworkPlan],
    config: CloudConfig,
    reason: str,
    *,
    is_creating: bool,
) -> None:
    path, prefix = (*node.path, "user_data"), f"{reason}, so oscluster cannot"
    if config.more_keys:
        # An existing server must not block other edits.
        add_diagnostic = context.add_error if is_creating else context.add_warning
        add_diagnostic(path, f"{prefix} add `ssh.more_keys`", "Add the keys to `user_data`, and remove `more_keys`.")
    for mount in config.mounts:
        hint = f"Remove `mount`, and mount %volume:{mount.volume}% in `user_data`."
        context.add_error((*node.path, "volumes", mount.volume, "mount"), f"{prefix} mount {mount.volume}", hint)
    if config.secondary_gateways:
        primary_network = _list_gateway_networks(networks, config.secondary_gateways[0].ip_version)[0]
        hint = f"In `user_data`, keep only the default route of {primary_network}."
        context.add_warning(path, f"{prefix} select one of the node's default routes", hint)
