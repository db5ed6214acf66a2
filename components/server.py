"""The server of a node. It is declared with the current arguments, and ignores each change that would erase it."""

import re
from base64 import b64encode
from collections.abc import Mapping
from unicodedata import is_normalized

import pulumi
from pulumi_openstack import compute, networking

from oscluster.naming import DIGESTS_KEY, NETWORKS_KEY, STACK_ID_KEY
from oscluster.state.digests import format_digests

from .component import Component
from .node_args import ManagedNode, NodeArgs
from .secret_values import mark_secret_values, may_contain_secret

# The provider would rebuild, resize or replace the server if any of these changed.
BOOT_INPUTS = (
    "name",
    "image_id",
    "flavor_id",
    "user_data",
    "key_pair",
    "config_drive",
    "availability_zone_hints",
    "networks",
    "block_devices",
    "scheduler_hints",
    f'metadata["{DIGESTS_KEY}"]',
    f'metadata["{NETWORKS_KEY}"]',
)
# A server on an unreachable host never stops, and the provider waits for this long (default: 30m) before it fails.
# On the retry Nova rejects the second stop, so the delete proceeds.
_DELETE_TIMEOUT = "5m"
_BASE64 = re.compile(r"[A-Za-z0-9+/=\r\n]+")


def declare_server(
    node: Component, args: NodeArgs, ports: Mapping[str, networking.Port], user_data: pulumi.Input[str] | None
) -> compute.Instance:
    """Declare the server of `node`, attached to `ports` in their order. `user_data` is from `encode_user_data`."""
    managed = args.managed or ManagedNode(server_networks=list(ports))
    networks = [args.ports[key].network for key in ports]
    managed_metadata = {
        DIGESTS_KEY: format_digests(managed.digests),
        NETWORKS_KEY: ",".join(ports),
        STACK_ID_KEY: node.ownership_tags.stack_id,
    }
    hints = compute.InstanceSchedulerHintArgs(
        group=args.server_group_id, additional_properties=dict(args.scheduler_hints) or None
    )
    config_drive = args.config_drive
    if config_drive is None:
        # Without DHCP, the guest can read its network configuration only from a config drive.
        config_drive = any(not subnet.dhcp for network in networks for subnet in network.args.subnets)
        # Except on OVN, only a router serves metadata by default.
        config_drive |= not (networks[0].args.existing_id or networks[0].router_interfaces)
    ignored_inputs = list(BOOT_INPUTS)
    if managed.writes_networks:
        ignored_inputs.remove(f'metadata["{NETWORKS_KEY}"]')
    if managed.keeps_power_state:
        ignored_inputs.append("power_state")
    if managed.frozen:
        ignored_inputs += ["metadata", "tags", "stop_before_destroy"]
    # The provider returns an unsalted SHA-1 of the user data.
    secret_outputs = ["user_data"] if user_data else []
    if may_contain_secret(args.metadata):
        secret_outputs += ["metadata", "all_metadata"]
    return compute.Instance(
        node.name,
        name=args.hostname or node.name,
        image_id=None if args.root_volume else args.image_id,
        flavor_id=args.flavor_id,
        block_devices=_build_block_devices(args),
        key_pair=args.key_name,
        # If unset, the next run stores the default differently, and rewrites the state once for each server.
        power_state="active",
        # Otherwise Nova powers the guest off, and unflushed writes to its data volumes are lost.
        stop_before_destroy=True,
        # Unlike `availability_zone`, this is never read back, so a migrated server is not replaced.
        availability_zone_hints=args.zone,
        # The network's ID and name save the provider four lookups.
        networks=[
            compute.InstanceNetworkArgs(port=port.id, uuid=network.network_id, name=network.cloud_name)
            for port, network in zip(ports.values(), networks, strict=True)
        ],
        scheduler_hints=[hints] if args.server_group_id is not None or args.scheduler_hints else None,
        config_drive=config_drive or None,
        user_data=pulumi.Output.secret(user_data) if user_data else None,
        metadata=mark_secret_values(args.metadata) | {key: value for key, value in managed_metadata.items() if value},
        tags=list(node.ownership_tags.tags) or None,
        opts=node.get_child_options(
            ignore_changes=ignored_inputs,
            replacement_trigger=args.generation,
            # The new server needs the ports of the old one.
            delete_before_replace=True,
            custom_timeouts=pulumi.CustomTimeouts(delete=_DELETE_TIMEOUT),
            additional_secret_outputs=secret_outputs or None,
            depends_on=[*networks[0].router_interfaces, *args.boot_after],
        ),
    )


def _build_block_devices(args: NodeArgs) -> list[compute.InstanceBlockDeviceArgs] | None:
    if not args.root_volume:
        return None
    device = compute.InstanceBlockDeviceArgs(
        source_type="image",
        uuid=args.image_id,
        destination_type="volume",
        volume_size=args.root_volume.size_gb,
        volume_type=args.root_volume.type,
        boot_index=0,
        delete_on_termination=True,
    )
    return [device]


def encode_user_data(text: str) -> str:
    """Encode `text` if the provider would change it: it takes valid base64 as encoded, and normalizes Unicode."""
    is_preserved = not _BASE64.fullmatch(text) and is_normalized("NFC", text)
    return text if is_preserved else b64encode(text.encode()).decode()
