"""The host's side of a guest's devices: a veth pair for each port, and a loop device for each volume."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from .layout import GuestLayout
from .linux import CommandError, enter_namespace, run_command


class Port(TypedDict):
    """A Neutron port."""

    id: str
    mac_address: str
    mtu: int


def plug_port(layout: GuestLayout, port: Port, namespace: Path, interface: str) -> None:
    """Create `interface` in `namespace`, and connect it to OVN's logical port for `port`."""
    link, mtu = _get_link_name(port["id"]), str(port["mtu"])
    peer = ["name", interface, "address", port["mac_address"], "mtu", mtu, "netns", namespace.name]
    with enter_namespace(layout.switch_namespace):
        run_command("ip", "link", "add", link, "up", "mtu", mtu, "type", "veth", "peer", *peer)
    with enter_namespace(namespace):
        disable_checksum_offload(layout, interface)
    bind_port = ["set", "Interface", link, f"external_ids:iface-id={port['id']}"]
    run_command(*layout.build_vsctl_command("--may-exist", "add-port", "br-int", link, "--", *bind_port))


def unplug_port(layout: GuestLayout, port_id: str) -> None:
    """Delete the veth pair of `port_id`, if it exists."""
    link = _get_link_name(port_id)
    run_command(*layout.build_vsctl_command("--if-exists", "del-port", "br-int", link))
    # A namespace's links are deleted asynchronously, and a replacement server needs this name immediately.
    with enter_namespace(layout.switch_namespace), suppress(CommandError):
        run_command("ip", "link", "delete", link)


def disable_checksum_offload(layout: GuestLayout, interface: str) -> None:
    """Make the kernel compute the checksums of `interface`, because the userspace datapath does not."""
    run_command(layout.programs / "ethtool", "--offload", interface, "tx", "off")


def attach_loop_device(layout: GuestLayout, volume_id: str) -> str:
    """Attach the file of `volume_id`, and return the tmpfiles.d lines that create its device node and link."""
    volume_file = layout.volumes_directory / volume_id
    device = Path(run_command("losetup", "--find", "--show", "--nooverlap", volume_file).strip())
    number = device.stat().st_rdev
    return (
        f"b+ {device} 0660 root disk - {os.major(number)}:{os.minor(number)}\n"
        f"L+ {get_device_link(volume_id)} - - - - ../../{device.name}\n"
    )


def get_device_link(volume_id: str) -> str:
    """Return the link that udev would create for `volume_id` as a virtio disk."""
    return f"/dev/disk/by-id/virtio-{volume_id[:20]}"


def _get_link_name(port_id: str) -> str:
    return f"tap{port_id[:11]}"
